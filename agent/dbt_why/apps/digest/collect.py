"""Summarise many runs: sources, then reports, then groups by root cause, then what the history knows of each."""

import gc
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from dbt_why.apps.digest.fold import Fold
from dbt_why.apps.digest.model import HISTORY, Digest, Unreadable
from dbt_why.base.notes import tag_of
from dbt_why.base.progress import working
from dbt_why.base.redact import sanitised
from dbt_why.base.settings import Settings
from dbt_why.base.sharing import shareable
from dbt_why.base.text import plural
from dbt_why.errors import ServiceDown, SeveralRuns, UnusableInput
from dbt_why.explain.pipeline import explain
from dbt_why.history.attempts import Attempt, folder_hash
from dbt_why.history.errors import UnusableHistory
from dbt_why.history.identity import job_name, local_job
from dbt_why.history.open import open_history, scratch_history
from dbt_why.history.recording import is_unfinished
from dbt_why.history.store import History
from dbt_why.playbook.library import Library
from dbt_why.report import Job, Report, RunInfo
from dbt_why.runs.log.earlier import earlier_runs
from dbt_why.runs.sources import services, store
from dbt_why.runs.sources.archive import unpack
from dbt_why.runs.sources.faults import ServerError
from dbt_why.runs.sources.files import RunFiles
from dbt_why.runs.sources.open import open_source
from dbt_why.views.wording import without_scratch

_FAILED_BESIDE = ("standing-failure", "other-tasks-failed")
_ERRORS_IN_A_ROW = 3
_OBJECTS_BETWEEN_COLLECTIONS = 10_000
_INFERRED = "a text log holds no dates, so each of its earlier runs is taken to be less than a day before the next"


def digest(
    sources: list[str],
    since: datetime | None,
    library: Library,
    settings: Settings,
    keep: Callable[[Report], bool] | None = None,
) -> Digest:
    """Summarise the sources' runs or, with no sources, the period's runs in the services and the history."""
    result = Digest(since=since)
    notes: list[str] = []
    with open_history(settings, True, notes) as kept, nullcontext(kept) if kept else scratch_history() as history:
        reader = _Reader(library, history, Fold(library.playbook), result, keep)
        reader.read_attempts()
        for source in sources:
            reader.source(source)
        if since and not sources:
            # Here the history is a source, so what keeps it from being opened or read is more than a note.
            harmless = len(notes) if kept else 0
            reader.period(since)
            result.unreadable += [Unreadable(source=HISTORY, reason=note) for note in notes[harmless:]]
            del notes[harmless:]
        elif not kept:
            result.unrecorded += notes
            notes.clear()
        result.unrecorded += _refusals(history)
        result.groups = reader.fold.groups(history)
        warnings = list(reader.fold.warnings(history, since))
    result.warnings, result.standing_warnings = list(filter(None, warnings)), warnings.count(None)
    result.timeline = reader.fold.timeline()
    result.runs, result.failed = len(result.timeline), sum(moment.status == "failed" for moment in result.timeline)
    result.failed_beside = [note for note, key in reader.hidden.items() if not (key and reader.fold.holds(key))]
    result.notes = list(dict.fromkeys([*notes, *result.notes]))
    result = shareable(result, settings.share_rows)
    if settings.model:
        from dbt_why.apps.digest.narrate import narrate

        narrate(result, library.playbook, settings)
    return sanitised(result)


def _refusals(history: History) -> list[str]:
    """Return a line for each reason why runs were not, or cannot be, recorded."""
    # A history that takes no write has also missed the runs that others tried to record.
    if history.unrecorded:
        return [f"{plural(count, 'run')} not recorded: {reason}" for reason, count in history.unrecorded.items()]
    try:
        history.try_writing()
    except UnusableHistory as reason:
        return [f"runs may be missing, because none can be recorded: {reason}"]
    return []


