"""Undo the masks in stored code, so that they do not read as changes against today's unmasked code."""

from typing import Any

from dbt_why.base.redact import redact_for_others
from dbt_why.base.redact.mask import MASK

_MARKS = (MASK, "[e-mail]")


def unmasked(stored: Any, today: Any) -> Any:
    """Decoded JSON, with today's text wherever the two differ only under a mask."""
    if isinstance(stored, dict) and isinstance(today, dict):
        return {key: unmasked(value, today.get(key)) for key, value in stored.items()}
    if isinstance(stored, list) and isinstance(today, list):
        return [*map(unmasked, stored, today), *stored[len(today) :]]
    if not isinstance(stored, str) or not isinstance(today, str) or not is_masked(stored):
        return stored
    if redact_for_others(today) == stored:
        return today
    lines = today.split("\n")
    return "\n".join(_twin(line, lines) if is_masked(line) else line for line in stored.split("\n"))


def is_masked(text: str) -> bool:
    return any(mark in text for mark in _MARKS)


def _twin(line: str, lines: list[str]) -> str:
    """The one of today's lines that a masked line could have been, or else the masked line itself."""
    # Masking today's line is not enough: the process that stored it may have known other secrets.
    parts = line.strip().replace(_MARKS[1], MASK).split(MASK)
    return next((other for other in lines if _fits(parts, other.strip())), line)


def _fits(parts: list[str], text: str) -> bool:
    if not text.startswith(parts[0]):
        return False
    rest = text[len(parts[0]) :]
    for part in filter(None, parts[1:-1]):
        _, found, rest = rest.partition(part)
        if not found:
            return False
    return bool(rest) and rest.endswith(parts[-1])
