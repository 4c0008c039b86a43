"""The parts of one select, as the slice and the difference both read them."""

from collections.abc import Iterable, Iterator

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from dbt_why.project.code.sketch import UNKNOWN
from dbt_why.project.code.source_map import EPHEMERAL_PREFIX
from dbt_why.project.sql.columns import Input, inputs
from dbt_why.project.sql.grain import conjuncts
from dbt_why.project.sql.models import Model

FILTERS = ("where", "having", "qualify")


def joins(scope: Scope) -> dict[str, exp.Join]:
    """By the alias of what is joined."""
    return {join.alias_or_name.lower(): join for join in scope.expression.args.get("joins") or []}


def conditions(scope: Scope, *clauses: str) -> list[exp.Expr]:
    found = (scope.expression.args.get(clause) for clause in clauses)
    return [condition for clause in found if clause for condition in conjuncts(clause.this)]


def where_conditions(model: Model) -> Iterator[exp.Expr]:
    """The conditions of every `where` in the model."""
    return (condition for where in model.find_all(exp.Where) for condition in conjuncts(where.this))


def inequalities(parts: Iterable[exp.Expr]) -> list[tuple[exp.Expr, exp.Expr]]:
    """The lower and the upper side of each part that is a `<`, `<=`, `>` or `>=`."""
    return [
        (part.left, part.right) if isinstance(part, exp.LT | exp.LTE) else (part.right, part.left)
        for part in parts
        if isinstance(part, exp.LT | exp.LTE | exp.GT | exp.GTE)
    ]


def optional_inputs(scope: Scope) -> set[str]:
    """The aliases whose columns are null where an outer join finds no partner."""
    aliases, optional = list(inputs(scope)), set[str]()
    for alias, join in joins(scope).items():
        if join.side in ("LEFT", "FULL"):
            optional.add(alias)
        if join.side in ("RIGHT", "FULL") and alias in aliases:
            optional.update(aliases[: aliases.index(alias)])
    return optional


def grouped(select: exp.Select) -> list[exp.Expr]:
    """What a select groups by, with positions and `all` resolved."""
    group = select.args.get("group")
    if not group:
        return []
    if group.args.get("all"):
        return [item for item in select.expressions if not item.find(exp.AggFunc)]
    items = dict(enumerate(select.expressions, 1))
    return [items.get(int(key.name), key) if key.is_int else key for key in group.expressions]


def branches(scope: Scope) -> list[Scope]:
    """The selects of a union, however it nests. Any other scope is its own only branch."""
    found, pending = [], [scope]
    while pending:
        current = pending.pop()
        if current.set_operation_scopes:
            pending += reversed(current.set_operation_scopes)
        else:
            found.append(current)
    return found


def own_parts(expression: exp.Expr) -> Iterator[exp.Expr]:
    """The expression's parts down to each nested select, but not inside it."""
    return expression.walk(prune=lambda part: isinstance(part, exp.Select | exp.SetOperation))


def inlined_name(source: Input) -> str | None:
    """The name of the ephemeral model, where dbt has inlined one as this input."""
    cte = source.expression.parent if isinstance(source, Scope) else None
    name = cte.alias.lower() if isinstance(cte, exp.CTE) else ""
    return name if name.startswith(EPHEMERAL_PREFIX) else None


def output_name(item: exp.Expr) -> str:
    """An item with no name, as a union's later branches have, goes by its position."""
    is_named = isinstance(item, exp.Alias | exp.Column) or (isinstance(item, exp.Cast) and item.name)
    return item.alias_or_name.lower() if is_named else f"#{(item.index or 0) + 1}"


def is_unread(item: exp.Expr) -> bool:
    """Whether an item of a sketch stands for Jinja that may print any number of columns."""
    return not isinstance(item, exp.Alias) and item.name.lower() == UNKNOWN
