"""SQL that a model could print, where no compiled code shows it. Its Jinja is read, never run.

Constants are followed through `set`, `for` and the arguments of the project's macros. Anything else is unknown.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count, takewhile

from dbt_why.project.code import jinja
from dbt_why.project.code.source import Source

UNKNOWN = "jinja__"
"""Stands for any output that cannot be known."""

_IDENTIFIER = re.compile(r"[A-Za-z_][\w.]*")
_COMPARISON = re.compile(r"\w+ (?P<operator>==|!=|in|not in) (?P<values>(?:[(\[] )?'(?: , ')*(?: ,)?(?: [)\]])?)")
_MAX_DEPTH = 4
_MAX_ITEMS = 200
_MAX_STEPS = 100_000

Value = str | list[str]
Names = dict[str, Value]
Items = list[jinja.Piece | jinja.Block]


@dataclass(frozen=True)
class Sketcher:
    relation: Callable[[list[str]], str]
    inline: Callable[[str], list[Source]]
    this: str
    incremental: bool
    other_target: bool = False
    """Take the arm that a branch on the target's name does not take first."""
    _steps: Iterator[int] = field(default_factory=count)

    def sketches(self, source: Source) -> Iterator[str]:
        """Two sketches: an unknown output that is alone on its line is read as a column, and then left out."""
        for keep_lone in (True, False):
            fresh = replace(self, _steps=count())
            text = "".join(fresh._texts(source, jinja.tree(source), {"this": self.this}, keep_lone, 0))
            if next(fresh._steps) > _MAX_STEPS:  # loops and macros multiply, and a part of the text would mislead
                return
            yield text

    def _texts(self, source: Source, items: Items, names: Names, keep_lone: bool, depth: int) -> Iterator[str]:
        if next(self._steps) > _MAX_STEPS:
            return
        for item in takewhile(lambda _: next(self._steps) <= _MAX_STEPS, items):
            if isinstance(item, jinja.Block):
                for body, inner in self._bodies(item, names):
                    yield from self._texts(source, body, inner, keep_lone, depth)
            elif item.kind == "text":
                yield source.text[item.start : item.end]
            elif item.kind == "output":
                yield from self._output(source, item, names, keep_lone, depth)
            elif item.name == "set" and len(item.tokens) > 3:
                value = self._value(item.tokens[3:], names)
                names[item.tokens[1].value] = UNKNOWN if value is None else value

    def _bodies(self, block: jinja.Block, names: Names) -> Iterator[tuple[Items, Names]]:
        tokens, first = block.opening.tokens, block.arms[0][1]
        if block.opening.name == "for":
            values = self._value(tokens[3:], names)
            values = values[:_MAX_ITEMS] if isinstance(values, list) else [UNKNOWN]
            for index, value in enumerate(values):
                ends = {"loop.first": "y" if index == 0 else "", "loop.last": "y" if index == len(values) - 1 else ""}
                yield first, {**names, **ends, tokens[1].value: value}
        elif block.opening.name == "if":
            taken = (body for tag, body in block.arms if tag.name == "else" or self._holds(tag.tokens[1:], names))
            yield next(taken, []), names
        elif block.prints:
            yield first, names

    def _holds(self, condition: list[jinja.Token], names: Names) -> bool:
        text = "".join(token.value for token in condition)
        if asks_target(condition):
            return not self.other_target
        if match := re.search(r"(not)?\(?(?:is_incremental\(|(loop\.(?:first|last)))", text):
            return bool(names.get(match[2]) if match[2] else self.incremental) != bool(match[1])
        return not self._is_false(condition, names)

    def _is_false(self, condition: list[jinja.Token], names: Names) -> bool:
        """Whether the condition is one comparison of known strings, such as a macro's argument, and fails."""
        match = _COMPARISON.fullmatch(" ".join("'" if t.kind == "string" else t.value for t in condition))
        value = names.get(condition[0].value) if match else None
        if not match or not isinstance(value, str) or UNKNOWN in value:
            return False
        strings = [token.value[1:-1] for token in condition if token.kind == "string"]
        # `in ('text')` has no comma, so it looks for a part of that text.
        in_text = match["operator"].endswith("in") and not {",", "["} & set(match["values"])
        found = value in strings[0] if in_text else value in strings
        return found == (match["operator"] in ("!=", "not in"))

    def _output(self, source: Source, piece: jinja.Piece, names: Names, keep_lone: bool, depth: int) -> Iterator[str]:
        value, call = self._value(piece.tokens, names), next(jinja.calls_in(source, piece), None)
        bodies = self.inline(call.name) if call and depth < _MAX_DEPTH else []
        whole = source.spot(piece.start, piece.end)
        if isinstance(value, str):
            yield value
        elif call and bodies and not jinja.calls(bodies[0], "return"):
            inner = {"this": self.this, **self._bind(bodies[0], piece.tokens, names)}
            yield "".join(self._texts(bodies[0], jinja.tree(bodies[0]), inner, keep_lone, depth + 1)).strip()
        elif piece.name == "config" or (not keep_lone and whole.line_text.strip() == whole.text.split("\n")[0].strip()):
            yield " "
        else:
            strings = [string.body for _, string in call.strings] if call and "var" not in call.name else []
            columns = ", ".join(filter(_IDENTIFIER.fullmatch, strings))
            yield f"{UNKNOWN}({columns})" if columns else UNKNOWN

    def _bind(self, body: Source, call: list[jinja.Token], names: Names) -> Names:
        """A macro's parameters, from the call's arguments and the macro's defaults."""
        opening = next(p for p in reversed(jinja.pieces(body.part(0, body.start))) if p.name in ("macro", "test"))
        parameters = jinja.arguments(opening.tokens)
        given = {tokens[0].value: tokens[2:] for tokens in parameters}
        for index, tokens in enumerate(jinja.arguments(call)):
            if len(tokens) > 2 and tokens[1].value == "=":
                given[tokens[0].value] = tokens[2:]
            elif index < len(parameters):
                given[parameters[index][0].value] = tokens
        values = {name: self._value(tokens, names) for name, tokens in given.items()}
        return {name: UNKNOWN if value is None else value for name, value in values.items()}

    def _value(self, tokens: list[jinja.Token], names: Names) -> Value | None:
        words = [token.value for token in tokens]
        if len(tokens) == 1:
            literal = words[0][1:-1] if tokens[0].kind == "string" else words[0]
            return names.get(words[0]) if tokens[0].kind == "name" else literal
        if "if" in words[1:]:
            return self._conditional(tokens, names)
        if words[1:4] == ["|", "join", "("] and len(words) == 6 and isinstance(items := names.get(words[0]), list):
            return words[4][1:-1].join(items)
        if words[:1] == ["["] or words[:2] in (["ref", "("], ["source", "("]):
            values = [self._value(argument, names) for argument in jinja.arguments(tokens)]
            strings = [value for value in values if isinstance(value, str)]
            if words[0] != "[":
                return self.relation(strings)
            return strings if len(strings) == len(values) and words[-1] == "]" else None
        return None

    def _conditional(self, tokens: list[jinja.Token], names: Names) -> Value | None:
        """The value of `a if condition else b`. None unless the condition is on the target, a loop or the run."""
        words = [token.value for token in tokens]
        start, end = words.index("if", 1), words.index("else") if "else" in words else len(words)
        if not asks_target(tokens[start:end]) and not {"loop", "is_incremental"} & set(words[start:end]):
            return None
        chosen = tokens[:start] if self._holds(tokens[start + 1 : end], names) else tokens[end + 1 :]
        return self._value(chosen, names) if chosen else ""


def asks_target(tokens: list[jinja.Token]) -> bool:
    """Whether a condition tells environments apart. `target.type` tells warehouses apart."""
    return bool(re.search(r"target\.(?:name|schema|database|dataset|catalog)", "".join(t.value for t in tokens)))
