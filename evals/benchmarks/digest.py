"""Digest 50 runs and then 500: python -m evals.benchmarks.digest"""

import json
import os
import re
import shutil
import tempfile
import uuid
from itertools import cycle, islice
from pathlib import Path

from dbt_why.runs.read import read_run
from dbt_why.runs.sources.folder import from_folder
from evals.archive import CASES, unpack
from evals.benchmarks.measure import Cost, python

_ID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_FEW, _MANY = 50, 500


def copy_as_new_run(project: Path, into: Path, number: int) -> None:
    """The same files under other invocation ids, so that the copy counts as a run of its own."""
    shutil.copytree(project, into, copy_function=os.link)
    for path in [*into.rglob("dbt.log*"), *into.rglob("*.json")]:
        data = _ID.sub(lambda old: str(uuid.uuid5(uuid.UUID(int=number), old[0].decode())).encode(), path.read_bytes())
        path.unlink()
        path.write_bytes(data)


def _digest(projects: list[Path], count: int, scratch: Path) -> Cost:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for number, project in enumerate(islice(cycle(projects), count)):
        copy_as_new_run(project, folder / "runs" / f"{number:04}", number)
    history = {"DBT_WHY_HISTORY": f"sqlite:///{folder / 'history.db'}"}
    cost = python("-m", "dbt_why", "digest", str(folder / "runs"), "--format", "json", env=history)
    if (runs := json.loads(cost.output)["runs"]) != count:
        raise SystemExit(f"the digest counted {runs} of {count} runs")
    shutil.rmtree(folder)
    return cost


def main() -> None:
    with tempfile.TemporaryDirectory(prefix="dbt-why-") as name:
        scratch = Path(name)
        unpack(CASES / "bookshop.tar.xz", scratch / "cases")
        found = sorted(path.parents[1] for path in scratch.glob("cases/*/project/logs/dbt.log"))
        projects = [project for project in found if read_run(from_folder(project)).invocation.id][:_FEW]
        _digest(projects, 2, scratch)  # fills the playbook's cache
        few, many = (_digest(projects, count, scratch) for count in (_FEW, _MANY))
    for count, cost in ((_FEW, few), (_MANY, many)):
        print(f"{count:>4} runs: {cost.seconds:6.1f} s, {cost.megabytes:4.0f} MB")
    print(f"ratio: {many.seconds / few.seconds:.1f}x the time, {many.megabytes / few.megabytes:.2f}x the memory")


if __name__ == "__main__":
    main()
