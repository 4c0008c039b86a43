"""A model built with no rows, or lost most of them, and tests that look for bad rows found none."""

import re
from collections.abc import Iterator
from functools import partial

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from dbt_why.audit import hidden, snippets
from dbt_why.audit.joins import Joined, joined_selects
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.audit.series import in_job
from dbt_why.base.text import listed, shorten
from dbt_why.project.sql.columns import inputs
from dbt_why.project.sql.grain import conjuncts
from dbt_why.project.sql.models import Model
from dbt_why.project.warehouse.session import Probe, number
from dbt_why.runs.artifacts.node import Node

_MAY_BE_EMPTY = re.compile(
    r"(?:usually|normally|should|may|often|mostly|expected to|can) (?:be "
    r"|stay )?empty|empty (?:when|unless|on|if|is|in)"
    r"|no rows|exception|violation|anomal|orphan|mismatch|discrepanc|placeholder|quarantin",
    re.IGNORECASE,
)
_COLLAPSE = 0.1
_RECENT_RUNS = 7
_UNMATCHED = 0.6
_MAX_FILTERS = 8


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    model = project.model(node) if node.resource_type == "model" and node.materialized != "ephemeral" else None
    if not model or not node.parents or _MAY_BE_EMPTY.search(f"{node.name} {node.description}"):
        return
    lead = Lead(
        node,
        "possible",
        f"{node.name} has no rows, and tests that look for bad rows pass on none",
        partial(project.start, node),
        lambda: f"select case when exists (select 1 from {project.write.relation(node)}) then 0 else 1 end as probed",
        "empty relations",
        lambda: snippets.singular(
            project, node, "has_rows", f"select 1 as failure from {snippets.ref(node)} having count(*) = 0"
        ),
        investigate=partial(_find_the_filter, project, model),
    )
    blanks = [condition for condition in _filters(project, model) if _is_never_true(model, condition)]
    if blanks and _reach_every_arm(model, blanks):
        lead.standing = "likely"
        _blame(project, lead, model, blanks[0])
    elif node.materialized == "table" and (collapse := _collapse(project, node)):
        lead.standing, lead.decisive = "likely", False
        lead.summary = collapse
    yield lead
    yield from _lossy_joins(project, model)


def _collapse(project: AuditedProject, node: Node) -> str | None:
    """A sentence on how the node lost most of its rows, if it did."""
    # In a job, a collapse stays a finding for some runs, so that a second empty night does not hide the first.
    for series in project.series(node):
        sizes = [measure.built_rows for measure in series.measures if measure.built_rows is not None]
        for back, size in enumerate(sizes[1 : _RECENT_RUNS + 1 if series.job else 2], 1):
            if max(sizes[:back]) < _COLLAPSE * size:
                when = "in the run before" if back == 1 else f"{back} runs before"
                return f"{node.name} built {sizes[0]:,} rows in its last run{in_job(series)}, and {size:,} {when}"
    return None


def _filters(project: AuditedProject, model: Model) -> list[exp.Expr]:
    clauses = [
        c
        for c in project.own_parts(model, exp.Where, exp.Having)
        if not c.find_ancestor(exp.Where, exp.Filter, exp.Join) and isinstance(c.parent, exp.Select)
    ]
    return [condition for clause in clauses for condition in conjuncts(clause.this)]


def _is_never_true(model: Model, condition: exp.Expr) -> bool:
    """Whether the condition compares with null, or with a blank or None that a variable printed."""
    values = (
        condition.expressions
        if isinstance(condition, exp.In)
        else [condition.expression]
        if isinstance(condition, exp.EQ)
        else None
    )
    # `in` has no list of values when it reads a query, an array or the output of Jinja.
    if not values or hidden.has_hidden(condition):
        return False
    if all(isinstance(value, exp.Null) for value in values):
        return True
    if not all(value.is_string and value.name.strip() in ("", "None") for value in values):
        return False
    spot = model.spot(condition)
    if not model.node.compiled and hidden.is_in_a_branch(spot):
        return False  # the branch may be taken only when the variable is set
    return spot is not None and "{{" in spot.line_text and "''" not in spot.line_text.partition("{{")[0]


def _reach_every_arm(model: Model, filters: list[exp.Expr]) -> bool:
    """Whether the result depends on these filters, with no arm of a union that goes round them."""
    reached = {id(condition.parent_select) for condition in filters}
    for scope in model.scope.traverse():
        query = scope.expression
        if isinstance(query, exp.SetOperation):
            arms = [id(arm.unnest()) in reached for arm in (query.left, query.right)]
            is_reached = all(arms) if isinstance(query, exp.Union) else any(arms)
        else:
            read = [*inputs(scope).values(), *scope.subquery_scopes]
            is_reached = any(isinstance(source, Scope) and id(source.expression) in reached for source in read)
        if is_reached:
            reached.add(id(query))
    return id(model.scope.expression) in reached


