"""Sentences that every view of a digest shares."""

from datetime import datetime

from dbt_why.artifacts.run import name_of
from dbt_why.digesting.model import HISTORY, Affected, Digest, Group, Warned
from dbt_why.text import listed, plural
from dbt_why.views import wording

JOBS_SHOWN = 5


def headline(digest: Digest) -> str:
    """Never reads as a quiet night unless every source was read and held runs."""
    standing, unread = len(standing_groups(digest)), len(digest.unreadable)
    parts = [f"{plural(standing, 'problem')} need{'s' * (standing == 1)} a person"] * bool(standing)
    parts += [f"{plural(unread, 'source')} could not be read"] * bool(unread)
    if parts:
        return ", and ".join(parts)
    if not digest.runs:
        return "No run was found"
    if digest.failed_beside:
        return "The last runs passed, but another command or task failed"
    return "Every failure has cleared" if digest.groups else "All runs passed"


def is_calm(digest: Digest) -> bool:
    return bool(digest.runs) and not (standing_groups(digest) or digest.unreadable or digest.failed_beside)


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
    """`3 runs of nightly and hourly`."""
    return f"{plural(group.runs, 'run')} of {listed([job.job for job in group.jobs], JOBS_SHOWN)}"


def details(group: Group) -> list[tuple[str, str]]:
    """The labelled lines under a cause, with the way back for each job."""
    rows, jobs = [("in", reach(group)), *wording.advice(group.diagnosis)], failing_jobs(group)
    for job in jobs[:JOBS_SHOWN]:
        rows += [("job", job.job)] * (len(group.jobs) > 1)
        rows += [("then", job.rerun), *(("", note) for note in job.rerun_notes)] if job.rerun else []
        rows += [("or" if job.rerun else "rerun", job.way_back)] if job.way_back else []
        rows += [("run", job.url or job.source)] * (job.source != HISTORY or bool(job.url))
    if len(jobs) > JOBS_SHOWN:
        rows.append(("", f"and {plural(len(jobs) - JOBS_SHOWN, 'more job')}; --format json lists each"))
    return rows


def unreadable(digest: Digest) -> list[str]:
    return [f"{item.source}: {item.reason}" for item in digest.unreadable]


def warning(item: Warned) -> str:
    rows = f"{item.rows_before or 0:,} to " * (item.state == "growing") + plural(item.rows, "row") if item.rows else ""
    return f"{name_of(item.node)} in {item.job}: " + ", ".join(filter(None, (item.state, rows)))


def standing_warnings(digest: Digest) -> list[str]:
    return [f"{plural(digest.standing_warnings, 'older warning')} did not grow"] * bool(digest.standing_warnings)


def cleared(group: Group) -> str:
    trend = group.diagnosis.trend
    passed = f"; passed {when(trend.fixed_at)}" if trend and trend.fixed_at else ""
    flaky = f"; it has failed {plural(trend.failures, 'time')}" if trend and trend.failures > group.runs else ""
    return f"{group.diagnosis.summary} ({reach(group)}{passed}{flaky})"


def closing(digest: Digest) -> list[tuple[str, list[str]]]:
    return [
        ("Failed beside a green run", digest.failed_beside),
        ("Warnings", [*map(warning, digest.warnings), *standing_warnings(digest)]),
        ("Notes", digest.notes),
        ("Cleared", list(map(cleared, cleared_groups(digest)))),
    ]
