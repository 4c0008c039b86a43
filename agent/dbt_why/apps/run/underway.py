"""Keep an attempt in the history while dbt runs, so that a kill leaves a trace."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from dbt_why.base.settings import load_settings
from dbt_why.errors import UnusableInput
from dbt_why.history.attempts import HEARTBEAT, Attempt, folder_hash, process_start, this_machine
from dbt_why.history.errors import UnusableHistory
from dbt_why.history.identity import local_job, short_hash
from dbt_why.history.open import open_history
from dbt_why.report import Job, Report
from dbt_why.runs.artifacts.options import from_command_line

if TYPE_CHECKING:
    from dbt_why.history.store import History


@contextmanager
def underway(job: Job, words: list[str], folder: Path | None, note: Callable[[str], None]) -> Iterator[list[Report]]:
    """Keep the attempt in the history during the block, which must add its report to the yielded list."""
    # Nothing that goes wrong here may keep dbt from running.
    reports: list[Report] = []
    attempt, key = _starting(job, words, folder), f"{job.run}-{job.attempt}"
    with ExitStack() as stack:
        # Bad settings and a history that does not open are reported when the run is recorded.
        with suppress(UnusableInput):
            if history := stack.enter_context(open_history(load_settings(), True, [])):
                with _noted(note, "start"):
                    history.memory.put(key, attempt)
                stack.callback(_end, history, key, attempt, reports, note)
                stack.enter_context(_heartbeat(history, key, attempt))
        yield reports


def _starting(job: Job, words: list[str], folder: Path | None) -> Attempt:
    now, target = datetime.now(UTC), from_command_line(" ".join(words)).get("target")
    return Attempt(
        job=job,
        default_name=local_job(_project_name(folder), target),
        folder=folder_hash(folder),
        command=short_hash(job.name or _project_name(folder), job.branch, words),
        machine=this_machine(),
        pid=os.getpid(),
        process=process_start(os.getpid()),
        started_at=now,
        seen_at=now,
    )


def _project_name(folder: Path | None) -> str | None:
    import yaml

    try:
        return str(yaml.safe_load((folder / "dbt_project.yml").read_bytes())["name"]) if folder else None
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
        return None  # dbt is about to say what is wrong with the file


@contextmanager
def _heartbeat(history: "History", key: str, attempt: Attempt) -> Iterator[None]:
    """Update the attempt's `seen_at` at intervals during the block."""
    # Another machine can tell only by this that the attempt is still going.
    stopped = threading.Event()

    def beat() -> None:
        while not stopped.wait(HEARTBEAT.total_seconds()):
            with suppress(UnusableHistory):  # the next beat tries again, and the end reports a fault that lasts
                history.memory.put(key, attempt.model_copy(update={"seen_at": datetime.now(UTC)}))

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()


def _end(history: "History", key: str, attempt: Attempt, reports: list[Report], note: Callable[[str], None]) -> None:
    """Delete the attempt's record if its report is stored, and otherwise record how it ended."""
    # With no report, dbt could not be started. A pass with no key, such as `dbt --version`, was no run.
    report, now = reports[-1] if reports else None, datetime.now(UTC)
    status = report.status if report else "failed"
    is_stored = report is not None and history.report(report.run.key) is not None
    was_no_run = report is not None and status == "passed" and not report.run.key
    with _noted(note, "end"):
        if is_stored or was_no_run:
            history.memory.change(Attempt, key, lambda _: None)
        else:
            history.memory.put(key, attempt.model_copy(update={"ended": status, "seen_at": now}))
        if status == "passed":
            _mark_redone(history, attempt, now)


def _mark_redone(history: "History", passed: Attempt, now: datetime) -> None:
    for key, other in history.memory.starting_with(Attempt, "").items():
        is_earlier_try = other.command == passed.command and other.seen_at < passed.started_at
        if is_earlier_try and not other.redone_at and other.state(now) in ("killed", "failed"):
            history.memory.put(key, other.model_copy(update={"redone_at": now}))


@contextmanager
def _noted(note: Callable[[str], None], moment: str) -> Iterator[None]:
    try:
        yield
    except UnusableHistory as reason:
        note(f"the {moment} of the run was not recorded in the history: {reason}")
