"""The invocations that a log holds before a given one, each with a date."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from dbt_why.report import RunInfo
from dbt_why.runs.artifacts.options import WORKING_COMMANDS
from dbt_why.runs.log.logged import read_slices
from dbt_why.runs.log.past import recent_invocations
from dbt_why.runs.sources.files import RunFiles

_CLOCK = re.compile(rb"\d\d:\d\d:\d\d")
_DAY = timedelta(days=1)


@dataclass(frozen=True)
class EarlierRun:
    id: str
    target: str | None
    finished_at: datetime
    inferred: bool


def earlier_runs(files: RunFiles, last: RunInfo, since: datetime | None) -> Iterator[EarlierRun]:
    """Yield the invocations before `last` that built or checked data, newest first.

    A text log holds clock times alone, so each run gets the latest date that it can have: it ended less than a day
    before the next began. That can draw in an older run, but never leaves out one of the period.
    """
    if not files.log or not last.invocation_id:
        return
    next_start: tuple[datetime, timedelta] | None = None
    for slices in recent_invocations(files):
        invocation = read_slices(files, slices).transcript.invocation
        first = _CLOCK.search(slices[0].head())
        if not invocation.clock or not first or not (next_start or invocation.id == last.invocation_id):
            continue
        start, end = _of_day(first[0].decode()), _of_day(invocation.clock)
        if next_start is None:
            moment = last.finished_at or datetime.fromtimestamp(files.log.stat().st_mtime, UTC)
        else:
            moment = invocation.finished_at or next_start[0] - (next_start[1] - end) % _DAY
            if since and moment < since:
                return
            if invocation.id and invocation.command in WORKING_COMMANDS:
                yield EarlierRun(invocation.id, invocation.target, moment, invocation.finished_at is None)
        next_start = moment - (end - start) % _DAY, start


def _of_day(clock: str) -> timedelta:
    return timedelta(hours=int(clock[:2]), minutes=int(clock[3:5]), seconds=int(clock[6:8]))
