"""What `dbt-why digest --format json` prints. docs/digest.schema.json is generated from these models."""

from datetime import datetime
from typing import Literal

from dbt_why.report import Diagnosis, LlmUsage, Public, RunInfo, Trend

HISTORY = "the history"
"""The source of a run that was read from the history."""


class Affected(Public):
    """One job that a cause hit, as of its last failure."""

    job: str
    runs: int = 0
    last_at: datetime | None = None
    source: str
    url: str | None = None
    rerun: str | None = None
    rerun_notes: list[str] = []
    way_back: str | None = None
    trend: Trend | None = None
    cleared: bool = False


class Group(Public):
    """One root cause, across jobs and projects."""

    cause: str
    runs: int
    cleared: bool
    """True where every node that it failed has been repaired since."""
    jobs: list[Affected]
    """Those that are still failing come first."""
    run: RunInfo
    diagnosis: Diagnosis
    """From the latest failure that still stands. Its impact covers every job that is still failing."""


class Warned(Public):
    job: str
    node: str
    state: Literal["new", "growing"]
    rows: int | None = None
    rows_before: int | None = None


class Moment(Public):
    """One run of a job. It has failed if the latest attempt of any of its steps has."""

    job: str
    finished_at: datetime | None = None
    status: Literal["passed", "failed", "retried"]


class Unreported(Public):
    """An attempt of `dbt-why run` that left no report in the history."""

    job: str
    step: str | None = None
    state: Literal["running", "killed", "failed", "passed"]
    """`killed`: it started and never ended. `failed`, `passed`: it ended, and its report was not stored."""
    started_at: datetime
    redone_at: datetime | None = None
    """When the same command passed afterwards."""


class Unreadable(Public):
    source: str
    reason: str


class Digest(Public):
    schema_version: Literal[1] = 1
    since: datetime | None = None
    runs: int = 0
    failed: int = 0
    opening: str | None = None
    """The LLM's summary, where one passed verification."""
    groups: list[Group] = []
    """The most harmful first, and those that cleared last."""
    warnings: list[Warned] = []
    standing_warnings: int = 0
    timeline: list[Moment] = []
    unreported: list[Unreported] = []
    """Each counts in `runs`, unless it is still going. One that was killed counts in `failed`."""
    unreadable: list[Unreadable] = []
    unrecorded: list[str] = []
    """Why the history could not be written. The runs that were read still count."""
    failed_beside: list[str] = []
    """Commands and tasks that failed beside a green run, and are not among the runs that were read."""
    notes: list[str] = []
    llm: LlmUsage | None = None
