"""Pick out the invocation of our own child, among those that a project's log gained while it ran."""

import re

from dbt_why.apps.run.command import Command
from dbt_why.apps.run.process import Exit
from dbt_why.runs.log.events import Event, read_events
from dbt_why.runs.log.facts import GREETING
from dbt_why.runs.log.logfile import Slice
from dbt_why.runs.log.logged import ZONE_STEP
from dbt_why.runs.log.overlap import opening

_TARGET = re.compile(rb"Concurrency: \d+ threads? \(target='([^']*)'")


def own_invocation(new: list[list[Slice]], command: Command, ended: Exit) -> list[Slice] | None:
    """The child's invocation among `new` (newest first). None if it logged nothing, or another looks the same."""
    greeting = _last_greeting(ended.console)
    if greeting and greeting.invocation:
        return next((slices for slices in new if opening(slices).id == greeting.invocation), None)
    if greeting and greeting.clock:
        new = [slices for slices in new if _began_at(slices, greeting.clock)]
    if not command.is_dbt:  # a script, which is explained by the last dbt command that it ran
        return next(iter(new), None)
    typed = " ".join(command.arguments)
    calls = [str(opening(slices).options.get("invocation_command", "")).partition(" ")[2] for slices in new]
    alike = [slices for slices, call in zip(new, calls, strict=True) if call == typed]
    if not alike:  # a wrapper may have added flags, and only some logs record the command
        alike = [slices for slices, call in zip(new, calls, strict=True) if greeting or not call or not ended.status]
    return alike[0] if len(alike) == 1 else None


def only_target_left(new: list[list[Slice]], own: list[Slice] | None) -> str | None:
    """The target that these invocations used, apart from those that the others asked for by name."""
    used = {name.decode() for slices in new for part in slices for name in _TARGET.findall(part.read())}
    left = used - {opening(slices).target for slices in new if slices != own}
    return left.pop() if len(left) == 1 else None


def _last_greeting(console: str) -> Event | None:
    lines = [line for line in console.splitlines() if GREETING.search(line, 0, 1000)]
    return next(iter(read_events(lines[-1], "", pasted=True)), None) if lines else None


def _began_at(slices: list[Slice], clock: str) -> bool:
    """Whether the logged invocation may have begun at the console's `clock`, in any time zone."""
    # The console's times are in UTC, and the log's may be local.
    events = read_events(slices[0].head(), "")
    logged = next((e.clock or (e.moment or "")[11:19] for e in events if GREETING.search(e.text, 0, 400)), None)
    return not logged or (_within_the_hour(clock) - _within_the_hour(logged)) % ZONE_STEP <= 1


def _within_the_hour(clock: str) -> int:
    return int(clock[3:5]) * 60 + int(clock[6:8])
