"""The one list of names that tell of a secret, for variables, keys, flags and assignments alike."""

import re
from functools import lru_cache

_ENDINGS = ("password", "passwd", "passphrase", "passcode", "pwd", "secret", "token", "credential", "credentials")
"""These also tell at the end of a longer word, as in PGPASSWORD."""
_WORDS = ("pass", "pw", "salt", "pepper", "creds", "secrets", "pat", "dbpass", "pgpass", "sshpass")
_SECRET_KEYS = (
    *("api", "access", "account", "private", "secret", "signing", "encryption", "decryption", "master", "symmetric"),
    *("license", "subscription", "shared", "hmac", "auth"),
)
_STRUCTURAL_KEYS = (
    *("unique", "surrogate", "sort", "partition", "primary", "foreign", "natural", "business", "composite", "dist"),
    *("distribution", "cluster", "clustering", "join", "merge", "group", "grouping", "order", "shard", "sharding"),
    *("bucket", "lookup", "row", "date", "time", "dedup", "dedupe", "cache", "index", "incremental", "parent", "id"),
    *("object", "s3", "public", "column", "dimension", "dim", "idempotency", "by", "upsert", "watermark", "scd"),
)
"""Keys of tables and maps. Any other `*_key` is taken for a secret."""
_QUALIFIERS = ("prod", "production", "dev", "staging", "test", "ci", "qa", "old", "new", "value", "b64", "base", "hex")
_WORKING_FOLDERS = ("PWD", "OLDPWD")
_PART = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])|\d+")
_VERSION = re.compile(r"v?\d+")
_WORDLIKE = re.compile(r"_*(?:(?:[a-z]{1,15}+|[A-Z]{1,15}+|(?:[A-Z][a-z]{2,14}+)++)\d{0,4}+(?:_++\d{0,4}+_*+|$))+")

CLUES = ("pass", "pw", "secret", "token", "cred", "key", "salt", "pepper", "pat")
"""Every telling name holds one of these, and most text holds none."""


@lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    """Whether a variable of this name is taken to hold a secret."""
    *before, last = _parts(name)
    other_key = last == "key" and bool(before) and before[-1] not in _STRUCTURAL_KEYS
    return other_key or is_only_for_secrets(name)


@lru_cache(maxsize=4096)
def is_only_for_secrets(name: str) -> bool:
    """Whether only secrets have such a name. `customer_key` is as often a column's name."""
    parts = _parts(name)
    if name.upper().startswith("DBT_ENV_SECRET") or ".account.key." in name:
        return True
    if parts[-2:] == ["key", "id"] or "".join(parts).endswith(tuple(f"{kind}key" for kind in _SECRET_KEYS)):
        return True
    return parts[-1] in _WORDS or parts[-1].endswith(_ENDINGS)


def is_secret_in_environment(name: str) -> bool:
    return name not in _WORKING_FOLDERS and is_secret_name(name)


def is_wordlike(value: str) -> bool:
    """Whether it reads like a name that a person gave to a table or column: `order_id`, `USDC`, `address2`."""
    return bool(_WORDLIKE.fullmatch(value))


def looks_random(value: str) -> bool:
    """Whether it could be a key, as against a word, a number, a date or a path."""
    if len(value) < 8 or re.search(r"\s", value) or not re.search("[A-Za-z]{2}|[a-z]\\d[a-z]", value):
        return False
    return not all(is_wordlike(part) for part in re.split(r"[./]", value) if part)


def _parts(name: str) -> list[str]:
    """The words of a name in lower case, without what may follow the telling one, as in TOKEN_PROD_2."""
    parts = [part.lower() for part in _PART.findall(name)] or [""]
    while len(parts) > 1 and (parts[-1] in _QUALIFIERS or _VERSION.fullmatch(parts[-1])):
        parts.pop()
    return [*parts[:-1], parts[-1].rstrip("0123456789")]
