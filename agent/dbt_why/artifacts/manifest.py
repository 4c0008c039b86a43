"""manifest.json, decoded one node at a time: it can be over 100 MB, and a diagnosis needs a handful of nodes."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import msgspec

from dbt_why.artifacts.decoding import Damaged, Metadata, read_json
from dbt_why.artifacts.secrets import remember_rendered
from dbt_why.text import unix_lines


class DependsOn(msgspec.Struct):
    nodes: list[str] | None = None
    macros: list[str | None] | None = None


class Node(msgspec.Struct):
    """A model, test, seed, snapshot, source, macro, exposure or group, in any version's spelling."""

    unique_id: str = ""
    name: str = ""
    resource_type: str = ""
    package_name: str = ""
    original_file_path: str | None = None
    patch_path: str | None = None
    path: str | None = None
    database: str | None = None
    schema: str | None = None
    alias: str | None = None
    identifier: str | None = None
    source_name: str | None = None
    relation_name: str | None = None
    description: str | None = None
    raw_code: str | None = None
    raw_sql: str | None = None
    macro_sql: str | None = None
    compiled_code: str | None = None
    compiled_sql: str | None = None
    config: dict[str, Any] | None = None
    unrendered_config: dict[str, Any] | None = None
    meta: dict[str, Any] | None = None
    source_meta: dict[str, Any] | None = None
    columns: Any = None
    checksum: Any = None
    depends_on: DependsOn | None = None
    test_metadata: dict[str, Any] | None = None
    column_name: str | None = None
    attached_node: str | None = None
    constraints: Any = None
    version: Any = None
    group: str | None = None
    owner: Any = None
    tags: Any = None
    source_description: str | None = None
    label: str | None = None
    type: Any = None

    @property
    def file(self) -> str | None:
        return project_path(self.original_file_path) if self.original_file_path else None

    @property
    def yaml_file(self) -> str | None:
        return project_path(self.patch_path.rpartition("://")[2]) if self.patch_path else None

    @property
    def code(self) -> str:
        return unix_lines(self.raw_code or self.raw_sql or self.macro_sql or "")

    @property
    def compiled(self) -> str:
        return unix_lines(self.compiled_code or self.compiled_sql or "")

    @property
    def parents(self) -> list[str]:
        return list(dict.fromkeys(self.depends_on.nodes or [])) if self.depends_on else []

    @property
    def macros(self) -> list[str]:
        return list(filter(None, self.depends_on.macros or [])) if self.depends_on else []

    @property
    def table(self) -> str:
        return self.identifier or self.alias or self.name

    @property
    def materialized(self) -> str | None:
        value = self.setting("materialized")
        return value if isinstance(value, str) else None

    @property
    def test_name(self) -> str | None:
        """`unique`, `dbt_utils.accepted_range`; None for anything but a generic test."""
        parts = [(self.test_metadata or {}).get(key) for key in ("namespace", "name")]
        return ".".join(str(part) for part in parts if part) or None

    @property
    def test_arguments(self) -> dict[str, Any]:
        arguments = (self.test_metadata or {}).get("kwargs")
        return arguments if isinstance(arguments, dict) else {}

    @property
    def replaces_partitions(self) -> bool:
        return self.setting("incremental_strategy") in ("microbatch", "insert_overwrite", "replace_where")

    @property
    def appends_without_key(self) -> bool:
        """Running such a model again can add the same rows again."""
        keyless = not self.setting("unique_key") and not self.replaces_partitions
        return self.materialized == "incremental" and (keyless or self.setting("incremental_strategy") == "append")

    def column(self, name: str) -> dict[str, Any]:
        """What the YAML says of a column."""
        columns = self.columns if isinstance(self.columns, dict) else {}
        return next(
            (info for key, info in columns.items() if key.lower() == name.lower() and isinstance(info, dict)), {}
        )

    def setting(self, name: str) -> Any:
        return (self.config or {}).get(name)


_Section = dict[str, msgspec.Raw] | None


class _File(msgspec.Struct):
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


class _Materialization(msgspec.Struct):
    materialized: Any = None


class _Macros(msgspec.Struct):
    macros: list[str | None] | None = None


class _Outline(msgspec.Struct):
    """What is asked of every descendant of a failure, and those can be the whole project."""

    config: _Materialization | None = None
    depends_on: _Macros | None = None


