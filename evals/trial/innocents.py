"""Draws edits that leave every table as it was, to stand beside a fault."""

from random import Random

from evals.trial.bench import Bench
from evals.trial.code_faults import model_edit, sql_models
from evals.trial.fault import Edit, Fault, edits_of, read
from evals.trial.mutations import Mutation
from evals.trial.screen import gives_same_rows
from evals.trial.syntax import clauses, parse, walk

_COMMENTS = ("reviewed with finance", "one row for each id", "TODO: tidy the joins", "see the filter below")
_TRIES = 4


def draw_innocents(bench: Bench, faults: list[Fault], random: Random) -> list[Edit]:
    """Two to four edits: in the faulty file, in models that share a reader with it, and anywhere."""
    graph = bench.graph
    moved = {fault.moved[0] for fault in faults if fault.moved}
    models = [model for model in sql_models(graph) if graph.file(graph.nodes[model]) not in moved]
    reach = graph.below(node for fault in faults for node in fault.readers)
    near = [model for model in models if graph.below([model]) & reach] or models
    same = [model for model in models if any(model in fault.nodes for fault in faults)] or near
    edits: list[Edit] = []
    for pool in random.sample([same, near, near, models], random.randint(2, 4)):
        if not pool:
            continue
        model = random.choice(pool)
        edit = _harmless(bench, model, random) if random.random() < 0.65 else None
        edit = edit or _cosmetic(bench, model, random)
        if edit and not any(edit.touches(other) for other in [*edits_of(faults), *edits]):
            edits.append(edit)
    return edits


def _harmless(bench: Bench, model: str, random: Random) -> Edit | None:
    """A change of meaning that makes no difference on this data."""
    if bench.graph.keeps_rows(model):
        return None
    for _ in range(_TRIES):
        edit = model_edit(bench.folder, bench.graph, model, random)
        # A new name or type can leave a model's values alone and still break its readers.
        if edit and not edit.mutation.kind.endswith(("alias", "cast")) and gives_same_rows(bench, edit):
            return edit
    return None


def _cosmetic(bench: Bench, model: str, random: Random) -> Edit | None:
    """A comment before a clause, or a keyword in the other case."""
    file = bench.graph.file(bench.graph.nodes[model])
    text = read(bench.folder / file)
    heads = [clause.head[0] for group in walk(parse(text)) for clause in clauses(group) if clause.head]
    if not heads:
        return None
    head = random.choice(heads)
    if random.random() < 0.3:
        return Edit(
            file, text, Mutation("layout", head.start, head.end, text[head.start : head.end].swapcase()), (model,)
        )
    indent = " " * (head.start - text.rfind("\n", 0, head.start) - 1)
    comment = f"-- {random.choice(_COMMENTS)}\n{indent}"
    return Edit(file, text, Mutation("comment", head.start, head.start, comment), (model,))
