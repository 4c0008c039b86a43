"""The difference between two versions of a query, as trees: comments, layout and aliases are no change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from sqlglot import exp
from sqlglot.helper import ensure_list
from sqlglot.optimizer.scope import Scope

from dbt_why.project.sql.columns import Input, inputs, references
from dbt_why.project.sql.grain import conjuncts
from dbt_why.project.sql.models import Model, Part
from dbt_why.project.sql.selects import (
    FILTERS,
    branches,
    conditions,
    grouped,
    inlined_name,
    is_unread,
    joins,
    output_name,
)

_ALIKE = 0.5
_MAX_PAIRS = 400
_OTHER_CLAUSES = ("pivots", "windows", "offset", "sample", "connect", "prewhere", "match", "match_condition")


@dataclass(frozen=True, eq=False)
class Difference:
    kind: str
    """Such as `filter-added`. knowledge/ranking.toml lists them."""
    part: Part
    """The select, in the new query."""
    old: exp.Expr | None
    new: exp.Expr | None
    names: tuple[str, ...] = ()
    """The column, under its old name and then its new one; or the alias of what is joined."""


def differences(old: Model, new: Model) -> list[Difference]:
    before, after = _ctes(old), _ctes(new)
    pending = [(old.scope, new.scope), *((before[name], scope) for name, scope in after.items() if name in before)]
    paired: set[int] = set()
    found: list[Difference] = []
    while pending:
        then, now = pending.pop()
        if id(now) not in paired:
            paired.add(id(now))
            comparison = _Comparison(then, now, new, before.keys() & after.keys())
            found += comparison.differences()
            pending += comparison.inner
    for scope in (scope for scope in after.values() if id(scope) not in paired):
        found += (each for branch in branches(scope) for each in _all_new(branch, new.part_of(branch)))
    return found


def narrowed(old: exp.Expr, new: exp.Expr) -> tuple[list[exp.Expr], list[exp.Expr]]:
    """The smallest parts of each expression that the other lacks."""
    if old == new:
        return [], []
    olds, news = list(old.iter_expressions()), list(new.iter_expressions())
    gone, come = [part for part in olds if part not in news], [part for part in news if part not in olds]
    if type(old) is not type(new) or not (gone or come):
        return [old], [new]
    return narrowed(gone[0], come[0]) if len(gone) == len(come) == 1 else (gone, come)


def _ctes(model: Model) -> dict[str, Scope]:
    scopes = (scope for scope in model.scope.traverse() if isinstance(scope.expression.parent, exp.CTE))
    named = {_cte_name(scope): scope for scope in scopes if not _is_inlined(scope)}
    return {name: scope for name, scope in named.items() if name}


def _is_inlined(scope: Scope | None) -> bool:
    """An ephemeral model that dbt inlined is compared as the node that it is."""
    while scope and not inlined_name(scope):
        scope = scope.parent
    return scope is not None


def _cte_name(source: Input) -> str:
    cte = source.expression.parent if isinstance(source, Scope) else None
    return cte.alias.lower() if isinstance(cte, exp.CTE) else ""


def _all_new(scope: Scope, part: Part) -> Iterator[Difference]:
    """The clauses of a select that has no earlier version."""
    yield from (Difference("filter-added", part, None, condition) for condition in conditions(scope, *FILTERS))
    yield from (Difference(_added(join), part, None, join, (alias,)) for alias, join in joins(scope).items())
    for clause in ("distinct", "group", "limit"):
        if found := scope.expression.args.get(clause):
            yield Difference("pick-added", part, None, found)
    for item in scope.expression.expressions if isinstance(scope.expression, exp.Select) else ():
        if not item.is_star and not isinstance(item, exp.Column):
            yield Difference("column-changed", part, None, item, (output_name(item),))


def _as_distinct(difference: Difference, select: exp.Select) -> Difference:
    """A plain distinct, or a group by every column, removes only rows that are there twice."""
    new = difference.new
    is_plain = isinstance(new, exp.Distinct) and not new.args.get("on")
    groups_all = isinstance(new, exp.Group) and not any(item.find(exp.AggFunc) for item in select.expressions)
    is_distinct = difference.kind == "pick-added" and (is_plain or groups_all)
    return replace(difference, kind="distinct-added") if is_distinct else difference


def _added(join: exp.Join) -> str:
    return "outer-join-added" if join.side else "join-added"


class _Comparison:
    """Of one select or union with its earlier version."""

    def __init__(self, old: Scope, new: Scope, model: Model, kept_ctes: set[str]) -> None:
        self._old, self._new, self._model, self._kept_ctes = old, new, model, kept_ctes
        self._part = model.part_of(new)
        self.inner: list[tuple[Scope, Scope]] = []
        """The pairs of nested selects that are still to be compared."""
        self._before, self._after = inputs(old), inputs(new)
        self._aliases = self._paired_aliases()

    def differences(self) -> Iterator[Difference]:
        old, new = self._old.expression, self._new.expression
        if self._old.set_operation_scopes or self._new.set_operation_scopes:
            yield from self._branches()
            yield from self._other_clauses()
        elif isinstance(old, exp.Select) and isinstance(new, exp.Select):
            yield from self._inputs()
            yield from self._columns(old, new)
            yield from self._lists(old, new)
            yield from self._joins()
            yield from self._filters()
            yield from (_as_distinct(each, new) for each in self._picks(old, new))
            yield from self._other_clauses()
        elif old != new:
            yield self._one("input-changed", old, new)

    def _one(self, kind: str, old: exp.Expr | None, new: exp.Expr | None, *names: str) -> Difference:
        return Difference(kind, self._part, old, new, names)

    def _paired_aliases(self) -> dict[str, str]:
        """Each old alias with its new one. An input keeps its alias, or else its table, or else its place."""
        pairs = {alias: alias for alias in self._before if alias in self._after}
        for same in (self._reads_the_same, self._stands_the_same):
            for old in (alias for alias in self._before if alias not in pairs):
                if new := next((a for a in self._after if a not in pairs.values() and same(old, a)), None):
                    pairs[old] = new
        return pairs

    def _reads_the_same(self, old: str, new: str) -> bool:
        return _name(self._before[old]) == _name(self._after[new]) != ""

    def _stands_the_same(self, old: str, new: str) -> bool:
        return list(self._before).index(old) == list(self._after).index(new)

    def _text(self, expression: exp.Expr, is_old: bool = False) -> str:
        """The expression without what differs between targets, and with today's aliases."""
        copy = expression.copy()
        lone = len(self._before) == 1 or len(self._after) == 1
        for part in copy.find_all(exp.Column, exp.Table):
            part.set("db", None)
            part.set("catalog", None)
            if isinstance(part, exp.Column) and (table := part.table.lower()):
                part.set(
                    "table", None if lone else exp.to_identifier(self._aliases.get(table, table) if is_old else table)
                )
        return copy.sql(comments=False, normalize=True, copy=False)

    def _same(self, old: exp.Expr, new: exp.Expr) -> bool:
        return old == new or self._text(old, is_old=True) == self._text(new)

    def _matched(
        self, olds: Sequence[exp.Expr], news: Sequence[exp.Expr]
    ) -> Iterator[tuple[exp.Expr | None, exp.Expr | None]]:
        """Those that differ, each beside its nearest counterpart or None."""
        before = {self._text(old, is_old=True): old for old in olds if old not in news}
        after = {self._text(new): new for new in news if new not in olds}
        gone, come = [text for text in before if text not in after], [text for text in after if text not in before]
        for old, new in _nearest(gone, come):
            yield before.get(old or ""), after.get(new or "")

    def _branches(self) -> Iterator[Difference]:
        olds, news = branches(self._old), branches(self._new)
        before, after = self._by_text(olds), self._by_text(news)
        pairs = zip(before, after, strict=True) if len(olds) == len(news) else _nearest(list(before), list(after))
        kept = []
        for old, new in pairs:
            if old and new:
                kept.append((before[old], after[new]))
            elif old:
                yield self._one("branch-removed", before[old].expression, None)
            elif new:
                yield self._one("branch-added", None, after[new].expression)
        self.inner += kept
        if not self._new.expression.args.get("by_name"):
            yield from self._moved_columns(kept)
        for was, now in zip(_operators(self._old), _operators(self._new), strict=False):
            if len(olds) == len(news) and was != now:
                kind = "pick-removed" if now.endswith("all") else "distinct-added"
                yield self._one(kind, exp.var(was), exp.var(now))

    def _moved_columns(self, pairs: list[tuple[Scope, Scope]]) -> Iterator[Difference]:
        """A union lines columns up by position, so a new order matters unless every branch takes it."""
        moves = [_moves(old, new) for old, new in pairs]
        if all(move == moves[0] for move in moves):
            return
        for (old, new), move in zip(pairs, moves, strict=True):
            for position in move:
                was, now = old.expression.expressions[position], new.expression.expressions[position]
                yield Difference("column-changed", self._model.part_of(new), was, now, (output_name(now),))

    def _other_clauses(self) -> Iterator[Difference]:
        for was, now in self._matched(_other_clauses(self._old), _other_clauses(self._new)):
            yield self._one("clause-changed", was, now)

    def _by_text(self, scopes: list[Scope]) -> dict[str, Scope]:
        found: dict[str, Scope] = {}
        for number, scope in enumerate(scopes):
            text = self._text(scope.expression)
            found[f"{text} {number}" if text in found else text] = scope
        return found

    def _inputs(self) -> Iterator[Difference]:
        written = [{name.lower(): node for name, node in references(s).items()} for s in (self._old, self._new)]
        for old, new in self._aliases.items():
            then, now = self._before[old], self._after[new]
            if _name(then) == _name(now) != "":
                continue
            if isinstance(then, exp.Table) and isinstance(now, exp.Table) and self._same(then.this, now.this):
                continue  # a table function has no name
            is_other = not self._kept_ctes.isdisjoint((_name(then), _name(now))) or inlined_name(now)
            if isinstance(then, Scope) and isinstance(now, Scope) and not is_other:
                self.inner.append((then, now))
            else:
                is_gone = isinstance(then, Scope) and _name(then) not in self._kept_ctes
                was = then.expression if isinstance(then, Scope) and is_gone else written[0][old]
                yield self._one("input-changed", was, written[1][new], new)

    def _columns(self, old: exp.Select, new: exp.Select) -> Iterator[Difference]:
        before, after = _named_items(old), _named_items(new)
        for name in (name for name in after if name in before):
            if not self._same(before[name].unalias(), after[name].unalias()):
                yield self._one("column-changed", before[name], after[name], name)
        come = {name: item for name, item in after.items() if name not in before}
        for name, item in ((name, item) for name, item in before.items() if name not in after):
            heir = next((n for n, other in come.items() if self._same(item.unalias(), other.unalias())), None)
            if heir:
                yield self._one("column-renamed", item, come.pop(heir), name, heir)
            else:
                yield self._one("column-removed", item, None, name)
        # An item that takes the place of a star is that column, as it was or computed anew.
        replaces_a_star = old.is_star and not new.is_star
        for name, item in come.items():
            if not (replaces_a_star and isinstance(item, exp.Column)):
                yield self._one("column-changed" if replaces_a_star else "column-added", None, item, name)

    def _lists(self, old: exp.Select, new: exp.Select) -> Iterator[Difference]:
        stars = [[item for item in select.expressions if _is_a_list(item)] for select in (old, new)]
        yield from (self._one("columns-changed", was, now) for was, now in self._matched(*stars))

    def _joins(self) -> Iterator[Difference]:
        before = {self._aliases.get(alias, alias): join for alias, join in joins(self._old).items()}
        after = joins(self._new)
        yield from (self._one("join-removed", join, None, a) for a, join in before.items() if a not in after)
        for alias, new in after.items():
            if alias not in before:
                yield self._one(_added(new), None, new, alias)
                continue
            old = before[alias]
            if _join_type(old) != _join_type(new):
                yield self._one("join-made-outer" if new.side else "join-made-inner", old, new, alias)
            for was, now in self._matched(_join_conditions(old), _join_conditions(new)):
                yield self._one(f"join-key-{_verb(was, now)}", was, now, alias)

    def _filters(self) -> Iterator[Difference]:
        for was, now in self._matched(conditions(self._old, *FILTERS), conditions(self._new, *FILTERS)):
            changed = was or now
            picks = changed is not None and changed.find(exp.Window) is not None
            yield self._one(f"{'pick' if picks else 'filter'}-{_verb(was, now)}", was, now)

    def _picks(self, old: exp.Select, new: exp.Select) -> Iterator[Difference]:
        for clause in ("distinct", "limit"):
            olds, news = ([found] if (found := select.args.get(clause)) else [] for select in (old, new))
            yield from (self._one(f"pick-{_verb(was, now)}", was, now) for was, now in self._matched(olds, news))
        groups = old.args.get("group"), new.args.get("group")
        keys = [[key.unalias() for key in grouped(select)] for select in (old, new)]
        if bool(groups[0]) != bool(groups[1]):
            yield self._one(f"pick-{_verb(*groups)}", *groups)
        elif len(keys[0]) != len(keys[1]) or (groups[0] != groups[1] and any(self._matched(*keys))):
            yield self._one("group-changed", *groups)
        was, now = old.args.get("order"), new.args.get("order")
        if (new.args.get("limit") or new.args.get("distinct")) and was and now and not self._same(was, now):
            yield self._one("pick-changed", was, now)


