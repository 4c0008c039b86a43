"""Draws faults in a project's files. Each function returns None where it finds nothing to change."""

import csv
import io
import re
from dataclasses import replace
from pathlib import Path, PurePosixPath
from random import Random

import yaml

from evals.trial.fault import Edit, Fault, read
from evals.trial.graph import Graph
from evals.trial.mutations import Mutation, mutations


def sql_models(graph: Graph) -> list[str]:
    return [model for model in graph.of_type("model") if graph.nodes[model]["language"] == "sql"]


def model_edit(folder: Path, graph: Graph, model: str, random: Random) -> Edit | None:
    file = graph.file(graph.nodes[model])
    text = read(folder / file)
    mutation = _choose(mutations(text, random), random)
    return Edit(file, text, mutation, (model,)) if mutation else None


def in_model(folder: Path, graph: Graph, random: Random) -> Fault | None:
    if not (models := sql_models(graph)):
        return None
    model = random.choice(models)
    if not (edit := model_edit(folder, graph, model, random)):
        return None
    own = graph.nodes[model]["package_name"] == graph.project
    return Fault(edit.mutation.kind, "model" if own else "package", (model,), (model,), edit)


def in_macro(folder: Path, graph: Graph, random: Random) -> Fault | None:
    # dbt's own macros have no file in the project.
    names = [name for name in sorted(graph.callers) if (folder / graph.file(graph.macros[name])).is_file()]
    for name in random.sample(names, len(names)):
        macro, readers = graph.macros[name], tuple(graph.callers[name])
        text = read(folder / graph.file(macro))
        offset = text.find(macro["macro_sql"])
        if offset >= 0 and (mutation := _choose(mutations(macro["macro_sql"], random), random)):
            mutation = replace(mutation, start=mutation.start + offset, end=mutation.end + offset)
            edit = Edit(graph.file(macro), text, mutation, readers)
            own = macro["package_name"] == graph.project
            return Fault(mutation.kind, "macro" if own else "package", (name,), readers, edit)
    return None


def in_var(folder: Path, graph: Graph, random: Random) -> Fault | None:
    text = read(folder / "dbt_project.yml")
    document = yaml.compose(text)
    settings = {key.value: value for key, value in document.value} if document else {}
    values = _scalars(settings["vars"], "") if "vars" in settings else []
    used = [(value, readers) for name, value in values if (readers := _var_readers(graph, name))]
    if not used:
        return None
    value, readers = random.choice(used)
    start, end = value.start_mark.index, value.end_mark.index
    if value.style in ("'", '"'):
        start, end = start + 1, end - 1
    mutation = Mutation("alter-var", start, end, _other_value(text[start:end], random))
    return Fault(mutation.kind, "var", (), readers, Edit("dbt_project.yml", text, mutation, readers))


def in_seed(folder: Path, graph: Graph, random: Random) -> Fault | None:
    if not (seeds := graph.of_type("seed")):
        return None
    seed = random.choice(seeds)
    file = graph.file(graph.nodes[seed])
    text = read(folder / file)
    # A line with an odd number of quotes is part of a longer row.
    rows = [row for row in re.finditer(r"[^\r\n]+", text) if row[0].count('"') % 2 == 0][1:]
    if not rows:
        return None
    row = random.choice(rows)
    cells = next(csv.reader([row[0]]))
    index = random.randrange(len(cells))
    cells[index] = random.choice(["", _other_value(cells[index], random)])
    altered = io.StringIO()
    csv.writer(altered, lineterminator="").writerow(cells)
    mutation = random.choice(
        [
            Mutation("add-seed-row", row.end(), row.end(), f"\n{row[0]}"),
            Mutation("delete-seed-row", len(text[: row.start()].rstrip("\r\n")), row.end(), ""),
            Mutation("alter-seed-row", row.start(), row.end(), altered.getvalue()),
        ]
    )
    nodes = (seed, *graph.sources_at(graph.nodes[seed]["relation_name"]))
    return Fault(mutation.kind, "seed", nodes, nodes, Edit(file, text, mutation, nodes))


def renamed_model(folder: Path, graph: Graph, random: Random) -> Fault | None:
    marts = graph.marts()
    if not (models := [model for model in sql_models(graph) if model not in marts]):
        return None
    model = random.choice(models)
    file = PurePosixPath(graph.file(graph.nodes[model]))
    suffix = random.choice(["_v2", "_base", "_clean"])
    moved = (str(file), str(file.with_stem(file.stem + suffix)))
    return Fault("rename-model", "model", (model, model + suffix), (model,), moved=moved)


def _choose(found: list[Mutation], random: Random) -> Mutation | None:
    """Draws the kind first, or the kinds with a place at every column would crowd out the others."""
    if not found:
        return None
    kind = random.choice(sorted({mutation.kind for mutation in found}))
    return random.choice([mutation for mutation in found if mutation.kind == kind])


def _scalars(node: yaml.Node, name: str) -> list[tuple[str, yaml.ScalarNode]]:
    """Each plain value below a YAML node, with the nearest key above it."""
    if isinstance(node, yaml.MappingNode):
        return [found for key, value in node.value for found in _scalars(value, key.value)]
    if isinstance(node, yaml.SequenceNode):
        return [found for value in node.value for found in _scalars(value, name)]
    return [(name, node)] if isinstance(node, yaml.ScalarNode) and node.value and "{" not in node.value else []


def _var_readers(graph: Graph, name: str) -> tuple[str, ...]:
    call = re.compile(rf"""var\(\s*['"]{re.escape(name)}['"]""")
    readers = {node for node in graph.of_type("model", "test") if call.search(graph.nodes[node]["raw_code"])}
    for macro, callers in graph.callers.items():
        if call.search(graph.macros[macro]["macro_sql"]):
            readers.update(callers)
    return tuple(sorted(readers))


def _other_value(value: str, random: Random) -> str:
    if value.lower() in ("true", "false"):
        return "false" if value.lower() == "true" else "true"
    if re.match(r"\d{4}-\d\d-\d\d", value):
        return f"{int(value[:4]) + random.choice([-4, 4])}{value[4:]}"
    if re.fullmatch(r"-?\d+(\.\d+)?", value):
        number = float(value) if "." in value else int(value)
        return str(random.choice([number * 100 + 1, number + 1, -number - 1]))
    return random.choice([value.swapcase(), f"{value}_old"])
