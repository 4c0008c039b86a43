"""Which of Slack's errors pass unaided, and how long to keep trying."""

import time
from collections.abc import Callable
from typing import TypeVar

from dbt_why.errors import ServiceDown

Result = TypeVar("Result")
_PAUSES = (0.25, 1, 2, 4, 8)
_PASSING = frozenset(
    {
        "fatal_error",
        "internal_error",
        "message_limit_exceeded",
        "org_login_required",
        "rate_limited",
        "ratelimited",
        "request_timeout",
        "service_unavailable",
        "team_added_to_org",
    }
)
_NOT_JSON = "Received a response in a non-JSON format"
"""What the SDK gives as the error for a proxy's page, or for a reply that was cut short."""


class SlackDown(ServiceDown):
    """Slack failed in a way that a later try may not."""


def is_passing(status: int, error: str | None = None) -> bool:
    if status in (408, 429) or status >= 500 or error in _PASSING:
        return True
    return status == 200 and (error or "").startswith(_NOT_JSON)


def retried(first: Callable[[], Result], again: Callable[[], Result] | None = None) -> Result:
    """Calls `first`, and after each SlackDown pauses and calls `again`, which defaults to `first`."""
    attempt = first
    for pause in _PAUSES:
        try:
            return attempt()
        except SlackDown:
            time.sleep(pause)
            attempt = again or first
    return attempt()
