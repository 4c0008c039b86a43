"""What tests and code show about the number of partners that a join finds. Names alone show nothing."""

from itertools import takewhile

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from dbt_why.audit import elsewhere, naming
from dbt_why.audit.joins import Joined
from dbt_why.project.sql.grain import Key
from dbt_why.project.sql.selects import grouped


def suspects(joined: Joined, base: str) -> list[str]:
    """The inputs that may give a row of `base` several partners by mistake."""
    return [
        alias
        for alias in joined.project.grain.unsettled(joined.model, joined.scope, base)
        if linked_to(joined, alias)  # a cross join multiplies on purpose
        and not any(behind.resource_type == "snapshot" for behind in joined.behind(alias))
        and not joined.is_tested_once(alias, base)
        and not any(map(_asks_for_null, joined.conditions_on(alias)))
    ]


def linked_to(joined: Joined, alias: str) -> list[str]:
    """The inputs with a column that equals one of this input's, in the order written."""
    equal = joined.project.grain.link(joined.model, joined.scope).equal_to.get(alias, [])
    return [other for other in joined.inputs if other != alias and any(other == partner for _, partner in equal)]


def is_lookup(joined: Joined, alias: str) -> bool:
    """Whether the input is joined to earlier ones on a key of its own."""
    aliases, grain = list(joined.inputs), joined.project.grain
    on = grain.link(joined.model, joined.scope).columns_of(alias, set(aliases[: aliases.index(alias)]))
    return alias != aliases[0] and grain.is_unique(joined.model, joined.inputs[alias], on)


def matched_on(joined: Joined, alias: str) -> Key:
    """The columns by which the input's rows are found, without those that later left joins look up by."""
    others = set(joined.inputs) - {alias} - _hanging_from(joined, alias)
    return joined.project.grain.link(joined.model, joined.scope).columns_of(alias, others) or joined.joined_on(alias)


def _hanging_from(joined: Joined, alias: str) -> set[str]:
    aliases = list(joined.inputs)
    later = aliases[aliases.index(alias) + 1 :] if alias != aliases[0] else []
    return {other for other in later if (join := joined.join_of(other)) and join.side == "LEFT"}


def has_several(joined: Joined, alias: str) -> bool:
    """Whether the input is known to have several rows for one value of the columns that it is joined on."""
    on, keys = matched_on(joined, alias), _keys(joined, alias)
    if not keys or is_narrowed(joined, alias):
        return False
    if any(on < key for key in keys):
        return not all(_may_follow(joined, alias, key - on) for key in keys if on < key)
    return not any(on & key for key in keys) and (_refers_to_a_key(joined, alias) or _is_rolled_up(joined, alias))


def forgotten_columns(joined: Joined, alias: str) -> Key:
    """The rest of the input's key, where the join uses a part of it and the other side has the rest too."""
    on, others = matched_on(joined, alias), linked_to(joined, alias)
    if alias == next(iter(joined.inputs)) or not others or is_narrowed(joined, alias):
        return frozenset()
    known = joined.columns(others[0]).named.keys()
    rests = (key - on for key in _keys(joined, alias) if on < key)
    return next((rest for rest in rests if rest <= known and not _may_follow(joined, alias, rest)), frozenset())


def _may_follow(joined: Joined, alias: str, rest: Key) -> bool:
    """Whether the joined columns may fix the rest of the input's key.

    They do if the other side has the rest too and one row for each value of them, or if the rest is another id of
    the same thing.
    """
    on, link = matched_on(joined, alias), joined.project.grain.link(joined.model, joined.scope)
    if all(any(naming.are_alternatives(name, used) for used in on) for name in rest):
        return True
    holders = (other for other in linked_to(joined, alias)[:1] if rest <= joined.columns(other).named.keys())
    are_ids = all(name.endswith("_id") for name in rest)
    return are_ids and any(joined.is_keyed_by(other, link.columns_of(other, {alias})) for other in holders)


def is_narrowed(joined: Joined, alias: str) -> bool:
    """Whether a further condition, such as `is_primary` or a date range, may leave one partner."""
    source = joined.inputs[alias]
    if isinstance(source, Scope) and source.expression.args.get("where"):
        return True
    untested = takewhile(lambda node: not any(joined.project.grain.declared(node)), joined.behind(alias))
    if any(joined.project.once(elsewhere.hides_a_filter, node) for node in untested):
        return True
    return not all(
        isinstance(c, exp.EQ) and joined.alias_of(c.left) and joined.alias_of(c.right)
        for c in joined.conditions_on(alias)
        if not joined.read_by(c) & _hanging_from(joined, alias)
    )


def _keys(joined: Joined, alias: str) -> list[Key]:
    """The keys that tests, rankings and the description give to the input."""
    keys = joined.project.grain.meant(joined.model, joined.inputs[alias])
    things = [thing for node in joined.behind(alias)[:1] for thing in naming.stated_grain(node.description)]
    named = joined.columns(alias).named
    described = [next((name for name in (f"{thing}_id", thing) if name in named), "") for thing in things]
    return [*keys, frozenset(described)] if described and all(described) else keys


def _refers_to_a_key(joined: Joined, alias: str) -> bool:
    link = joined.project.grain.link(joined.model, joined.scope)
    return any(link.columns_of(other, {alias}) in _keys(joined, other) for other in linked_to(joined, alias))


def _is_rolled_up(joined: Joined, alias: str) -> bool:
    """Whether the select totals the input's rows for each value that it is joined on, and so expects several."""
    totals = (total for item in joined.select.expressions for total in item.find_all(exp.Sum, exp.Count))
    groups = {key.unalias().name.lower() for key in grouped(joined.select)}
    return matched_on(joined, alias) <= groups and any(joined.read_by(total) == {alias} for total in totals)


def _asks_for_null(condition: exp.Expr) -> bool:
    is_null = isinstance(condition, exp.Is) and isinstance(condition.expression, exp.Null)
    return is_null and not condition.args.get("negate")
