"""A null makes a comparison true for no row, or turns a whole sum into a null."""

from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from dbt_why.audit import nulls, snippets
from dbt_why.audit.joins import Joined, joined_selects
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.project.sql.columns import inputs
from dbt_why.project.sql.grain import conjuncts
from dbt_why.project.sql.models import Model
from dbt_why.project.sql.selects import conditions, optional_inputs, own_parts
from dbt_why.project.sql.unread import hides_clauses
from dbt_why.runs.artifacts.node import Node


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    if model := project.model(node) if node.resource_type == "model" else None:
        # Only a column's first lead is kept, so the harmless ones go last.
        yield from sorted(_compared_with_null(project, model), key=lambda lead: lead.harmless)
        yield from _not_in_over_nulls(project, model)
        for joined in joined_selects(project, model):
            yield from _outer_arithmetic(joined)


def _compared_with_null(project: AuditedProject, model: Model) -> Iterator[Lead]:
    for null in project.own_parts(model, exp.Null):
        comparison = null.parent
        if not comparison or not (isinstance(comparison, exp.EQ | exp.NEQ) or _is_not_in(comparison)):
            continue
        if isinstance(comparison, exp.EQ) and any(c is comparison for c in conditions(model.scope, "where")):
            continue  # it leaves no row at all, which empty-model reports
        column = comparison.find(exp.Column)
        spot = model.spot(column) if column else None
        # A macro may print null for an argument that was left out.
        if not column or not spot or "null" not in spot.line_text.lower() or _has_null_test(comparison):
            continue
        wanted = "is null" if isinstance(comparison, exp.EQ) else "is not null"
        written = "not in a list that holds null" if isinstance(comparison, exp.In) else "compared with null"
        summary = f"{column.name} is {written}, which is true for no row"
        fix = f"write {column.name} {wanted} in place of the null"
        yield Lead(model.node, "certain", summary, spot=spot, fix=fix, harmless=_gives_null_anyway(comparison))


def _gives_null_anyway(comparison: exp.Expr) -> bool:
    """Whether it is `when x = null then null`, and no later branch could give a null x another value."""
    branch = comparison.parent
    if not isinstance(comparison, exp.EQ) or not isinstance(branch, exp.If) or not isinstance(branch.parent, exp.Case):
        return False
    case, value = branch.parent, comparison.left
    later = [each for each in case.args["ifs"][branch.index :] if not _fails_on_null(each.this, value)]
    results = [branch.args["true"], *(each.args["true"] for each in later), case.args.get("default") or exp.Null()]
    return all(isinstance(result, exp.Null) for result in results)


def _fails_on_null(condition: exp.Expr, value: exp.Expr) -> bool:
    """Whether the condition needs a comparison of the value, or of a date counted from it."""
    tests = (c for c in conjuncts(condition) if isinstance(c, exp.EQ | exp.NEQ | exp.LT | exp.LTE | exp.GT | exp.GTE))
    sides = (side for test in tests for side in (test.left, test.right))
    return any(value == (side.this if isinstance(side, exp.DateAdd | exp.Add | exp.Sub) else side) for side in sides)


def _has_null_test(comparison: exp.Expr) -> bool:
    """Whether an `or` beside it makes the right test, so that it does no harm."""
    either = comparison.find_ancestor(exp.Or)
    return either is not None and any(test.this == comparison.this for test in either.find_all(exp.Is))


def _is_not_in(part: exp.Expr) -> bool:
    outer = part.parent.parent if isinstance(part.parent, exp.Paren) else part.parent
    return isinstance(part, exp.In) and isinstance(outer, exp.Not)


def _not_in_over_nulls(project: AuditedProject, model: Model) -> Iterator[Lead]:
    for test in project.own_parts(model, exp.In, exp.All):
        # Snowflake's `not in (select …)` is read as `<> all (select …)`.
        query = test.args.get("query") if _is_not_in(test) else None
        query = test.this if isinstance(test, exp.All) and isinstance(test.parent, exp.NEQ) else query
        select = query.unnest() if query else None
        if not isinstance(select, exp.Select) or len(select.expressions) != 1 or select.is_star:
            continue
        scope, item = model.own_scope(select), select.expressions[0].unalias()
        if not scope or hides_clauses(model, select):
            continue
        stands_alone = all(column.table.lower() in ("", *inputs(scope)) for column in select.find_all(exp.Column))
        if stands_alone and (risk := nulls.risk_in(project, model, scope, item)) not in ("none", "hidden"):
            yield _not_in_lead(project, model, select, risk)


def _not_in_lead(project: AuditedProject, model: Model, select: exp.Select, risk: nulls.Risk) -> Lead:
    item = select.expressions[0]
    name = item.alias_or_name or "value"
    lead = Lead(
        model.node,
        "likely" if risk in nulls.MAKES_NULLS else "possible",
        f"not in reads a list in which {name} can be null, and one null makes it true for no row",
        spot=partial(model.spot, item),
        proof=partial(_nulls_in, project, select),
        counts="nulls in the list",
        fix=f"use not exists, or leave the rows with no {name} out of the list",
    )
    lead.test = lambda: snippets.failing_above_zero(project, model.node, "list_has_no_null", lead.proof)
    return lead


