"""Signature patterns. They run on RE2, so no pattern, a team's included, can take more than linear time."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

import re2

_OPTIONS = re2.Options()
_OPTIONS.case_sensitive = False
_OPTIONS.log_errors = False
_TOKEN = re.compile(
    r"(?P<flags>\(\?[a-zA-Z-]*\))"
    r"|(?P<open>\((?:\?P?<\w+>|\?[a-zA-Z-]*:)?)"
    r"|(?P<close>\))"
    r"|(?P<branch>\|)"
    r"|(?P<repeat>(?:[*+?]|\{\d+(?:,\d*)?\})\??)"
    r"|\[(?P<bracketed>[^\\^\]])\]"
    r"|(?P<other>[.^$]|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|\\(?:[pPx]\{[^}]*\}|[pP].|x..|\d{1,3}|[a-zA-Z]))"
    r"|\\?(?P<literal>.)",
    re.DOTALL,
)
_QUOTED = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\.", re.DOTALL)


@dataclass(frozen=True)
class _Literals:
    """The literal text that a part of a pattern requires."""

    needles: list[str]
    weight: int


_NONE = _Literals([""], 0)


@cache
def compiled(pattern: str) -> Any:
    try:
        return re2.compile(pattern, _OPTIONS)
    except re2.error as error:
        raise ValueError(f"the pattern {pattern!r} is not valid RE2: {error}") from error


def needles(pattern: str) -> list[str]:
    """Return lower-case strings, one of which every match holds."""
    # They spare compiling patterns that cannot match. re2.Set and re2.Filter would compile all, at every start.
    return _literals(pattern).needles


def weight(pattern: str) -> int:
    """Return how many literal characters a match must hold: the more, the more exact the pattern."""
    return _literals(pattern).weight


@cache
def _literals(pattern: str) -> _Literals:
    unquoted = _QUOTED.sub(lambda match: match[0] if match[1] is None else re.escape(match[1]), pattern)
    return _group(_TOKEN.finditer(unquoted))


def _group(tokens: Iterator[re.Match[str]]) -> _Literals:
    """Read the tokens up to the group's closing bracket, or to the end of the pattern."""
    branches: list[list[str | _Literals]] = [[]]
    for token in tokens:
        parts = branches[-1]
        match token.lastgroup:
            case "close":
                break
            case "open":
                parts.append(_group(tokens))
            case "branch":
                branches.append([])
            case "repeat":
                parts[-1:] = [_NONE]
            case "literal" | "bracketed":
                parts.append(token[token.lastgroup].lower())
            case "other":
                parts.append(_NONE)
    found = [_sequence(parts) for parts in branches]
    return _Literals([needle for one in found for needle in one.needles], min(one.weight for one in found))


def _sequence(parts: list[str | _Literals]) -> _Literals:
    """Add up characters and groups that follow one another, and keep the longest needles among them."""
    choices, run, total = [], "", 0
    for part in parts:
        if isinstance(part, str):
            run += part
            total += 1
        else:
            choices += [[run], part.needles]
            run = ""
            total += part.weight
    return _Literals(max([*choices, [run]], key=lambda choice: min(map(len, choice))), total)
