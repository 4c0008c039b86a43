"""What the history knows of a failure, in one line."""

from datetime import datetime

from dbt_why.base.text import plural
from dbt_why.report import Trend


def trend(diagnosis_trend: Trend | None) -> str:
    """The trend in words, as in `recurring since Tue 29 Dec: 3 of 3 runs; last fixed by a change to stg_orders`."""
    if not diagnosis_trend:
        return ""
    state, since, fix = diagnosis_trend.state, _day(diagnosis_trend.since), diagnosis_trend.last_fix
    if fixed_at := diagnosis_trend.fixed_at:
        failures = plural(diagnosis_trend.failures, "failure")
        return f"fixed on {_day(fixed_at)} after {failures}" + (f", by {fix}" if fix else "")
    share = f"{diagnosis_trend.failures:,} of {plural(diagnosis_trend.runs, 'run')}"
    opening = state if state == "new" else f"{state} since {since}: {share}"
    return opening + (f"; last fixed by {fix}" if fix else "")


def _day(moment: datetime) -> str:
    return f"{moment:%a} {moment.day} {moment:%b}"
