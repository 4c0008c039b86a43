"""One entry of a manifest."""

from functools import lru_cache
from typing import Any

import msgspec

from dbt_why.base.text import BOM, unix_lines

RELATIONS = ("model", "seed", "snapshot")
"""The kinds of node that dbt builds, and that `ref` can name."""


class DependsOn(msgspec.Struct, gc=False):
    nodes: list[str] | None = None
    macros: list[str | None] | None = None


class Names(msgspec.Struct):
    """What a node is called. These can be read for a whole project in a fraction of the time."""

    unique_id: str = ""
    name: str = ""
    package_name: str = ""
    source_name: str | None = None
    alias: str | None = None
    identifier: str | None = None

    @property
    def table(self) -> str:
        return self.identifier or self.alias or self.name


class Definition(msgspec.Struct, gc=False):
    """A node's names, places and code, which the history stores too."""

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
    loaded_at_field: str | None = None
    relation_name: str | None = None
    raw_code: str | None = None
    raw_sql: str | None = None
    macro_sql: str | None = None
    compiled_code: str | None = None
    compiled_sql: str | None = None


class Node(Definition, gc=False):
    """A model, test, seed, snapshot, source, macro, exposure or group, in any version's spelling."""

    description: str | None = None
    config: dict[str, Any] | None = None
    unrendered_config: dict[str, Any] | None = None
    meta: dict[str, Any] | None = None
    source_meta: dict[str, Any] | None = None
    encoded_columns: msgspec.Raw = msgspec.field(default=msgspec.Raw(b"null"), name="columns")
    """Decoded, they would be most of a large project's memory."""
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
    def columns(self) -> Any:
        """Callers share the value, and must not change it."""
        return _decoded(bytes(self.encoded_columns))

    def as_dict(self) -> dict[str, Any]:
        """The fields under the manifest's names."""
        fields = msgspec.structs.asdict(self)
        del fields["encoded_columns"]
        return fields | {"columns": self.columns}

    @property
    def file(self) -> str | None:
        return project_path(self.original_file_path) if self.original_file_path else None

    @property
    def yaml_file(self) -> str | None:
        return project_path(self.patch_path.rpartition("://")[2]) if self.patch_path else None

    @property
    def code(self) -> str:
        return unix_lines(self.raw_code or self.raw_sql or self.macro_sql or "").removeprefix(BOM)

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
        """A generic test's name, such as `unique` or `dbt_utils.accepted_range`. None for any other node."""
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
        """Whether running this model again can add the same rows again."""
        keyless = not self.setting("unique_key") and not self.replaces_partitions
        return self.materialized == "incremental" and (keyless or self.setting("incremental_strategy") == "append")

    def column(self, name: str) -> dict[str, Any]:
        """Return what the YAML says of a column."""
        columns = self.columns if isinstance(self.columns, dict) else {}
        return next(
            (info for key, info in columns.items() if key.lower() == name.lower() and isinstance(info, dict)), {}
        )

    def setting(self, name: str) -> Any:
        return (self.config or {}).get(name)


@lru_cache(maxsize=64)
def _decoded(encoded: bytes) -> Any:
    try:
        return msgspec.json.decode(encoded)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def project_path(path: str) -> str:
    return path.replace("\\\\", "/").replace("\\", "/").removeprefix("./")