def _nulls_in(project: AuditedProject, select: exp.Select) -> str:
    listed = select.copy()
    listed.set("expressions", [exp.alias_(select.expressions[0].unalias(), "listed")])
    body = exp.select("count(*) as probed").from_(listed.subquery("list_rows")).where("listed is null")
    return project.write.standalone(select.parent or select, body)


def _outer_arithmetic(joined: Joined) -> Iterator[Lead]:
    """Leads for `a - b`, where `b` is null for each row that a left join finds no partner for."""
    optional = optional_inputs(joined.scope)
    filtered = {alias for c in conditions(joined.scope, "where") for alias in joined.read_by(c)}
    for item in joined.select.expressions if optional - filtered else ():
        for formula in (part for part in own_parts(item) if isinstance(part, exp.Add | exp.Sub)):
            if _is_guarded(formula) or hides_clauses(joined.model, joined.select):
                continue
            for term, rest in ((formula.right, formula.left), (formula.left, formula.right)):
                kept = joined.read_by(rest) - optional - {""}
                if kept and joined.alias_of(term) in optional - filtered:
                    yield from _arithmetic_leads(joined, item, term, rest)


def _is_guarded(formula: exp.Expr) -> bool:
    """Whether it stands inside anything but more of the same sum, such as a coalesce, a case or a ratio."""
    plain = (exp.Add, exp.Sub, exp.Paren, exp.Alias, exp.Cast, exp.Round, exp.Sum)
    part = formula.parent
    while isinstance(part, plain):
        part = part.parent
    return not isinstance(part, exp.Select)


def _arithmetic_leads(joined: Joined, item: exp.Expr, term: exp.Expr, rest: exp.Expr) -> Iterator[Lead]:
    project, node, alias = joined.project, joined.model.node, joined.alias_of(term)
    column = term.find(exp.Column)
    if not column or set(map(joined.name, joined.read_by(rest) - {""})) == {joined.name(alias)}:
        return  # a table compared with itself, such as with last year's, has no value for the first period
    is_total = _is_a_total(joined, column)
    is_summed = term.find_ancestor(exp.Sum) is not None or _is_summed_later(project, node, item.alias_or_name.lower())
    if not is_total and not is_summed:
        return
    if nulls.not_null_tests(project, node, item.alias.lower()):
        return
    # What is added, such as an order's lines, may always be there. What is taken off, such as refunds, seldom is.
    is_deducted = isinstance(term.parent, exp.Sub) and term.arg_key == "expression"
    is_likely = is_total and ((is_summed and is_deducted) or _is_coalesced(joined, alias))
    result, write = item.alias or "the result", project.write
    lost = f"{write.sql(term)} is null and {write.sql(rest)} is not null"
    filters = [f"({write.sql(condition)})" for condition in conditions(joined.scope, "where")]
    lead = Lead(
        node,
        "likely" if is_likely else "possible",
        f"{column.name} is null where the left join to {joined.name(alias)} finds no row, so {result} is null too",
        spot=partial(joined.model.spot, column),
        proof=partial(write.over_inputs, joined.select, "count(*) as probed", " and ".join([lost, *filters])),
        counts=f"rows that lose {result}",
        fix=f"write coalesce({write.sql(column)}, 0)",
    )
    lead.test = lambda: snippets.failing_above_zero(project, node, "loses_no_value", lead.proof)
    if not rest.find(exp.AggFunc, exp.Window):
        yield lead


def _is_a_total(joined: Joined, column: exp.Column) -> bool:
    """Whether the column is a sum or a count, so that having no row means zero."""
    lineage = joined.project.lineage
    found = lineage.resolve(joined.model, column)
    for step in lineage.upstream(found) if found else ():
        formula = step.expression.unalias() if step.expression else None
        while isinstance(formula, exp.Coalesce | exp.Cast | exp.Round | exp.Filter):
            formula = formula.this
        if not isinstance(formula, exp.Column):
            return isinstance(formula, exp.Sum | exp.Count)
    return False


def _is_coalesced(joined: Joined, alias: str) -> bool:
    """Whether the select gives another of this input's columns a default, and so expects rows with no partner."""
    defaults = (part for item in joined.select.expressions for part in item.find_all(exp.Coalesce))
    return any(joined.alias_of(default.this) == alias for default in defaults)


def _is_summed_later(project: AuditedProject, node: Node, name: str) -> bool:
    """Whether the model or a child sums the column, and so skips the rows in which it is null."""
    readers = (node, *project.manifest.nodes(project.manifest.children(node.unique_id)))
    totals = (total for model in map(project.model, readers) if model for total in model.find_all(exp.Sum))
    return any(column.name.lower() == name for total in totals for column in total.find_all(exp.Column))
