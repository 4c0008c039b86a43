"""What a type mismatch, a broken contract or a changed schema is about."""

from dataclasses import replace

from sqlglot import exp

from dbt_why.base import wordings
from dbt_why.base.text import plural
from dbt_why.explain.cause.explanation import Context, Explanation
from dbt_why.explain.cause.symptom import operation
from dbt_why.explain.clues import Clues
from dbt_why.project.code import yaml_places
from dbt_why.project.code.source import Spot, only
from dbt_why.project.sql.columns import Column
from dbt_why.project.sql.grain import as_key
from dbt_why.project.sql.models import Model
from dbt_why.project.sql.parse import parse
from dbt_why.runs.artifacts.node import Node


def trace_type_mismatch(clues: Clues, context: Context) -> Explanation:
    if wordings.find("cause.uneven_union", clues.failed.message.text):
        uneven = _uneven_branch(clues, context, clues.model) if clues.model and not clues.spot else None
        return uneven or Explanation(clues, breaks=["exists"])
    if clues.node and clues.node.materialized == "incremental" and _is_dbts_own_merge(clues):
        return _against_the_existing_table(clues, clues.node)
    return _cast_upstream(clues, context) or Explanation(clues)


def _cast_upstream(clues: Clues, context: Context) -> Explanation | None:
    """With no last good run to compare, the one upstream cast to text explains a message about text."""
    model, part = clues.model, clues.part
    if not model or not part or context.has_last_good_run or context.is_new(clues.spot):
        return None
    seen = filter(None, (clues.lineage.resolve(model, column) for column in operation(part).find_all(exp.Column)))
    casts = [column for start in seen for column in clues.lineage.upstream(start) if _casts_to_text(column)]
    if len(casts) != 1 or not wordings.find("cause.text_type", clues.failed.message.text):
        return None
    column = casts[0]
    if not column.model or not column.expression or column.node.unique_id == clues.id:
        return None
    return Explanation(
        clues,
        column.name,
        summary=f"{column.node.name} casts {column.name} to text, which does not fit how {clues.reader} uses it",
        fix=f"give {column.name} its old type in {column.node.name}, or cast it in {clues.reader}",
    ).blaming(column.node.unique_id, column.model.spot(column.expression))


def _is_dbts_own_merge(clues: Clues) -> bool:
    if not clues.source_map or not clues.source_map.is_generated:
        return False
    statements = parse(clues.source_map.sql, clues.codebase.adapter)
    return bool(statements) and all(isinstance(statement, exp.DML) for statement in statements)


def _against_the_existing_table(clues: Clues, node: Node) -> Explanation:
    """Explain a merge whose new rows have other types than the table that it merges into."""
    return Explanation(
        clues,
        clues.last_name("column").lower() or min(as_key(node.setting("unique_key")), default=""),
        summary=f"{node.name}'s new rows do not have the types of its existing table",
        fix=f"cast the column to its old type, or rebuild {node.name} with --full-refresh, which drops its rows",
    )


def _uneven_branch(clues: Clues, context: Context, model: Model) -> Explanation | None:
    """Point at the union's branch that was just edited, or else at the later one."""
    for union in model.query.find_all(exp.SetOperation):
        sides = union.left.selects, union.right.selects
        if union.args.get("by_name") or union.is_star or not all(sides) or len(sides[0]) == len(sides[1]):
            continue
        first, later = ([spot for column in side if (spot := model.spot(column))] for side in sides)
        spot = next(filter(context.is_new, [*later, *first]), next(iter(later), None))
        summary = f"a union in {clues.name} puts {plural(len(sides[1]), 'column')} under {len(sides[0])}"
        return Explanation(clues.at(spot), summary=summary, breaks=["exists"])
    return None


def trace_contract(clues: Clues, _: Context) -> Explanation:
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
    return Explanation(clues.at(_contract_spot(clues, name, column)), name, summary)


def _contract_spot(clues: Clues, name: str, column: Column | None) -> Spot | None:
    """The column in the model's own select, or else in its contract."""
    if column and column.model and column.expression and column.node is clues.node:
        return column.model.spot(column.expression)
    if not clues.node or not (patch := clues.codebase.file(clues.node.yaml_file)):
        return clues.spot
    path = clues.node.name, "columns", name, "name"
    return only([item.spot for item in yaml_places.items(patch) if item.value.lower() == name and item.under(*path)])


def trace_schema_change(found: Explanation) -> Explanation:
    """Point at the column that an incremental model gained."""
    clues = found.clues
    new = wordings.find("cause.new_column", clues.raw_message)
    found = replace(found, subject=(new["column"] if new else clues.last_name("column")).lower())
    column = clues.lineage.of_node(clues.node).named.get(found.subject) if clues.node else None
    if not column or not column.model or not column.expression or clues.spot:
        return found
    return replace(found, clues=clues.at(column.model.spot(column.expression))) if column.node is clues.node else found


def _casts_to_text(column: Column) -> bool:
    value = column.expression.unalias() if column.expression else None
    return isinstance(value, exp.Cast) and value.is_type(*exp.DataType.TEXT_TYPES)
