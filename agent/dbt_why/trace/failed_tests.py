"""A test that passed before is explained by a change only where the change feeds what it tests."""

from sqlglot import exp

from dbt_why.artifacts.node import Node
from dbt_why.sql.columns import Column
from dbt_why.trace.impact import tested_models
from dbt_why.trace.trail import Context, Trail
from dbt_why.trace.types import changed_definitions


def trace_failed_test(trail: Trail, context: Context) -> None:
    scene = trail.scene
    if not scene.node or not context.baseline:
        return
    tested = tested_models(scene.codebase, scene.node)
    if scene.node.resource_type == "unit_test":
        for model in tested:
            trail.blame(
                next(filter(context.changed, [model.unique_id, *scene.codebase.macros_used(model.unique_id)]), None)
            )
        return
    changed = changed_definitions(trail, context, _tested_columns(trail, tested))
    if found := next((each for each in changed if not _has_passed_since(trail, context, each[0].node)), None):
        trail.subject = found[0].name
        trail.blame(found[1].source.owner if found[1] else found[0].node.unique_id, found[1])
        if found[1]:
            trail.fix = f"start with the change to {found[0].name} at {found[1]}, which feeds this test"
    elif scene.cause.entry.id == "orphan-keys":
        # A filter on the parent's side orphans rows. One on the child's side cannot.
        _blame_new_clause(
            trail, context, [n for n in scene.codebase.parents(scene.node.unique_id) if n not in tested], exp.Where
        )
    elif scene.cause.entry.id == "null-values":
        _blame_new_clause(trail, context, tested, exp.Join)


def _has_passed_since(trail: Trail, context: Context, node: Node) -> bool:
    """Git's last change may be old. The log can show that today's SQL was built, and the test then passed."""
    if context.baseline and context.baseline.is_last_good_run:
        return False
    built, tested = (context.before.last_passed.get(i or "") for i in (node.unique_id, trail.scene.id))
    if not built or not tested or tested[0] > built[0] or not node.compiled or node.materialized == "incremental":
        return False
    return any(node.compiled.strip() in query.sql for query in built[1].queries)


def _tested_columns(trail: Trail, tested: list[Node]) -> list[Column]:
    scene = trail.scene
    assert scene.node
    names = {scene.node.column_name.lower()} if scene.node.column_name else set()
    if not names and scene.model:
        names = {
            column.name.lower()
            for where in scene.model.query.find_all(exp.Where, exp.Having)
            for column in where.find_all(exp.Column)
        }
    return [column for node in tested for name, column in scene.lineage.of_node(node).named.items() if name in names]


def _blame_new_clause(trail: Trail, context: Context, nodes: list[Node], clause: type[exp.Expr]) -> None:
    for model in filter(None, (trail.scene.lineage.sql.model(node.unique_id) for node in nodes)):
        parts = (part for found in model.query.find_all(clause) for part in found.walk() if "start" in part.meta)
        if spot := next(filter(context.is_new, map(model.spot, parts)), None):
            trail.blame(spot.source.owner, spot)
            return
