"""For something to be wrong with a select's result, what would have to be wrong with its inputs.

Value edges follow expressions. Row edges follow filters, joins, groups and picks. Each request carries a share: how
much of the suspicion passes along that edge.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import StrEnum

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from dbt_why.project.code.sketch import UNKNOWN
from dbt_why.project.sql.columns import Input, Lineage, inputs, references
from dbt_why.project.sql.models import Model
from dbt_why.project.sql.selects import (
    FILTERS,
    conditions,
    grouped,
    is_unread,
    joins,
    optional_inputs,
    output_name,
    own_parts,
)

ANY = "*"
"""Stands for every column."""


class Need(StrEnum):
    EXISTS = "exists"
    """A column is missing, or is there twice."""
    TYPE = "type"
    VALUE = "values"
    NULL = "not-null"
    REPEATED = "unique"
    UNMATCHED = "unmatched"
    """An outer join finds no partner in the input of this alias."""
    LOST = "lost"
    EXTRA = "extra"
    """Rows get through that did not before."""
    ROWS = "row-count"
    """The rows are other ones, in any way."""
    FAILS = "fails"
    """A test's own select returns rows."""
    READS = "reads"
    """The failing expression stands in this select."""


@dataclass(frozen=True)
class Request:
    source: Input
    need: Need
    name: str = ""
    share: float = 1


Requests = Iterator[Request]

_MAKES_NULLS = (exp.Case, exp.If, exp.Nullif, exp.TryCast, exp.SafeDivide, exp.RegexpExtract, exp.JSONExtractScalar)


def _times(share: float, requests: Requests) -> Requests:
    return (replace(request, share=request.share * share) for request in requests)


