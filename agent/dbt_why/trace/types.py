"""Find the model that changed a column's type or shape, for a type mismatch or a broken contract."""

import re
from collections.abc import Iterator

from sqlglot import exp

from dbt_why.artifacts.node import Node
from dbt_why.code import yaml_places
from dbt_why.code.source import Spot, only
from dbt_why.locate.scene import Scene
from dbt_why.sql.columns import Column
from dbt_why.sql.grain import as_key
from dbt_why.sql.parse import parse
from dbt_why.sql.project import Model
from dbt_why.text import plural
from dbt_why.trace.baseline import Baseline
from dbt_why.trace.trail import Context, Trail

_CONTRACT_ROW = re.compile(r"^\s*\| *(\w+) *\|([^|\n]*)\|([^|\n]*)\|([^|\n]*)\|", re.MULTILINE)
_NEW_COLUMNS = re.compile(r"Source columns not in target: \[(?:\w*Column\(column=|<\w+ )?'?(\w+)")
_TEXT_TYPE = re.compile(r"\b(?:text|varchar|string|character varying)\b", re.IGNORECASE)


def trace_type_mismatch(trail: Trail, context: Context) -> None:
    scene, part = trail.scene, trail.scene.part
    uneven = "number of" in scene.failure.message.text
    if uneven and scene.model and not scene.spot:
        _find_uneven_branch(trail, context, scene.model)
    if uneven and context.baseline and not context.changed(scene.id):
        _blame_new_shape(trail, context.baseline)
        return
    if scene.node and scene.node.materialized == "incremental" and _is_dbts_own_merge(scene):
        _against_the_existing_table(trail, context, scene.node)
        return
    if not scene.model or not part or context.is_new(scene.spot):
        return
    if isinstance(part, exp.Column | exp.Literal) and part.parent and not isinstance(part.parent, exp.Query):
        part = part.parent
    seen = [scene.lineage.visible(scene.model, c).named.get(c.name.lower()) for c in part.find_all(exp.Column)]
    found = _recast(
        trail, context, [column for column in seen if column], bool(_TEXT_TYPE.search(scene.failure.message.text))
    )
    if found and found[0].node.unique_id != scene.id:
        column, spot = found
        _blame(trail, context, column, spot)
        if scene.spot and scene.spot.called_from:
            scene.spot = scene.spot.called_from
        trail.summary = f"{column.node.name} {_made(column)}, which does not fit how {trail.reader} uses it"
        trail.fix = f"give {column.name} its old type in {column.node.name}, or cast it in {trail.reader}"


def _is_dbts_own_merge(scene: Scene) -> bool:
    if not scene.origin or not scene.origin.is_generated:
        return False
    statements = parse(scene.origin.sql, scene.codebase.adapter)
    return bool(statements) and all(isinstance(statement, exp.DML) for statement in statements)


def _against_the_existing_table(trail: Trail, context: Context, node: Node) -> None:
    """The two types are today's and the table's."""
    columns = trail.scene.lineage.of_node(node).named
    names = [trail.scene.last_name("column").lower(), *sorted(as_key(node.setting("unique_key")) or ())]
    suspects = [columns[name] for name in names if name in columns]
    trail.summary = f"{node.name}'s new rows do not have the types of its existing table"
    trail.fix = f"cast the column to its old type, or rebuild {node.name} with --full-refresh, which drops its rows"
    if found := next(changed_definitions(trail, context, suspects), None):
        _blame(trail, context, *found)
        trail.summary = f"{found[0].node.name} {_made(found[0])}, and {node.name}'s table still has the old type"


def _find_uneven_branch(trail: Trail, context: Context, model: Model) -> None:
    """The branch that was just edited, or else the later one."""
    for union in model.query.find_all(exp.SetOperation):
        sides = union.left.selects, union.right.selects
        if union.args.get("by_name") or union.is_star or not all(sides) or len(sides[0]) == len(sides[1]):
            continue
        first, later = ([spot for column in side if (spot := model.spot(column))] for side in sides)
        trail.scene.spot = next(filter(context.is_new, [*later, *first]), next(iter(later), None))
        trail.summary = f"a union in {trail.name} puts {plural(len(sides[1]), 'column')} under {len(sides[0])}"
        return


