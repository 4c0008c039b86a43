"""Run dbt, explain and record each attempt, and retry what can clear unaided."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from dbt_why.apps.run.branch import branch_under_test
from dbt_why.apps.run.command import Command
from dbt_why.apps.run.process import STDOUT, Exit, execute
from dbt_why.apps.run.resume import Retry, still_owed
from dbt_why.apps.run.retry import Refusal, next_retry
from dbt_why.apps.run.signals import Signals, Stopped
from dbt_why.apps.run.underway import underway
from dbt_why.apps.run.watch import Watch, Written
from dbt_why.base.settings import load_settings
from dbt_why.base.text import listed, shorten
from dbt_why.errors import UnusableInput
from dbt_why.explain.pipeline import explain
from dbt_why.history.identity import local_job
from dbt_why.history.open import open_history
from dbt_why.playbook.library import Library
from dbt_why.report import Diagnosis, Failure, Job, Report, Root, RunInfo
from dbt_why.runs.read import read_run
from dbt_why.runs.run import name_of
from dbt_why.runs.sources.files import Console, RunFiles

Note = Callable[[str], None]
_SHOWN_CHARS = 500


@dataclass(frozen=True)
class Options:
    retries: int = 0
    pause: float = 30
    job: str | None = None
    state: Path | None = None
    stdout: int = STDOUT
    """The file descriptor that gets dbt's standard output."""


@dataclass(frozen=True)
class Explained:
    report: Report
    written: Written


def run(words: list[str], options: Options, note: Note, show: Callable[[Report, Path | None], None]) -> int:
    """Run dbt with retries, and return its last exit status. Once dbt has started, no fault of ours changes that."""
    command = Command.parse(words)
    verb = f"dbt {command.verb}" if command.verb else "dbt"
    job = Job(name=options.job or "", branch=branch_under_test(), run=str(uuid.uuid4()), step=verb)
    with Signals() as signals:
        ended, attempt = _attempt(command, job, options, signals, note)
        last = Retry(command)
        with _tolerated(note, "not retried"):
            while ended.status and options.retries:
                step = _next_step(last, ended, attempt, options.retries - job.attempt + 1, signals)
                if isinstance(step, Refusal):
                    note(f"not retried: {step.reason}")
                    break
                assert attempt.report.job
                cause = attempt.report.diagnoses[0]
                note(f"{cause.cause}: {cause.summary}")
                shown = shorten(str(step.command), _SHOWN_CHARS)
                note(f"retry {job.attempt} of {options.retries} in {options.pause:g}s: {shown}")
                signals.pause(options.pause)
                if signals.received:
                    note(f"not retried: {signals.received.name} came during the pause")
                    break
                last = step
                job = job.model_copy(update={"attempt": job.attempt + 1, "name": attempt.report.job.name})
                with step.prepared() as again:
                    ended, attempt = _attempt(again, job, options, signals, note, step.owed)
        with _tolerated(note, "the diagnosis was not printed"):
            show(attempt.report, attempt.written.files.root)
        with _tolerated(note, "Slack was not told"), signals.interruptible():
            _announce(attempt.report)
    return ended.status


def _announce(report: Report) -> None:
    """Send the report of the last attempt to Slack, if the settings name a channel."""
    # Earlier attempts are not sent: a failure that a retry cleared needs nobody.
    settings = load_settings()
    if report.job and (settings.slack_channels or settings.slack_owners):
        from dbt_why.apps.bot.slack.sending import announce

        announce(report, settings)


def _attempt(
    command: Command, job: Job, options: Options, signals: Signals, note: Note, owed: frozenset[str] = frozenset()
) -> tuple[Exit, Explained]:
    watch = None
    with _tolerated(note, "dbt's files were not found"):
        watch = Watch(command)
    with underway(job, command.words, watch.root if watch else None, note) as reports:
        ended, attempt = _explained(execute(command, signals, options.stdout), watch, job, options, note, owed)
        reports.append(attempt.report)
    return ended, attempt


