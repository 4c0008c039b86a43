"""What `explain` costs on text that is shaped to make a pattern or a loop take quadratic time."""

import json
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from evals.benchmarks.measure import Row, python, side_by_side

_MB = 1024 * 1024
_HEADING = "Database Error in model a (models/a.sql)\n  division by zero "
_RECORD = "03:00:00.000001 [error] [MainThread]: "
_OPENING = f"\n\n{'=' * 30} 03:00:00.000001 | {'0' * 36} {'=' * 30}\n{_RECORD}Running with dbt=1.11.2\n"
_SHAPES = (
    *((" ", "paste"), ("'", "log"), ("1", "results"), (".", "paste"), ("\\", "log"), ("[", "results")),
    *(("password=", "paste"), ("://", "results"), ("Error in model ", "log"), ("\x1b[0m", "paste")),
    *(("on-run-end", "paste"), (f"\n{_RECORD}{_HEADING}", "log"), (f"{_OPENING}{_RECORD}{_HEADING}\n", "log")),
    (f"\n03:00:00  Running with dbt=1.11.2\n03:00:00  {_HEADING}", "paste"),
)


def rows(project: Path, scratch: Path) -> Iterator[Row]:
    found = []
    for number, (unit, place) in enumerate(_SHAPES):
        folder = scratch / f"hostile-{number}"
        sources = [_written(project, folder / str(size), unit * (size * _MB // len(unit)), place) for size in (5, 1)]
        large, small = side_by_side(*(partial(python, "-m", "dbt_why", "explain", str(s)) for s in sources), rounds=1)
        if not all("error[division-by-zero]" in cost.output for cost in (large, small)):
            raise SystemExit(f"{unit!r} in the {place} hid the cause, and gave:\n{large.output}")
        found.append(
            Row(f"explain, 5 MB of the worst of {len(_SHAPES)} shapes", large.seconds, "1 MB", small.seconds, 5)
        )
        shutil.rmtree(folder)
    yield max(found, key=lambda row: row.ratio)


def _written(project: Path, folder: Path, filling: str, place: str) -> Path:
    folder.mkdir(parents=True)
    shutil.copy(project / "dbt_project.yml", folder)
    message = f"{_HEADING}{filling}x\n"
    result = {"unique_id": "model.shop.a", "status": "error", "message": message}
    name, text = {
        "paste": ("console.txt", message),
        "log": ("dbt.log", _OPENING + _RECORD + message),
        "results": ("run_results.json", json.dumps({"metadata": {}, "results": [result]})),
    }[place]
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name
