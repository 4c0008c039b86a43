"""manifest.json, decoded one node at a time: it can be over 100 MB, and a diagnosis needs a handful of nodes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import msgspec

from dbt_why.base.limits import MB
from dbt_why.runs.artifacts.decoding import Damaged, Metadata, read_json
from dbt_why.runs.artifacts.node import RELATIONS, Names, Node
from dbt_why.runs.secrets.flow import any_is_secret, mentioned
from dbt_why.runs.secrets.rendered import itself_mentions_secret, remember_rendered

T = TypeVar("T")
_Section = dict[str, msgspec.Raw] | None


class _File(msgspec.Struct, weakref=True, dict=True):
    metadata: Metadata
    nodes: dict[str, msgspec.Raw]
    sources: _Section = None
    macros: _Section = None
    exposures: _Section = None
    groups: _Section = None
    unit_tests: _Section = None
    disabled: _Section = None
    selectors: Any = None
    child_map: msgspec.Raw = msgspec.Raw(b"null")

    @cached_property
    def outlines(self) -> "dict[str, _Outline]":
        """Those that any reader of the file has decoded."""
        return {}


class _Materialization(msgspec.Struct):
    materialized: Any = None


class _Macros(msgspec.Struct):
    macros: list[str | None] | None = None


class _Outline(Names):
    """The few fields of a node that are decoded without the rest."""

    # Questions need every name, and a failure needs the rest for every descendant. One reading serves both.

    config: _Materialization | None = None
    depends_on: _Macros | None = None
    fqn: list[str] | None = None


_NODE = msgspec.json.Decoder(Node)
_OUTLINE = msgspec.json.Decoder(_Outline)
UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)
_SHARED_FROM = 20 * MB
_OPEN = WeakValueDictionary[tuple[Path, tuple[int, ...]], _File]()


class Manifest:
    def __init__(self, nodes: Mapping[str, bytes | msgspec.Raw]) -> None:
        """Each node's JSON by its id."""
        self.path = Path("manifest.json")
        self.metadata = Metadata()
        self.disabled: list[str] = []
        self.selectors: list[dict[str, Any]] = []
        self._child_map = msgspec.Raw(b"null")
        self._file: _File | None = None
        """Held so that another reader of the same file can share it."""
        self._raw = nodes
        self._decoded: dict[str, Node | None] = {}
        self.with_those_they_call = cache(self._with_those_they_call)
        self._mentioned_by = cache(self._read_mentions)
        self._learnt: set[str] = set()
        """The nodes whose secrets are known."""
        self._outlines: dict[str, _Outline] = {}

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        file = _shared(path)
        if not file.nodes:
            raise Damaged("it holds no nodes")
        manifest = cls(file.nodes)
        manifest.path, manifest.metadata, manifest.disabled = path, file.metadata, list(file.disabled or {})
        manifest._file, manifest._child_map, manifest._outlines = file, file.child_map, file.outlines
        selectors = file.selectors.values() if isinstance(file.selectors, dict) else ()
        manifest.selectors = [each for each in selectors if isinstance(each, dict)]
        return manifest

    @property
    def has_default_selector(self) -> bool:
        return any(selector.get("default") for selector in self.selectors)

    @cached_property
    def folder_names(self) -> set[str]:
        """The packages and top folders. Given such a name, dbt selects all that is inside."""
        paths = (self._outline(unique_id).fqn or [] for unique_id in self.ids(*RELATIONS))
        return {name for path in paths for name in path[:-1][:2]}

    def get(self, unique_id: str | None) -> Node | None:
        if unique_id is None or unique_id not in self._raw:
            return None
        if unique_id not in self._decoded:
            self._decoded[unique_id] = self._decode(unique_id)
        return self._decoded[unique_id]

    def read_as(self, decoder: msgspec.json.Decoder[T], ids: Iterable[str]) -> Iterator[tuple[str, T]]:
        """Yield the readable nodes in the caller's own shape. None is kept, and no secret is learnt."""
        for unique_id in ids:
            try:
                yield unique_id, decoder.decode(self._raw[unique_id])
            except (*UNREADABLE, KeyError):
                continue

    def learn_secrets(self, unique_id: str) -> None:
        """Mask from now on what the node's secrets rendered to. The node is not kept."""
        if unique_id not in self._learnt:
            self._decode(unique_id)

    def _decode(self, unique_id: str) -> Node | None:
        try:
            node = _NODE.decode(self._raw[unique_id])
        except UNREADABLE:
            return None
        if not unique_id.startswith("macro.") and unique_id not in self._learnt:
            self._learnt.add(unique_id)
            macros = tuple(node.macros)
            if self.may_read_secrets(macros) or itself_mentions_secret(node):
                remember_rendered(node, self.nodes(self.with_those_they_call(macros)))
        return node

    def may_read_secrets(self, macros: tuple[str, ...]) -> bool:
        """Whether the macros, or those they call, may read a secret variable."""
        return any_is_secret(self._mentioned_by(macros))

    def _read_mentions(self, macros: tuple[str, ...]) -> set[str]:
        """The variables that the macros, and those they call, may read."""
        return {name for macro in self.nodes(self.with_those_they_call(macros)) for name in mentioned(macro.code)}

    def ids(self, *kinds: str) -> list[str]:
        prefixes = tuple(f"{kind}." for kind in kinds)
        return [unique_id for unique_id in self._raw if unique_id.startswith(prefixes)]

    def entries(self) -> Iterator[tuple[str, bytes]]:
        """Each id with its node's JSON."""
        return ((unique_id, bytes(encoded)) for unique_id, encoded in self._raw.items())

    def names(self, *kinds: str) -> list[Names]:
        return [outline for outline in map(self._outline, self.ids(*kinds)) if outline.unique_id]

    def nodes(self, ids: Iterable[str]) -> Iterator[Node]:
        return (node for node in map(self.get, ids) if node)

    def materialized_as(self, materialization: str, ids: Iterable[str]) -> list[Node]:
        return list(self.nodes(i for i in ids if self._materialized(i) == materialization))

    def without_ephemeral(self, ids: Iterable[str]) -> list[str]:
        return [i for i in ids if i in self._raw and self._materialized(i) != "ephemeral"]

    def calling(self, macro: str, ids: Iterable[str]) -> list[str]:
        """Return those of the ids that call the macro, directly or not."""
        callers: dict[str | None, list[str]] = {}
        for other in self.ids("macro"):
            for called in self._macros_called(other):
                callers.setdefault(called, []).append(other)
        leading = {macro, *reach([macro], lambda called: callers.get(called, []))}
        return [unique_id for unique_id in ids if not leading.isdisjoint(self._macros_called(unique_id))]

    def _macros_called(self, unique_id: str) -> list[str | None]:
        depends_on = self._outline(unique_id).depends_on
        return (depends_on.macros if depends_on else None) or []

    def _materialized(self, unique_id: str) -> object:
        config = self._outline(unique_id).config if unique_id.startswith("model.") else None
        return config.materialized if config else None

    def _outline(self, unique_id: str) -> _Outline:
        if unique_id not in self._outlines:
            try:
                self._outlines[unique_id] = _OUTLINE.decode(self._raw.get(unique_id, b"{}"))
            except UNREADABLE:
                self._outlines[unique_id] = _Outline()
        return self._outlines[unique_id]

    def parents(self, unique_id: str) -> list[str]:
        node = self.get(unique_id)
        return node.parents if node else []

    def children(self, unique_id: str) -> list[str]:
        return self._children.get(unique_id, [])

    def ancestors(self, *ids: str) -> list[str]:
        """Return the ids of the ancestors, nearest first."""
        return reach(ids, self.parents)

    def macros_reached(self, unique_id: str) -> list[str]:
        """Return the macros that a node calls, directly or not."""
        node = self.get(unique_id)
        return list(self.with_those_they_call(tuple(node.macros))) if node else []

    def _with_those_they_call(self, macros: tuple[str, ...]) -> tuple[str, ...]:
        called = reach(macros, lambda caller: node.macros if (node := self.get(caller)) else [])
        return tuple(dict.fromkeys([*macros, *called]))

    def descendants(self, *ids: str, limit: int | None = None) -> list[str]:
        """Return the ids of the descendants, nearest first."""
        return reach(ids, self.children, limit)

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        try:
            return msgspec.json.decode(self._child_map, type=dict[str, list[str]])
        except UNREADABLE:
            children: dict[str, list[str]] = {}
            for node in self.nodes(self._raw):
                for parent in node.parents:
                    children.setdefault(parent, []).append(node.unique_id)
            return children


def _shared(path: Path) -> _File:
    """The file's sections. While a large file is open and unchanged, it is not read into memory a second time."""
    try:
        stat = path.stat()
    except OSError as error:
        raise Damaged(str(error)) from error
    version = stat.st_dev, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns
    if file := _OPEN.get((path, version)):
        return file
    file = read_json(path, _File)
    for section in (file.sources, file.macros, file.exposures, file.groups, file.unit_tests):
        file.nodes.update(section or {})
    # A small file can be written twice within one tick of the file system's clock.
    if stat.st_size >= _SHARED_FROM:
        _OPEN[path, version] = file
    return file


def reach(starts: Iterable[str], step: Callable[[str], Iterable[str]], limit: int | None = None) -> list[str]:
    """Return everything that one or more steps lead to, breadth first."""
    seen: dict[str, None] = {}
    queue = deque(starts)
    while queue and (limit is None or len(seen) < limit):
        for neighbour in step(queue.popleft()):
            if neighbour not in seen:
                seen[neighbour] = None
                queue.append(neighbour)
    return list(seen)[:limit]
