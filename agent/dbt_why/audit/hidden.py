"""What Jinja hides in a model that dbt has not compiled. No check may conclude anything from such a part."""

from sqlglot import exp

from dbt_why.project.code import jinja
from dbt_why.project.code.sketch import UNKNOWN
from dbt_why.project.code.source import Spot
from dbt_why.project.sql.models import Model
from dbt_why.project.sql.selects import where_conditions
from dbt_why.project.sql.unread import hides_clauses


def is_hidden(part: exp.Expr) -> bool:
    """Whether the part itself is a macro's output or a variable's value that cannot be known."""
    return isinstance(part, exp.Column | exp.Anonymous | exp.Identifier | exp.Literal) and UNKNOWN in part.name.lower()


def has_hidden(part: exp.Expr) -> bool:
    return any(map(is_hidden, part.walk()))


def may_filter(model: Model) -> bool:
    """Whether uncompiled Jinja prints a whole condition or clause, which could be any filter."""
    selects = model.find_all(exp.Select)
    return any(map(is_hidden, where_conditions(model))) or any(hides_clauses(model, select) for select in selects)


def is_in_a_branch(spot: Spot | None) -> bool:
    """Whether the text stands inside a Jinja `if`, so that only some runs have it."""
    before = [piece.name for piece in jinja.pieces(spot.source) if piece.end <= spot.start] if spot else []
    return before.count("if") > before.count("endif")
