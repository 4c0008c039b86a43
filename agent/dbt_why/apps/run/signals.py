"""Pass signals on to dbt, and remember that one came.

dbt runs in a session of its own, so a terminal's Ctrl-C reaches it only from here. A second SIGINT would stop dbt
while it cancels its queries, and leave them running in the warehouse.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any, Self

POSIX = os.name == "posix"
_STOPPING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
_GUARD = "import os, sys; sys.stdin.read(); os.killpg(int(sys.argv[1]), 9)"
_GRACE_SECONDS = 3


class Stopped(BaseException):
    """A signal ended the work. Not an Exception, which a library's own retries would catch."""


class Signals:
    def __init__(self) -> None:
        self.received: signal.Signals | None = None
        self._group: int | None = None
        self._interruptible = False
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Self:
        handlers = {**dict.fromkeys(_STOPPING, self._stop), "SIGTSTP": self._suspend}
        for name, handler in handlers.items():
            number = getattr(signal, name, None)
            if number and signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                self._previous[number] = signal.signal(number, handler)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler)

    @contextmanager
    def passed_to(self, group: int) -> Iterator[None]:
        early, self._group = self.received, group
        if early:
            self._send(early)
        try:
            with _killed_with_us(group):
                yield
        finally:
            self._group = None

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Let a signal raise Stopped inside the block. If one has come already, the block gets a few seconds."""
        self._interruptible = True
        if self.received and POSIX:
            self._previous.setdefault(signal.SIGALRM, signal.signal(signal.SIGALRM, self._interrupt))
            signal.alarm(_GRACE_SECONDS)
        try:
            yield
        finally:
            self._interruptible = False
            if POSIX:
                signal.alarm(0)

    def pause(self, seconds: float) -> None:
        """Sleep for that long, or until a signal comes."""
        end = time.monotonic() + seconds
        while not self.received and (left := end - time.monotonic()) > 0:
            time.sleep(min(left, 0.1))

    def _stop(self, number: int, _: FrameType | None) -> None:
        self.received = signal.Signals(number)
        self._send(number)
        self._interrupt()

    def _interrupt(self, *_: object) -> None:
        if self._interruptible and self.received:
            self._interruptible = False
            raise Stopped(f"{self.received.name} came first")

    def _suspend(self, number: int, _: FrameType | None) -> None:
        self._send(signal.SIGSTOP)
        os.kill(os.getpid(), signal.SIGSTOP)
        self._send(signal.SIGCONT)

    def _send(self, number: int) -> None:
        if self._group and POSIX:  # on Windows, the console tells every process itself
            with suppress(OSError):
                os.killpg(self._group, number)


@contextmanager
def _killed_with_us(group: int) -> Iterator[None]:
    """Kill the process group if this process dies inside the block."""
    # SIGKILL cannot be passed on, so a small process waits for our end of a pipe to close.
    guard = None
    if POSIX:
        with suppress(OSError):
            guard = subprocess.Popen(
                [sys.executable, "-I", "-S", "-c", _GUARD, str(group)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
    try:
        yield
    finally:
        if guard:
            guard.kill()
            guard.communicate()
