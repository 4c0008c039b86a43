"""Make up for what a log lacks when it is written above debug level."""

import re

from dbt_why.runs.artifacts.results import Results
from dbt_why.runs.log.blocks import is_routine
from dbt_why.runs.log.events import Event
from dbt_why.runs.log.transcript import TERSE_LEVELS, Transcript

ONLY_LOOKED = "ls, parse, deps or the like"
# Not `Flushing usage events`, which dbt 1.0 to 1.4 log before their own fatal error.
_CLOSING = ("Command `", "Done. PASS=")
_AFTER_CLOSING = 3
_WHILE_PARSING = re.compile(r"partial pars", re.IGNORECASE)
_CLOSED_AT_INFO = ("build", "run", "test", "seed", "snapshot", "retry", "clone", "source freshness")


def split_off_terse(events: list[Event]) -> tuple[list[Event], list[Event]]:
    """Split the events into the invocation's own and the errors that follow its closing line."""
    # Errors after an invocation's closing line are of a later one, which logged no header.
    for index in range(len(events) - 1, -1, -1):
        if events[index].level not in TERSE_LEVELS:
            later = events[index + 1 :]
            closed = any(
                event.text.startswith(_CLOSING) for event in events[max(index - _AFTER_CLOSING, 0) : index + 1]
            )
            if closed and any(event.level == "error" for event in later):
                return events[: index + 1], later
            break
    return events, []


def lacks_command(transcript: Transcript) -> bool:
    """Whether the log was written at info level and so does not say which command ran."""
    # At info level, dbt does not name its command, and most commands print no closing line.
    invocation, levels = transcript.invocation, transcript.levels
    return "info" in levels and "debug" not in levels and bool(invocation.version) and not invocation.command


def complete(transcript: Transcript, results: Results | None) -> None:
    invocation, ending, last = transcript.invocation, transcript.ending, transcript.last
    invocation.command = results.invocation.command if results else None
    if transcript.errors or ending.failed or ending.interrupted or ending.nothing_selected:
        return
    if not results and not transcript.outcomes and last and last.level == "info" and not _is_start_up(last.text):
        invocation.command = ONLY_LOOKED
    if invocation.command and invocation.command not in _CLOSED_AT_INFO:
        ending.closed = ending.passed = True


def _is_start_up(text: str) -> bool:
    """Whether dbt logs this line before its first node, so that a killed build could end on it."""
    return is_routine(text) or bool(_WHILE_PARSING.search(text, 0, 200))
