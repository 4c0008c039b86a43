"""Find the invocations that ran at the same time. They append to one log, and its lines do not say whose they are."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path

from dbt_why.base.limits import MB
from dbt_why.base.text import listed
from dbt_why.runs.artifacts.options import WORKING_COMMANDS
from dbt_why.runs.log import logfile
from dbt_why.runs.log.events import read_events
from dbt_why.runs.log.facts import read_facts
from dbt_why.runs.log.logfile import Slice
from dbt_why.runs.run import Invocation

_CLOSING = re.compile(
    rb"Command `\S+ (?P<command>[\w -]+)` (?P<verdict>failed|succeeded) "
    rb"at (?P<at>\S+) after (?P<took>\d{1,9}(?:\.\d+)?) seconds"
)
_ENDS = (b"Command `", b"Done. PASS=", b"Flushing usage events", b"Finished '")
_SAID_ONCE = (b"Concurrency: ", b"Done. PASS=", b"Finished '")
_BEGAN = re.compile(rb"Began running node ([^\s\"]+)")
FINISHED = re.compile(rb"Finished running node ([^\s\"]+)")
_BEFORE_A_MESSAGE = (b"]: ", b'"msg": "')
_CLOCK = re.compile(rb'(?:^(?:\x1b\[0m)?|= |"ts": "[\d-]+T)(\d\d):(\d\d):(\d\d)', re.MULTILINE)
_RECORD = re.compile(rb'\]: |"msg": "')
_CALLED = re.compile(rb"invocation_command['\"]: ['\"]dbt ([a-z-]+)")
_PLAIN_COMMANDS = frozenset({"build", "run", "test", "seed", "snapshot", "compile", "show", "parse", "ls"})
"""Those whose closing line names them as they were typed."""
_START_UP_SECONDS = 4
"""How long dbt may have been counting when it logs its first line."""
_STAMP_BYTES = 300
_OPENING_BYTES = 16_000
_SMALL_BYTES = 1 * MB
_DAY = 86400


@dataclass(frozen=True)
class Overlap:
    parties: list[list[Slice]]
    """Each invocation's part of the log, from its header to the next header, oldest first."""

    @property
    def only_looked(self) -> bool:
        commands = [opening(party).command for party in self.parties]
        return all(command and command not in WORKING_COMMANDS for command in commands)

    def __str__(self) -> str:
        calls = [_described(opening(party)) for party in self.parties]
        return f"{listed(calls)} overlap: they ran at the same time, and their lines in dbt.log are mixed"


def overlap_of(log: Path, slices: list[Slice], is_last: bool = False) -> Overlap | None:
    """Return the overlap that this invocation is part of, or None."""
    # `is_last` says that no later part of the log can hold this invocation's lines.
    if not _strangers(slices, logfile.size_of(slices) <= _SMALL_BYTES) and (is_last or not _is_open(slices)):
        return None
    every = logfile.within_the_limit(logfile.invocations(log))
    for part, overlap in with_overlaps(dropwhile(lambda other: is_last and other[0] != slices[0], every), True):
        if part[0] == slices[0]:
            return overlap
    return None


def with_overlaps(
    invocations: Iterator[list[Slice]], thorough: bool = False
) -> Iterator[tuple[list[Slice], Overlap | None]]:
    """Yield each invocation with the overlap that it is part of, newest first.

    Lines that are not an invocation's own belong to the nearest earlier one that had not ended.
    A killed run has no end either, but it writes nothing into the runs after it.
    """
    held: list[list[Slice]] = []
    parties: list[list[Slice]] = []
    missing = 0
    for slices in invocations:
        strangers = _strangers(slices, thorough)
        found = bool(missing) and _is_open(slices)
        missing = max(missing - 1 if found else missing, strangers)
        held.append(slices)
        if found or strangers:
            parties.append(slices)
        if not missing:
            yield from _paired(held, parties)
            held, parties = [], []
    yield from _paired(held, parties if any(map(_is_open, parties[1:])) else [])


