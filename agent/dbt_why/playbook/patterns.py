"""Signature patterns. They run on RE2, so no pattern, a team's included, can take more than linear time."""

import re
from collections.abc import Iterable
from functools import cache
from re import _parser  # type: ignore[attr-defined]
from typing import Any

import re2

_OPTIONS = re2.Options()
_OPTIONS.case_sensitive = False
_OPTIONS.log_errors = False


@cache
def compiled(pattern: str) -> Any:
    try:
        return re2.compile(pattern, _OPTIONS)
    except re2.error as error:
        raise ValueError(f"the pattern {pattern!r} is not valid RE2: {error}") from error


def needles(pattern: str) -> list[str]:
    """Lower-case strings, one of which every match holds. They spare compiling patterns that cannot match."""
    try:
        return _needles(_parser.parse(pattern))
    except re.error:  # syntax that only RE2 knows
        return [""]


@cache
def weight(pattern: str) -> int:
    """How many literal characters a match must hold: the more, the more exact the pattern."""
    try:
        return _weight(_parser.parse(pattern))
    except re.error:
        return 0


def _needles(items: Iterable[tuple[Any, Any]]) -> list[str]:
    choices, run = [], ""
    for op, value in items:
        if op.name == "LITERAL":
            run += chr(value).lower()
            continue
        choices.append([run])
        run = ""
        if op.name == "SUBPATTERN":
            choices.append(_needles(value[3]))
        elif op.name == "BRANCH":
            choices.append([needle for branch in value[1] for needle in _needles(branch)])
    return max([*choices, [run]], key=lambda choice: min(map(len, choice)))


def _weight(items: Iterable[tuple[Any, Any]]) -> int:
    total = 0
    for op, value in items:
        if op.name == "LITERAL":
            total += 1
        elif op.name == "SUBPATTERN":
            total += _weight(value[3])
        elif op.name == "BRANCH":
            total += min(map(_weight, value[1]))
    return total
