"""The event-time bounds of a microbatch model's batch."""

import re
from datetime import UTC, datetime, timedelta

from dbt_why.runs.artifacts.decoding import parse_time

Batch = tuple[datetime, datetime]
EVERY_BATCH: Batch = (datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC))
_LABEL = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d)(?:[T ](\d\d))?)?)?")


def batch_of(label: str) -> Batch | None:
    """Return the bounds of the batch that a label in the log names."""
    # The log names a batch by its start, cut to its size: `2026-03` is a month.
    match = _LABEL.match(label)
    if not match:
        return None
    year, month, day, hour = match.groups()
    try:
        start = datetime(int(year), int(month or 1), int(day or 1), int(hour or 0), tzinfo=UTC)
        if day:
            return start, start + (timedelta(hours=1) if hour else timedelta(days=1))
        return start, (start + timedelta(days=31 if month else 366)).replace(day=1)
    except (ValueError, OverflowError):
        return None


def batches_in(batch_results: object, which: str) -> list[Batch]:
    """Return the `successful` or `failed` batches of a result in run_results.json."""
    listed = batch_results.get(which) if isinstance(batch_results, dict) else None
    pairs = [pair for pair in listed if isinstance(pair, list) and len(pair) == 2] if isinstance(listed, list) else []
    bounds = ((parse_time(str(start)), parse_time(str(end))) for start, end in pairs)
    return sorted((start, end) for start, end in bounds if start and end)


def joined(batches: list[Batch]) -> list[Batch]:
    """Return the batches in order, with those that touch made into one."""
    spans: list[Batch] = []
    for start, end in sorted(batches):
        if spans and start <= spans[-1][1]:
            spans[-1] = spans[-1][0], max(end, spans[-1][1])
        else:
            spans.append((start, end))
    return spans


def without(batches: list[Batch], loaded: list[Batch]) -> list[Batch]:
    """Return the parts of `batches` that `loaded` does not cover."""
    for first, last in loaded:
        parts = [part for start, end in batches for part in ((start, min(end, first)), (max(start, last), end))]
        batches = [(start, end) for start, end in parts if start < end]
    return batches


def event_time(moment: datetime) -> str:
    """Format a time as dbt's --event-time flags take it."""
    return f"{moment.astimezone(UTC):%Y-%m-%dT%H:%M:%S}".removesuffix("T00:00:00")
