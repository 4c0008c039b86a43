"""How an incremental model chooses the rows of one run, and its select without that choice."""

from dataclasses import dataclass

from sqlglot import exp

from dbt_why.project.code.printers import printers_of
from dbt_why.project.sql.models import Model, ProjectSql
from dbt_why.project.sql.selects import where_conditions


@dataclass(frozen=True)
class Watermark:
    """A filter such as `loaded_at > (select max(loaded_at) from this)`, with or without a lookback."""

    column: exp.Identifier
    """Of the model's own table."""
    condition: exp.GT | exp.GTE
    """In the model's query. Its left side reads the inputs."""


def incremental_conditions(model: Model, sql: ProjectSql) -> list[exp.Expr]:
    """The filters that a full refresh leaves out."""
    found = where_conditions(model)
    return [each for each in found if _reads_itself(model, sql, each) or _is_guarded(model, sql, each)]


def watermark_of(model: Model, sql: ProjectSql) -> Watermark | None:
    """None unless deleting the table's newest rows makes the next run load them again."""
    conditions = incremental_conditions(model, sql)
    if len(conditions) != 1:
        return None
    condition = conditions[0].unnest()
    if not isinstance(condition, exp.GT | exp.GTE) or condition.this.find(exp.Select):
        return None
    selects, columns = list(condition.find_all(exp.Select)), list(condition.expression.find_all(exp.Column))
    if len(selects) != 1 or selects[0].args.get("where") or not _reads_itself(model, sql, selects[0]):
        return None
    if len(columns) != 1 or not isinstance(columns[0].parent, exp.Max):
        return None
    return Watermark(columns[0].this, condition)


def whole_select(model: Model, sql: ProjectSql) -> exp.Expr | None:
    """A copy of the query as a full refresh would run it. None where it reads its own table in some other way."""
    query = model.query.copy()
    if model.node.materialized != "incremental":
        return query
    dropped = set(map(id, incremental_conditions(model, sql)))
    for twin in [copy for own, copy in zip(model.query.walk(), query.walk(), strict=True) if id(own) in dropped]:
        twin.replace(exp.Literal.number(1).eq(1))
    return None if _reads_itself(model, sql, query) else query


def _reads_itself(model: Model, sql: ProjectSql, part: exp.Expr) -> bool:
    return any(table.db and sql.relation(model, table) is model.node for table in part.find_all(exp.Table))


def _is_guarded(model: Model, sql: ProjectSql, condition: exp.Expr) -> bool:
    spot = model.spot(condition)
    return spot is not None and printers_of(sql.codebase, model.node.unique_id, [spot]).only_incremental
