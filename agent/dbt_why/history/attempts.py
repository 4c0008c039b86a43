"""Attempts of `dbt-why run` that the history holds no report of: still going, killed, or too large to store."""

import socket
from datetime import datetime, timedelta
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from dbt_why.history.identity import short_hash
from dbt_why.report import Job

HEARTBEAT = timedelta(seconds=30)
_SILENCE = 6 * HEARTBEAT
"""How long a process on another machine may go unheard before it counts as killed."""

State = Literal["running", "killed", "failed", "passed"]


class Attempt(BaseModel):
    """A kind of record in the history's memory. It is written before dbt starts, and the run's report replaces it."""

    job: Job
    default_name: str
    """The job's name where it has none. Only the end of a run shows a target that the profile chose."""
    folder: str
    """A hash of the project's path on its machine."""
    command: str
    """A hash of the job and its command, which may hold a secret."""
    machine: str
    pid: int
    process: str | None
    started_at: datetime
    seen_at: datetime
    ended: Literal["failed", "passed"] | None = None
    """Set where the attempt ended and its report was not stored."""
    redone_at: datetime | None = None
    """When the same command passed afterwards."""

    def state(self, now: datetime) -> State:
        if self.ended:
            return self.ended
        if self.process and self.machine == this_machine():
            return "running" if process_start(self.pid) == self.process else "killed"
        return "running" if now - self.seen_at < _SILENCE else "killed"

    def was_going(self, at: datetime) -> bool:
        return self.started_at <= at <= self.seen_at + _SILENCE


def folder_hash(folder: Path | None) -> str:
    return short_hash(str(folder))


def this_machine() -> str:
    """An id that two processes share only if they see the same process ids, unlike two containers on one host."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        return short_hash(boot, str(Path("/proc/self/ns/pid").readlink()))
    except OSError:
        return short_hash(socket.gethostname())


def process_start(pid: int) -> str | None:
    """The start time of a living process, which tells it from a later one with its id. None except on Linux."""
    try:
        state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (OSError, ValueError):
        return None
    return None if state in (b"Z", b"X") else fields[18].decode()
