"""A `where` on the outer side of a left join removes the rows that the join was written to keep."""

import re
from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from dbt_why.audit import hidden, snippets
from dbt_why.audit.joins import Joined, joined_selects
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.project.rows.markers import marker_of, with_markers
from dbt_why.project.sql.selects import conditions, grouped, joins
from dbt_why.project.sql.unread import hides_clauses
from dbt_why.runs.artifacts.node import Node

_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.In, exp.Between, exp.Like, exp.ILike)
_PROMISES_ALL = re.compile(r"^\W*(?:every|all|each)\b|\b(?:per|for (?:each|every)) \w+(?:[.,]|$)", re.IGNORECASE)


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    model = project.model(node) if node.resource_type == "model" else None
    for joined in joined_selects(project, model) if model else []:
        filters = conditions(joined.scope, "where")
        for alias, join in joins(joined.scope).items() if filters else ():
            own = [condition for condition in filters if alias in joined.read_by(condition)]
            # `is not null` says outright that the rows with no partner are unwanted.
            if join.side != "LEFT" or any(isinstance(c.this if isinstance(c, exp.Not) else c, exp.Is) for c in own):
                continue
            condition = next((c for c in own if _rejects_null(joined, c, alias)), None)
            if condition and not hides_clauses(joined.model, joined.select):
                yield from _leads(node, joined, alias, condition)


def _leads(node: Node, joined: Joined, alias: str, condition: exp.Expr) -> Iterator[Lead]:
    expects_none = _expects_no_partner(joined, alias)
    if not expects_none and not _PROMISES_ALL.search(node.description or ""):
        return
    kept, outer = joined.name(next(iter(joined.inputs))), joined.name(alias)
    column = next(c for c in condition.find_all(exp.Column) if joined.alias_of(c) == alias)
    lead = Lead(
        node,
        "likely" if expects_none and not _may_be_meant(joined, column) else "possible",
        f"the where on {column.name} undoes the left join to {outer}, so rows of {kept} with no match are dropped",
        spot=partial(joined.model.spot, column),
        proof=partial(_lost_rows, joined, alias, condition, expects_none),
        counts=f"dropped rows of {kept}",
        fix=f"move the condition on {column.name} into the join's on, or write an inner join if those rows should go",
    )
    lead.test = lambda: snippets.failing_above_zero(joined.project, node, "keeps_unmatched_rows", lead.proof)
    yield lead


def _may_be_meant(joined: Joined, column: exp.Column) -> bool:
    """Whether the filter picks one run's rows, or asks for a value that the select would otherwise show as zero."""
    defaults = (part for item in joined.select.expressions for part in item.find_all(exp.Coalesce))
    return any(default.this == column for default in defaults) or hidden.is_in_a_branch(joined.model.spot(column))


def _rejects_null(joined: Joined, condition: exp.Expr, alias: str) -> bool:
    inner = (condition.this if isinstance(condition, exp.Not) else condition).unnest()
    operands = [inner.this, inner.args.get("expression")] if isinstance(inner, _COMPARISONS) else [inner]
    return any(operand and joined.alias_of(operand) == alias for operand in operands)


def _expects_no_partner(joined: Joined, alias: str) -> bool:
    """Whether the select is written to show a zero for a row with no partner."""
    groups = grouped(joined.select)
    if any(alias in joined.read_by(key) for key in groups):
        return False
    for item in joined.select.expressions:
        for part in item.find_all(exp.Count, exp.Coalesce):
            if joined.read_by(part.this or part) != {alias}:
                continue
            if isinstance(part, exp.Count) and groups:
                return True
            if isinstance(part, exp.Coalesce) and part.expressions and part.expressions[-1].name == "0":
                return True
    return False


def _lost_to_defaults(joined: Joined, body: exp.Select, alias: str, condition: exp.Expr) -> str:
    """As `_lost_rows`, where a row with no partner holds no null by which to know it."""
    holder = next(h for h in (body.args["from_"], *body.args["joins"]) if h.this.alias_or_name.lower() == alias)
    has_partner = marker_of(exp.column("any", holder.this.alias_or_name)).is_(exp.null()).not_()
    stays = exp.case().when(exp.or_(condition, has_partner), "probe_row")
    before, after = (exp.Count(this=exp.Distinct(expressions=[each])) for each in (exp.column("probe_row"), stays))
    body.set("expressions", [(before - after).as_("probed")])
    return joined.project.write.standalone(joined.select, with_markers(body))


def _lost_rows(joined: Joined, alias: str, condition: exp.Expr, with_filtered: bool) -> str:
    """A query that counts the first input's rows that the condition removes.

    Unless `with_filtered`, a row whose partners all fail the condition is taken to be removed on purpose.
    """
    aliases = list(joined.inputs)
    body = joined.numbered(joined.cut_to(set(aliases)), aliases[0])
    others = [c.copy() for c in conditions(joined.scope, "where") if alias not in joined.read_by(c)]
    body.set("where", exp.Where(this=exp.and_(*others)) if others else None)
    passes = joined.project.write.sql(condition)
    stays = passes if with_filtered else f"({passes}) or not ({passes})"
    if joined.project.write.joins_give_defaults and not with_filtered:
        return _lost_to_defaults(joined, body, alias, condition)
    lost = f"count(distinct probe_row) - count(distinct case when {stays} then probe_row end) as probed"
    body.set("expressions", [exp.Var(this=lost)])
    return joined.project.write.standalone(joined.select, body)