def _blame_new_shape(trail: Trail, baseline: Baseline) -> None:
    """A union of `select *` breaks when one side gains or loses a column."""
    scene = trail.scene
    for parent in scene.codebase.parents(scene.id or ""):
        old = baseline.then.node(parent.unique_id)
        then, now = baseline.lineage.of_node(old).named if old else {}, scene.lineage.of_node(parent).named
        if then and (odd := sorted(then.keys() ^ now.keys())) and len(then) != len(now):
            trail.subject = odd[0]
            trail.blame((now.get(odd[0]) or then[odd[0]]).node.unique_id)
            return


def trace_contract(trail: Trail, context: Context) -> None:
    scene = trail.scene
    rows = [
        [cell.strip() for cell in row] for row in _CONTRACT_ROW.findall(scene.raw_message) if row[0] != "column_name"
    ]
    if not rows:
        return
    name, defined, agreed, _ = rows[0]
    trail.subject = name = name.lower()
    more = f" (and {len(rows) - 1} more)" if len(rows) > 1 else ""
    if defined and agreed:
        trail.summary = f"{trail.name} returns {name} as {defined}, and its contract says {agreed}{more}"
    else:
        lacks = f"returns {name}, which its contract lacks" if defined else f"lacks {name}, which its contract has"
        trail.summary = f"{trail.name} {lacks}{more}"
    column = scene.lineage.of_node(scene.node).named.get(name) if scene.node else None
    if column and column.model and column.expression and column.node is scene.node:
        scene.spot = column.model.spot(column.expression)
    elif scene.node and (patch := scene.codebase.file(scene.node.yaml_file)):
        items = yaml_places.items(patch)
        scene.spot = only(
            [i.spot for i in items if i.value.lower() == name and i.under(scene.node.name, "columns", name, "name")]
        )
    if column and not context.is_new(scene.spot) and (found := _recast(trail, context, [column], to_text=False)):
        _blame(trail, context, *found)
        if trail.culprit:
            trail.summary += f": {found[0].node.name} {_made(found[0])}"


def trace_schema_change(trail: Trail, context: Context) -> None:
    """Point at the column that an incremental model gained."""
    scene = trail.scene
    match = _NEW_COLUMNS.search(scene.raw_message)
    trail.subject = (match[1] if match else scene.last_name("column")).lower()
    column = scene.lineage.of_node(scene.node).named.get(trail.subject) if scene.node else None
    if column and column.model and column.expression and not scene.spot:
        spot = column.model.spot(column.expression)
        if column.node is scene.node:
            scene.spot = spot
        elif context.is_new(spot):
            trail.blame(column.node.unique_id, spot)


def changed_definitions(trail: Trail, context: Context, columns: list[Column]) -> Iterator[tuple[Column, Spot | None]]:
    """Among these columns and all that they are computed from, those whose text is new. Nearest first."""
    for column in (found for start in columns for found in trail.scene.lineage.upstream(start)):
        if column.model and column.expression:
            spots = [column.model.spot(part) for part in column.expression.walk() if "start" in part.meta]
            spots += [spot.called_from for spot in spots if spot]
            if new := next((spot for spot in spots if context.is_new(spot)), None):
                yield column, new
        elif column.node.resource_type == "seed" and context.changed(column.node.unique_id):
            yield column, None


def _recast(trail: Trail, context: Context, columns: list[Column], to_text: bool) -> tuple[Column, Spot | None] | None:
    if found := next(changed_definitions(trail, context, columns), None):
        return found
    if (context.baseline and context.baseline.is_last_good_run) or not to_text:
        return None
    # With nothing to compare, the one upstream cast to text explains a message about text.
    casts = [
        column
        for start in columns
        for column in trail.scene.lineage.upstream(start)
        if column.expression
        and isinstance(cast := column.expression.unalias(), exp.Cast)
        and cast.is_type(*exp.DataType.TEXT_TYPES)
    ]
    return (
        (casts[0], casts[0].model.spot(casts[0].expression))
        if len(casts) == 1 and casts[0].model and casts[0].expression
        else None
    )


def _blame(trail: Trail, context: Context, column: Column, spot: Spot | None) -> None:
    trail.subject = column.name
    trail.blame(
        spot.source.owner if spot and spot.called_from and context.is_new(spot) else column.node.unique_id, spot
    )


def _made(column: Column) -> str:
    value = column.expression.unalias() if column.expression else None
    return (
        f"casts {column.name} to {value.to.sql().lower()}" if isinstance(value, exp.Cast) else f"changed {column.name}"
    )
