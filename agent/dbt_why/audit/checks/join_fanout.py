"""A join gives one row several partners, so its measures count several times or its grain is not the stated one."""

from collections.abc import Iterator
from functools import partial

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from dbt_why.audit import naming, snippets
from dbt_why.audit.joins import Joined, has_plain_joins, joined_selects
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.base.text import listed
from dbt_why.project.sql.columns import inputs
from dbt_why.project.sql.grain import Reference
from dbt_why.project.sql.models import Model
from dbt_why.project.warehouse.session import Probe, number
from dbt_why.runs.artifacts.node import Node

_MAX_HOPS = 12


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    model = project.model(node) if node.resource_type == "model" else None
    if not model:
        return
    judged: set[Scope] = set()
    for total in project.own_parts(model, exp.Sum, exp.Avg):
        for joined, base, measure in _summed_across(project, model, total):
            if joined.scope not in judged and (lead := _lead(node, joined, base, f"{measure} is summed several times")):
                judged.add(joined.scope)
                yield lead
    # A passing test of the model's own key shows that its rows did not multiply, unless it aggregates them.
    tested = any(project.grain.declared(node)) and not model.find_all(exp.Group, exp.Distinct)
    for joined in joined_selects(project, model) if not tested else ():
        base = next(iter(joined.inputs))
        if joined.scope not in judged and (lead := _kept_grain(node, joined, base)):
            yield lead


def _summed_across(project: AuditedProject, model: Model, total: exp.Expr) -> Iterator[tuple[Joined, str, str]]:
    """Each join between a sum and the relation that its measure comes from, with the measure's side of that join."""
    scope, expression = model.scope_of(total), total.this
    if not scope or isinstance(expression, exp.Distinct) or isinstance(total.parent, exp.Window):
        return
    names = [column.name for column in expression.find_all(exp.Column)]
    for _ in range(_MAX_HOPS):
        references = {project.grain.reference(model, scope, column) for column in expression.find_all(exp.Column)}
        aliases = {reference[0] for reference in references if reference}
        if not aliases or None in references:
            return
        if has_plain_joins(scope):
            # Quantity times price is at the grain of whichever side is the finer.
            base = min((len(project.grain.unsettled(model, scope, alias)), alias) for alias in aliases)[1]
            joined = Joined(project, model, scope)
            if len(aliases) == 1 or (not joined.is_child(base) and not any(map(joined.is_child, aliases))):
                yield joined, base, names[0]
        if len(references) != 1 or not (reference := references.pop()):
            return
        if not (step := _formula_upstream(project, model, scope, reference)):
            return
        model, scope, expression = step


def _formula_upstream(
    project: AuditedProject, model: Model, scope: Scope, reference: Reference
) -> tuple[Model, Scope, exp.Expr] | None:
    """The expression that gives an input its column, and where it stands. None if rows are merged on the way."""
    alias, name = reference
    source = inputs(scope)[alias]
    if isinstance(source, exp.Table):
        parent = project.sql.relation(model, source)
        if not parent or parent is model.node or not (upstream := project.model(parent)):
            return None
        model, source = upstream, upstream.scope
    select = source.expression
    if not isinstance(select, exp.Select) or any(select.args.get(k) for k in ("group", "distinct", "qualify")):
        return None
    if passed := project.grain.passed_on(model, source, name):
        return model, source, exp.column(passed[1], passed[0])
    item = next((i for i in select.expressions if not i.is_star and i.alias_or_name.lower() == name), None)
    if item and not item.find(exp.Window, exp.AggFunc):
        return model, source, item.unalias()
    return None


def _kept_grain(node: Node, joined: Joined, base: str) -> Lead | None:
    """A lead for a join that repeats the first table's rows in a select with no sum."""
    # With no sum, a one-to-many join is a fault only where the model means to keep its first table's grain.
    select = joined.select
    if select.args.get("qualify") or select.args.get("distinct") or select.find(exp.RowNumber):
        return None
    words = naming.stated_grain(node.description)
    keeps = len(words) == 1 and naming.is_id_of(f"{words[0]}_id", joined.name(base))
    if keeps and not joined.model.find_all(exp.Group, exp.Distinct):
        return _lead(node, joined, base, f"it no longer has one row for each {words[0]}")
    return _lead(node, joined, base, "its rows repeat", lookups_only=True)