def opening(slices: list[Slice]) -> Invocation:
    """Return an invocation's id, command and flags, from its first records, which are its own in any log."""
    first = slices[0]
    data = Slice(first.path, first.start, min(first.start + _OPENING_BYTES, first.end)).read()
    events = read_events(data, "")
    count = next((index + 1 for index, event in enumerate(events) if event.text.startswith("running dbt")), 2)
    return read_facts(events[:count])[0]


def _paired(held: list[list[Slice]], parties: list[list[Slice]]) -> Iterator[tuple[list[Slice], Overlap | None]]:
    overlap = Overlap(parties[::-1])
    return ((slices, overlap if slices in parties else None) for slices in held)


def _described(invocation: Invocation) -> str:
    details = [(invocation.id or "")[:13], invocation.target and f"target {invocation.target}"]
    return f"dbt {invocation.command or 'command'} ({', '.join(filter(None, details))})"


def _strangers(slices: list[Slice], thorough: bool = False) -> int:
    """How many other invocations wrote into this one's part of the log, at least.

    Unless `thorough`, one that follows another's end and holds only its own is not searched for others' nodes.
    """
    data = b"".join(part.read() for part in slices)
    closings = _messages(_CLOSING, data)
    if others := max(len(closings) - 1, sum(not _is_own(closing, data) for closing in closings)):
        return others
    if closings and not thorough and _follows_an_end(slices[0]):
        return 0
    if any(len(_messages(re.compile(re.escape(text)), data)) > 1 for text in _SAID_ONCE):
        return 1
    began, finished = ({match[1] for match in _messages(pattern, data)} for pattern in (_BEGAN, FINISHED))
    succeeded = bool(closings) and closings[0]["verdict"] == b"succeeded"
    return int(bool(finished - began) or (succeeded and began != finished))


def _is_open(slices: list[Slice]) -> bool:
    """Whether the invocation's end is missing from its part of the log."""
    if _closes_itself(slices) or not _RECORD.search(slices[0].head()):
        return False
    data = b"".join(part.read() for part in slices)
    if closings := _messages(_CLOSING, data):
        return not any(_is_own(closing, data) for closing in closings)
    return not any(end in logfile.tail(slices[-1].path, slices[-1].end, slices[-1].start) for end in _ENDS)


def _closes_itself(slices: list[Slice]) -> bool:
    closings = _messages(_CLOSING, logfile.tail(slices[-1].path, slices[-1].end, slices[-1].start))
    return len(closings) == 1 and _is_own(closings[0], slices[0].head())


def _follows_an_end(part: Slice) -> bool:
    before = logfile.tail(part.path, part.start)
    return not _RECORD.search(before) or any(end in before for end in _ENDS)


def _messages(pattern: re.Pattern[bytes], data: bytes) -> list[re.Match[bytes]]:
    """Return the matches that open a record, and are not merely quoted in one."""
    return [match for match in pattern.finditer(data) if data.endswith(_BEFORE_A_MESSAGE, 0, match.start())]


def _is_own(closing: re.Match[bytes], head: bytes) -> bool:
    """Whether a closing line can belong to the invocation that starts with `head`."""
    # A closing line names its command and how long it took, so it cannot be that of one which began later.
    line = closing.string[closing.string.rfind(b"\n", 0, closing.start()) + 1 : closing.end() + _STAMP_BYTES]
    # In a JSON log the records' times are in UTC, while the time in the message is local.
    began, ended = _CLOCK.search(head), _CLOCK.search(line if line.startswith(b"{") else closing["at"])
    called = _CALLED.search(head, 0, _OPENING_BYTES)
    if (
        called
        and (verb := called[1].decode()) in _PLAIN_COMMANDS
        and closing["command"].decode() in _PLAIN_COMMANDS - {verb}
    ):
        return False
    if not began or not ended:
        return True
    return float(closing["took"]) <= (_seconds(ended) - _seconds(began)) % _DAY + _START_UP_SECONDS


def _seconds(clock: re.Match[bytes]) -> int:
    return int(clock[1]) * 3600 + int(clock[2]) * 60 + int(clock[3])
