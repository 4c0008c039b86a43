"""Find the model that changed a column's type or shape, for a type mismatch or a broken contract."""

from collections.abc import Iterator
from dataclasses import replace

from sqlglot import exp

from dbt_why.base import wordings
from dbt_why.base.text import plural
from dbt_why.explain.cause.explanation import Context, Explanation
from dbt_why.explain.clues import Clues
from dbt_why.project.changes.baseline import Baseline
from dbt_why.project.code import yaml_places
from dbt_why.project.code.source import Spot, only
from dbt_why.project.sql.columns import Column
from dbt_why.project.sql.grain import as_key
from dbt_why.project.sql.models import Model
from dbt_why.project.sql.parse import parse
from dbt_why.runs.artifacts.node import Node


def trace_type_mismatch(clues: Clues, context: Context) -> Explanation:
    found = Explanation(clues)
    if wordings.find("cause.uneven_union", clues.failed.message.text):
        if clues.model and not clues.spot:
            found = _uneven_branch(clues, context, clues.model) or found
        if context.baseline and not context.changed(clues.id):
            return _blame_new_shape(found, context.baseline)
    if clues.node and clues.node.materialized == "incremental" and _is_dbts_own_merge(clues):
        return _against_the_existing_table(found.clues, context, clues.node)
    return _changed_upstream(found.clues, context) or found


def _changed_upstream(clues: Clues, context: Context) -> Explanation | None:
    model, part = clues.model, clues.part
    if not model or not part or context.is_new(clues.spot):
        return None
    if isinstance(part, exp.Column | exp.Literal) and part.parent and not isinstance(part.parent, exp.Query):
        part = part.parent
    seen = [column for reference in part.find_all(exp.Column) if (column := clues.lineage.resolve(model, reference))]
    changed = _retyped(clues, context, seen, to_text=bool(wordings.find("cause.text_type", clues.failed.message.text)))
    if not changed or changed[0].node.unique_id == clues.id:
        return None
    column, spot = changed
    clues = clues.at(clues.spot.called_from or clues.spot) if clues.spot else clues
    found = Explanation(
        clues,
        summary=f"{column.node.name} {_made(column)}, which does not fit how {clues.reader} uses it",
        fix=f"give {column.name} its old type in {column.node.name}, or cast it in {clues.reader}",
    )
    return _blaming(found, context, column, spot)


def _is_dbts_own_merge(clues: Clues) -> bool:
    if not clues.source_map or not clues.source_map.is_generated:
        return False
    statements = parse(clues.source_map.sql, clues.codebase.adapter)
    return bool(statements) and all(isinstance(statement, exp.DML) for statement in statements)


def _against_the_existing_table(clues: Clues, context: Context, node: Node) -> Explanation:
    """Explain a merge whose new rows have other types than the table that it merges into."""
    columns = clues.lineage.of_node(node).named
    names = [clues.last_name("column").lower(), *sorted(as_key(node.setting("unique_key")))]
    fix = f"cast the column to its old type, or rebuild {node.name} with --full-refresh, which drops its rows"
    for column, spot in changed_definitions(clues, context, [columns[name] for name in names if name in columns]):
        summary = f"{column.node.name} {_made(column)}, and {node.name}'s table still has the old type"
        return _blaming(Explanation(clues, summary=summary, fix=fix), context, column, spot)
    return Explanation(clues, summary=f"{node.name}'s new rows do not have the types of its existing table", fix=fix)


def _uneven_branch(clues: Clues, context: Context, model: Model) -> Explanation | None:
    """Point at the union's branch that was just edited, or else at the later one."""
    for union in model.query.find_all(exp.SetOperation):
        sides = union.left.selects, union.right.selects
        if union.args.get("by_name") or union.is_star or not all(sides) or len(sides[0]) == len(sides[1]):
            continue
        first, later = ([spot for column in side if (spot := model.spot(column))] for side in sides)
        spot = next(filter(context.is_new, [*later, *first]), next(iter(later), None))
        summary = f"a union in {clues.name} puts {plural(len(sides[1]), 'column')} under {len(sides[0])}"
        return Explanation(clues.at(spot), summary=summary)
    return None


def _blame_new_shape(found: Explanation, baseline: Baseline) -> Explanation:
    """A union of `select *` breaks when one side gains or loses a column."""
    clues = found.clues
    for parent in clues.codebase.parents(clues.id or ""):
        old = baseline.then.node(parent.unique_id)
        then, now = baseline.lineage.of_node(old).named if old else {}, clues.lineage.of_node(parent).named
        if then and (odd := sorted(then.keys() ^ now.keys())) and len(then) != len(now):
            return replace(found, subject=odd[0]).blaming((now.get(odd[0]) or then[odd[0]]).node.unique_id)
    return found