def _other_clauses(scope: Scope) -> list[exp.Expr]:
    """What shapes a result besides its columns, inputs, joins, filters and picks, such as a pivot."""
    query, written = scope.expression, list(references(scope).values())
    holders = [query, *written, *joins(scope).values()]
    clauses = [holder.args.get(key) for holder in holders if not _is_nested(holder, query) for key in _OTHER_CLAUSES]
    found = [each for clause in clauses if clause for each in ensure_list(clause)]
    if isinstance(query, exp.SetOperation) and query.args.get("limit"):
        found += filter(None, (query.args["limit"], query.args.get("order")))
    if isinstance(query.parent, exp.CTE) and scope.outer_columns:
        found.append(exp.Tuple(expressions=[column.copy() for column in query.parent.args["alias"].columns]))
    # The joins inside parentheses belong to no select.
    in_parentheses = (join for join in scope.find_all(exp.Join) if join.parent is not query)
    return [*found, *in_parentheses]


def _is_nested(part: exp.Expr, query: exp.Expr) -> bool:
    return part is not query and isinstance(part, exp.Select | exp.SetOperation)


def _moves(old: Scope, new: Scope) -> dict[int, int]:
    """For a select that has only changed the order of its columns, each new position with the old one."""
    before, after = ([output_name(item) for item in scope.expression.expressions] for scope in (old, new))
    if sorted(before) != sorted(after):
        return {}
    return {position: before.index(name) for position, name in enumerate(after) if before[position] != name}