@dataclass
class _Reader:
    library: Library
    history: History
    fold: Fold
    result: Digest
    keep: Callable[[Report], bool] | None
    """Which runs count, where not all do."""
    read: int = 0
    hidden: dict[str, str | None] = field(default_factory=dict)
    """What green runs say of a failure beside them, with the start of that invocation's id."""
    told: set[str] = field(default_factory=set)
    """The nodes and commands that `hidden` names."""
    attempts: list[Attempt] = field(default_factory=list)

    def read_attempts(self) -> None:
        """Load the attempts that `dbt-why run` recorded."""
        # Before the reports, so that an attempt which ends meanwhile is found among those.
        try:
            found = self.history.memory.starting_with(Attempt, "")
        except UnusableHistory as reason:
            self.history.notes.append(f"the history could not be read: {reason}")
        else:
            self.attempts = sorted(found.values(), key=lambda attempt: attempt.started_at)

    def period(self, since: datetime) -> None:
        for service in services.configured():
            with self._listed_if_unreadable(service):
                self._job_runs(services.recent(service, since))
        with self._listed_if_unreadable(HISTORY):
            for report in self.history.reports(since):
                self._add(report, HISTORY)
        for attempt in self.attempts:
            if attempt.seen_at >= since or attempt.state(datetime.now(UTC)) == "running":
                self._add_attempt(attempt)

    def source(self, source: str) -> None:
        with self._listed_if_unreadable(source):
            if services.is_run_url(source):
                self._job_run(source)
            else:
                for name in store.expand(source):
                    self._folder_or_file(name, name, None)

    def _job_runs(self, urls: Iterator[str]) -> None:
        """Add each run. A server error costs only its own run, until several in a row show an outage."""
        errors = 0
        for url in urls:
            try:
                self._job_run(url)
                errors = 0
            except ServerError as error:
                errors += 1
                if errors == _ERRORS_IN_A_ROW:
                    raise
                self.result.unreadable.append(Unreadable(source=url, reason=without_scratch(str(error))))

    def _job_run(self, url: str) -> None:
        """Add every step of a hosted job run."""
        # A service that is down or limiting us ends the whole list, so that it is not asked again for each run.
        with (
            self._listed_if_unreadable(url, but=ServiceDown),
            tempfile.TemporaryDirectory(prefix="dbt-why-") as scratch,
        ):
            for files in services.steps(url, Path(scratch).resolve()):
                with self._listed_if_unreadable(url):
                    self._log(files, url)

    def _folder_or_file(self, path: str, label: str, within: Path | None) -> None:
        with self._listed_if_unreadable(label):
            try:
                with open_source(path, within) as files:
                    self._log(files, label)
            except SeveralRuns:
                if within or not Path(path).is_file():
                    raise
                with tempfile.TemporaryDirectory(prefix="dbt-why-") as scratch:
                    unpack(Path(path), Path(scratch))
                    for run in store.expand(scratch):
                        self._folder_or_file(run, label + run.removeprefix(scratch), Path(scratch))

    def _log(self, files: RunFiles, label: str) -> None:
        """Add the last invocation in a log, and the earlier ones of the period or step."""
        # A step of a service has a log of its own, and every invocation in it belongs to that step.
        report, since = self._last_invocation(files, label), self.result.since
        for run in earlier_runs(files, report.run, None if files.job else since) if since or files.job else ():
            job = files.job or Job(name=local_job(report.run.project, run.target))
            dated = job.model_copy(update={"finished_at": run.finished_at})
            self._invocation(replace(files, job=dated, results=None, service_error=None), label, run.id)
            if run.inferred and not files.job:
                self.result.notes.append(_INFERRED)

    def _last_invocation(self, files: RunFiles, label: str) -> Report:
        """Explain a log's last invocation, and add it unless it is still running."""
        # A log that stops short reads as a kill. Where `dbt-why run` wrote it, the history knows better.
        here = [a for a in self.attempts if a.folder == folder_hash(files.root)] if files.root and not files.job else []
        if not here:
            return self._invocation(files, label)
        written = datetime.fromtimestamp(files.log.stat().st_mtime if files.log and files.log.is_file() else 0, UTC)
        for attempt in here:
            if attempt.started_at > written or attempt.state(datetime.now(UTC)) == "running":
                self._add_attempt(attempt)
        writer = next((attempt for attempt in reversed(here) if attempt.was_going(written)), None)
        if not writer or not is_unfinished(report := explain(replace(files), self.library)):
            return self._invocation(files, label)
        if writer.state(datetime.now(UTC)) == "running":
            return report
        return self._invocation(replace(files, job=writer.job), label)

    def _add_attempt(self, attempt: Attempt) -> None:
        job = attempt.job.model_copy(update={"name": attempt.job.name or attempt.default_name})
        if self.keep and not self.keep(Report(status="failed", run=RunInfo(), job=job)):
            return
        found = self.fold.add_attempt(attempt, datetime.now(UTC))
        if found and found not in self.result.unreported:
            self.result.unreported.append(found)

    def _invocation(self, files: RunFiles, label: str, invocation_id: str | None = None) -> Report:
        if self.read:
            # The command starts with the collector nearly off, which suits one run. Cycles hold each finished one.
            gc.set_threshold(min(gc.get_threshold()[0], _OBJECTS_BETWEEN_COLLECTIONS))
        self.read += 1
        with working(f"run {self.read:,}: {label}"):
            report = explain(files, self.library, None, invocation_id, history=self.history, record=True)
        moment, since = report.run.finished_at, self.result.since
        # A job run that ends in the period counts whole, and so does a run with no date.
        if not since or not moment or moment >= since or (report.job and report.job.run):
            if not (report.job and report.job.run):  # its files do not say which job ran it, but its first record may
                report.job = (self.history.report(report.run.key) or report).job or report.job
            self._add(report, label)
        return report

    def _add(self, report: Report, label: str) -> None:
        if self.keep and not self.keep(report):
            return
        self.fold.add(report, label)
        for note in report.notes if report.status == "passed" else ():
            if (tag := tag_of(note)) and tag.kind in _FAILED_BESIDE:
                self.hidden[f"{job_name(report)}: {note}"] = tag.invocation
                self.told.update(tag.names)
        if untold := [name for name in report.standing_failures if name not in self.told]:
            self.told.update(untold)
            self.hidden[f"{job_name(report)}: still failing from an earlier run: {', '.join(untold)}"] = None

    @contextmanager
    def _listed_if_unreadable(self, source: str, but: type[Exception] | tuple[()] = ()) -> Iterator[None]:
        try:
            yield
        except but:
            raise
        except UnusableInput as error:
            self.result.unreadable.append(Unreadable(source=source, reason=without_scratch(str(error))))
        except Exception as error:  # one run must never cost the rest
            self.result.unreadable.append(Unreadable(source=source, reason=f"a fault in dbt-why: {error!r}"))
