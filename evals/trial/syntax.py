"""A syntax tree of a SQL template, in which every part knows its place in the text.

sqlglot's own tree keeps positions only for names and literals, and it cannot hold the fragments that macros are made
of. So this tree is built from sqlglot's tokens: brackets and `case` nest, and keywords divide a level into clauses.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import sqlglot
from sqlglot import TokenType
from sqlglot.errors import TokenError

JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", re.DOTALL)
JOIN_WORDS = ("left", "right", "full", "inner", "cross", "outer", "join")

_CLOSERS = {"(": ")", "[": "]", "case": "end"}
_CLAUSES = {
    *("select", "from", "where", "group by", "having", "qualify", "order by", "limit", "window", "on", "using"),
    *("union", "except", "intersect", "partition by", "rows", "range", "when", "then", "else", "with"),
}
_KINDS = {TokenType.VAR: "name", TokenType.IDENTIFIER: "name", TokenType.STRING: "string", TokenType.NUMBER: "number"}


@dataclass
class Part:
    """A token, or a pair of brackets or a `case` with the parts inside it. `end` is exclusive."""

    word: str
    kind: str
    start: int
    end: int
    inside: list["Part"] = field(default_factory=list)


@dataclass
class Clause:
    """A keyword, such as `where` or `left join`, and the parts up to the next one."""

    word: str
    head: list[Part]
    body: list[Part]

    @property
    def start(self) -> int:
        return (self.head or self.body)[0].start

    @property
    def end(self) -> int:
        return (self.body or self.head)[-1].end


def parse(template: str) -> Part:
    """The tree of a template. It is empty where the text cannot be read as SQL."""
    masked = JINJA.sub(_mask, template)
    root = Part("", "group", 0, len(template))
    try:
        tokens = sqlglot.tokenize(masked, read="duckdb")
    except TokenError:
        return root
    open_parts = [root]
    for token in tokens:
        start, end = token.start, token.end + 1
        word = " ".join(masked[start:end].lower().split())
        kind = "jinja" if "{{" in template[start:end] else _KINDS.get(token.token_type, "keyword")
        if word == _CLOSERS.get(open_parts[-1].word):
            open_parts.pop().end = end
            continue
        part = Part(word, "group" if word in _CLOSERS else kind, start, end)
        open_parts[-1].inside.append(part)
        if word in _CLOSERS:
            open_parts.append(part)
    return root


def walk(part: Part) -> Iterator[Part]:
    yield part
    for child in part.inside:
        yield from walk(child)


def clauses(group: Part) -> list[Clause]:
    found = [Clause("", [], [])]
    for index, part in enumerate(group.inside):
        last = found[-1]
        if _is_join_word(group.inside, index):
            if last.word != "join" or last.body:
                found.append(Clause("join", [], []))
            found[-1].head.append(part)
        elif part.word in _CLAUSES and not (last.body and last.body[-1].word in ("distinct", ".", "as")):
            found.append(Clause(part.word, [part], []))
        else:
            last.body.append(part)
    return [clause for clause in found if clause.head or clause.body]


def split(parts: list[Part], *separators: str) -> list[list[Part]]:
    """The runs of parts between separators. The `and` of a `between` separates nothing."""
    runs: list[list[Part]] = [[]]
    in_between = False
    for part in parts:
        if part.word == "and" and in_between:
            in_between = False
        elif part.word in separators:
            runs.append([])
            continue
        in_between = in_between or part.word == "between"
        runs[-1].append(part)
    return [run for run in runs if run]


def _is_join_word(parts: list[Part], index: int) -> bool:
    """`left` is also a function, so a word counts only where `join` follows."""
    for part in parts[index:]:
        if part.word == "join" or part.word not in JOIN_WORDS:
            return part.word == "join"
    return False


def _mask(tag: re.Match[str]) -> str:
    """A name as long as an expression, or blanks for a tag that writes no SQL."""
    writes_sql = tag[0].startswith("{{") and not re.match(r"\{\{-?\s*(config|return)\s*\(", tag[0])
    return ("j" if writes_sql else " ") * len(tag[0])
