"""Find which part of a template printed each part of some SQL, without rendering it.

The template becomes a graph of literal texts with holes between them: a branch is a fork, a loop is an edge back, and
a call of one of the project's macros is a fork between the macro's own graph and a hole. The best path is the one
that explains most of the SQL with literal text. White space is ignored, because Jinja and adapters both change it.
"""

import heapq
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from dbt_why.project.code import jinja
from dbt_why.project.code.source import Source

_BRACKETS = {"(": 1, ")": -1}
_MAX_STEPS = 20_000
_MAX_OCCURRENCES = 300_000
_MAX_CALL_DEPTH = 4
_HOLE_COST = 1e-6
"""For each character in a hole, so that of two equal paths the tighter one wins."""

Inline = Callable[[str], list[Source]]


@dataclass(frozen=True)
class Hole:
    source: Source
    piece: jinja.Piece
    caller: "Hole | None"


Gap = tuple[Hole | None, ...]
"""The holes between two literals. None is the DDL that dbt wraps around the template."""


@dataclass(eq=False)
class Literal:
    text: str
    source: Source | None = None
    start: int = 0
    caller: Hole | None = None
    after: set["Literal"] = field(default_factory=set)
    after_gap: dict["Literal", Gap] = field(default_factory=dict)


@dataclass(frozen=True)
class _Placement:
    score: float
    literal: Literal
    start: int
    gap: Gap
    previous: "_Placement | None"


@dataclass
class _Frontier:
    """The literals that can come last at this point, with nothing after them or with holes."""

    direct: set[Literal] = field(default_factory=set)
    gapped: dict[Literal, Gap] = field(default_factory=dict)

    def __or__(self, other: "_Frontier") -> "_Frontier":
        gapped = dict(self.gapped)
        for literal, gap in other.gapped.items():
            gapped[literal] = tuple(dict.fromkeys((*gapped.get(literal, ()), *gap)))
        return _Frontier(self.direct | other.direct, gapped)

    def through(self, hole: Hole | None) -> "_Frontier":
        literals = [*self.gapped, *self.direct]
        return _Frontier(set(), {literal: (*self.gapped.get(literal, ()), hole) for literal in literals})


class _TooLarge(Exception):
    pass


class Alignment:
    def __init__(self, sql: str, steps: list[_Placement]) -> None:
        self._visible = [match.start() for match in re.finditer(r"\S", sql)]
        self._steps = steps
        self._starts = [step.start for step in steps]
        self.explained = sum(len(step.literal.text) for step in steps)

    def at(self, offset: int) -> tuple[Literal, int] | tuple[Gap, bool]:
        """The literal and the offset in its source; or the gap, and whether the offset is its first character."""
        position = min(bisect_left(self._visible, offset), len(self._visible) - 1)
        index = bisect_right(self._starts, position) - 1
        step = self._steps[index]
        literal, into = step.literal, position - step.start
        if into >= len(literal.text) or literal.source is None:
            return self._steps[index + 1].gap, into == len(literal.text)
        characters = re.compile(r"\S").finditer(literal.source.text, literal.start)
        return literal, next(match.start() for count, match in enumerate(characters) if count == into)


def align(template: Source, sql: str, inline: Inline, wrapped: bool) -> Alignment | None:
    """Match the SQL to the template. None if that cannot have printed it. `wrapped` allows text around it."""
    first, last = Literal(""), Literal("")
    builder = _Builder(inline)
    text = "".join(sql.split())
    try:
        frontier = _Frontier({first})
        frontier = builder.walk(template, jinja.tree(template), frontier.through(None) if wrapped else frontier, None)
        _link(last, frontier.through(None) if wrapped else frontier)
        literals = list(builder.literals.values())
        # A macro's output has balanced brackets, unless one stands in a string.
        depths = [0, *accumulate(_BRACKETS.get(char, 0) for char in text)]
        end = _best_path(first, literals, last, text, depths) or _best_path(first, literals, last, text, None)
    except (_TooLarge, RecursionError):
        return None
    steps = []
    while end:
        steps.append(end)
        end = end.previous
    return Alignment(sql, steps[::-1]) if steps and text else None


