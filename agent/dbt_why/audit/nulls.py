"""Whether a column can be null, from its tests and from how it is computed."""

import re
from functools import cache
from typing import Literal

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from dbt_why.audit import hidden
from dbt_why.audit.project import AuditedProject, tested_column
from dbt_why.project.sql.columns import inputs
from dbt_why.project.sql.grain import Reference, conjuncts
from dbt_why.project.sql.models import Model
from dbt_why.runs.artifacts.node import Node

Risk = Literal["none", "hidden", "unknown", "glued", "built", "spread"]
"""`built`: the SQL itself makes a null, as `nullif` or the model's own outer join does; or the docs say so.

`glued`: it is a concatenation of untested parts. `spread`: it is a concatenation with a `built` part.

`hidden`: uncompiled Jinja computes it.
"""

MAKES_NULLS = ("built", "spread")

_NEVER_NULL = (exp.Literal, exp.Count, exp.RowNumber, exp.Rank, exp.DenseRank, exp.CurrentDate, exp.CurrentTimestamp)
_ORDER: list[Risk] = ["none", "hidden", "unknown", "glued", "built", "spread"]
_CONCATENATED: dict[Risk, Risk] = {"unknown": "glued", "built": "spread"}
_SAID_NULL = re.compile(r"\b(?:null|nullable|optional)\b", re.IGNORECASE)
_DENIED_NULL = re.compile(r"\b(?:not|never|non|no|cannot|can't)\W+(?:\w+ ){0,2}(?:null|optional)", re.IGNORECASE)
# These may give a value though an argument is null.
_ABSORBING = (exp.AggFunc, exp.Window, exp.Anonymous, exp.ConcatWs, exp.Greatest, exp.Least, exp.Array, exp.Struct)
_NOT_NULL_TEST = re.compile(r"(?:not|non?|never)_?(?:be_)?nulls?(?!_proportion)|primary_key", re.IGNORECASE)
_MAX_DEPTH = 12


def risk(project: AuditedProject, node: Node, name: str) -> Risk:
    return _NullSearch(project, node).of_node(node, name, 0)


def is_shown_null(project: AuditedProject, node: Node, name: str) -> bool:
    """Whether the column has nulls by more than a precaution, such as a `nullif` or a lookup by left join."""
    return _NullSearch(project, node, counts_precautions=False).of_node(node, name, 0) in MAKES_NULLS


def risk_in(project: AuditedProject, model: Model, scope: Scope, expression: exp.Expr) -> Risk:
    """As `risk`, for an expression in one select."""
    return _NullSearch(project, model.node)._of_expression(model, scope, expression, 0)


class _NullSearch:
    def __init__(self, project: AuditedProject, audited: Node, counts_precautions: bool = True) -> None:
        self.project, self.audited, self.counts_precautions = project, audited, counts_precautions
        # Formulas that each read a column several times would otherwise multiply the paths to it.
        self._output = cache(self._of_output)

    def of_node(self, node: Node, name: str, depth: int) -> Risk:
        if _is_guarded(self.project, node, name):
            return "none"
        description = self.project.description(node, name)
        if _SAID_NULL.search(description) and not _DENIED_NULL.search(description):
            return "built"
        model = self.project.model(node)
        if seed := self.project.sql.seed(node.unique_id) if node.resource_type == "seed" else None:
            if name not in seed.columns:
                return "unknown"
            place = seed.columns.index(name)
            has_blank = any(place < len(row) and not row[place] for _, row in seed.rows)
            return "unknown" if has_blank else "none"
        return self._output(model, model.scope, name, depth) if model else "unknown"

    def _of_output(self, model: Model, scope: Scope, name: str, depth: int) -> Risk:
        select = scope.expression
        if depth > _MAX_DEPTH or not isinstance(select, exp.Select):
            return "unknown"
        item = next((i for i in select.expressions if not i.is_star and i.alias_or_name.lower() == name), None)
        if not item and any(map(hidden.is_hidden, select.expressions)):
            return "hidden"  # a macro prints some of the columns, and this may be one
        passed = self.project.grain.passed_on(model, scope, name)
        expression = item.unalias() if item else exp.column(passed[1], passed[0]) if passed else None
        return self._of_expression(model, scope, expression, depth) if expression else "unknown"

    def _of_expression(self, model: Model, scope: Scope, expression: exp.Expr, depth: int) -> Risk:
        if hidden.is_hidden(expression):
            return "hidden"
        if isinstance(expression, exp.Column):
            return self._of_column(model, scope, expression, depth)
        if isinstance(expression, (*_NEVER_NULL, exp.DataType, exp.Var, exp.Is, exp.Boolean)) or (
            isinstance(expression, exp.Window) and isinstance(expression.this, _NEVER_NULL)
        ):
            return "none"
        if not self.counts_precautions and (passed := _blanks_out(expression)):
            return self._of_expression(model, scope, passed, depth)
        if isinstance(expression, exp.Null | exp.Nullif):
            return "built"
        return _combined(expression, [self._of_expression(model, scope, part, depth) for part in _values(expression)])

    def _of_column(self, model: Model, scope: Scope, column: exp.Column, depth: int) -> Risk:
        reference, select = self.project.grain.reference(model, scope, column), scope.expression
        if not reference:
            return "unknown"
        joins = select.args.get("joins") or []
        if self._filters_out_nulls(model, scope, reference):
            return "none"
        if not self._filters_out_nulls(model, scope, (reference[0], "")) and any(
            join.side == "FULL" or (join.side == "LEFT" and join.alias_or_name.lower() == reference[0])
            for join in joins
        ):
            # Many teams write every lookup as a left join. Far from the use, it shows no null.
            is_shown = self.counts_precautions or _expects_no_match(select, reference[0])
            return "built" if model.node is self.audited and is_shown else "unknown"
        source = inputs(scope)[reference[0]]
        if not isinstance(source, exp.Table):
            return self._output(model, source, reference[1], depth + 1)
        parent = self.project.sql.relation(model, source)
        return self.of_node(parent, reference[1], depth + 1) if parent and parent is not model.node else "unknown"

    def _filters_out_nulls(self, model: Model, scope: Scope, reference: Reference) -> bool:
        """Whether the select's `where` or an inner join has a condition that a null in this column cannot pass.

        An empty name stands for any column of the input.
        """
        where, joins = scope.expression.args.get("where"), scope.expression.args.get("joins") or []
        clauses = [where and where.this, *(join.args.get("on") for join in joins if not join.side)]
        for condition in (part for clause in clauses if clause for part in conjuncts(clause)):
            asks_for_null = isinstance(condition, exp.Or) or (
                isinstance(condition, exp.Is) and not condition.args.get("negate")
            )
            operands = (condition.this if isinstance(condition, exp.Not) else condition).iter_expressions()
            read = filter(None, (self.project.grain.reference(model, scope, o) for o in operands))
            if not asks_for_null and any(reference in (found, (found[0], "")) for found in read):
                return True
        return False


