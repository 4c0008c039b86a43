"""Sentences that every view of a digest shares."""

from datetime import datetime

from dbt_why.apps.digest.model import HISTORY, Affected, Digest, Group, Unreported, Warned
from dbt_why.base.text import listed, plural
from dbt_why.runs.run import name_of
from dbt_why.views import wording

JOBS_SHOWN = 5
_BECAME = {
    "running": "is still going",
    "killed": "never ended",
    "failed": "failed, and its report was not stored",
    "passed": "passed, and its report was not stored",
}


def headline(digest: Digest) -> str:
    """The digest's first line. It says that all passed only if every source was read and held runs."""
    parts, going = _troubles(digest), len(_attempts(digest, "running"))
    if not parts and (digest.runs or not going):
        parts.append(_without_trouble(digest, bool(going)))
    if going:
        parts.append(f"{plural(going, 'run')} {'is' if going == 1 else 'are'} still going")
    if digest.unrecorded:
        parts.append("the history could not be written")
    return ", and ".join(parts)


def _troubles(digest: Digest) -> list[str]:
    parts = []
    if standing := len(standing_groups(digest)):
        parts.append(f"{plural(standing, 'problem')} {'needs' if standing == 1 else 'need'} a person")
    if killed := len(_attempts(digest, "killed")):
        parts.append(f"{plural(killed, 'run')} started and never ended")
    if failed := len(_attempts(digest, "failed")):
        parts.append(f"{plural(failed, 'run')} failed and left no report")
    if unread := len(digest.unreadable):
        parts.append(f"{plural(unread, 'source')} could not be read")
    return parts


def _without_trouble(digest: Digest, some_still_going: bool) -> str:
    if not digest.runs:
        return "No run was found"
    if digest.failed_beside:
        return "The last runs passed, but another command or task failed"
    if digest.groups or digest.failed:
        return "Every failure has cleared"
    if digest.unrecorded:
        return "The runs that were read passed"
    return "The finished runs passed" if some_still_going else "All runs passed"


def _attempts(digest: Digest, state: str) -> list[Unreported]:
    return [attempt for attempt in digest.unreported if attempt.state == state and not attempt.redone_at]


def is_calm(digest: Digest) -> bool:
    return bool(digest.runs) and not (_troubles(digest) or digest.failed_beside or digest.unrecorded)


def totals(digest: Digest) -> str:
    jobs = len({moment.job for moment in digest.timeline})
    dated = [moment.finished_at for moment in digest.timeline if moment.finished_at]
    period = f"since {when(digest.since)}" if digest.since else f"last at {when(dated[-1])}" if dated else ""
    counts = f"{plural(digest.runs, 'run')} of {plural(jobs, 'job')}, {digest.failed:,} failed"
    return " · ".join(filter(None, (counts, period)))


def when(moment: datetime) -> str:
    local = moment.astimezone()
    return f"{local:%a} {local.day} {local:%b %H:%M %Z}"


def standing_groups(digest: Digest) -> list[Group]:
    return [group for group in digest.groups if not group.cleared]


def cleared_groups(digest: Digest) -> list[Group]:
    return [group for group in digest.groups if group.cleared]


def failing_jobs(group: Group) -> list[Affected]:
    return [job for job in group.jobs if not job.cleared]


def reach(group: Group) -> str:
    """The runs and jobs that a cause hit, as in `3 runs of nightly and hourly`."""
    return f"{plural(group.runs, 'run')} of {listed([job.job for job in group.jobs], JOBS_SHOWN)}"


def details(group: Group) -> list[tuple[str, str]]:
    """The labelled lines under a cause, with the way back for each job."""
    rows, jobs = [("in", reach(group)), *wording.advice(group.diagnosis)], failing_jobs(group)
    for job in jobs[:JOBS_SHOWN]:
        if len(group.jobs) > 1:
            rows.append(("job", job.job))
        rows += [("then", job.rerun), *(("", note) for note in job.rerun_notes)] if job.rerun else []
        rows += [("or" if job.rerun else "rerun", job.way_back)] if job.way_back else []
        if job.url or job.source != HISTORY:
            rows.append(("run", job.url or job.source))
    if len(jobs) > JOBS_SHOWN:
        rows.append(("", f"and {plural(len(jobs) - JOBS_SHOWN, 'more job')}; --format json lists each"))
    return rows


def unreadable(digest: Digest) -> list[str]:
    return [f"{item.source}: {item.reason}" for item in digest.unreadable]


def attempt(item: Unreported) -> str:
    redone = f"; the same command passed {when(item.redone_at)}" if item.redone_at else ""
    return f"{item.job}: {item.step or 'dbt'} started {when(item.started_at)} and {_BECAME[item.state]}{redone}"


def warning(item: Warned) -> str:
    before = f"{item.rows_before or 0:,} to " if item.state == "growing" else ""
    rows = before + plural(item.rows, "row") if item.rows else ""
    return f"{name_of(item.node)} in {item.job}: " + ", ".join(filter(None, (item.state, rows)))


def standing_warnings(digest: Digest) -> list[str]:
    return [f"{plural(digest.standing_warnings, 'older warning')} did not grow"] if digest.standing_warnings else []


def cleared(group: Group) -> str:
    trend = group.diagnosis.trend
    passed = f"; passed {when(trend.fixed_at)}" if trend and trend.fixed_at else ""
    flaky = f"; it has failed {plural(trend.failures, 'time')}" if trend and trend.failures > group.runs else ""
    return f"{group.diagnosis.summary} ({reach(group)}{passed}{flaky})"


def closing(digest: Digest) -> list[tuple[str, list[str]]]:
    return [
        ("Started and never ended", list(map(attempt, _attempts(digest, "killed")))),
        ("Ended with no report", list(map(attempt, _attempts(digest, "failed") + _attempts(digest, "passed")))),
        ("Still going", list(map(attempt, _attempts(digest, "running")))),
        ("The history could not be written", digest.unrecorded),
        ("Failed beside a green run", digest.failed_beside),
        ("Warnings", [*map(warning, digest.warnings), *standing_warnings(digest)]),
        ("Notes", digest.notes),
        ("Cleared", [*map(cleared, cleared_groups(digest)), *(attempt(a) for a in digest.unreported if a.redone_at)]),
    ]
