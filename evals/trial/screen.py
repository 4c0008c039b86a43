"""Tries a change on the compiled SQL, without dbt, in a transaction that is rolled back.

Most changes leave a run green, and this finds that out in a fraction of the time. Real dbt decides on the rest.
"""

import re
from typing import Literal

from evals.trial.bench import Bench
from evals.trial.fault import Edit, Fault
from evals.trial.graph import Graph
from evals.trial.syntax import JINJA
from evals.trial.tables import checksum_sql

Outcome = Literal["invalid", "breaks-reader", "fails-test", "changes-mart", "green", "unknown"]

_SECONDS = 10
_SHORTEST_MACRO_TEXT = 12


def screen(bench: Bench, fault: Fault) -> Outcome:
    """What the fault would do to a full build. `invalid` means that the edited model itself does not run."""
    graph = bench.graph
    code = compiled_with(graph, fault.edit) if fault.edit and fault.edit.file.endswith(".sql") else None
    if code is None and not fault.sql:
        return "unknown"
    if code == {}:
        return "green"
    code = code or {}
    below = graph.below(fault.readers)
    models = [node for node in graph.order if node in below and node in bench.tables and node.startswith("model.")]
    if any(graph.nodes[node]["language"] != "sql" for node in models):
        return "unknown"
    tests = [node for node in graph.of_type("test") if node in below and _can_fail(graph, node)]
    marts = [node for node in graph.marts() if node in models and not graph.keeps_rows(node)]

    # A change to a source that the database rejects changes nothing.
    steps: list[tuple[Outcome, str]] = [("green", statement) for statement in fault.sql]
    for node in models:
        outcome: Outcome = "invalid" if node in code else "breaks-reader"
        steps += [(outcome, sql) for sql in _rebuild(bench, node, code.get(node) or graph.nodes[node]["compiled_code"])]
    first_test = len(steps)
    steps += [("breaks-reader", _test_query(graph, node, code)) for node in tests]
    steps += [("changes-mart", bench.checksum_query(node)) for node in marts]
    results = bench.clean_box().rehearse([sql for _, sql in steps], _SECONDS)
    if any(rows[0][0] for rows in results[first_test : first_test + len(tests)]):
        return "fails-test"
    if len(results) < len(steps):
        return steps[len(results)][0]
    sums = results[first_test + len(tests) :]
    return "green" if [rows[0] for rows in sums] == [bench.clean[node] for node in marts] else "changes-mart"


def gives_same_rows(bench: Bench, edit: Edit) -> bool:
    """Whether the edit changes a model's compiled SQL, and none of the rows that it returns."""
    (model,) = edit.readers
    code = compiled_with(bench.graph, edit)
    if not code or model not in code:
        return False
    queries = [checksum_sql(f"({sql}\n)") for sql in (bench.graph.nodes[model]["compiled_code"], code[model])]
    results = bench.clean_box().rehearse(queries, _SECONDS)
    return len(results) == 2 and results[0] == results[1]


def compiled_with(graph: Graph, edit: Edit) -> dict[str, str] | None:
    """The compiled SQL of the nodes that the edit changes, or None where only dbt can work that out."""
    old, new = _stretch(edit)
    tags = JINJA.findall(old)
    literals = JINJA.split(old)
    in_model = any(graph.file(graph.nodes[node]) == edit.file for node in edit.readers)
    too_short = not in_model and len("".join(literals)) < _SHORTEST_MACRO_TEXT
    if too_short or not literals[0] or not literals[-1] or not set(JINJA.findall(new)) <= set(tags):
        return None
    pattern = re.compile("(.*?)".join(map(re.escape, literals)), re.DOTALL)

    def rewrite(match: re.Match[str]) -> str:
        rendered = dict(zip(tags, match.groups(), strict=True))
        return JINJA.sub(lambda tag: rendered[tag[0]], new)

    # The SQL of an ephemeral model is part of that of its readers.
    ephemeral = [node for node in edit.readers if graph.materialized(node) == "ephemeral"]
    code = {}
    for node in {*edit.readers, *graph.below(ephemeral)} & graph.nodes.keys():
        compiled = graph.nodes[node].get("compiled_code") or ""
        if all(literal in compiled for literal in literals) and (changed := pattern.sub(rewrite, compiled)) != compiled:
            code[node] = changed
    if not code and (tags or any(graph.keeps_rows(node) for node in edit.readers)):
        return None
    return code


def _stretch(edit: Edit) -> tuple[str, str]:
    """The text from the Jinja tag before the edit to the one after it, before and after the edit."""
    text, mutation = edit.original, edit.mutation
    tags = list(JINJA.finditer(text))
    if any(tag.start() < mutation.start < tag.end() for tag in tags):
        return "", ""
    start = max((tag.end() for tag in tags if tag.end() <= mutation.start), default=0)
    end = min((tag.start() for tag in tags if tag.start() >= mutation.end), default=len(text))
    old, new = text[start:end], text[start : mutation.start] + mutation.text + text[mutation.end : end]
    # Jinja may strip the blanks at either end. The new text keeps its own, which SQL ignores.
    return old.replace("\r\n", "\n").strip(), new


def _rebuild(bench: Bench, node: str, sql: str) -> list[str]:
    table = bench.tables[node]
    kind = "view" if table.is_view else "table"
    cascade = " cascade" if bench.box.postgres else ""
    return [f"drop {kind} if exists {table.relation}{cascade}", f"create {kind} {table.relation} as ({sql}\n)"]


def _can_fail(graph: Graph, test: str) -> bool:
    return bool(graph.nodes[test]["config"]["severity"].lower() == "error")


def _test_query(graph: Graph, test: str, code: dict[str, str]) -> str:
    node = graph.nodes[test]
    sql = code.get(test, node["compiled_code"])
    return f"select {node['config']['fail_calc']} {node['config']['error_if']} from ({sql}\n) as failures"
