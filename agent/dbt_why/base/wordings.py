"""The patterns in knowledge/wordings/, which pick details out of dbt's and the warehouses' messages."""

import re
import tomllib
from collections.abc import Iterator
from functools import cache
from importlib.resources import files


@cache
def wordings(name: str) -> list[re.Pattern[str]]:
    """The patterns of `file.key`, in the order written."""
    file, _, key = name.partition(".")
    patterns = _table(file)[key]
    return [re.compile(pattern) for pattern in ([patterns] if isinstance(patterns, str) else patterns)]


def find(name: str, text: str) -> re.Match[str] | None:
    """The first match of the first of these patterns that matches."""
    return next((match for pattern in wordings(name) if (match := pattern.search(text))), None)


def find_all(name: str, text: str) -> Iterator[re.Match[str]]:
    return (match for pattern in wordings(name) for match in pattern.finditer(text))


def without(name: str, text: str) -> str:
    for pattern in wordings(name):
        text = pattern.sub("", text)
    return text


@cache
def _table(file: str) -> dict[str, str | list[str]]:
    return tomllib.loads((files("dbt_why_knowledge") / "wordings" / f"{file}.toml").read_text(encoding="utf-8"))