def trace_contract(clues: Clues, context: Context) -> Explanation:
    rows = list(wordings.find_all("cause.contract_row", clues.raw_message))
    if not rows:
        return Explanation(clues)
    name, defined, agreed = rows[0]["column"].lower(), rows[0]["defined"].strip(), rows[0]["agreed"].strip()
    if defined and agreed:
        summary = f"{clues.name} returns {name} as {defined}, and its contract says {agreed}"
    elif defined:
        summary = f"{clues.name} returns {name}, which its contract lacks"
    else:
        summary = f"{clues.name} lacks {name}, which its contract has"
    summary += f" (and {len(rows) - 1} more)" if len(rows) > 1 else ""
    column = clues.lineage.of_node(clues.node).named.get(name) if clues.node else None
    clues = clues.at(_contract_spot(clues, name, column))
    changed = _retyped(clues, context, [column], to_text=False) if column and not context.is_new(clues.spot) else None
    if not changed:
        return Explanation(clues, name, summary)
    found = _blaming(Explanation(clues, name, summary), context, *changed)
    return replace(found, summary=f"{summary}: {changed[0].node.name} {_made(changed[0])}") if found.culprit else found


def _contract_spot(clues: Clues, name: str, column: Column | None) -> Spot | None:
    """The column in the model's own select, or else in its contract."""
    if column and column.model and column.expression and column.node is clues.node:
        return column.model.spot(column.expression)
    if not clues.node or not (patch := clues.codebase.file(clues.node.yaml_file)):
        return clues.spot
    path = clues.node.name, "columns", name, "name"
    return only([item.spot for item in yaml_places.items(patch) if item.value.lower() == name and item.under(*path)])


def trace_schema_change(found: Explanation, context: Context) -> Explanation:
    """Point at the column that an incremental model gained."""
    clues = found.clues
    new = wordings.find("cause.new_column", clues.raw_message)
    found = replace(found, subject=(new["column"] if new else clues.last_name("column")).lower())
    column = clues.lineage.of_node(clues.node).named.get(found.subject) if clues.node else None
    if not column or not column.model or not column.expression or clues.spot:
        return found
    spot = column.model.spot(column.expression)
    if column.node is clues.node:
        return replace(found, clues=clues.at(spot))
    return found.blaming(column.node.unique_id, spot) if context.is_new(spot) else found


def changed_definitions(clues: Clues, context: Context, columns: list[Column]) -> Iterator[tuple[Column, Spot | None]]:
    """Among these columns and all that they are computed from, those whose text is new. Nearest first."""
    for column in (found for start in columns for found in clues.lineage.upstream(start)):
        if column.model and column.expression:
            spots = [column.model.spot(part) for part in column.expression.walk() if "start" in part.meta]
            spots += [spot.called_from for spot in spots if spot]
            if new := next((spot for spot in spots if context.is_new(spot)), None):
                yield column, new
        elif column.node.resource_type == "seed" and context.changed(column.node.unique_id):
            yield column, None


def _retyped(clues: Clues, context: Context, columns: list[Column], to_text: bool) -> tuple[Column, Spot | None] | None:
    if found := next(changed_definitions(clues, context, columns), None):
        return found
    if context.has_last_good_run or not to_text:
        return None
    # With nothing to compare, the one upstream cast to text explains a message about text.
    casts = [column for start in columns for column in clues.lineage.upstream(start) if _casts_to_text(column)]
    if len(casts) != 1 or not casts[0].model or not casts[0].expression:
        return None
    return casts[0], casts[0].model.spot(casts[0].expression)


def _casts_to_text(column: Column) -> bool:
    value = column.expression.unalias() if column.expression else None
    return isinstance(value, exp.Cast) and value.is_type(*exp.DataType.TEXT_TYPES)


def _blaming(found: Explanation, context: Context, column: Column, spot: Spot | None) -> Explanation:
    in_a_new_macro = spot and spot.called_from and context.is_new(spot)
    culprit = spot.source.owner if spot and in_a_new_macro else column.node.unique_id
    return replace(found, subject=column.name).blaming(culprit, spot)


def _made(column: Column) -> str:
    value = column.expression.unalias() if column.expression else None
    if isinstance(value, exp.Cast):
        return f"casts {column.name} to {value.to.sql().lower()}"
    return f"changed {column.name}"
