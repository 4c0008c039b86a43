"""Read a file's Jinja with jinja2's lexer, keeping offsets. Nothing is ever rendered."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from dbt_why.base import limits
from dbt_why.project.code.source import Source, Spot

_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_SILENT_BLOCKS = ("call", "macro", "docs")
_CLOSED_BY_END = ("if", "for", "macro", "call", "filter", "snapshot", "test", "materialization", "docs")


@dataclass(frozen=True)
class Token:
    kind: str
    value: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.value)


@dataclass(eq=False)
class Piece:
    """Plain text, an `{{ output }}` or a `{% tag %}`."""

    kind: str
    start: int
    end: int
    tokens: list[Token] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.tokens[0].value if self.tokens else ""

    @property
    def opens_block(self) -> bool:
        assigns = any(token.value == "=" for token in self.tokens)
        return self.kind == "tag" and (self.name in _CLOSED_BY_END or (self.name == "set" and not assigns))


@dataclass(eq=False)
class Block:
    """A tag with its body. An `if` has one arm for each of `if`, `elif` and `else`."""

    arms: list[tuple[Piece, list["Piece | Block"]]]
    closing: Piece | None = None

    @property
    def opening(self) -> Piece:
        return self.arms[0][0]

    @property
    def prints(self) -> bool:
        return self.opening.name not in (*_SILENT_BLOCKS, "set")


@dataclass(frozen=True)
class Call:
    name: str
    """With its package, as in `dbt_utils.star`."""
    spot: Spot
    """The name."""
    strings: list[tuple[str | None, Source]]
    """Each string among the arguments, without its quotes, with the keyword that it stands under."""

    @property
    def arguments(self) -> list[str]:
        return [string.body for keyword, string in self.strings if keyword is None]


@cache
def _environment() -> Any:
    import jinja2

    return jinja2.Environment(keep_trailing_newline=True)


@lru_cache(maxsize=1024)
def pieces(source: Source) -> list[Piece]:
    """The text's pieces, up to any syntax error, since the run may have failed on one. Empty past the limits."""
    import jinja2

    found: list[Piece] = []
    position, inside, brackets = source.start, False, 0
    try:
        for count, (_, kind, value) in enumerate(_environment().lex(source.body)):
            if kind == "operator":
                brackets += _BRACKETS.get(value, 0)
            if brackets > limits.NESTING or count >= limits.JINJA_TOKENS:
                return []
            start = source.text.find(value, position)
            position = start + len(value)
            if kind == "data":
                found.append(Piece("text", start, position))
            elif kind in ("variable_begin", "block_begin"):
                found.append(Piece("output" if kind == "variable_begin" else "tag", start, position))
                inside = True
            elif inside:
                found[-1].end = start + len(value.rstrip()) if value.strip() else found[-1].end
                inside = not kind.endswith("_end")
                if inside and kind != "whitespace":
                    found[-1].tokens.append(Token(kind, value, start))
    except jinja2.TemplateSyntaxError:
        pass
    return found


@lru_cache(maxsize=1024)
def tree(source: Source) -> list[Piece | Block]:
    top: list[Piece | Block] = []
    open_blocks: list[Block] = []
    for piece in pieces(source):
        into = open_blocks[-1].arms[-1][1] if open_blocks else top
        if piece.opens_block:
            into.append(block := Block([(piece, [])]))
            open_blocks.append(block)
            loops = sum(outer.opening.name == "for" for outer in open_blocks)
            if len(open_blocks) > limits.NESTING or loops > limits.NESTED_LOOPS:
                return []
        elif piece.kind == "tag" and piece.name in ("elif", "else") and open_blocks:
            open_blocks[-1].arms.append((piece, []))
        elif piece.kind == "tag" and any(piece.name == f"end{block.opening.name}" for block in open_blocks):
            while piece.name != f"end{(block := open_blocks.pop()).opening.name}":
                pass
            block.closing = piece
        else:
            into.append(piece)
    return top


@lru_cache(maxsize=1024)
def blocks(source: Source) -> list[Block]:
    found, pending = [], list(reversed(tree(source)))
    while pending:
        if isinstance(item := pending.pop(), Block):
            found.append(item)
            pending += [inner for _, body in reversed(item.arms) for inner in reversed(body)]
    return found


def bodies(source: Source, *tags: str) -> Iterator[tuple[str, Source]]:
    """The name and body of each closed block with one of these tags, such as each macro of a file."""
    for block in blocks(source):
        opening = block.opening
        if opening.name in tags and block.closing and len(opening.tokens) > 1:
            yield opening.tokens[1].value, source.part(opening.end, block.closing.start)


def calls(source: Source, *names: str) -> list[Call]:
    found = (call for piece in pieces(source) for call in calls_in(source, piece))
    return [call for call in found if not names or call.name in names]


def calls_in(source: Source, piece: Piece) -> Iterator[Call]:
    tokens = piece.tokens
    for index, token in enumerate(tokens[:-1]):
        if token.kind != "name" or tokens[index + 1].value != "(" or (index == 1 and piece.name == "macro"):
            continue
        first = index - 2 if index > 1 and tokens[index - 1].value == "." else index
        name = "".join(part.value for part in tokens[first : index + 1])
        yield Call(name, source.spot(tokens[first].start, token.end), list(_strings(source, tokens, index + 1)))


def names(source: Source, name: str) -> list[Spot]:
    """Where Jinja code, not SQL or a string, uses this name."""
    tokens = (token for piece in pieces(source) for token in piece.tokens)
    return [source.spot(token.start, token.end) for token in tokens if token.kind == "name" and token.value == name]


def _strings(source: Source, tokens: list[Token], opening: int) -> Iterator[tuple[str | None, Source]]:
    depth, keyword = 0, None
    for index in range(opening, len(tokens)):
        token = tokens[index]
        if token.kind == "string":
            yield keyword, source.part(token.start + 1, token.end - 1)
        elif token.value in "([{":
            depth += 1
        elif token.value in ")]}" and not (depth := depth - 1):
            return
        elif depth == 1 and token.value in ("=", ","):
            keyword = tokens[index - 1].value if token.value == "=" else None


def arguments(tokens: list[Token]) -> list[list[Token]]:
    """What stands between the commas of the first pair of brackets."""
    found: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        is_mark = token.kind == "operator"
        if is_mark and token.value in ")]}":
            depth -= 1
            if depth == 0:
                break
        if depth == 1 and is_mark and token.value == ",":
            found.append([])
        elif depth:
            found[-1].append(token)
        if is_mark and token.value in "([{":
            depth += 1
    return [argument for argument in found if argument]
