"""Cut dbt.log into invocations from the end, so that the size of the older ones costs nothing."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from dbt_why.base import limits
from dbt_why.errors import UnusableInput
from dbt_why.runs.artifacts.decoding import open_utf8

_RULE = b"==================== "
_HEADER = re.compile(rb"={20} [\d :.TZ+-]{8,40} \| [0-9a-f-]{36} ={20}")
_GREETING = b"Running with dbt"
_CUT_OPENING = re.compile(
    rb"\n\r?\n(?P<text>=+(?: [\d :.TZ+-]*(?:\|[ 0-9a-f-]*=*)?)?)\Z"
    rb"|Flushing usage events.*\n(?P<json>\{(?!.*\}\}\s*\Z).*)\Z"
)
_HEAD_BYTES = 2000
_TAIL_BYTES = 4000
_FIRST_BLOCK = 4096
_BLOCK = 256 * 1024
_OVERLAP = 4096
_COUNT_LINES_UP_TO = 64 * limits.MB


@dataclass(frozen=True)
class Slice:
    """The part of one log file that an invocation wrote."""

    path: Path
    start: int
    end: int

    def read(self) -> bytes:
        with open_utf8(self.path) as stream:
            stream.seek(self.start)
            return stream.read(self.end - self.start)

    def head(self) -> bytes:
        """Return the first bytes, enough to hold the invocation's id and its first time of day."""
        return Slice(self.path, self.start, min(self.start + _HEAD_BYTES, self.end)).read()

    def is_cut_opening(self) -> bool:
        with open_utf8(self.path) as stream:
            return _cut_opening(stream, self.end) == self.start

    def first_line(self) -> int | None:
        """Return the slice's first line number, or None in a log so long that counting would be slow."""
        if self.start > _COUNT_LINES_UP_TO:
            return None
        with open_utf8(self.path) as stream:
            sizes = (min(limits.MB, self.start - offset) for offset in range(0, self.start, limits.MB))
            return 1 + sum(stream.read(size).count(b"\n") for size in sizes)


def invocations(log: Path) -> Iterator[list[Slice]]:
    """Yield each invocation's slices, newest invocation first. One that rotation split has several, oldest first."""
    pending: list[Slice] = []
    for path in _rotated(log):
        with open_utf8(path) as stream:
            end = stream.seek(0, os.SEEK_END)
            while end > 0:
                start = _cut_opening(stream, end) or _last_start(stream, end)
                pending.insert(0, Slice(path, start or 0, end))
                limits.refuse_above(size_of(pending), limits.INVOCATION_BYTES, "one run's log")
                if start is None:
                    break
                yield pending
                pending, end = [], start
    if pending:
        yield pending


def tail(path: Path, end: int, start: int = 0) -> bytes:
    """Return the bytes before `end`, enough to hold an invocation's closing lines."""
    return Slice(path, max(end - _TAIL_BYTES, start), end).read()


def size_of(slices: list[Slice]) -> int:
    return sum(part.end - part.start for part in slices)


def within_the_limit(remaining: Iterator[list[Slice]]) -> Iterator[list[Slice]]:
    """Yield invocations until one is over the size limit, and then stop without an error."""
    # For a look at earlier runs, which must not cost the diagnosis of the one that was asked for.
    with suppress(UnusableInput):
        yield from remaining


def _rotated(log: Path) -> Iterator[Path]:
    yield log
    stem, _, number = log.name.rpartition(".")
    stem, count = (stem, int(number)) if number.isdigit() else (log.name, 0)
    while (older := log.with_name(f"{stem}.{(count := count + 1)}")).is_file():
        yield older


def _cut_opening(stream: BinaryIO, end: int) -> int | None:
    """Return the offset of an invocation's first line if the log stops inside that line."""
    # A log that stops inside an invocation's first line must not pass for the invocation before.
    base = stream.seek(max(end - 1000, 0))
    match = _CUT_OPENING.search(stream.read(end - base))
    return base + match.start(match.lastindex or 0) if match else None


def _last_start(stream: BinaryIO, end: int) -> int | None:
    """Return the offset of the last line before `end` that opens an invocation."""
    top, size = end, _FIRST_BLOCK
    while top > max(end - limits.INVOCATION_BYTES - _BLOCK, 0):
        base = max(top - size - _OVERLAP, 0)
        stream.seek(base)
        block = stream.read(min(top + _OVERLAP, end) - base)
        header, greeting = _last_header(block), block.rfind(_GREETING)
        # A header's own greeting follows it on the next line. JSON and plain-text logs have greetings alone.
        found = header if header >= 0 and block.count(b"\n", header, max(greeting, header)) <= 1 else greeting
        if found >= (_OVERLAP if base else 0):
            return base + block.rfind(b"\n", 0, found) + 1
        top, size = top - size, min(2 * size, _BLOCK)
    return None


def _last_header(block: bytes) -> int:
    position = len(block)
    while (position := block.rfind(_RULE, 0, position)) >= 0 and not _HEADER.match(block, position):
        pass
    return position
