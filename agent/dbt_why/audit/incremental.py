"""How an incremental model picks its new rows."""

from dataclasses import dataclass

from sqlglot import exp

from dbt_why.audit.project import AuditedProject
from dbt_why.project.code import jinja
from dbt_why.project.code.source import Spot
from dbt_why.project.sql.models import Model
from dbt_why.runs.artifacts.node import Node

_NOW = (exp.CurrentDate, exp.CurrentTimestamp, exp.CurrentDatetime)
_EARLIER = (exp.Sub, exp.DateSub, exp.DateAdd, exp.TimestampSub, exp.DatetimeSub, exp.TsOrDsAdd, exp.Add, exp.Anonymous)
_TRUNCATING = (exp.DateTrunc, exp.TimestampTrunc)


@dataclass(frozen=True)
class Watermark:
    """`column > (select max(stored) from {{ this }})`, in any spelling."""

    model: Model
    comparison: exp.Expr
    rows: exp.Expr
    column: exp.Column
    stored: exp.Expr
    strict: bool
    looks_back: bool

    @property
    def overlaps(self) -> bool:
        return self.looks_back or not self.strict


def guards(project: AuditedProject, node: Node) -> list[Spot]:
    """Each call of is_incremental(), in the node or in the project's macros that it uses."""
    return [call.spot for source in project.texts(node.unique_id) for call in jinja.calls(source, "is_incremental")]


def incremental_query(project: AuditedProject, node: Node) -> Model | None:
    """The query of an incremental run. A first run or a full refresh compiles without the filter."""
    model = project.model(node)
    if model and not own_tables(model) and guards(project, node):
        return project.sql.sketch(node) or model
    return model


def own_tables(model: Model) -> list[exp.Table]:
    """Where a query reads its own relation."""
    node = model.node
    tables = (table for table in model.find_all(exp.Table) if table.name.lower() == node.table.lower())
    return [table for table in tables if table.db and table.db.lower() == (node.schema or "").lower()]


def watermark(model: Model) -> Watermark | None:
    selects = [table.parent_select for table in own_tables(model)]
    maxima = [found for select in selects if select for found in select.find_all(exp.Max)]
    for comparison in model.find_all(exp.GT, exp.GTE, exp.LT, exp.LTE) if maxima else ():
        forward = isinstance(comparison, exp.GT | exp.GTE)
        rows, bound = (comparison.left, comparison.right) if forward else (comparison.right, comparison.left)
        column = None if _filters_own_table(model, comparison) else rows.find(exp.Column)
        for maximum in maxima if column and comparison.find_ancestor(exp.Where, exp.Join, exp.Having) else ():
            if (parts := _bound(bound, maximum)) and column:
                earlier = any(isinstance(p, _EARLIER + _TRUNCATING) for part in parts for p in part.walk())
                strict = isinstance(comparison, exp.GT | exp.LT)
                return Watermark(model, comparison, rows, column, maximum.this, strict, earlier)
    return None


def _filters_own_table(model: Model, comparison: exp.Expr) -> bool:
    """Whether the comparison picks stored rows, and not new ones."""
    read = (table for table in own_tables(model) if isinstance(table.parent, exp.From))
    return any(table.parent_select is comparison.parent_select for table in read)


def fixed_window(model: Model) -> exp.Expr | None:
    """A filter on the clock or on a date that is passed in, such as the last three days."""
    for comparison in model.find_all(exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.EQ, exp.In):
        if comparison.find_ancestor(exp.Where) and (is_clocked(comparison) or has_date(comparison)):
            return comparison
    return None


def own_spot(model: Model, part: exp.Expr) -> Spot | None:
    """Where the model's own file has this part. For what a macro printed, that is the call of the macro."""
    spot = model.spot(part)
    return (spot.called_from or spot) if spot else None


def is_clocked(expression: exp.Expr) -> bool:
    calls = (call.name.lower() for call in expression.find_all(exp.Anonymous))
    return expression.find(*_NOW) is not None or any(
        name.startswith(("now", "today", "current_", "getdate", "sysdate")) for name in calls
    )


def is_cast_to_date(part: exp.Expr) -> bool:
    return isinstance(part, exp.Cast) and part.to.this == exp.DType.DATE


def has_date(expression: exp.Expr) -> bool:
    return any(literal.name[:4].isdigit() and literal.name[4:5] == "-" for literal in expression.find_all(exp.Literal))


def _bound(bound: exp.Expr, maximum: exp.Max) -> list[exp.Expr]:
    """The expressions that make a bound from this maximum, directly or through a CTE. Empty if it is not used."""
    if any(part is maximum for part in bound.walk()):
        return [bound]
    alias = maximum.find_ancestor(exp.Alias)
    named = alias and any(column.name.lower() == alias.alias.lower() for column in bound.find_all(exp.Column))
    return [bound, alias] if alias and named else []
