"""Check that quoted evidence stands where it says, without the readers that produced it."""

import json
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from dbt_why.base.redact.mask import MASK
from dbt_why.base.text import decode, strip_colour
from dbt_why.report import Evidence, Report
from dbt_why.runs.sources.files import RunFiles

_GAP = re.compile(rf"{re.escape(MASK)}|[…\ufffd]")


def misplaced(report: Report, source: Path) -> list[Evidence]:
    files = RunFiles((source if source.is_dir() else source.parent).resolve())

    @cache
    def lines(file: str) -> list[str]:
        # Lines end at \n alone, as in an editor; a stray \r must not count as another.
        data = path.read_bytes() if (path := files.inside(file)) and path.is_file() else b""
        return decode(re.sub(rb"\r(?!\0)", b"", data)).split("\n")

    quoted = (item for diagnosis in report.diagnoses for item in diagnosis.evidence if item.quoted)
    return [item for item in quoted if not item.file or not _stands(item, lines(item.file))]


def _stands(evidence: Evidence, lines: list[str]) -> bool:
    """Whether the lines of the quote occur in order in the file, starting on the line that the evidence gives."""
    pieces = [_plain(piece) for line in evidence.text.split("\n") for piece in _GAP.split(line)]
    if evidence.line:
        lines = lines[evidence.line - 1 : evidence.line + evidence.text.count("\n")]
        if not lines or pieces[0] not in _readable(lines[0]):
            return False
        text = " ".join(map(_readable, lines))
    else:
        text = _readable("\n".join(lines))
    position = 0
    for piece in pieces:
        if (position := text.find(piece, position)) < 0:
            return False
        position += len(piece)
    return True


def _readable(text: str) -> str:
    try:
        return _plain(" ".join(_strings(json.loads(text)))) if text.startswith("{") else _plain(text)
    except (ValueError, RecursionError):
        return _plain(text)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def _plain(text: str) -> str:
    return " ".join(strip_colour(text).split())
