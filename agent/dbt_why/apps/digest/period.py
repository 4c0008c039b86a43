"""The period that --since names."""

import re
from datetime import UTC, datetime, timedelta

from dbt_why.errors import UnusableInput

_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def start_of(text: str, now: datetime) -> datetime:
    """The start of a period given as `90m`, `24h`, `7d`, or an ISO date or time, which is local by default."""
    if match := re.fullmatch(r"(\d{1,4})\s*([mhdw])", text.strip().lower()):
        return now - timedelta(**{_UNITS[match[2]]: int(match[1])})
    try:
        return datetime.fromisoformat(text.strip()).astimezone(UTC)
    except (ValueError, OverflowError) as error:
        raise UnusableInput(
            f"--since {text} is no period; write 90m, 24h, 7d or a time such as 2026-03-01T18:00"
        ) from error