def _blame(project: AuditedProject, lead: Lead, model: Model, condition: exp.Expr) -> None:
    text = shorten(project.write.sql(condition), 80)
    lead.summary = f"no row passes the filter {text}, so {lead.node.name} is empty and its tests pass on nothing"
    lead.fix = "correct that filter, or the var or variable that it prints"
    lead.spot = model.spot(condition) or lead.spot


def _find_the_filter(project: AuditedProject, model: Model, lead: Lead) -> Probe:
    assert lead.proof
    if not number((yield [lead.proof])[0]):
        lead.settle(0)
        return
    write = project.write
    parents = [parent for parent in project.sql.parents(lead.node.unique_id) if parent.materialized != "ephemeral"]
    filters = _filters(project, model)[:_MAX_FILTERS]
    queries = [write.count(f"({write.sql(model.with_replaced(each, '1 = 1'))}) as fresh") for each in filters]
    sizes = [number(values) for values in (yield [*(write.count(write.relation(p)) for p in parents), *queries])]
    empty = [parent for parent, size in zip(parents, sizes, strict=False) if not size]
    freed = [(c, size, q) for c, size, q in zip(filters, sizes[len(parents) :], queries, strict=True) if size]
    if freed:
        _blame(project, lead, model, freed[0][0])
        lead.proof, lead.counts = freed[0][2], "rows without that filter"
        lead.settle(freed[0][1])
    elif any(parent.resource_type == "model" for parent in empty):
        lead.settle(0)  # the parent has its own finding
    else:
        lead.summary += f": {listed([parent.name for parent in empty])} is empty too" if empty else ""
        lead.counts = "empty relations"
        lead.settle(1)


def _lossy_joins(project: AuditedProject, model: Model) -> Iterator[Lead]:
    """A lead for each inner join that may drop most rows."""
    # An inner join that looks up columns by key, in an unfiltered relation, is not meant to drop most rows.
    for joined in joined_selects(project, model):
        aliases = list(joined.inputs)
        for index, alias in enumerate(aliases):
            join = joined.join_of(alias)
            if not join or join.side or join.kind not in ("", "INNER") or not _is_plain_lookup(joined, alias):
                continue
            before, after = (joined.cut_to(set(aliases[:end])) for end in (index, index + 1))
            after.set("where", where.copy() if (where := before.args.get("where")) else None)
            total, kept = (project.write.standalone(joined.select, body) for body in (before, after))
            proof = f"select (select probed from ({total}) as a) - (select probed from ({kept}) as b) as probed"
            on = listed(sorted(joined.joined_on(alias)))
            yield Lead(
                model.node,
                "possible",
                f"most rows find no partner in the inner join to {joined.name(alias)} on {on}, and are dropped",
                partial(model.spot, join.this.args.get("alias") or join.this),
                proof,
                "rows dropped",
                partial(snippets.failing_above_zero, project, model.node, "keeps_its_rows", proof),
                f"compare the values of {on} on both sides, for a changed format, case or type",
                investigate=partial(_share_dropped, total, kept),
            )


def _is_plain_lookup(joined: Joined, alias: str) -> bool:
    project, behind, source = joined.project, joined.behind(alias), joined.inputs[alias]
    queries: list[exp.Expr] = [m.query for node in behind if (m := project.model(node))]
    queries += [] if isinstance(source, exp.Table) else [source.expression]
    join = joined.join_of(alias)
    on = conjuncts(join.args["on"]) if join and join.args.get("on") else []
    only_keys = all(isinstance(c, exp.EQ) and c.left.find(exp.Column) and c.right.find(exp.Column) for c in on)
    items = (column for item in joined.select.expressions for column in item.find_all(exp.Column))
    used = any((found := project.grain.reference(joined.model, joined.scope, c)) and found[0] == alias for c in items)
    unfiltered = bool(behind) and behind[-1].resource_type == "source" and not any(q.find(exp.Where) for q in queries)
    return (
        unfiltered
        and only_keys
        and used
        and not joined.is_child(alias)
        and joined.is_keyed_by(alias, joined.joined_on(alias))
    )


def _share_dropped(total: str, kept: str, lead: Lead) -> Probe:
    before, after = map(number, (yield [total, kept]))
    lead.settle(before - after if before - after > _UNMATCHED * before else 0, "likely")
