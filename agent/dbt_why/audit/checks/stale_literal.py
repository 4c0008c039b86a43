"""A column is compared with a value that its `accepted_values` test says it never has."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.base.text import listed
from dbt_why.project.code.sketch import UNKNOWN
from dbt_why.project.sql.columns import inputs
from dbt_why.project.sql.models import Model
from dbt_why.runs.artifacts.node import Node

_SAID_FORMER = re.compile(r"renamed|formerly|used to|no longer|previously|replaced|\bwas\b", re.IGNORECASE)
_MAX_HOPS = 12


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    model = project.model(node) if node.resource_type == "model" else None
    for comparison in project.own_parts(model, exp.EQ, exp.NEQ, exp.In) if model else ():
        column, values = comparison.this, comparison.expressions or [comparison.args.get("expression")]
        if not model or not isinstance(column, exp.Column) or not all(map(_is_text, values)):
            continue
        found = _accepted(project, model, column)
        # A list with one value to spare does no harm while the others match.
        if not found or any(value.name in found[1] for value in values) or comparison.find_ancestor(exp.Or):
            continue
        tested, accepted = found
        written = listed([f"'{value.name}'" for value in values])
        yield Lead(
            node,
            "possible" if any(_is_vouched_for(project, model, column, tested, v.name) for v in values) else "likely",
            f"{column.name} is compared with {written}, but a test on {tested.name} allows only {listed(accepted)}",
            spot=model.spot(column),
            fix=f"use the value that {tested.name} has today, or remove the condition",
            harmless=_is_spare_branch(comparison, accepted) or _is_a_precaution(comparison, accepted),
        )


def _is_vouched_for(project: AuditedProject, model: Model, column: exp.Column, tested: Node, value: str) -> bool:
    """Whether the column's description or formula has the value. Then the test may be what is wrong."""
    found = project.lineage.resolve(model, column)
    steps = list(project.lineage.upstream(found)) if found else []
    notes = [project.description(tested, column.name.lower()), *(project.description(s.node, s.name) for s in steps)]
    current = (note for note in notes if not _SAID_FORMER.search(note))
    results = (branch.args["true"] for step in steps if step.expression for branch in step.expression.find_all(exp.If))
    named = re.compile(rf"(?<!\w){re.escape(value)}(?!\w)")
    return any(map(named.search, current)) or any(result.is_string and result.name == value for result in results)


def _is_a_precaution(comparison: exp.Expr, accepted: list[str]) -> bool:
    """Whether it only leaves out values that never occur, none of which looks like a misspelling of one that does."""
    if not isinstance(comparison, exp.NEQ) and not isinstance(comparison.parent, exp.Not):
        return False
    known = [value.lower() for value in accepted]
    return not any(get_close_matches(value.name.lower(), known) for value in comparison.find_all(exp.Literal))


def _is_spare_branch(comparison: exp.Expr, accepted: list[str]) -> bool:
    """Whether it is a branch of a `case` whose other branches name every value that the column can have."""
    case = comparison.find_ancestor(exp.Case)
    tests = (test for test in case.find_all(exp.EQ, exp.In) if test.this == comparison.this) if case else ()
    return set(accepted) <= {literal.name for test in tests for literal in test.find_all(exp.Literal)}


def _is_text(value: exp.Expr | None) -> bool:
    return value is not None and value.is_string and bool(value.name) and UNKNOWN not in value.name


def _accepted(project: AuditedProject, model: Model, column: exp.Column) -> tuple[Node, list[str]] | None:
    """The nearest node that passes the column on unchanged and enforces a list of values, with the list."""
    scope = model.scope_of(column)
    reference = project.grain.reference(model, scope, column) if scope else None
    for _ in range(_MAX_HOPS):
        if not scope or not reference:
            break
        source, name = inputs(scope)[reference[0]], reference[1]
        if not isinstance(source, Scope):
            node = project.sql.relation(model, source)
            if not node or node is model.node:  # a model's own test covers its output, not a namesake that it reads
                break
            if values := _enforced(project, node, name):
                return node, values
            if not (parent := project.model(node)):
                break
            model, source = parent, parent.scope
        scope = source
        reference = project.grain.passed_on(model, scope, name) if isinstance(scope.expression, exp.Select) else None
    return None


def _enforced(project: AuditedProject, node: Node, name: str) -> list[str]:
    for test in project.column_tests(node, name, "accepted_values"):
        values = test.test_arguments.get("values")
        if isinstance(values, list) and str(test.setting("severity")).lower() != "warn" and "{{" not in str(values):
            return [str(value) for value in values]
    return []
