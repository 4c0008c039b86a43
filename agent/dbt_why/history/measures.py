"""What the history keeps of each node in a run."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

import msgspec

from dbt_why.history.identity import WHOLE_RUN
from dbt_why.report import Report
from dbt_why.runs.artifacts.options import WORKING_COMMANDS
from dbt_why.runs.run import FAILED, PASSED, Outcome, Run

Status = Literal["passed", "warned", "failed", "timed-out"]


class Measure(msgspec.Struct, frozen=True, gc=False):
    run: str
    at: datetime
    status: Status
    failing_rows: int | None = None
    built_rows: int | None = None
    seconds: float | None = None

    @property
    def passed(self) -> bool:
        return self.status in ("passed", "warned")


@dataclass(frozen=True)
class Series:
    """One node's results in one job, newest first."""

    job: str
    target: str | None
    measures: list[Measure]


def finish_time(run: Run, report: Report) -> datetime:
    """When the run finished, or else when its log was last written, or else now."""
    # A text log gives no date.
    if report.run.finished_at:
        return report.run.finished_at
    log = run.files.log
    return datetime.fromtimestamp(log.stat().st_mtime, UTC) if log and log.is_file() else datetime.now(UTC)


def measures_of(run: Run, report: Report, at: datetime) -> dict[str, Measure]:
    """The result of each node in the run. A node that was skipped is left out."""
    key, seconds = report.run.key, {outcome.id: outcome.seconds for outcome in run.outcomes}
    found = {
        node: Measure(key, at, status_of(outcome), outcome.rows, outcome.built_rows, seconds.get(node))
        for outcome in run.outcomes
        if (node := outcome.id or outcome.name) and outcome.status in PASSED
    }
    only_looked = run.invocation.command not in (None, *WORKING_COMMANDS)
    if any(not node.startswith("operation.") for node in found) or (only_looked and not report.diagnoses):
        found[WHOLE_RUN] = Measure(key, at, "passed")
    for diagnosis in report.diagnoses:
        timed_out = diagnosis.cause == "timeout" and diagnosis.confidence != "guess"
        status: Status = "timed-out" if timed_out else "failed"
        for node in filter(None, (failure.node or failure.name for failure in diagnosis.failures)):
            found[node] = Measure(key, at, status, seconds=seconds.get(node))
        if diagnosis.stopped_the_run:
            found.setdefault(WHOLE_RUN, Measure(key, at, "failed"))
    return found


def status_of(outcome: Outcome) -> Status:
    return "failed" if outcome.status in FAILED else "warned" if outcome.status == "warn" else "passed"