class Select:
    def __init__(self, lineage: Lineage, model: Model, scope: Scope) -> None:
        assert isinstance(scope.expression, exp.Select)
        self._lineage, self._model, self._scope, self._select = lineage, model, scope, scope.expression
        self._inputs, self._joins, self._optional = inputs(scope), joins(scope), optional_inputs(scope)
        self._written = {name.lower(): node for name, node in references(scope).items()}

    def requests(self, need: Need, name: str) -> Requests:
        match need:
            case Need.EXISTS:
                return self._exists(name)
            case Need.UNMATCHED:
                return self._unmatched(name)
            case Need.LOST | Need.EXTRA:
                return self._kept(need)
            case Need.ROWS:
                return self._rows()
            case Need.FAILS:
                return self._fails()
            case Need.REPEATED:
                return self._repeated(name)
            case _:
                return self._column(need, name)

    def reading(self, expression: exp.Expr, need: Need) -> Requests:
        """The same need, of each column that an expression reads."""
        for part in own_parts(expression):
            if isinstance(part, exp.Column) and not part.is_star:
                yield from self._of_reference(part, need)
            elif isinstance(part, exp.Window) and part.alias:
                windows = self._select.args.get("windows") or []
                for window in (window for window in windows if window.name.lower() == part.alias.lower()):
                    yield from (r for c in window.find_all(exp.Column) for r in self._of_reference(c, need))
            elif isinstance(part, exp.Select | exp.SetOperation) and (inner := self._model.own_scope(part)):
                yield from (Request(inner, Need.VALUE, ANY), Request(inner, Need.ROWS, "", 0.9))

    def _own(self, need: Need, name: str, share: float) -> Request:
        return Request(self._scope, need, name, share)

    def _items(self, name: str) -> list[exp.Expr]:
        items = [item for item in self._select.expressions if not item.is_star]
        for star in (star for item in self._select.expressions if item.is_star for star in item.find_all(exp.Star)):
            items += [*(star.args.get("replace") or []), *(star.args.get("rename") or [])]
        return [item for item in items if name in (ANY, output_name(item))]

    def _exists(self, name: str) -> Requests:
        # A list that a macro writes loses a column when its input does.
        if not self._items(name) or name == ANY:
            share = 1 if self._select.is_star else 0.8
            yield from (Request(source, Need.EXISTS, name, share) for source in self._inputs.values())

    def _column(self, need: Need, name: str) -> Requests:
        items = self._items(name)
        for item in items:
            yield from self._computed(item.unalias(), need)
            if name != ANY and isinstance(_uncast(item.unalias()), exp.Null):
                # A macro that lines up relations fills in a null for a column that its input lacks.
                yield from (Request(source, Need.EXISTS, name, 0.9) for source in self._inputs.values())
        if not items or name == ANY:
            yield from self._passed_on(need, name)
        if need is not Need.TYPE:
            yield self._own(Need.EXTRA, "", 0.5)

    def _computed(self, value: exp.Expr, need: Need) -> Requests:
        parts = list(own_parts(value))
        if need is Need.TYPE:
            yield from _times(0.3 if isinstance(value, exp.Cast) else 1, self.reading(value, need))
            return
        share = 0.25 if need is Need.NULL and _is_never_null(value) else 1
        yield from _times(share, self.reading(value, need))
        if need is Need.NULL and any(isinstance(part, _MAKES_NULLS) for part in parts):
            yield from _times(share * 0.8, self.reading(value, Need.VALUE))
        if any(isinstance(part, exp.AggFunc | exp.Window) for part in parts):
            yield self._own(Need.ROWS, "", 0.85 if need is Need.VALUE else share * 0.4)

    def _passed_on(self, need: Need, name: str) -> Requests:
        """A column that no item names comes through a star, or out of Jinja that could not be read."""
        stars = [item for item in self._select.expressions if item.is_star]
        tables = {item.table.lower() if isinstance(item, exp.Column) else "" for item in stars}
        aliases = [alias for alias in self._inputs if not stars or not tables.isdisjoint(("", alias))]
        unread = [item for item in self._select.expressions if is_unread(item) or UNKNOWN in item.alias.lower()]
        if stars or unread:
            for alias in aliases if name == ANY else self._holding(name, aliases):
                yield from _times(1 if stars else 0.8, self._of_input(alias, need, name))

    def _holding(self, name: str, aliases: list[str]) -> list[str]:
        """The inputs that have a column, or else those that may."""
        if len(aliases) == 1:
            return aliases
        seen = {alias: self._lineage.of_input(self._model, self._inputs[alias]) for alias in aliases}
        return [alias for alias in aliases if name in seen[alias].named] or [a for a in aliases if seen[a].open_at]

    def _of_reference(self, column: exp.Column, need: Need) -> Requests:
        name, table = column.name.lower(), column.table.lower()
        if table and table not in self._inputs:
            yield from self._of_other_qualifier(column, need)
            return
        aliases = [table] if table else self._holding(name, list(self._inputs))
        for alias in aliases or (self._inputs if need is Need.EXISTS else ()):
            yield from self._of_input(alias, need, name)
        if not table and any(item.alias and not _is_within(column, item) for item in self._items(name)):
            yield self._own(need, name, 0.9)  # some warehouses let a select read its own aliases

    def _of_other_qualifier(self, column: exp.Column, need: Need) -> Requests:
        """A qualifier that is no input here is one of an outer select, or a column that has fields."""
        first, second = (part.name.lower() for part in column.parts[:2])
        outer = self._scope.parent
        while outer and not (isinstance(outer.expression, exp.Select) and column.table.lower() in inputs(outer)):
            outer = outer.parent
        if outer and (self._scope.is_subquery or column.find_ancestor(exp.Lateral)):
            yield from Select(self._lineage, self._model, outer).reading(column, need)
        elif first in self._inputs:
            yield from self._of_input(first, need, second)
        else:
            for alias in self._holding(first, list(self._inputs)):
                yield Request(self._inputs[alias], need, first)

    def _reshaping(self, alias: str) -> Requests:
        """What an unnest, a lateral call or a pivot makes its columns from."""
        source, written = self._inputs[alias], self._written[alias]
        if pivots := written.args.get("pivots"):
            names = (column.name.lower() for pivot in pivots for column in pivot.find_all(exp.Column))
            yield from (Request(source, Need.VALUE, name, 0.8) for name in names)
        elif isinstance(written, exp.UDTF):
            earlier = list(self._inputs)[: list(self._inputs).index(alias)]
            for column in (part for part in own_parts(written) if isinstance(part, exp.Column)):
                name, table = column.name.lower(), column.table.lower()
                for other in [table] if table in earlier else self._holding(name, earlier):
                    yield Request(self._inputs[other], Need.VALUE, name, 0.9)
                    if isinstance(self._written[other], exp.UDTF) and table == other:
                        yield from self._reshaping(other)

    def _of_input(self, alias: str, need: Need, name: str) -> Requests:
        yield Request(self._inputs[alias], need, name)
        yield from self._reshaping(alias)
        if alias in self._optional and need in (Need.NULL, Need.VALUE):
            yield self._own(Need.UNMATCHED, alias, 1 if need is Need.NULL else 0.7)
        elif alias in self._joins and need is Need.VALUE:
            yield self._own(Need.UNMATCHED, alias, 0.5)  # it may have found another partner

    def _keys(self, join: exp.Join, need: Need) -> Requests:
        """Of the columns on both sides of a join's condition."""
        if condition := join.args.get("on"):
            yield from (
                r for r in self.reading(condition, need) if r.need is not Need.UNMATCHED or r.name != join.alias
            )
        for name in (using.name.lower() for using in join.args.get("using") or []):
            yield from (Request(self._inputs[alias], need, name) for alias in self._holding(name, list(self._inputs)))

    def _unmatched(self, alias: str) -> Requests:
        yield Request(self._inputs[alias], Need.LOST, "", 0.95)
        for join in [self._joins[alias]] if alias in self._joins else self._joins.values():
            yield from _times(0.9, self._keys(join, Need.VALUE))

    def _filtered(self, *clauses: str) -> Requests:
        for condition in conditions(self._scope, *clauses):
            asks_for_null = isinstance(condition, exp.Is) and isinstance(condition.expression, exp.Null)
            yield from self._computed(condition, Need.NULL if asks_for_null else Need.VALUE)

    def _kept(self, need: Need) -> Requests:
        """Which rows a select keeps."""
        full = any(join.side == "FULL" for join in self._joins.values())
        for alias, source in self._inputs.items():
            join = self._joins.get(alias)
            if join and join.kind == "ANTI":
                yield Request(source, Need.ROWS, "", 0.8)
            elif full or alias not in self._optional:
                yield Request(source, need)
            if join and alias not in self._optional:
                yield from _times(0.8 if need is Need.LOST else 0.4, self._keys(join, Need.VALUE))
        yield from _times(0.75 if need is Need.LOST else 0.6, self._filtered(*FILTERS))

    def _rows(self) -> Requests:
        yield from (self._own(Need.LOST, "", 1), self._own(Need.EXTRA, "", 1))
        for alias, source in self._inputs.items():
            yield Request(source, Need.ROWS, "", 0.7 if alias in self._optional else 1)
        for join in self._joins.values():
            yield from _times(0.6, self._keys(join, Need.VALUE))
        for key in self._grain():
            yield from _times(0.7, self.reading(key, Need.VALUE))

    def _grain(self) -> list[exp.Expr]:
        """The expressions for whose values the select returns one row."""
        if distinct := self._select.args.get("distinct"):
            return list(distinct.args["on"].expressions if distinct.args.get("on") else self._select.expressions)
        return grouped(self._select)

    def _repeated(self, name: str) -> Requests:
        items, grain = self._items(name), self._grain()
        key = [r for item in items for r in self.reading(item, Need.REPEATED)] or [
            *self._passed_on(Need.REPEATED, name)
        ]
        if len(grain) == 1 and not grain[0].is_star and grain[0].unalias() in [item.unalias() for item in items]:
            return  # whatever it reads, it returns each value once
        picks = self._select.args.get("qualify") or self._select.args.get("distinct")
        share = 0.5 if grain or picks else 1
        yield from _times(share, iter(key))
        yield from _times(share * 0.6, self._filtered(*FILTERS))
        for each in grain:
            yield from _times(0.6, self.reading(each, Need.VALUE))
        for join in self._joins.values():
            partners = (r for r in self._keys(join, Need.REPEATED) if all(r.source is not own.source for own in key))
            yield from _times(share * 0.9, partners)
            yield from _times(share * 0.4, self._keys(join, Need.VALUE))
            if not join.args.get("on") and not join.args.get("using") and join.alias_or_name.lower() in self._inputs:
                yield Request(self._inputs[join.alias_or_name.lower()], Need.ROWS, "", share * 0.7)

    def _fails(self) -> Requests:
        counts = [c for c in conditions(self._scope, "having") if _asks_for_several(c)]
        if counts and (keys := grouped(self._select)):
            yield from (request for key in keys for request in self.reading(key, Need.REPEATED))
            return
        tested = list(self._filtered(*FILTERS))
        yield from tested
        for alias, source in self._inputs.items():
            if alias not in self._optional:
                yield Request(source, Need.FAILS, "", 0.5 if tested else 1)
        for join in self._joins.values():
            yield from _times(0.5, self._keys(join, Need.VALUE))


def _uncast(value: exp.Expr) -> exp.Expr:
    while isinstance(value, exp.Cast | exp.Paren) and not isinstance(value, exp.TryCast):
        value = value.this
    return value


def _is_never_null(value: exp.Expr) -> bool:
    value = _uncast(value)
    has_fallback = isinstance(value, exp.Coalesce) and any(isinstance(e, exp.Literal) for e in value.expressions)
    return has_fallback or isinstance(value, exp.Count)


def _is_within(part: exp.Expr, whole: exp.Expr) -> bool:
    return any(each is part for each in whole.walk())


def _asks_for_several(condition: exp.Expr) -> bool:
    return isinstance(condition, exp.GT) and isinstance(condition.this, exp.Count) and condition.expression.name == "1"
