"""Whether a column can be null, from its tests and from how it is computed."""

import re
from functools import cache
from typing import Literal

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from dbt_why.audit import hidden
from dbt_why.audit.project import AuditedProject
from dbt_why.project.sql.columns import inputs
from dbt_why.project.sql.grain import Reference, conjuncts
from dbt_why.project.sql.models import Model
from dbt_why.runs.artifacts.node import Node

Risk = Literal["none", "hidden", "unknown", "glued", "built", "spread"]
"""`built`: the SQL itself makes a null, as an outer join or `nullif` does; or the docs say so.

`glued`: it is a concatenation of untested parts. `spread`: it is a concatenation with a `built` part.

`hidden`: uncompiled Jinja computes it.
"""

MAKES_NULLS = ("built", "spread")

_NEVER_NULL = (exp.Literal, exp.Count, exp.RowNumber, exp.Rank, exp.DenseRank, exp.CurrentDate, exp.CurrentTimestamp)
_ORDER: list[Risk] = ["none", "hidden", "unknown", "glued", "built", "spread"]
_CONCATENATED: dict[Risk, Risk] = {"unknown": "glued", "built": "spread"}
_SAID_NULL = re.compile(r"(?<!not )(?<!never )\b(?:null|nullable|optional)\b", re.IGNORECASE)
_MAX_DEPTH = 12


def risk(project: AuditedProject, node: Node, name: str) -> Risk:
    return _NullSearch(project).of_node(node, name, 0)


def risk_in(project: AuditedProject, model: Model, scope: Scope, expression: exp.Expr) -> Risk:
    """As `risk`, for an expression in one select."""
    return _NullSearch(project)._of_expression(model, scope, expression, 0)


class _NullSearch:
    def __init__(self, project: AuditedProject) -> None:
        self.project = project
        # Formulas that each read a column several times would otherwise multiply the paths to it.
        self._output = cache(self._of_output)

    def of_node(self, node: Node, name: str, depth: int) -> Risk:
        if _is_guarded(self.project, node, name):
            return "none"
        if _SAID_NULL.search(self.project.description(node, name)):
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
        if isinstance(expression, (*_NEVER_NULL, exp.DataType, exp.Var)) or (
            isinstance(expression, exp.Window) and isinstance(expression.this, _NEVER_NULL)
        ):
            return "none"
        if isinstance(expression, exp.Null | exp.Nullif | exp.TryCast) or (
            isinstance(expression, exp.Case) and not expression.args.get("default")
        ):
            return "built"
        parts = [self._of_expression(model, scope, part, depth) for part in expression.iter_expressions()]
        if isinstance(expression, exp.Coalesce):
            return _ORDER[min(map(_ORDER.index, parts))]
        if isinstance(expression, exp.Concat | exp.ConcatWs) and expression.args.get("coalesce"):
            return "none"  # this dialect's concat skips nulls
        worst = _ORDER[max(map(_ORDER.index, parts), default=0)]
        return _CONCATENATED.get(worst, worst) if isinstance(expression, exp.DPipe | exp.Concat) else worst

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
            return "built"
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


def _is_guarded(project: AuditedProject, node: Node, name: str) -> bool:
    constraints = [
        *(node.column(name).get("constraints") or []),
        *(c for c in node.constraints or [] if name in str(c).lower()),
    ]
    return bool(project.column_tests(node, name, "not_null")) or "not_null" in str(constraints)