def _expects_no_match(select: exp.Expr, alias: str) -> bool:
    """Whether the select has a full join, or gives one of this input's columns a default or tests it for null."""
    if any(join.side == "FULL" for join in select.args.get("joins") or []):
        return True
    handled = (part.this for item in select.expressions for part in item.find_all(exp.Coalesce, exp.Is))
    return any(isinstance(column, exp.Column) and column.table.lower() == alias for column in handled)


def _blanks_out(expression: exp.Expr) -> exp.Expr | None:
    """The value that passes a `nullif`, or a `case` or `if` that likewise makes blank text null."""
    if isinstance(expression, exp.Nullif):
        return expression.args.get("this")
    if not isinstance(expression, exp.Case | exp.If):
        return None
    branches = expression.args.get("ifs") or [expression]
    has_blank = any(text.is_string and not text.name for b in branches for text in b.this.find_all(exp.Literal))
    if has_blank and all(isinstance(branch.args["true"], exp.Null) for branch in branches):
        return expression.args.get("default") or expression.args.get("false")
    return None


def _values(expression: exp.Expr) -> list[exp.Expr]:
    """The parts that give an expression its value. The conditions of a `case` give none."""
    if isinstance(expression, exp.Case):
        parts = [*(branch.args["true"] for branch in expression.args["ifs"]), expression.args.get("default")]
    elif isinstance(expression, exp.If):
        parts = [expression.args.get("true"), expression.args.get("false")]
    else:
        parts = list(expression.iter_expressions())
    return [part for part in parts if part]


def _combined(expression: exp.Expr, parts: list[Risk]) -> Risk:
    """The risk of an expression whose values have these risks."""
    worst = _ORDER[max(map(_ORDER.index, parts), default=0)]
    if isinstance(expression, exp.Coalesce):
        return _least(*parts, "unknown")  # it is null only if every part is
    if isinstance(expression, exp.Concat | exp.ConcatWs) and expression.args.get("coalesce"):
        return "none"  # this dialect's concat skips nulls
    if isinstance(expression, (*_ABSORBING, exp.Subquery)):
        return _least(worst, "unknown")
    if isinstance(expression, exp.Case | exp.If):
        # A branch is often there to replace a null, and branches with no else may cover every value.
        if any(isinstance(value, exp.Null) for value in _values(expression)):
            return "built"
        is_complete = expression.args.get("default") or expression.args.get("false")
        return worst if is_complete and worst in ("none", "hidden") else "unknown"
    if isinstance(expression, exp.TryCast) and not expression.to.is_type(*exp.DataType.TEXT_TYPES):
        return "unknown" if worst == "none" else worst  # only the data says whether the cast fails
    return _CONCATENATED.get(worst, worst) if isinstance(expression, exp.DPipe | exp.Concat) else worst


def _least(*risks: Risk) -> Risk:
    return _ORDER[min(map(_ORDER.index, risks))]


def not_null_tests(project: AuditedProject, node: Node, name: str) -> list[Node]:
    """The column's tests against nulls, under any name and with any filter."""
    tests = project.tests(node.unique_id)
    return [test for test in tests if _NOT_NULL_TEST.search(test.test_name or "") and tested_column(test) == name]


def _is_guarded(project: AuditedProject, node: Node, name: str) -> bool:
    constraints = [
        *(node.column(name).get("constraints") or []),
        *(c for c in node.constraints or [] if name in str(c).lower()),
    ]
    return bool(not_null_tests(project, node, name)) or "not_null" in str(constraints)