_NODE = msgspec.json.Decoder(Node)
_OUTLINE = msgspec.json.Decoder(_Outline)
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


class Manifest:
    def __init__(self, nodes: Mapping[str, bytes | msgspec.Raw]) -> None:
        """Each node's JSON by its id."""
        self.path = Path("manifest.json")
        self.metadata = Metadata()
        self.disabled: list[str] = []
        self.has_default_selector = False
        self._child_map = msgspec.Raw(b"null")
        self._raw = nodes
        self._decoded: dict[str, Node | None] = {}
        self._outline = cache(self._read_outline)

    @classmethod
    def read(cls, path: Path) -> "Manifest":
        file = read_json(path, _File)
        for section in (file.sources, file.macros, file.exposures, file.groups, file.unit_tests):
            file.nodes.update(section or {})
        if not file.nodes:
            raise Damaged("it holds no nodes")
        manifest = cls(file.nodes)
        manifest.path, manifest.metadata, manifest.disabled = path, file.metadata, list(file.disabled or {})
        manifest._child_map = file.child_map
        selectors = file.selectors.values() if isinstance(file.selectors, dict) else ()
        manifest.has_default_selector = any(isinstance(each, dict) and each.get("default") for each in selectors)
        return manifest

    def get(self, unique_id: str | None) -> Node | None:
        if unique_id is None or unique_id not in self._raw:
            return None
        if unique_id not in self._decoded:
            try:
                self._decoded[unique_id] = node = _NODE.decode(self._raw[unique_id])
            except _UNREADABLE:
                self._decoded[unique_id] = None
            else:
                for part in (node, *self.nodes(self.macros_reached(unique_id))) if node.compiled else ():
                    if "var(" in part.code:
                        remember_rendered(part.code, node.compiled)
        return self._decoded[unique_id]

    def ids(self, *kinds: str) -> list[str]:
        prefixes = tuple(f"{kind}." for kind in kinds)
        return [unique_id for unique_id in self._raw if unique_id.startswith(prefixes)]

    def nodes(self, ids: Iterable[str]) -> Iterator[Node]:
        return (node for node in map(self.get, ids) if node)

    def materialized_as(self, materialization: str, ids: Iterable[str]) -> list[Node]:
        return list(self.nodes(i for i in ids if self._materialized(i) == materialization))

    def without_ephemeral(self, ids: Iterable[str]) -> list[str]:
        return [i for i in ids if i in self._raw and self._materialized(i) != "ephemeral"]

    def calling(self, macro: str, ids: Iterable[str]) -> list[str]:
        """Those that call a macro, directly or not."""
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

    def _read_outline(self, unique_id: str) -> _Outline:
        try:
            return _OUTLINE.decode(self._raw.get(unique_id, b"{}"))
        except _UNREADABLE:
            return _Outline()

    def parents(self, unique_id: str) -> list[str]:
        node = self.get(unique_id)
        return node.parents if node else []

    def children(self, unique_id: str) -> list[str]:
        return self._children.get(unique_id, [])

    def ancestors(self, *ids: str) -> list[str]:
        """Nearest first."""
        return reach(ids, self.parents)

    def macros_reached(self, unique_id: str) -> list[str]:
        """The macros that a node calls, directly or not."""
        return reach([unique_id], lambda caller: node.macros if (node := self.get(caller)) else [])

    def descendants(self, *ids: str, limit: int | None = None) -> list[str]:
        """Nearest first."""
        return reach(ids, self.children, limit)

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        try:
            return msgspec.json.decode(self._child_map, type=dict[str, list[str]])
        except _UNREADABLE:
            children: dict[str, list[str]] = {}
            for node in self.nodes(self._raw):
                for parent in node.parents:
                    children.setdefault(parent, []).append(node.unique_id)
            return children


def reach(starts: Iterable[str], step: Callable[[str], Iterable[str]], limit: int | None = None) -> list[str]:
    """Everything that one or more steps lead to, breadth first."""
    seen: dict[str, None] = {}
    queue = deque(starts)
    while queue and (limit is None or len(seen) < limit):
        for neighbour in step(queue.popleft()):
            if neighbour not in seen:
                seen[neighbour] = None
                queue.append(neighbour)
    return list(seen)[:limit]


def project_path(path: str) -> str:
    return path.replace("\\\\", "/").replace("\\", "/").removeprefix("./")
