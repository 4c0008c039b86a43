"""Find the later run that repaired a failure."""

from dataclasses import dataclass, field
from math import inf

from sqlalchemy import Connection, exists, select

from dbt_why.history.identity import WHOLE_RUN, rehearsals_of
from dbt_why.history.queries import of_node
from dbt_why.history.scope import Scope
from dbt_why.history.tables import failures, memory, results, runs
from dbt_why.report import Report
from dbt_why.runs.artifacts.batches import Batch, without
from dbt_why.runs.run import name_of

_WITHOUT_RESULTS = ("parse", "ls")
"""Commands that can fail on a node, and name none when they pass."""


@dataclass(frozen=True)
class Sighting:
    """One failure in one run."""

    run: str
    at: float
    nodes: list[str]
    transient: bool


@dataclass(frozen=True)
class Repair:
    run: str
    at: float


@dataclass
class Repairs:
    """Finds the runs that repaired the failures of one fingerprint in one job."""

    connection: Connection
    job: str
    fingerprint: str
    scopes: dict[str, Scope] = field(default_factory=dict)

    def scope(self, run: str) -> Scope:
        if run not in self.scopes:
            self.scopes[run] = self._stored_scope(run)
        return self.scopes[run]

    def of_all_nodes(self, sighting: Sighting) -> float | None:
        """When the last of the sighting's nodes was repaired, or None if one still is not."""
        times = []
        for node in sighting.nodes:
            if not (repair := self.of_node(sighting, node)):
                return None
            times.append(repair.at)
        return max(times)

    def of_node(self, sighting: Sighting, node: str, before: float = inf) -> Repair | None:
        """The first later run that repaired this node's failure."""
        # A run of the real rows repairs any failure. A rehearsal repairs only a failure of the same kind of rehearsal.
        found = [self._first(sighting, self.job, node, before)]
        if rehearsal := self.scope(sighting.run).rehearsal:
            named = WHOLE_RUN if rehearsal in _WITHOUT_RESULTS else node
            found.append(self._first(sighting, rehearsals_of(self.job), named, before))
        return min(filter(None, found), key=lambda repair: repair.at, default=None)

    def _first(self, sighting: Sighting, job: str, node: str, before: float) -> Repair | None:
        failed = self.scope(sighting.run)
        missing = _batches(failed.missing, node) or []
        # A run can get nodes to pass and still end in this failure.
        again = exists().where(failures.c.run == results.c.run, failures.c.fingerprint == self.fingerprint)
        # A backfill that fails on one batch has still loaded the others.
        query = select(results.c.run, results.c.at, results.c.passed, again).where(
            of_node(job, node, passed=None if missing else True), results.c.at > sighting.at, results.c.at < before
        )
        with self.connection.execute(query.order_by(results.c.at)) as rows:
            for run, at, passed, failed_again in rows:
                scope = self.scope(run)
                if not scope.does_the_work_of(failed):
                    continue
                loaded = _batches(scope.loaded, node)
                if loaded is None:
                    loaded = scope.loaded_by_others if passed else []
                missing = without(missing, loaded)
                if passed and not failed_again and not missing:
                    return Repair(run, at)
        return None

    def _stored_scope(self, run: str) -> Scope:
        """The scope that was stored with a run."""
        # A run that version 0.1.0 stored has no scope, and its report gives only the target.
        query = select(memory.c.body).where(memory.c.kind == Scope.__name__, memory.c.key == run)
        if body := self.connection.scalar(query):
            return Scope.model_validate_json(body)
        report = self.connection.scalar(select(runs.c.report).where(runs.c.key == run))
        return Scope(target=Report.model_validate_json(report).run.target) if report else Scope()


def _batches(by_node: dict[str, list[Batch]], node: str) -> list[Batch] | None:
    """The node's batches, or None if it is not listed."""
    # Console output names a node without its id, so a bare name matches either spelling.
    name = name_of(node)
    if node != name:
        return by_node.get(node, by_node.get(name))
    return next((batches for other, batches in by_node.items() if name_of(other) == name), None)
