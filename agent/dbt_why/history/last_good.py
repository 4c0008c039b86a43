"""The project's code as it stood when a node last passed."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING

from dbt_why.history.snapshot import as_manifest
from dbt_why.project.code.codebase import Codebase
from dbt_why.runs.artifacts.manifest import Manifest

if TYPE_CHECKING:
    from dbt_why.history.store import History


@dataclass
class LastGood:
    """Finds the manifest of the last run of a job in which a node passed."""

    # The whole project is taken from that one run: a parent that broke the node has itself passed since.

    history: "History"
    job: str
    run: str
    before: datetime
    _manifests: dict[str, Manifest | None] = field(default_factory=dict)

    def manifest(self, node: str | None, today: Codebase) -> Manifest | None:
        if node and (own := self._manifest(node, today)):
            return own
        green = self._manifest(None, today)
        # A green run says nothing of a node that it held and never ran.
        return None if green and green.get(node) else green

    def _manifest(self, node: str | None, today: Codebase) -> Manifest | None:
        digest = self.history.last_good_code(self.job, node, self.before, self.run)
        if digest and digest not in self._manifests:
            nodes = self.history.code(digest)
            self._manifests[digest] = as_manifest(nodes, today) if nodes else None
        return self._manifests[digest] if digest else None
