"""From an offset in SQL that dbt sent to the text that the user wrote."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from dbt_why.project.code import jinja
from dbt_why.project.code.align import Alignment, Gap, Hole, Literal, align, callers
from dbt_why.project.code.codebase import Codebase
from dbt_why.project.code.configs import configured, is_hook
from dbt_why.project.code.source import Source, Spot, only

EPHEMERAL_PREFIX = "__dbt__cte__"
_EPHEMERAL = re.compile(rf"{EPHEMERAL_PREFIX}(\w+) as \(\n")
_QUERY_COMMENT = re.compile(r"\A\s*/\*.*?\*/|/\* \{.*\} \*/[\s;]*\Z|;\s*\Z", re.DOTALL)
_NAME = re.compile(r"""(?:[\w$]+|"[^"\n]+"|`[^`\n]+`)(?:\.(?:[\w$]+|"[^"\n]+"|`[^`\n]+`))*|'[^'\n]*'|[^\w\s]{1,2}""")
_LEAST_EXPLAINED = 6


class SourceMap:
    """Where the parts of one statement, or of one node's compiled code, came from."""

    def __init__(self, codebase: Codebase, unique_id: str | None, own: Source | None, sql: str) -> None:
        self._codebase, self._id, self._own, self.sql = codebase, unique_id, own, sql

    def spot(self, offset: int) -> Spot | None:
        for start, end, alignment in self._ephemerals:
            if start <= offset < end:
                return _resolve(alignment, self.sql[start:end], offset - start) if alignment else None
        alignment = self._side or self._main
        return _resolve(alignment, self.sql, offset) if alignment else None

    @property
    def is_generated(self) -> bool:
        """Whether the statement holds none of the user's SQL, like an incremental model's merge."""
        return self._own is not None and not self._side and not self._main

    @property
    def is_side_statement(self) -> bool:
        return self._side is not None

    @cached_property
    def _side(self) -> Alignment | None:
        """The statement's alignment with a hook, or with a query that the node's Jinja ran."""
        bare = _QUERY_COMMENT.sub(lambda match: " " * len(match[0]), self.sql)
        found = [
            alignment
            for template in self._side_templates()
            for text in (bare, bare + ";")
            if (alignment := align(template, text, self._codebase.inline, wrapped=False))
        ]
        best = max(found, key=lambda alignment: alignment.explained, default=None)
        return best if best and best.explained >= _LEAST_EXPLAINED else None

    @cached_property
    def _main(self) -> Alignment | None:
        own = self._own
        node = self._codebase.node(self._id)
        if not own and node and node.test_name and (bodies := self._codebase.inline(f"test_{node.test_name}")):
            own = bodies[0]
        alignment = align(own, self._masked, self._codebase.inline, wrapped=True) if own else None
        return alignment if alignment and alignment.explained >= _LEAST_EXPLAINED else None

    @cached_property
    def _spans(self) -> list[tuple[re.Match[str], int]]:
        """Each inlined ephemeral parent, with the offset of the bracket that closes it."""
        openings = list(_EPHEMERAL.finditer(self.sql))
        return [(opening, _closing_bracket(self.sql, opening.end())) for opening in openings]

    @cached_property
    def _masked(self) -> str:
        """The statement with its inlined parents blanked, and the comma that joins them to the node's own CTEs."""
        text = self.sql
        for opening, close in self._spans:
            end = close + 2 if text.startswith(",", close + 1) else close + 1
            text = text[: opening.start()] + " " * (end - opening.start()) + text[end:]
        return text

    @cached_property
    def _ephemerals(self) -> list[tuple[int, int, Alignment | None]]:
        parents = {parent.table: parent for parent in self._codebase.parents(self._id or "")}
        found = []
        for opening, close in self._spans:
            parent = parents.get(opening[1])
            source = self._codebase.source(parent.unique_id) if parent else self._model_file(opening[1])
            alignment = align(source, self.sql[opening.end() : close], self._codebase.inline, True) if source else None
            found.append((opening.end(), close, alignment))
        return found

    def _model_file(self, name: str) -> Source | None:
        source = self._codebase.find_file(f"{name}.sql")
        return replace(source, owner=f"model.{self._codebase.project}.{name}") if source else None

    def _side_templates(self) -> Iterator[Source]:
        strings = configured(self._codebase, self._codebase.node(self._id), self._own)
        hooks = [string for key, string in strings if is_hook(key)]
        yield from hooks
        callers_of_macros = [*hooks, *filter(None, [self._own])]
        macros = [b for s in callers_of_macros for call in jinja.calls(s) for b in self._codebase.inline(call.name)]
        for source in (*filter(None, [self._own]), *macros):
            yield from (body for _, body in jinja.bodies(source, "set", "call"))


def _resolve(alignment: Alignment, sql: str, offset: int) -> Spot | None:
    name = _NAME.match(sql, offset)
    token = name[0] if name else ""
    where, detail = alignment.at(offset)
    # A name can be part text and part output, as in `t.{{ column }}` and `{{ t }}.column`. Its last part counts.
    last, last_detail = alignment.at(offset + max(len(token) - 1, 0))
    if isinstance(last, Literal) and last.source and re.match(r"[\w\"`]", token):
        text = last.source.text
        start = next(
            i
            for i in range(last_detail, -1, -1)
            if i == last.start or not token.endswith(text[i - 1 : last_detail + 1])
        )
        return _called(last.source.spot(start, last_detail + 1), last)
    if not isinstance(last, Literal) and (spot := _written_in(last, token)):
        return spot
    if isinstance(where, Literal):
        assert where.source
        own = _NAME.match(where.source.text, detail)
        return _called(where.source.spot(detail, own.end() if own else detail + 1), where)
    return _output_behind(where, at_start=bool(detail))


