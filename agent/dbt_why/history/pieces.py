"""Cut a project's code into redacted pieces, each named by its hash so that what has not changed is stored once."""

import json
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache, lru_cache
from hashlib import sha256
from itertools import chain, islice
from typing import Any

import msgspec

from dbt_why.base.redact import redact_for_others, redact_tree
from dbt_why.base.redact.known import may_hold_known
from dbt_why.base.redact.screen import may_need_masks, with_signs
from dbt_why.runs.artifacts.manifest import UNREADABLE, Manifest
from dbt_why.runs.artifacts.node import Definition, DependsOn
from dbt_why.runs.secrets.flow import names_a_secret_var

Redactor = Callable[[str, bytes], bytes]
_Encoded = tuple[str, bytes, tuple[str, ...]]
"""A node's id, its piece, and the macros that it calls."""

_KINDS = ("model", "seed", "snapshot", "source", "test", "unit_test", "operation")
_BATCH = 2000
_NOTHING = msgspec.Raw(b"null")


class _Piece(Definition, omit_defaults=True, gc=False):
    """The fields of a `Node` that a later run is compared with."""

    config: msgspec.Raw = _NOTHING
    unrendered_config: dict[str, Any] | None = msgspec.field(default_factory=dict)
    checksum: Any = None
    depends_on: DependsOn | None = None
    test_metadata: dict[str, Any] | None = None
    column_name: str | None = None
    attached_node: str | None = None
    constraints: Any = msgspec.field(default_factory=list)
    version: Any = None
    group: str | None = None


_PIECE = msgspec.json.Decoder(_Piece)
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_encode = msgspec.json.Encoder(order="deterministic").encode


@dataclass(frozen=True)
class StoredCode:
    digest: str
    """The digest of the index, which is the piece that gives each node's digest by its id."""
    pieces: dict[str, str]


def take(manifest: Manifest, redacted: Redactor) -> StoredCode:
    """The project's nodes and the macros that they call, as they are stored."""
    # One node can show a secret that another rendered, so all secrets are learnt before any piece is masked.
    bodies, doubtful = _screened(manifest)
    digests, stored = {}, {}
    for unique_id in list(bodies):
        body = bodies.pop(unique_id)
        if unique_id in doubtful or may_hold_known(body):  # the piece holds the id too
            unique_id, body = redact_for_others(unique_id), _in_ascii(_masked(body, redacted))
        digests[unique_id] = digest = _digest(body)
        stored[digest] = body.decode()
    index = _in_ascii(_encode(digests))
    digest = _digest(index)
    stored[digest] = index.decode()
    return StoredCode(digest, stored)


def redacted_field(name: str, value: bytes) -> bytes:
    """One field of a node, given as JSON, as redacted JSON."""
    # Masking is slow, and nodes repeat many fields, so a caller may cache this.
    if not may_need_masks(b'"%b":%b' % (name.encode(), value)):
        return value
    return _encode(redact_tree(msgspec.json.decode(value), name))


def _screened(manifest: Manifest) -> tuple[dict[str, bytes], set[str]]:
    """Learn the nodes' secrets. Return each unmasked piece, and the ids of those with a sign of a secret."""
    bodies: dict[str, bytes] = {}
    searches = []
    may_read_secrets, remaining = cache(manifest.may_read_secrets), _unmasked(manifest)
    # RE2 lets go of the interpreter, so one batch is searched while the next is decoded.
    with ThreadPoolExecutor(1) as beside:
        while batch := list(islice(remaining, _BATCH)):
            searches.append((batch, beside.submit(with_signs, [body for _, body, _ in batch])))
    doubtful = {batch[position][0] for batch, search in searches for position in search.result()}
    for unique_id, body, macros in chain.from_iterable(batch for batch, _ in searches):
        bodies[unique_id] = body
        if unique_id in doubtful or may_read_secrets(macros) or names_a_secret_var(body):
            manifest.learn_secrets(unique_id)
    return bodies, doubtful


def _unmasked(manifest: Manifest) -> Iterator[_Encoded]:
    """Yield the project's nodes and macros, and then the packages' macros that they call."""
    direct: set[str] = set()
    for unique_id, body, macros in _encoded(manifest, manifest.ids(*_KINDS, f"macro.{manifest.metadata.project_name}")):
        direct.update(macros)
        yield unique_id, body, macros
    called = manifest.with_those_they_call(tuple(direct))
    yield from _encoded(manifest, [unique_id for unique_id in called if not unique_id.startswith("macro.dbt.")])


def _encoded(manifest: Manifest, ids: Iterable[str]) -> Iterator[_Encoded]:
    for unique_id, piece in manifest.read_as(_PIECE, ids):
        piece.config = _set_only(bytes(piece.config))
        # A model's checksum is of its unmasked text, so only a seed's is kept.
        if piece.resource_type != "seed":
            piece.checksum = None
        macros = piece.depends_on.macros if piece.depends_on else None
        yield unique_id, _encode(piece), tuple(filter(None, macros or ()))


@lru_cache(maxsize=1024)
def _set_only(config: bytes) -> msgspec.Raw:
    """The config without its empty settings. Most nodes share theirs with others."""
    try:
        settings = msgspec.json.decode(config, type=dict[str, Any])
        return msgspec.Raw(_encode({key: value for key, value in settings.items() if value or value is False}))
    except UNREADABLE:
        return _NOTHING


def _masked(body: bytes, redacted: Redactor) -> bytes:
    return _encode({name: msgspec.Raw(redacted(name, bytes(value))) for name, value in _FIELDS.decode(body).items()})


def _in_ascii(body: bytes) -> bytes:
    """The JSON with other characters escaped, since a PostgreSQL database need not be in UTF-8."""
    return body if body.isascii() else json.dumps(json.loads(body), separators=(",", ":")).encode()


def _digest(body: bytes) -> str:
    return sha256(body).hexdigest()[:32]
