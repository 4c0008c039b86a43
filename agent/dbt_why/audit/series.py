"""A node's results over time: those in the project's own log, and those that the history holds for each job."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path

from dbt_why.history.measures import Measure, Series, status_of
from dbt_why.runs.run import Invocation, Outcome

Remembered = Callable[[str], list[Series]]


def merged(logged: list[tuple[Invocation, Outcome]], remembered: list[Series], log: Path | None) -> list[Series]:
    """The log's series, then each job's. A job of the same target gains the log's newer, unrecorded runs."""
    written = datetime.fromtimestamp(log.stat().st_mtime if log and log.is_file() else 0, UTC)
    measures = [Measure(i.id or "", i.finished_at or written, status_of(o), o.rows, o.built_rows) for i, o in logged]
    own = Series("", logged[0][0].target if logged else None, measures)
    return [own, *(_continued(series, own) if series.target == own.target else series for series in remembered)]


def in_job(series: Series) -> str:
    return f" in job {series.job}" if series.job else ""


def _continued(series: Series, own: Series) -> Series:
    stored, newest = {measure.run for measure in series.measures}, series.measures[0].at
    later = takewhile(lambda measure: measure.run not in stored and measure.at > newest, own.measures)
    return replace(series, measures=[*later, *series.measures])
