"""Open dbt's own files, which are UTF-8 unless someone saved them again."""

import io
import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO, TypeVar

import msgspec

from dbt_why.base import limits
from dbt_why.base.text import decode, shorten
from dbt_why.runs.sources.files import RunFiles

Shape = TypeVar("Shape")
_SAVED_AGAIN = re.compile(rb"\xef\xbb\xbf|\xff\xfe|\xfe\xff|[^\0]\0|\0{1,3}[^\0]")
"""A start that dbt never writes."""
_YEARS = (1000, 9000)
"""Nearer to the ends of the calendar, a change of zone or a period's start overflows."""


class Damaged(Exception):
    """A file that cannot be read. The others may still tell the story."""


class Metadata(msgspec.Struct):
    invocation_id: str | None = None
    generated_at: str | None = None
    dbt_version: str | None = None
    adapter_type: str | None = None
    project_name: str | None = None


def open_utf8(path: Path) -> BinaryIO:
    """Open a file as UTF-8 bytes. One that is still as dbt wrote it is read in place, since it can be gigabytes."""
    stream = path.open("rb", buffering=0)  # a buffer would be joined to the rest, and so copy the whole file
    if not _SAVED_AGAIN.match(stream.read(4)):
        stream.seek(0)
        return stream
    stream.close()
    stat = path.stat()
    limits.refuse_above(stat.st_size, limits.INVOCATION_BYTES, f"{path.name}, saved as other than plain UTF-8,")
    return io.BytesIO(_as_utf8(path, (stat.st_size, stat.st_mtime_ns)))


@lru_cache(maxsize=1)  # a log is opened again for each invocation in it
def _as_utf8(path: Path, _version: tuple[int, int]) -> bytes:
    return decode(path.read_bytes()).encode()


def read_json(path: Path, shape: type[Shape]) -> Shape:
    try:
        limits.refuse_above(path.stat().st_size, limits.JSON_BYTES, path.name)
        with open_utf8(path) as stream:
            # A full disk or a crash pads a file with NULs, and Windows' `copy` ends one with Ctrl-Z.
            return msgspec.json.decode(stream.read().rstrip(b"\0\x1a"), type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError, OSError) as error:
        raise Damaged(str(error)) from error


def tolerant(files: RunFiles, path: Path | None, read: Callable[[Path], Shape], notes: list[str]) -> Shape | None:
    """Return what `read` makes of a file, or None if it is absent or damaged. Damage adds a note."""
    if path is None or not path.is_file():
        return None
    try:
        return read(path)
    except (Damaged, OSError) as error:
        notes.append(f"{files.name(path)} is damaged and was not used ({shorten(str(error), 80)})")
        return None


def parse_time(text: str | None) -> datetime | None:
    """Parse an ISO time, as UTC where it has no zone. Return None for text that is no usable time."""
    try:
        moment = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    if not _YEARS[0] <= moment.year <= _YEARS[1]:
        return None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
