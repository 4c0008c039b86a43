"""A program that runs a probe's dbt, and cancels it when standard input closes.

dbt-why holds the other end, which the system closes however dbt-why ends, SIGKILL included.
Usage: keeper.py SCRATCH COMMAND... It runs without site-packages, so it imports only the standard library.
"""

import os
import shutil
import signal
import subprocess
import sys
import threading
from contextlib import suppress

_CANCEL_SECONDS = 5
_POSIX = os.name == "posix"


def main(scratch: str, command: list[str]) -> None:
    if _POSIX:
        _set_signals()
    try:
        dbt = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=_POSIX)
    except OSError as error:
        sys.exit(f"dbt did not start: {error}")
    abandoned = threading.Event()
    watcher = threading.Thread(target=_cancel_when_abandoned, args=(dbt, abandoned), daemon=True)
    watcher.start()
    dbt.wait()
    if abandoned.is_set():
        watcher.join()
        shutil.rmtree(scratch, ignore_errors=True)


def _set_signals() -> None:
    """Set the signal handling that dbt will inherit."""
    # dbt inherits these. It cancels its query only on SIGINT, which a shell's background job starts with ignored.
    signal.signal(signal.SIGINT, lambda *_: None)  # a handler, unlike SIG_IGN, becomes the default again in a child
    for number in (signal.SIGTERM, signal.SIGHUP):  # a service manager sends these to every process at once
        signal.signal(number, signal.SIG_IGN)


def _cancel_when_abandoned(dbt: "subprocess.Popen[bytes]", abandoned: threading.Event) -> None:
    os.read(sys.stdin.fileno(), 1)
    abandoned.set()
    if not _POSIX:
        dbt.kill()
        return
    with suppress(ProcessLookupError):
        os.killpg(dbt.pid, signal.SIGINT)  # the group, since the dbt on PATH may be a script that starts the real one
        with suppress(subprocess.TimeoutExpired):
            dbt.wait(_CANCEL_SECONDS)
        os.killpg(dbt.pid, signal.SIGKILL)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
