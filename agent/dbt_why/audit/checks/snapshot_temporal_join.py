"""A join to a snapshot ignores validity, includes both ends of the interval, or loses the open version."""

from collections.abc import Iterator

from sqlglot import exp

from dbt_why.audit import elsewhere, hidden, snippets
from dbt_why.audit.joins import Joined, joined_selects
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.audit.snapshots import meta_name
from dbt_why.project.sql.columns import inputs
from dbt_why.project.sql.grain import conjuncts
from dbt_why.project.sql.models import Model
from dbt_why.project.sql.selects import inequalities
from dbt_why.runs.artifacts.node import Node

_HALF_OPEN = "join on start <= time and (time < end or end is null), or keep only open rows for today's values"


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    model = project.model(node) if node.resource_type == "model" else None
    for joined in joined_selects(project, model) if model else ():
        base, *others = joined.inputs
        for alias in others:
            snapshot = next((n for n in joined.behind(alias) if n.resource_type == "snapshot"), None)
            join = joined.join_of(alias)
            if not snapshot or not join or alias not in project.grain.unsettled(joined.model, joined.scope, base):
                continue
            if _has_hidden_condition(joined, join) or _is_thinned(joined, alias, snapshot):
                continue
            if fault := _fault(joined, alias, snapshot):
                effect, part, repeats = fault
                proof = joined.extra_rows(base, alias) if repeats else _unmatched(joined, alias)
                yield Lead(
                    node,
                    "possible" if _may_be_handled(joined, alias, snapshot, repeats) else "likely",
                    f"the join to {snapshot.name} {effect}",
                    joined.model.spot(part or join.this),
                    proof,
                    f"rows of {joined.name(base)} {'that repeat' if repeats else 'with no version'}",
                    snippets.failing_above_zero(project, node, "matches_one_version", proof),
                    _HALF_OPEN,
                )


def _may_be_handled(joined: Joined, alias: str, snapshot: Node, repeats: bool) -> bool:
    """Whether Jinja may filter the versions on the way, or the model merges or filters them after the join."""
    project, model = joined.project, joined.model
    if any(project.once(elsewhere.hides_a_filter, node) for node in (model.node, *joined.behind(alias))):
        return True
    if not repeats:
        return False
    counts = (count for count in model.find_all(exp.Count) if not isinstance(count.this, exp.Distinct))
    if model.find_all(exp.Group) and not model.find_all(exp.Sum, exp.Avg) and not any(counts):
        return True
    later = (w for w in model.find_all(exp.Where, exp.Qualify) if w.parent_select is not joined.select)
    end = meta_name(snapshot, "dbt_valid_to")
    return any(column.name.lower() == end for clause in later for column in clause.find_all(exp.Column))


def _has_hidden_condition(joined: Joined, join: exp.Join) -> bool:
    """Whether uncompiled Jinja prints a part of the join's condition, or a whole filter, which may test validity."""
    where = joined.select.args.get("where")
    filters = conjuncts(where.this) if where else []
    on = join.args.get("on")
    return (on is not None and hidden.has_hidden(on)) or any(map(hidden.is_hidden, filters))


def _fault(joined: Joined, alias: str, snapshot: Node) -> tuple[str, exp.Expr | None, bool] | None:
    """What is wrong, where, and whether it repeats rows rather than losing them."""
    starts, ends = (_uses(joined, alias, snapshot, name) for name in ("dbt_valid_from", "dbt_valid_to"))
    if not starts and not ends:
        return "has no condition on validity, so each row repeats for every version", None, True
    if starts and not ends:
        opens_only = all(isinstance(use.find_ancestor(exp.Predicate), exp.EQ) for use in starts)
        if opens_only or _has_another_end(joined, alias, starts[0]):
            return None
        return "bounds only the start of validity, so a row matches every earlier version", starts[0], True
    return _interval_fault(joined, snapshot, starts, ends)


def _has_another_end(joined: Joined, alias: str, start: exp.Column) -> bool:
    """Whether the time that must follow the start must also precede a column of the same input."""
    ranges = inequalities(joined.conditions_on(alias))
    moments = [later for earlier, later in ranges if start in earlier.find_all(exp.Column)]
    return any(earlier in moments and alias in joined.read_by(later) for earlier, later in ranges)


