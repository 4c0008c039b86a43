"""A test that passed before is explained by a change only where the change feeds what it tests."""

from sqlglot import exp

from dbt_why.explain.cause.explanation import Context, Explanation
from dbt_why.explain.cause.types import changed_definitions
from dbt_why.explain.clues import Clues
from dbt_why.explain.impact import tested_models
from dbt_why.project.sql.columns import Column
from dbt_why.runs.artifacts.node import Node


def trace_failed_test(clues: Clues, context: Context) -> Explanation:
    if not clues.node or not context.baseline:
        return Explanation(clues)
    tested = tested_models(clues.codebase, clues.node)
    if clues.node.resource_type == "unit_test":
        texts = [i for model in tested[-1:] for i in (model.unique_id, *clues.codebase.macros_used(model.unique_id))]
        return Explanation(clues).blaming(next(filter(context.changed, texts), None))
    for column, spot in changed_definitions(clues, context, _tested_columns(clues, clues.node, tested)):
        if not _has_passed_since(clues, context, column.node):
            fix = f"start with the change to {column.name} at {spot}, which feeds this test" if spot else None
            culprit = spot.source.owner if spot else column.node.unique_id
            return Explanation(clues, column.name, fix=fix).blaming(culprit, spot)
    if clues.entry.breaks == "membership":
        # A filter on the parent's side orphans rows. One on the child's side cannot.
        parents = [node for node in clues.codebase.parents(clues.node.unique_id) if node not in tested]
        return _new_clause(clues, context, parents, exp.Where)
    return _new_clause(clues, context, tested if clues.entry.breaks == "not-null" else [], exp.Join)


def _has_passed_since(clues: Clues, context: Context, node: Node) -> bool:
    """Git's last change may be old. The log can show that today's SQL was built, and the test then passed."""
    if context.has_last_good_run:
        return False
    built, tested = (context.before.last_passed.get(i or "") for i in (node.unique_id, clues.id))
    if not built or not tested or tested[0] > built[0] or not node.compiled or node.materialized == "incremental":
        return False
    return any(node.compiled.strip() in query.sql for query in built[1].queries)


def _tested_columns(clues: Clues, test: Node, tested: list[Node]) -> list[Column]:
    names = {test.column_name.lower()} if test.column_name else set()
    if not names and clues.model:
        clauses = clues.model.query.find_all(exp.Where, exp.Having)
        names = {column.name.lower() for clause in clauses for column in clause.find_all(exp.Column)}
    return [column for node in tested for name, column in clues.lineage.of_node(node).named.items() if name in names]


def _new_clause(clues: Clues, context: Context, nodes: list[Node], clause: type[exp.Expr]) -> Explanation:
    for model in filter(None, (clues.lineage.sql.model(node.unique_id) for node in nodes)):
        parts = (part for found in model.query.find_all(clause) for part in found.walk() if "start" in part.meta)
        if spot := next(filter(context.is_new, map(model.spot, parts)), None):
            return Explanation(clues).blaming(spot.source.owner, spot)
    return Explanation(clues)
