"""One dbt project: its code, its SQL, where its columns come from, its grain, and what changed in it."""

from functools import cache, cached_property, partial

from dbt_why.project.changes.baseline import Baseline
from dbt_why.project.changes.earlier import EarlierCode, Sources
from dbt_why.project.changes.edits import Edits
from dbt_why.project.changes.git import Git
from dbt_why.project.code.codebase import Codebase
from dbt_why.project.sql.columns import Lineage
from dbt_why.project.sql.grain import Grain
from dbt_why.project.sql.models import ProjectSql
from dbt_why.runs.run import Run


class Project:
    def __init__(self, codebase: Codebase, earlier: Sources | None = None, compiled_files: bool = False) -> None:
        """`earlier` says where the last good run's code can be found. Without it, git is asked."""
        self.codebase = codebase
        self.sql = ProjectSql(codebase, compiled_files)
        self.lineage = Lineage(self.sql)
        self.grain = Grain(self.lineage)
        self.faults: dict[str, str] = {}
        """Each fault in dbt-why that stopped a search for a root, with the first node that met it."""
        self._sources = earlier or Sources()
        self._against = cache(self._compare)
        self._edits = cache(partial(Edits, self.sql))

    @staticmethod
    def of_run(run: Run, earlier: Sources | None = None) -> "Project":
        invocation = run.invocation
        return Project(
            Codebase(run.files, run.manifest, run.manifest_is_own, invocation.project, invocation.adapter), earlier
        )

    @cached_property
    def git(self) -> Git | None:
        return Git.of(self.codebase.files)

    def baseline(self, unique_id: str | None = None) -> Baseline | None:
        """How today's code differs from when this node last passed, or with None from the last good run."""
        earlier = self._sources.earlier(self.codebase, unique_id, self.git)
        return self._against(earlier) if earlier else None

    def edits(self, unique_id: str | None = None) -> Edits | None:
        """What has changed in meaning against the same baseline."""
        baseline = self.baseline(unique_id)
        return self._edits(baseline) if baseline else None

    def could_not_look(self, at_sql: bool = True) -> list[str]:
        """A note for each place where an answer was sought and none could be had."""
        in_git = self.git.problems if self.git else []
        faults = [
            f"a fault in dbt-why stopped the search for the root of {name} ({fault}); please report it"
            for fault, name in self.faults.items()
        ]
        return [*faults, *self._sources.problems, *in_git, *(self.sql.problems() if at_sql else [])]

    def _compare(self, earlier: EarlierCode) -> Baseline:
        return Baseline(self.codebase, Project(earlier.codebase).lineage, earlier.since, earlier.is_last_good_run)