def _interval_fault(
    joined: Joined, snapshot: Node, starts: list[exp.Column], ends: list[exp.Column]
) -> tuple[str, exp.Expr | None, bool] | None:
    """As `_fault`, for a join that reads the end of validity."""
    upper = next(
        (
            use
            for use in ends
            if isinstance(use.find_ancestor(exp.Predicate), exp.Between | exp.LT | exp.LTE | exp.GT | exp.GTE)
        ),
        None,
    )
    if not starts or not upper:
        return None
    inclusive = (exp.Between, exp.LTE, exp.GTE)
    both_ends = isinstance(upper.find_ancestor(exp.Predicate), inclusive) and isinstance(
        starts[0].find_ancestor(exp.Predicate), inclusive
    )
    lineage = joined.project.lineage
    column = lineage.resolve(joined.model, upper)
    formulas = [
        upper.find_ancestor(exp.Predicate),
        *(c.expression for c in (lineage.upstream(column) if column else ())),
    ]
    if both_ends and not any(f.find(exp.Interval, exp.DateAdd, exp.Sub) for f in formulas if f):
        return "includes both ends of validity, so a row at the instant of a change matches two versions", upper, True
    if (
        not snapshot.setting("dbt_valid_to_current")
        and len(ends) == 1
        and not any(f.find(exp.Coalesce, exp.Case, exp.If) for f in formulas if f)
    ):
        return "compares with an end that is null for the open version, so the newest rows match nothing", upper, False
    return None


def _uses(joined: Joined, alias: str, snapshot: Node, meta: str) -> list[exp.Column]:
    """The columns in the join's conditions that are this column of the snapshot, under any name."""
    select, name = joined.select, meta_name(snapshot, meta)
    clauses = [*(join.args.get("on") for join in select.args["joins"]), select.args.get("where")]
    columns = (column for clause in clauses if clause for column in clause.find_all(exp.Column))
    return [
        column
        for column in columns
        if (found := joined.project.grain.reference(joined.model, joined.scope, column))
        and found[0] == alias
        and name in (column.name.lower(), *joined.project.lineage.names_behind(joined.model, column))
    ]


def _is_thinned(joined: Joined, alias: str, snapshot: Node) -> bool:
    """Whether versions are filtered before the join, or are ranked, counted or listed after it on purpose."""
    project, source = joined.project, joined.inputs[alias]
    queries: list[tuple[Model, exp.Expr]] = [
        (m, m.query) for node in joined.behind(alias) if node is not snapshot and (m := project.model(node))
    ]
    while not isinstance(source, exp.Table):
        queries.append((joined.model, source.expression))
        source = next(iter(inputs(source).values()))
    validity = {meta_name(snapshot, name) for name in ("dbt_valid_from", "dbt_valid_to", "dbt_scd_id")}
    filtered = (
        name
        for model, query in queries
        for where in query.find_all(exp.Where)
        for column in where.find_all(exp.Column)
        for name in (column.name.lower(), *project.lineage.names_behind(model, column))
    )
    if any(name in validity or "current" in name for name in filtered):
        return True
    select = joined.select
    conditioned = any(_uses(joined, alias, snapshot, name) for name in ("dbt_valid_from", "dbt_valid_to"))
    shown = any(c.name.lower() in validity for item in select.expressions for c in item.find_all(exp.Column))
    return bool(select.args.get("qualify") or select.args.get("distinct") or select.find(exp.RowNumber)) or (
        shown and not conditioned
    )


def _unmatched(joined: Joined, alias: str) -> str:
    aliases = list(joined.inputs)
    body = joined.cut_to(set(aliases[: aliases.index(alias) + 1]))
    body.args["joins"][-1].set("side", "LEFT")
    body.args["joins"][-1].set("kind", None)
    key = joined.project.write.column(min(joined.joined_on(alias), default="dbt_valid_from"), alias)
    body.set("where", exp.Where(this=exp.Var(this=f"{key} is null")))
    return joined.project.write.standalone(joined.select, body)
