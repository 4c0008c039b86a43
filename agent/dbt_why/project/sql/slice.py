"""All that can affect a symptom: each select upstream, what would have to be wrong there, and how directly.

`needs.py` says what one select asks of its inputs. This file follows those requests through unions, CTEs and models,
strongest first.
"""

import heapq
from collections.abc import Callable, Iterable
from itertools import count

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from dbt_why.project.sql.columns import Input, Lineage
from dbt_why.project.sql.grain import as_key
from dbt_why.project.sql.models import WHOLE, Model, Part
from dbt_why.project.sql.needs import ANY, Need, Request, Select
from dbt_why.project.sql.selects import branches, inlined_name, output_name
from dbt_why.runs.artifacts.node import Node

_FAINTEST = 0.08
_MAX_NODES = 300
_PER_MODEL = 0.98
_THROUGH_UNREAD_CODE = 0.6
_PAST_A_PASSED_TEST = 0.2

Holds = Callable[[Node, Need, str], bool]
"""Whether a test has shown that this is not wrong with a node's column."""
Wanted = dict[tuple[Need, str], float]
"""By the need and its column or alias, a weight from 0 to 1."""


class Slice:
    def __init__(self, lineage: Lineage, within: str | None = None, holds: Holds | None = None) -> None:
        """With `within`, it does not leave that node."""
        self._holds = holds
        self.nodes: dict[str, dict[Part, Wanted]] = {}
        """By unique id, strongest first. The part WHOLE holds what is wanted of the node's result."""
        self.unread: set[str] = set()
        """Nodes whose SQL could not be followed, or that lie past the limit."""
        self._lineage, self._sql, self._within = lineage, lineage.sql, within
        self._queue: list[tuple[float, int, Model | None, Scope | Node, Need, str]] = []
        self._order = count()

    def from_node(self, node: Node, need: Need, name: str = ANY, weight: float = 1) -> None:
        self._push(None, node, need, name, weight)

    def from_expression(self, model: Model, expression: exp.Expr, need: Need) -> None:
        """Start from the columns that an expression reads."""
        if scope := model.scope_of(expression):
            self._record(model.node.unique_id, model.part_of(scope), Need.READS, ANY, 1)
            self._ask(model, Select(self._lineage, model, scope).reading(expression, need), 1)
            item = next((i for i in scope.expression.expressions if any(p is expression for p in i.walk())), None)
            if item and need is not Need.EXISTS:
                self._push(model, scope, need, output_name(item), 0.8)

    def from_test(self, model: Model) -> None:
        """A data test fails when its query returns rows, or by the values that its `fail_calc` adds up."""
        self._push(model, model.scope, Need.FAILS, "", 1)
        if model.node.setting("fail_calc") not in (None, "count(*)"):
            self._push(model, model.scope, Need.VALUE, ANY, 1)

    def follow(self) -> "Slice":
        while self._queue:
            weight, _, model, target, need, name = heapq.heappop(self._queue)
            if isinstance(target, Node):
                self._visit_node(target, need, name, -weight)
            elif model:
                is_new = self._record(model.node.unique_id, model.part_of(target), need, name, -weight)
                # A lateral, or a pair of parentheses, shares its part with another and only passes the request on.
                if is_new or not isinstance(target.expression, exp.Select | exp.SetOperation):
                    self._ask(model, self._requests(model, target, need, name), -weight)
        return self

    def weight(self, unique_id: str) -> float:
        return max((weight for part in self.nodes.get(unique_id, {}).values() for weight in part.values()), default=0)

    def _visit_node(self, node: Node, need: Need, name: str, weight: float) -> None:
        if self._within not in (None, node.unique_id) and node.materialized != "ephemeral":
            return
        if node.unique_id not in self.nodes and len(self.nodes) >= _MAX_NODES:
            self.unread.add(node.unique_id)
            return
        if self._holds and self._holds(node, need, name):
            weight *= _PAST_A_PASSED_TEST
        if not self._record(node.unique_id, WHOLE, need, name, weight) or node.resource_type in ("source", "seed"):
            return
        if model := self._sql.model(node.unique_id):
            self._push(model, model.scope, need, name, weight)
            # A merge adds a row again once the key that it merges on has changed.
            for key in as_key(node.setting("unique_key")) if need in (Need.REPEATED, Need.ROWS) else ():
                self._push(model, model.scope, Need.VALUE, key, weight * 0.9)
            return
        self.unread.add(node.unique_id)
        for parent in self._sql.parents(node.unique_id):
            self._push(None, parent, need, name, weight * _THROUGH_UNREAD_CODE)
            self._push(None, parent, Need.VALUE, ANY, weight * _THROUGH_UNREAD_CODE**2)

    def _requests(self, model: Model, scope: Scope, need: Need, name: str) -> Iterable[Request]:
        # As in `with c (a, b) as (...)`, a list of names stands for the select's own.
        own = dict(zip(map(str.lower, scope.outer_columns), _names(branches(scope)[0]), strict=False))
        if need is not Need.UNMATCHED and own.get(name, name) not in (name, *own):
            return [Request(scope, need, own[name])]
        if scope.set_operation_scopes:
            return _of_branches(scope, need, name)
        if isinstance(scope.expression, exp.Select):
            return Select(self._lineage, model, scope).requests(need, name)
        return [Request(inner, need, name) for inner in (*scope.derived_table_scopes, *scope.subquery_scopes)]

    def _ask(self, model: Model, requests: Iterable[Request], weight: float) -> None:
        for request in requests:
            target, share = self._target(model, request.source), weight * request.share
            if isinstance(target, Node):
                need = Need.EXTRA if request.need is Need.FAILS else request.need
                self._push(None, target, need, request.name, share * _PER_MODEL)
            elif target:
                self._push(model, target, request.need, request.name, share)

    def _target(self, model: Model, source: Input) -> Scope | Node | None:
        """An inlined ephemeral model is followed as the node that it is."""
        if isinstance(source, exp.Table):
            node = self._sql.relation(model, source)
            return None if node is model.node else node
        name = inlined_name(source)
        return (self._sql.relation(model, exp.table_(name)) if name else None) or source

    def _push(self, model: Model | None, target: Scope | Node, need: Need, name: str, weight: float) -> None:
        if weight >= _FAINTEST:
            heapq.heappush(self._queue, (-weight, next(self._order), model, target, need, name))

    def _record(self, unique_id: str, part: Part, need: Need, name: str, weight: float) -> bool:
        """False where the same was already asked, and so at least as strongly."""
        wanted = self.nodes.setdefault(unique_id, {}).setdefault(part, {})
        if (need, name) in wanted:
            return False
        wanted[need, name] = weight
        return True


def _of_branches(scope: Scope, need: Need, name: str) -> Iterable[Request]:
    """A union's column is each branch's column at the same position."""
    selects = branches(scope)
    if need is Need.FAILS and not isinstance(scope.expression, exp.Union):  # a test that compares two relations
        return [Request(branch, *asked) for branch in selects for asked in ((Need.VALUE, ANY), (Need.ROWS, ""))]
    names = [_names(branch) for branch in selects]
    position = names[0].index(name) if name in names[0] and not scope.expression.args.get("by_name") else None
    share = 0.5 if need is Need.REPEATED and scope.expression.args.get("distinct") else 1
    return [
        Request(branch, need, own[position] if position is not None and position < len(own) else name, share)
        for branch, own in zip(selects, names, strict=True)
    ]


def _names(scope: Scope) -> list[str]:
    """Empty where a star leaves the positions unknown."""
    select = scope.expression
    if not isinstance(select, exp.Select) or select.is_star:
        return []
    return [output_name(item) for item in select.expressions]
