"""The history, as the rest of the program sees it."""

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from math import inf
from typing import Any

from sqlalchemy import func, select, true, tuple_

from dbt_why.base.notes import load_with_tags
from dbt_why.base.sharing import shareable
from dbt_why.history import recording
from dbt_why.history.database import Database
from dbt_why.history.errors import UnusableHistory
from dbt_why.history.identity import job_name
from dbt_why.history.job_runs import job_run_of
from dbt_why.history.lazy import Lazy
from dbt_why.history.measures import Measure, Series, measures_of
from dbt_why.history.memory import Memory
from dbt_why.history.pieces import redacted_field, take
from dbt_why.history.queries import of_node, piece
from dbt_why.history.scope import scope_of
from dbt_why.history.snapshot import Nodes
from dbt_why.history.tables import failures, jobs, results, runs
from dbt_why.history.trends import Timeline
from dbt_why.report import Report, Trend
from dbt_why.runs.run import Run

_PAGE = 20
_SERIES = 200
_FAILURES = 500
_REDACTED_FIELDS = 16_384


class History:
    """Stored runs.

    A look-up that fails finds nothing and says why in `notes`; a failed write raises UnusableHistory.
    """

    def __init__(self, database: Database, notes: list[str]) -> None:
        self.database, self.notes = database, notes
        self.unrecorded: Counter[str] = Counter()
        """How many runs could not be recorded, by the reason."""
        self.memory = Memory(database)
        self._redacted = lru_cache(_REDACTED_FIELDS)(redacted_field)

    def record(self, run: Run, report: Report, at: datetime) -> None:
        """Store the run, unless it is already stored as finished."""
        # If the service says that a step failed and dbt's files are green, that is no pass, and nothing is stored.
        if run.files.service_error and not report.diagnoses:
            return
        try:
            self._record(run, report, at)
        except UnusableHistory as reason:
            self.unrecorded[str(reason)] += 1
            raise

    def try_writing(self) -> None:
        """Raises UnusableHistory where the history can be read but not written."""
        with self.database.writing() as connection:
            recording.write_trial(connection)

    def _record(self, run: Run, report: Report, at: datetime) -> None:
        with self.database.reading() as connection:
            if not recording.is_news(connection, report):
                return
        with self.database.plain_errors():
            snapshot = take(run.manifest, self._redacted) if run.manifest and run.manifest_is_own else None
        safe, measures = shareable(report), measures_of(run, report, at)
        scope = scope_of(run, report, at)
        with self.database.writing() as connection:
            if recording.is_news(connection, safe):
                recording.write_run(connection, safe, at, measures, scope, snapshot)

    def prune(self, cutoff: datetime) -> None:
        with self.database.reading() as connection:
            if not recording.has_rows_before(connection, cutoff):
                return
        with self.database.writing() as connection:
            recording.delete_before(connection, cutoff)

    def trend(self, job: str, fingerprint: str, of_runs: Collection[str] | None = None) -> Trend | None:
        """The failure's trend as of now.

        It is fixed once repaired for each of `of_runs`, or else for every stored run.
        """
        with self._noting(), self.database.reading() as connection:
            return Timeline(connection, job, fingerprint).trend(of_runs)
        return None

    def breaks_anew(self, job: str, fingerprint: str, run: str) -> bool:
        """True where the failure is news, although an older one like it was never repaired."""
        with self._noting(), self.database.reading() as connection:
            return Timeline(connection, job, fingerprint).breaks_anew(run)
        return False

    def report(self, key: str) -> Report | None:
        with self._noting(), self.database.reading() as connection:
            stored = connection.scalar(select(runs.c.report).where(runs.c.key == key))
            return load_with_tags(stored) if stored else None
        return None

    def latest_failures(self) -> list[tuple[str, datetime, str, list[str]]]:
        """The job, time, run key and nodes of each recent failure, newest first."""
        query = select(failures).order_by(failures.c.at.desc()).limit(_FAILURES)
        with self.database.reading() as connection:
            return [
                (row.job, datetime.fromtimestamp(row.at, UTC), row.run, row.nodes) for row in connection.execute(query)
            ]

    def add_trends(self, run: Run, report: Report, at: datetime) -> None:
        """Set the trend of each diagnosis. The report's own run counts once, whether it is stored or not."""
        if not report.diagnoses:
            return
        scope = scope_of(run, report, at)
        with self._noting(), self.database.reading() as connection:
            stored_in = connection.scalar(select(runs.c.job).where(runs.c.key == report.run.key))
            for diagnosis in report.diagnoses:
                stored = Timeline(connection, stored_in, diagnosis.fingerprint).trend() if stored_in else None
                if not stored:
                    timeline = Timeline(connection, job_name(report), diagnosis.fingerprint)
                    timeline.add(recording.sighting_of(report, diagnosis, at), scope, job_run_of(report))
                diagnosis.trend = stored or timeline.trend()

    def reports(self, since: datetime) -> Iterator[Report]:
        """Yield the reports since that time, oldest first."""
        # No lock is held between pages, so the caller may record meanwhile.
        after = since.timestamp(), ""
        query = select(runs.c.at, runs.c.key, runs.c.report).order_by(runs.c.at, runs.c.key).limit(_PAGE)
        with self._noting():
            while True:
                with self.database.reading() as connection:
                    page = connection.execute(query.where(tuple_(runs.c.at, runs.c.key) > after)).all()
                if not page:
                    return
                for row in page:
                    try:
                        yield load_with_tags(row.report)
                    except ValueError:
                        self.notes.append(f"the history's report of run {row.key} is damaged and was left out")
                after = page[-1].at, page[-1].key

    def warning(self, job: str, node: str) -> list[tuple[datetime, int | None]]:
        """The present streak of warnings with their row counts, oldest first."""
        passed = of_node(job, node, passed=True)
        clean = select(results.c.at).where(passed, results.c.status == "passed").order_by(results.c.at.desc()).limit(1)
        since = func.coalesce(clean.correlate(None).scalar_subquery(), -inf)
        query = select(results.c.at, results.c.failing_rows).where(passed, results.c.at > since).order_by(results.c.at)
        with self._noting(), self.database.reading() as connection:
            return [(datetime.fromtimestamp(at, UTC), rows) for at, rows in connection.execute(query)]
        return []

    def series(self, project: str, node: str) -> list[Series]:
        """The node's latest results in each job that ran it."""
        found = []
        columns = results.c["run", "at", "status", "failing_rows", "built_rows", "seconds"]
        with self._noting(), self.database.reading() as connection:
            for job in connection.execute(select(jobs).where(jobs.c.project == project).order_by(jobs.c.job)).all():
                query = select(*columns).where(of_node(job.job, node)).order_by(results.c.at.desc()).limit(_SERIES)
                rows = connection.execute(query)
                if measures := [Measure(run, datetime.fromtimestamp(at, UTC), *rest) for run, at, *rest in rows]:
                    found.append(Series(job.job, job.target, measures))
        return found

    def version(self) -> list[tuple[Any, ...]]:
        """A value that changes whenever a run is stored, stored again or pruned. Empty if there is none."""
        with self._noting(), self.database.reading() as connection:
            query = select(runs.c.key, runs.c.job, runs.c.at, func.length(runs.c.report)).order_by(runs.c.key)
            return [tuple(row) for row in connection.execute(query)]
        return []

    def last_good_code(self, job: str, node: str | None, before: datetime, key: str) -> str | None:
        """The digest of the code of the last other run in which the node passed, or with no node of the last green
        one.
        """
        query = select(runs.c.code).where(runs.c.code.is_not(None), runs.c.key != key).limit(1)
        if node:
            query = query.join_from(results, runs, results.c.run == runs.c.key).where(of_node(job, node, passed=True))
        else:
            query = query.where(runs.c.job == job, runs.c.good == true())
        at = results.c.at if node else runs.c.at
        with self._noting(), self.database.reading() as connection:
            digest: str | None = connection.scalar(query.where(at < before.timestamp()).order_by(at.desc()))
            return digest
        return None

    def code(self, digest: str) -> Nodes:
        index = self._piece(digest)
        return Lazy(index, lambda unique_id: self._piece(index[unique_id]))

    def _piece(self, digest: str) -> dict[str, Any]:
        with self._noting(), self.database.reading() as connection:
            return piece(connection, digest)
        return {}

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except UnusableHistory as reason:
            if (note := f"the history could not be read: {reason}") not in self.notes:
                self.notes.append(note)