def _explained(
    ended: Exit, watch: Watch | None, job: Job, options: Options, note: Note, owed: frozenset[str]
) -> tuple[Exit, Explained]:
    written = None
    with _tolerated(note, "dbt's files were not read"):
        written = watch.written(ended) if watch else None
    root = watch.root if watch else None
    said = f"dbt exited with status {ended.status}"
    if not ended.status and (unbuilt := _unbuilt(owed, written, note)):
        said = f"the retry ended without running {listed(unbuilt)}, which the attempt before left unbuilt"
        ended, written = Exit(1, said), None
    if not written and not ended.status:  # such as dbt --version
        return ended, Explained(_unexplained(None), Written(RunFiles(root)))
    console = Written(RunFiles(root, console=Console("the console", ended.console.strip() or said)))
    for source in filter(None, [written, console if ended.status else None]):
        source.files.service_error = said if ended.status else None
        with _tolerated(note, "the run was not explained"):
            report = _explain(source, job.model_copy(update={"finished_at": datetime.now(UTC)}), options.state)
            if report.diagnoses or not ended.status:
                return ended, Explained(report, source)
    return ended, Explained(_unexplained(said if ended.status else None), console)


def _unbuilt(owed: frozenset[str], written: Written | None, note: Note) -> list[str]:
    """The names of the nodes that the retry was to build and did not."""
    # dbt exits with 0 when it finds nothing to run, as where a node was renamed or disabled in the pause.
    retried = None
    if owed and written:
        with _tolerated(note, "the retry's results were not read"):
            retried = read_run(written.files, written.invocation_id)
    return sorted(map(name_of, still_owed(owed, retried)))


def _unexplained(failure: str | None) -> Report:
    """A bare report, for a run that could not be explained."""
    # A script that reads the result must always get one.
    if not failure:
        return Report(status="passed", run=RunInfo())
    diagnosis = Diagnosis(
        cause="unknown",
        confidence="guess",
        summary=f"{failure}.",
        root=Root(kind="environment"),
        retry="maybe",
        fix="Read dbt's own output.",
        failures=[Failure(message=failure)],
    )
    return Report(status="failed", run=RunInfo(), diagnoses=[diagnosis])


def _explain(source: Written, job: Job, state: Path | None) -> Report:
    settings = load_settings()
    library, files, invocation = Library(settings), source.files, source.invocation_id
    files.job, report = job, None
    notes: list[str] = []
    with _tolerated(notes.append, "the run was not recorded"), open_history(settings, create=True, notes=notes) as kept:
        try:
            report = explain(replace(files), library, state, invocation, history=kept, record=True)
        except UnusableInput as error:
            notes.append(f"--state was not used: {error}")
            report = explain(replace(files), library, None, invocation, history=kept, record=True)
    report = report or explain(files, library, None, invocation)
    if report.job and not report.job.name:  # so that a retry which names no target stays in this job
        report.job.name = local_job(report.run.project, report.run.target)
    report.notes += notes
    return report


def _next_step(last: Retry, ended: Exit, attempt: Explained, left: int, signals: Signals) -> Retry | Refusal:
    if signals.received or ended.by_signal:
        return Refusal(f"dbt was stopped by {signals.received.name if signals.received else 'a signal'}")
    if not attempt.report.job:
        return Refusal("the cause is not known")
    if left <= 0:
        return Refusal("every retry is used up")
    failed = read_run(attempt.written.files, attempt.written.invocation_id)
    return next_retry(last, failed, attempt.report, Library(load_settings()).playbook)


@contextmanager
def _tolerated(note: Note, consequence: str) -> Iterator[None]:
    try:
        yield
    except (UnusableInput, Stopped) as error:
        note(f"{consequence}: {error}")
    except Exception as error:
        note(f"{consequence}, because of a fault in dbt-why ({error!r}); please report it")
