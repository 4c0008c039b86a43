"""Time whole processes side by side, and read their peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    output: str


@dataclass(frozen=True)
class Row:
    """One ratio, and the most that it may be."""

    work: str
    cost: float
    against: str
    base: float
    goal: float
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.cost / self.base


def side_by_side(*runs: Callable[[], Cost], rounds: int) -> list[Cost]:
    """The fastest round of each. They take turns, so that a busy spell slows all alike."""
    costs = [[run() for run in runs] for _ in range(rounds)]
    return [min(each, key=lambda cost: cost.seconds) for each in zip(*costs, strict=True)]


def python(*arguments: str, env: dict[str, str] | None = None) -> Cost:
    with tempfile.TemporaryFile("w+", encoding="utf-8") as output:
        started = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], stdout=output, env=os.environ | (env or {}))
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        if process.returncode not in (0, 1):
            raise SystemExit(f"{' '.join(arguments)} exited with {process.returncode}")
        output.seek(0)
        return Cost(seconds, usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024), output.read())


def made(make: Callable[..., None], project: Path, into: Path, *sizes: int) -> Path:
    """In another process, because on Linux a child's peak memory starts from its parent's."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(make, project, into, *sizes).result()
    return into
