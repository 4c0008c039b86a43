"""Mask values that are known to be secret: those of this process's variables, and those that a run gave away."""

import json
import os
import re
from collections.abc import Iterable
from functools import lru_cache
from urllib.parse import quote_plus

import msgspec

from dbt_why.base.redact.mask import MASK, is_placeholder
from dbt_why.base.redact.names import is_secret_in_environment

_SHORTEST = 4
_TELLING = 6
"""Fewer of a secret's first characters could be any word's."""
_CUTS = ("…", "...")
_NAME = re.compile(r"[\w./-]+")
_NAMES_A_NODE = r"(?<!\bref\()(?<!\bsource\()"

_remembered: set[str] = set()
_names: set[str] = set()


def remember(secret: str) -> None:
    """Mask this value from now on."""
    secret = secret.strip()
    if len(secret) >= _SHORTEST and secret not in _remembered and MASK not in secret and not is_placeholder(secret):
        _remembered.add(secret)
        _spellings.cache_clear()


def possible_names() -> list[str]:
    """The secret values that could also be the name of something, such as a development password `jaffle_shop`."""
    return [value for value in (_remembered | _of_environment()) - _names if _NAME.fullmatch(value)]


def spare(names: Iterable[str]) -> None:
    """Mask these secret values only where they stand as a secret, since they are also names."""
    _names.update(names)
    _spellings.cache_clear()


def forget() -> None:
    """Forget every secret but those of the environment."""
    _remembered.clear()
    _names.clear()
    _spellings.cache_clear()


def mask_known(text: str) -> str:
    anywhere, in_quotes = _spellings()
    for value in anywhere:
        text = text.replace(value, MASK)
    for cut in filter(text.__contains__, _CUTS):
        for value in anywhere:
            text = _without_start_of(value, text, cut)
            text = _without_start_of(value[::-1], text[::-1], cut)[::-1]
    for value in filter(text.__contains__, in_quotes):
        text = re.sub(f"{_NAMES_A_NODE}'{re.escape(value)}'", f"'{MASK}'", text)
    return text


def may_hold_known(document: bytes) -> bool:
    """False only where `mask_known` would change no string of a JSON document in ASCII, as msgspec encodes it."""
    anywhere, in_quotes = _spellings()
    if not anywhere and not in_quotes:
        return False
    if anywhere and any(cut.encode() in document for cut in _CUTS):
        return True
    return any(_in_json(value) in document for value in (*anywhere, *in_quotes) if value.isascii())


@lru_cache(maxsize=4096)
def _in_json(value: str) -> bytes:
    return msgspec.json.encode(value)[1:-1]


def _without_start_of(secret: str, text: str, cut: str) -> str:
    """Mask the start of a secret that stands before a cut in the text."""
    # Text that was shortened before it came here, as a warehouse's excerpt is, can end inside a secret.
    if secret[:_TELLING] not in text:
        return text
    *pieces, last = text.split(cut)
    return cut.join([*(_without_ending(piece, secret) for piece in pieces), last])


def _without_ending(piece: str, secret: str) -> str:
    start = piece.find(secret[:_TELLING], max(len(piece) - len(secret), 0))
    while start >= 0 and not secret.startswith(piece[start:]):
        start = piece.find(secret[:_TELLING], start + 1)
    return piece if start < 0 else piece[:start] + MASK


@lru_cache(maxsize=1)
def _spellings() -> tuple[list[str], list[str]]:
    """What is masked anywhere, longest first, and what is masked only as a whole SQL string."""
    distinct = {value for value in (_remembered | _of_environment()) - _names if _is_distinct(value)}
    spelt = {spelling for value in distinct for spelling in _ways_to_spell(value)}
    return sorted(spelt, key=lambda value: (-len(value), value)), sorted(_remembered - distinct)


def _ways_to_spell(value: str) -> set[str]:
    escaped = {json.dumps(value)[1:-1], value.replace("'", "''"), quote_plus(value, errors="replace")}
    return {value, value.upper(), value.lower(), *escaped}


def _is_distinct(value: str) -> bool:
    """Whether a secret is unusual enough to be masked wherever it stands."""
    # A short or all-letter value, such as a development password `postgres`, would mask ordinary words.
    return len(value) >= 16 or (len(value) >= 8 and not value.isalpha())


def _of_environment() -> set[str]:
    """Return the secrets in this process's environment variables."""
    # A variable such as SSH_KEY may hold only the path of its secret.
    values = {value.strip() for name, value in os.environ.items() if is_secret_in_environment(name)}
    return {value for value in values if not (value.startswith("/") and os.path.exists(value))}  # noqa: PTH110