def _lead(node: Node, joined: Joined, base: str, effect: str, lookups_only: bool = False) -> Lead | None:
    project = joined.project
    suspects = [
        alias
        for alias in project.grain.unsettled(joined.model, joined.scope, base)
        if not any(behind.resource_type == "snapshot" for behind in joined.behind(alias))
        and joined.joined_on(alias)
        and not joined.is_tested_once(alias)
        and not _is_anti_join(joined, alias)
        and not (lookups_only and (joined.is_child(alias) or _has_range(joined, alias)))
        and not _grouped_by_its_key(joined, alias)
    ]
    if not suspects:
        return None
    children = [alias for alias in suspects if joined.is_child(alias) and not _is_narrowed(joined, alias)]
    # A model with a tested grain of its own is right; whoever sums across it is not.
    owner = project.sql.owner(joined.model, joined.select)
    at_fault = node if owner is not node and any(project.grain.declared(owner)) else owner
    lead = Lead(at_fault, "likely" if children else "possible", "")
    _describe(lead, joined, base, (children or suspects)[0], effect)
    lead.investigate = partial(_add_joins_one_at_a_time, joined, base, suspects, effect)
    return lead


def _describe(lead: Lead, joined: Joined, base: str, alias: str, effect: str) -> None:
    name, on = joined.name(alias), listed(sorted(joined.joined_on(alias)))
    join = joined.join_of(alias) or joined.join_of(base)
    in_this_node = lead.node is joined.project.sql.owner(joined.model, joined.select)
    where = "" if in_this_node else f" in {joined.model.node.name}"
    lead.summary = f"the join{where} to {name} on {on} gives a row of {joined.name(base)} several partners, so {effect}"
    lead.fix = f"reduce {name} to one row for each {on} before the join, or use exists if the join only filters"
    lead.spot = (
        partial(joined.model.spot, join.this.args.get("alias") or join.this)
        if join and in_this_node
        else partial(joined.project.start, lead.node)
    )
    lead.proof = partial(joined.extra_rows, base, alias)
    lead.counts = f"repeated rows of {joined.name(base)}"
    other, key = next(iter(joined.behind(alias)), None), joined.joined_on(alias)
    columns = joined.project.lineage.of_node(other) if other else None
    if other and columns and not joined.is_child(alias) and (key <= columns.named.keys() or columns.open_at):
        lead.test = snippets.unique(joined.project, other, key)
    else:
        lead.test = lambda: snippets.failing_above_zero(
            joined.project, joined.model.node, "joins_keep_the_grain", lead.proof
        )


def _add_joins_one_at_a_time(joined: Joined, base: str, suspects: list[str], effect: str, lead: Lead) -> Probe:
    counts = [number(values) for values in (yield [joined.extra_rows(base, alias) for alias in suspects])]
    alias, count = next(((alias, count) for alias, count in zip(suspects, counts, strict=True) if count), ("", 0))
    if count:
        # Inputs written before the measure's own all arrive in one step. Among them, the keyed ones are innocent.
        tied = [other for other, same in zip(suspects, counts, strict=True) if same == count]
        _describe(lead, joined, base, next(filter(joined.is_child, tied), alias), effect)
    lead.settle(count)


def _conditions(joined: Joined, alias: str) -> list[exp.Expr]:
    join, where = joined.join_of(alias), joined.select.args.get("where")
    clauses = [clause for clause in (join and join.args.get("on"), where) if clause]
    columns = (column for clause in clauses for column in clause.find_all(exp.Column))
    grain = joined.project.grain
    own = (c for c in columns if (found := grain.reference(joined.model, joined.scope, c)) and found[0] == alias)
    return [column.parent for column in own if column.parent]


def _is_anti_join(joined: Joined, alias: str) -> bool:
    tests = (c for c in _conditions(joined, alias) if isinstance(c, exp.Is) and not c.args.get("negate"))
    return any(isinstance(test.parent, exp.Where | exp.And) for test in tests)


def _has_range(joined: Joined, alias: str) -> bool:
    return any(isinstance(c, exp.Between | exp.LT | exp.LTE | exp.GT | exp.GTE) for c in _conditions(joined, alias))


def _is_narrowed(joined: Joined, alias: str) -> bool:
    """Whether a further condition, such as `is_primary` or a date range, may leave one partner."""
    source = joined.inputs[alias]
    filtered = isinstance(source, Scope) and source.expression.args.get("where")
    plain = all(
        isinstance(c, exp.EQ) and isinstance(c.left, exp.Column) == isinstance(c.right, exp.Column)
        for c in _conditions(joined, alias)
    )
    return bool(filtered) or not plain


def _grouped_by_its_key(joined: Joined, alias: str) -> bool:
    """Whether the select groups by this input's key."""
    # Each partner then gets a row of its own, and no sum counts a measure twice.
    group, grain = joined.select.args.get("group"), joined.project.grain
    items = joined.select.expressions
    grouped = (
        [items[int(e.name) - 1] if e.is_int and int(e.name) <= len(items) else e for e in group.expressions]
        if group
        else []
    )
    columns = {
        found[1] for e in grouped if (found := grain.reference(joined.model, joined.scope, e)) and found[0] == alias
    }
    return bool(columns) and grain.is_unique(
        joined.model, joined.inputs[alias], frozenset(columns) | joined.joined_on(alias)
    )
