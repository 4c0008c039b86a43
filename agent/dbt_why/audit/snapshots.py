"""A snapshot's settings, in the terms that its checks need."""

from dataclasses import dataclass
from functools import cached_property

from dbt_why.audit.project import AuditedProject
from dbt_why.project.sql.grain import Key, as_key
from dbt_why.project.sql.models import Model
from dbt_why.runs.artifacts.node import Node


@dataclass(frozen=True)
class AuditedSnapshot:
    project: AuditedProject
    node: Node
    model: Model
    key: Key

    @property
    def relation(self) -> str:
        return self.project.write.relation(self.node)

    @cached_property
    def query(self) -> str:
        return f"({self.project.write.sql(self.model.query)})"

    @property
    def deletes(self) -> str:
        legacy = "invalidate" if self.node.setting("invalidate_hard_deletes") else "ignore"
        return str(self.node.setting("hard_deletes") or legacy)

    def meta(self, name: str, table: str = "") -> str:
        return self.project.write.column(meta_name(self.node, name), table)

    def is_open(self, table: str = "") -> str:
        """The SQL condition for the current row of an entity that still exists."""
        # A deleted entity's last row stays open under `new_record`, with a flag.
        end, current = self.meta("dbt_valid_to", table), self.node.setting("dbt_valid_to_current")
        condition = f"({end} is null or {end} = {current})" if current else f"{end} is null"
        return f"{condition} and not {self.is_deleted(table)}" if self.deletes == "new_record" else condition

    def is_deleted(self, table: str = "") -> str:
        return f"coalesce({self.meta('dbt_is_deleted', table)}, 'False') = 'True'"


def snapshot_of(project: AuditedProject, node: Node) -> AuditedSnapshot | None:
    model, key = project.model(node) if node.resource_type == "snapshot" else None, as_key(node.setting("unique_key"))
    return AuditedSnapshot(project, node, model, key) if model and key else None


def meta_name(node: Node, name: str) -> str:
    renamed = node.setting("snapshot_meta_column_names")
    return str((renamed.get(name) if isinstance(renamed, dict) else None) or name).lower()