def _named_items(select: exp.Select) -> dict[str, exp.Expr]:
    """Of two items with one name, a reader gets the first."""
    found: dict[str, exp.Expr] = {}
    for item in select.expressions:
        if not _is_a_list(item):
            found.setdefault(output_name(item), item)
    return found


def _is_a_list(item: exp.Expr) -> bool:
    return item.is_star or is_unread(item)


def _name(source: Input) -> str:
    """A table's name without its schema, which differs between targets. Empty for a subquery."""
    return source.name.lower() if isinstance(source, exp.Table) else _cte_name(source)


def _operators(scope: Scope) -> list[str]:
    """Such as `union all`, for each set operation that the scope is made of."""
    found, pending = [], [scope]
    while pending:
        if sides := (current := pending.pop()).set_operation_scopes:
            found.append(current.expression.key + ("" if current.expression.args.get("distinct") else " all"))
            pending += sides
    return found


def _join_type(join: exp.Join) -> tuple[str, str]:
    return join.side, "" if join.kind in ("INNER", "OUTER") else join.kind


def _join_conditions(join: exp.Join) -> list[exp.Expr]:
    return conjuncts(join.args["on"]) if join.args.get("on") else list(join.args.get("using") or [])


def _verb(old: exp.Expr | None, new: exp.Expr | None) -> str:
    if old and new:
        return "changed"
    return "added" if new else "removed"


def _nearest(olds: list[str], news: list[str]) -> Iterator[tuple[str | None, str | None]]:
    """Pair the texts that are most alike. One that is left on each side makes a pair too."""
    olds, news = list(olds), list(news)
    if len(olds) * len(news) <= _MAX_PAIRS:
        scores = [(SequenceMatcher(None, a.split(), b.split(), False).ratio(), a, b) for a in olds for b in news]
        for score, old, new in sorted(scores, key=lambda each: -each[0]):
            if old in olds and new in news and (score >= _ALIKE or len(olds) == len(news) == 1):
                olds.remove(old)
                news.remove(new)
                yield old, new
    yield from ((old, None) for old in olds)
    yield from ((None, new) for new in news)
