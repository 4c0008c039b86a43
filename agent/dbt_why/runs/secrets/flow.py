"""Follow secrets through Jinja to the `{{ outputs }}` that print them. The text is only lexed, never rendered."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from dbt_why.base import limits
from dbt_why.base.redact.names import is_secret_name, looks_random

_READERS = ("var", "env_var")
# As one pattern they would be tried at every character. Apart, each skips to its first.
_MENTIONS = [
    re.compile(pattern)
    for pattern in (
        r"""var\s*\(\s*\\?['"]([\w.-]+)""",
        r"""['"]([A-Z_][A-Z\d_]+)\\?['"]""",
        r"""set(?<!\wset)\s+(\w+)\s*=\s*['"]""",
    )
]
_DEFINES = ("macro", "test")
_ROUNDS = 20
"""A value is followed through at least this many assignments and calls."""

_secret_vars: set[str] = set()


class TagToken(NamedTuple):
    kind: str
    value: str


@dataclass
class Tag:
    """An `{{ output }}` or a `{% statement %}`, with the plain text on either side."""

    prints: bool
    before: str
    macro: str
    """The macro that it stands in, or empty."""
    captured_by: tuple[str, ...]
    """The names of the `{% set name %}` blocks that it stands in."""
    tokens: list[TagToken] = field(default_factory=list)
    after: str = ""

    @property
    def keyword(self) -> str:
        return self.tokens[0].value if self.tokens and not self.prints else ""


def note_secret_var(name: str) -> None:
    """Record that a var holds a secret, whatever its name says."""
    _secret_vars.add(name)


def mentions_secret(template: str) -> bool:
    """Whether a template may read a secret."""
    # A quick test that spares most templates the lexer.
    return any_is_secret(mentioned(template))


def names_a_secret_var(document: bytes) -> bool:
    """Whether the text holds the name of a var that was noted as secret."""
    return bool(_secret_vars) and any(name.encode() in document for name in _secret_vars)


def any_is_secret(variables: Iterable[str]) -> bool:
    return any(map(_is_secret_variable, variables))


class Flow:
    """Which names and macros carry a secret, in templates that are rendered together."""

    def __init__(self, templates: Sequence[str]) -> None:
        self.tags = [tag for template in templates for tag in tags_of(template)]
        self.written: set[str] = set()
        """Secrets that stand in the templates themselves, such as the default of a secret variable."""
        self._parameters = {tag.macro: _parameters(tag.tokens) for tag in self.tags if tag.keyword in _DEFINES}
        self._names: set[tuple[str, str]] = set()
        self._macros: set[str] = set()
        for _ in range(_ROUNDS):
            known = len(self._names) + len(self._macros)
            for tag in self.tags:
                self._follow(tag)
            if len(self._names) + len(self._macros) == known:
                break

    def carries(self, tag: Tag, tokens: Sequence[TagToken] | None = None) -> bool:
        """Whether a secret goes into the tag, or into these of its tokens."""
        tokens = tag.tokens if tokens is None else tokens
        names = (token.value for token in tokens if token.kind == "name")
        return _reads_secret(tokens) or any((tag.macro, n) in self._names or n in self._macros for n in names)

    def _follow(self, tag: Tag) -> None:
        for name, arguments in _calls(tag.tokens) if tag.keyword not in _DEFINES else ():
            self._follow_call(tag, name, arguments)
        targets, value = _assignment(tag)
        if len(targets) == 1:
            self._note_if_written(tag.macro, targets[0], value)
        if self.carries(tag, value):
            self._names.update((tag.macro, name) for name in (*targets, *tag.captured_by))
            if tag.macro and tag.keyword not in _DEFINES:
                self._macros.add(tag.macro.rpartition("__")[2])  # `default__hash` is called as `hash`
                self._macros.add(tag.macro)

    def _follow_call(self, tag: Tag, name: str, arguments: list[list[TagToken]]) -> None:
        if name in _READERS and len(arguments) > 1 and any(map(_is_secret_variable, _strings(arguments[0]))):
            default = arguments[1][2:] if arguments[1][1:2] == [TagToken("operator", "=")] else arguments[1]
            self.written.update(_strings(default) if len(default) == 1 else ())
        for macro in (macro for macro in self._parameters if name in (macro, macro.rpartition("__")[2])):
            for position, argument in enumerate(arguments):
                parameter, value = _bound(self._parameters[macro], position, argument)
                self._note_if_written(macro, parameter, value)
                if self.carries(tag, value):
                    self._names.add((macro, parameter))

    def _note_if_written(self, macro: str, name: str, value: Sequence[TagToken]) -> None:
        if len(value) == 1 and is_secret_name(name) and (secrets := list(filter(looks_random, _strings(value)))):
            self.written.update(secrets)
            self._names.add((macro, name))