class _Builder:
    def __init__(self, inline: Inline) -> None:
        self._inline = inline
        self._steps = 0
        self.literals: dict[tuple[jinja.Piece, Hole | None], Literal] = {}

    def walk(
        self, source: Source, items: list[jinja.Piece | jinja.Block], frontier: _Frontier, caller: Hole | None
    ) -> _Frontier:
        for item in items:
            self._steps += 1
            if self._steps > _MAX_STEPS:
                raise _TooLarge
            if isinstance(item, jinja.Block):
                frontier = self._block(source, item, frontier, caller) if item.prints else frontier
            elif item.kind == "output" and item.name != "config":
                frontier = self._output(Hole(source, item, caller), frontier)
            elif item.kind == "text" and (text := "".join(source.text[item.start : item.end].split())):
                literal = self.literals.setdefault((item, caller), Literal(text, source, item.start, caller))
                _link(literal, frontier)
                frontier = _Frontier({literal})
        return frontier

    def _block(self, source: Source, block: jinja.Block, frontier: _Frontier, caller: Hole | None) -> _Frontier:
        ends = [self.walk(source, body, frontier, caller) for _, body in block.arms]
        if block.opening.name == "for":
            ends.append(self.walk(source, block.arms[0][1], ends[0], caller))
        if block.opening.name in ("if", "for") and block.arms[-1][0].name != "else":
            ends.append(frontier)
        result = _Frontier()
        for end in ends:
            result |= end
        return result

    def _output(self, hole: Hole, frontier: _Frontier) -> _Frontier:
        result = frontier.through(hole)
        if len(list(callers(hole))) < _MAX_CALL_DEPTH:
            call = next(jinja.calls_in(hole.source, hole.piece), None)
            local = [body for name, body in jinja.bodies(hole.source, "set") if name == hole.piece.name]
            for body in local or (self._inline(call.name) if call else []):
                result |= self.walk(body, jinja.tree(body), frontier, hole)
        return result


def callers(hole: Hole | Literal) -> Iterator[Hole]:
    """The macro calls that lead to this piece, innermost first."""
    caller = hole.caller
    while caller:
        yield caller
        caller = caller.caller


def _link(literal: Literal, frontier: _Frontier) -> None:
    literal.after |= frontier.direct
    literal.after_gap = (_Frontier(set(), literal.after_gap) | frontier).gapped


def _best_path(
    first: Literal, literals: list[Literal], last: Literal, text: str, depths: list[int] | None
) -> _Placement | None:
    """Sweep the occurrences of all literals from left to right, keeping the best path that ends in each."""
    occurrences = [(len(text), len(literals), last)]
    for number, literal in enumerate(literals):
        start = -1
        while (start := text.find(literal.text, start + 1)) >= 0:
            occurrences.append((start, number, literal))
        if len(occurrences) > _MAX_OCCURRENCES:
            raise _TooLarge
    ending_at: dict[tuple[Literal, int], _Placement] = {}
    best_so_far: dict[tuple[Literal, int | None], tuple[float, _Placement]] = {}
    waiting = [(0, -1, _Placement(0, first, 0, (), None))]
    for count, (start, _, literal) in enumerate(sorted(occurrences, key=lambda occurrence: occurrence[:2])):
        while waiting and waiting[0][0] <= start:
            end, _, step = heapq.heappop(waiting)
            ending_at[step.literal, end] = step
            for key in ((step.literal, None), (step.literal, depths[end] if depths else 0)):
                if key not in best_so_far or step.score + end * _HOLE_COST > best_so_far[key][0]:
                    best_so_far[key] = step.score + end * _HOLE_COST, step
        options: list[tuple[float, _Placement, Gap]] = [
            (before.score, before, ()) for other in literal.after if (before := ending_at.get((other, start)))
        ]
        for other, gap in literal.after_gap.items():
            if found := best_so_far.get((other, None if None in gap else depths[start] if depths else 0)):
                options.append((found[1].score if None in gap else found[0] - start * _HOLE_COST, found[1], gap))
        if options:
            score, previous, gap = max(options, key=lambda option: (option[0], option[1].literal.start))
            step = _Placement(score + len(literal.text), literal, start, gap, previous)
            if literal is last:
                return step
            heapq.heappush(waiting, (start + len(literal.text), count, step))
    return None