def _output_behind(gap: Gap, at_start: bool) -> Spot | None:
    """The `{{ output }}` in the node's own text that printed a gap. None where dbt's own DDL may have."""
    holes = [hole for hole in gap if hole]
    if not holes or (None in gap and not (at_start and gap[0])):
        return None
    outermost = {[hole, *callers(hole)][-1] for hole in holes}
    return only([hole.source.spot(hole.piece.start, hole.piece.end) for hole in outermost])


def _written_in(gap: Gap, token: str) -> Spot | None:
    """Where a printed name is spelt out: in the output, in a caller's arguments, or in a list looped over."""
    word = token.rpartition(".")[2].strip("\"`'")
    if not re.match(r"\w", word):
        return None
    holes = [hole for hole in gap if hole]
    for hole in (outer for inner in holes for outer in (inner, *callers(inner))):
        if spots := _in_strings(hole.source, [hole.piece], word):
            return _called(spots[0], hole)
    for hole in (outer for inner in holes for outer in (inner, *callers(inner))):
        tags = [piece for piece in jinja.pieces(hole.source) if piece.kind == "tag" and piece.name in ("set", "for")]
        if spot := only(_in_strings(hole.source, tags, word)):
            return _called(spot, hole)
    return None


def _in_strings(source: Source, pieces: list[jinja.Piece], word: str) -> list[Spot]:
    strings = (token for piece in pieces for token in piece.tokens if token.kind == "string")
    return [spot for token in strings for spot in source.part(token.start, token.end).words(word)]


def _called(spot: Spot, within: Hole | Literal) -> Spot:
    outermost = [*callers(within)][-1:]
    calls = [hole.source.spot(hole.piece.start, hole.piece.end) for hole in outermost]
    return replace(spot, called_from=calls[0]) if calls and calls[0].source.owner != spot.source.owner else spot


def _closing_bracket(sql: str, start: int) -> int:
    """The offset of the bracket that closes the one open at `start`."""
    # Counted without a parser, because the SQL that failed may not parse.
    depth = 1
    for match in re.compile(r"--[^\n]*|/\*.*?\*/|'[^']*'|[()]", re.DOTALL).finditer(sql, start):
        if match[0] == "(":
            depth += 1
        elif match[0] == ")":
            depth -= 1
        if not depth:
            return match.start()
    return len(sql) - 1
