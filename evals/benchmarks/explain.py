"""What `explain` costs: on a small project, a large one, a long log and many failures."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from evals.benchmarks.measure import Cost, Row, made, python, side_by_side
from evals.benchmarks.padding import FAILED_TEST, lengthen_log, pad, pad_with_state

_IMPORTS = "import typer, rich.console, sqlglot; from pydantic import BaseModel"
_LOAD = "import json, sys; loaded = [json.load(open(path, encoding='utf-8')) for path in sys.argv[1:]]"
_SCREEN = 24


def rows(project: Path, scratch: Path) -> Iterator[Row]:
    small, imports = side_by_side(partial(_explain, project), partial(python, "-c", _IMPORTS), rounds=15)
    yield Row("explain, a small project", small.seconds, "importing four libraries", imports.seconds, 2.2)

    large = made(pad, project, scratch / "large", 10_000)
    artifacts = [str(large / "target" / name) for name in ("manifest.json", "run_results.json")]
    mine, load = side_by_side(partial(_explain, large), partial(python, "-c", _LOAD, *artifacts), rounds=5)
    if _headline_and_line(mine) != _headline_and_line(small):
        raise SystemExit(f"the large project should give the diagnosis of the small one, and gave:\n{mine.output}")
    yield Row("explain, 10,000 models", mine.seconds, "json.load", load.seconds, 0.5)
    yield Row("explain, 10,000 models", mine.megabytes, "json.load", load.megabytes, 0.6, "MB")
    shutil.rmtree(large)

    yield from _failed_test(project.parents[1] / FAILED_TEST, scratch)

    lengthened = made(lengthen_log, project, scratch / "long", 1024**3)
    long, short = side_by_side(partial(_explain, lengthened), partial(_explain, project), rounds=5)
    yield Row("explain, a 1 GB log", long.seconds, "a short log", short.seconds, 1.5)
    shutil.rmtree(lengthened)

    failing = [made(pad, project, scratch / f"failing-{count}", 0, count) for count in (200, 2000, 8000)]
    few, many, most = side_by_side(*(partial(_explain, folder) for folder in failing), rounds=3)
    yield Row("explain, 2,000 failures", many.seconds, "200 failures", few.seconds, 10)
    yield Row("explain, 8,000 failures", most.seconds, "2,000 failures", many.seconds, 4)


def _failed_test(case: Path, scratch: Path) -> Iterator[Row]:
    small, imports = side_by_side(partial(_find_root, case), partial(python, "-c", _IMPORTS), rounds=15)
    yield Row("a failed test's root, a small project", small.seconds, "importing four libraries", imports.seconds, 2.2)

    large = made(pad_with_state, case, scratch / "large-with-state", 10_000)
    names = ("project/target/manifest.json", "project/target/run_results.json", "state/manifest.json")
    read = partial(python, "-c", _LOAD, *(str(large / name) for name in names))
    mine, load = side_by_side(partial(_find_root, large), read, rounds=3)
    yield Row("a failed test's root, 10,000 models", mine.seconds, "json.load", load.seconds, 0.6)
    yield Row("a failed test's root, 10,000 models", mine.megabytes, "json.load", load.megabytes, 0.6, "MB")
    shutil.rmtree(large)


def _find_root(case: Path) -> Cost:
    cost = python("-m", "dbt_why", "explain", str(case / "project"), "--state", str(case / "state"))
    if "error[duplicate-key]: stg_order_items adds a branch" not in cost.output:
        raise SystemExit(f"{case.name} should be traced to its new union branch, and gave:\n{cost.output}")
    return cost


def _explain(project: Path) -> Cost:
    """A fast wrong answer does not count."""
    cost = python("-m", "dbt_why", "explain", str(project))
    is_right = cost.output.count("error[") == cost.output.count("error[missing-column]: stg_orders") == 1
    if not is_right or cost.output.count("\n") > _SCREEN:
        raise SystemExit(f"{project.name} should give one diagnosis on one screen, and gave:\n{cost.output}")
    return cost


def _headline_and_line(cost: Cost) -> str:
    return cost.output.split("\n\n")[1]
