"""Run dbt once: pass its output through as it comes, and keep only the end of it."""

import os
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from dbt_why.apps.run.command import Command
from dbt_why.apps.run.signals import POSIX, Signals
from dbt_why.base import limits
from dbt_why.errors import UnusableInput

STDOUT, STDERR = 1, 2
TAIL_BYTES = limits.MB
_CHUNK = 64 * 1024


@dataclass(frozen=True)
class Exit:
    status: int
    """As a shell gives it: 128 plus the signal's number, where one ended dbt."""
    console: str

    @property
    def by_signal(self) -> bool:
        return self.status > 128


def execute(command: Command, signals: Signals, stdout: int = STDOUT) -> Exit:
    try:
        child = subprocess.Popen(
            command.words,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={"PYTHONUNBUFFERED": "1", **os.environ},
            start_new_session=POSIX,
        )
    except OSError as error:
        raise UnusableInput(
            f"cannot start {command.words[0]}: {error.strerror}; activate dbt's environment, or give its full path"
        ) from error
    assert child.stdout and child.stderr
    tail = bytearray()
    with signals.passed_to(child.pid):
        pumps = [_Pump(child.stdout, stdout, tail), _Pump(child.stderr, STDERR, tail)]
        code = child.wait()
    for pump in pumps:
        pump.finish()
    return Exit(code if code >= 0 else 128 - code, tail.decode(errors="replace"))


class _Pump:
    def __init__(self, source: IO[bytes], sink: int, tail: bytearray) -> None:
        self._source, self._sink, self._tail = source, sink, tail
        self._writing = False
        self._thread = threading.Thread(target=self._copy, daemon=True)
        self._thread.start()

    def finish(self) -> None:
        """Wait for a slow reader of our output, but not for a process that dbt left behind with the pipe open."""
        self._thread.join(1)
        while self._writing:
            self._thread.join(1)

    def _copy(self) -> None:
        with self._source:
            while chunk := os.read(self._source.fileno(), _CHUNK):
                self._writing = True
                self._tail += chunk
                del self._tail[:-TAIL_BYTES]
                with suppress(OSError):  # a reader that went away must not stop dbt
                    while chunk:
                        chunk = chunk[os.write(self._sink, chunk) :]
                self._writing = False
