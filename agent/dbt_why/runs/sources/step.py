"""One step of a hosted job run, known but not yet fetched."""

import os
import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from dbt_why.base import limits
from dbt_why.base.text import shorten, strip_colour, unix_lines
from dbt_why.errors import UnusableInput
from dbt_why.report import Job
from dbt_why.runs.sources.files import RunFiles

_COMMAND = re.compile(r"^\+ dbt\b", re.MULTILINE)
_GREETING = re.compile(r"Running with dbt|dbt-fusion \d|\b\d+ of \d+ [A-Z]{2}")
_TAIL_LINES = 40


class NothingKept(UnusableInput):
    """The service holds neither artifacts nor a log of a step."""


@dataclass
class Step:
    job: Job
    failed: bool
    fetch: Callable[[RunFiles, bool], None]
    """Fills in the files. With False, only what shows which nodes passed."""

    def files(self, scratch: Path, whole: bool) -> RunFiles:
        scratch.mkdir(parents=True, exist_ok=True)
        root = Path(tempfile.mkdtemp(prefix="step-", dir=scratch)).resolve()
        files = RunFiles(root, root / "target", in_place=False, job=self.job)
        self.fetch(files, whole)
        if files.log and self.job.finished_at:  # a text log is dated by its file
            os.utime(files.log, (self.job.finished_at.timestamp(),) * 2)
        return files


def keep_log(files: RunFiles, text: str) -> None:
    assert files.root
    if text.strip():
        files.log = files.root / "logs" / "dbt.log"
        files.log.parent.mkdir(exist_ok=True)
        files.log.write_bytes(unix_lines(text).encode(errors="replace"))


def outside_dbt(console: str) -> str:
    """Return the end of what the last command printed, if dbt never got as far as logging it."""
    last = _COMMAND.split(console)[-1]
    return "" if _GREETING.search(last) else "\n".join(strip_colour(last).strip().splitlines()[-_TAIL_LINES:])


def told(*parts: str | None) -> str:
    """Join several fields of a service into one message, leaving out those that repeat another."""
    kept: list[str] = []
    for part in parts:
        if part and part.strip() and not any(part.strip() in earlier for earlier in kept):
            kept.append(shorten(part.strip(), limits.EVIDENCE_CHARS))
    return "\n".join(kept)