@lru_cache(maxsize=1024)
def tags_of(template: str) -> list[Tag]:
    """Return a template's tags as far as it can be read, with those inside its strings, where hooks stand."""
    tags: list[Tag] = []
    text, macro, captures = "", "", list[str]()
    for kind, value in _lexed(template):
        if kind == "data":
            text += value
            if tags and not tags[-1].after:
                tags[-1].after = value
        elif kind in ("variable_begin", "block_begin"):
            tags.append(Tag(kind == "variable_begin", text, macro, tuple(captures)))
            text = ""
        elif kind == "block_end" and tags:
            macro = tags[-1].macro = _macro_after(tags[-1])
            captures = _captures_after(tags[-1])
        elif kind in ("name", "string", "operator", "integer") and tags:
            tags[-1].tokens.append(TagToken(kind, value))
    nested = (string for tag in tags for string in _strings(tag.tokens) if "{{" in string)
    return [*tags, *(tag for string in nested for tag in tags_of(string))]


def _lexed(template: str) -> Iterator[tuple[str, str]]:
    import jinja2

    try:
        for _, kind, value in islice(jinja2.Environment().lex(template), limits.JINJA_TOKENS):
            yield kind, value
    except jinja2.TemplateSyntaxError:
        return  # the run may have failed on this very syntax


def _macro_after(tag: Tag) -> str:
    if tag.keyword in _DEFINES and len(tag.tokens) > 1:
        return tag.tokens[1].value
    return "" if tag.keyword in ("endmacro", "endtest") else tag.macro


def _captures_after(tag: Tag) -> list[str]:
    if tag.keyword == "set" and len(tag.tokens) > 1 and TagToken("operator", "=") not in tag.tokens[:3]:
        return [*tag.captured_by, tag.tokens[1].value][-limits.NESTING :]
    return list(tag.captured_by[:-1] if tag.keyword == "endset" else tag.captured_by)


@lru_cache(maxsize=4096)
def mentioned(template: str) -> frozenset[str]:
    """The names of the variables that a template may read."""
    return frozenset(name for pattern in _MENTIONS for name in pattern.findall(template))


def _is_secret_variable(name: str) -> bool:
    return name in _secret_vars or is_secret_name(name)


def _reads_secret(tokens: Sequence[TagToken]) -> bool:
    """Whether the tokens name a secret variable."""
    # A string in capitals counts anywhere, since a variable's name can be passed on or put together.
    if any(string.isupper() and string.isidentifier() and is_secret_name(string) for string in _strings(tokens)):
        return True
    read = (arguments[0] for name, arguments in _calls(tokens) if name in _READERS and arguments)
    return any(_is_secret_variable(name) for argument in read for name in _strings(argument))


def _strings(tokens: Sequence[TagToken]) -> list[str]:
    return [re.sub(r"""\\(['"])""", r"\1", token.value[1:-1]) for token in tokens if token.kind == "string"]


def _assignment(tag: Tag) -> tuple[list[str], list[TagToken]]:
    """Return the names that a tag gives a value to, and the tokens of that value. `do x.append(…)` gives one to x."""
    values = [token.value for token in tag.tokens]
    sign = {"set": "=", "with": "=", "for": "in", "do": "."}.get(tag.keyword)
    if sign not in values:
        return [], tag.tokens
    split = values.index(sign)
    return [token.value for token in tag.tokens[1:split] if token.kind == "name"], tag.tokens[split + 1 :]


def _calls(tokens: Sequence[TagToken]) -> Iterator[tuple[str, list[list[TagToken]]]]:
    """Yield each call's name and arguments. `adapter.dispatch('x')(…)` is a call of x."""
    open_calls: list[tuple[str, list[list[TagToken]]]] = []
    dispatched = ""
    for previous, token in pairwise([TagToken("", ""), *tokens]):
        mark = token.value if token.kind == "operator" else ""
        if mark in (")", "]", "}") and open_calls:
            name, arguments = open_calls.pop()
            dispatched = "".join(_strings(arguments[0])) if name == "dispatch" else ""
            yield name, list(filter(None, arguments))
        for _, arguments in open_calls[:-1] if mark == "," else open_calls:
            arguments[-1].append(token)
        if mark == "," and open_calls:
            open_calls[-1][1].append([])
        elif mark in ("(", "[", "{"):
            if len(open_calls) >= limits.NESTING:
                return
            called = previous.value if previous.kind == "name" else dispatched
            open_calls.append((called if mark == "(" else "", [[]]))


def _parameters(definition: list[TagToken]) -> list[str]:
    calls = list(_calls(definition))
    return [argument[0].value for argument in calls[-1][1]] if calls else []


def _bound(parameters: list[str], position: int, argument: list[TagToken]) -> tuple[str, list[TagToken]]:
    """Return the parameter that an argument is for, and its value."""
    if argument[1:2] == [TagToken("operator", "=")]:
        return argument[0].value if argument[0].value in parameters else "kwargs", argument[2:]
    return parameters[position] if position < len(parameters) else "varargs", argument
