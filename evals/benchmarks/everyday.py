"""What a question costs on a large project, and what it costs to record its run, each against `explain`."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from evals.benchmarks.measure import Cost, Row, made, python, side_by_side
from evals.benchmarks.padding import pad


def rows(project: Path, scratch: Path) -> Iterator[Row]:
    large = made(pad, project, scratch / "asked", 10_000)
    works = {
        "ask about the run": partial(_saying, "shipping_fee", "ask", "why did it fail?", "--project", str(large)),
        "ask about a symptom": partial(
            _saying, "wide_700 repeats rows", "ask", "wide_700 has too many rows", "--project", str(large)
        ),
        "record the run": partial(_record, large, scratch / "history.sqlite"),
    }
    explain = partial(_saying, "error[missing-column]", "explain", str(large))
    base, *costs = side_by_side(explain, *works.values(), rounds=5)
    for work, cost in zip(works, costs, strict=True):
        yield Row(f"{work}, 10,000 models", cost.seconds, "explain", base.seconds, 2)
        yield Row(f"{work}, 10,000 models", cost.megabytes, "explain", base.megabytes, 2, "MB")
    shutil.rmtree(large)


def _record(project: Path, history: Path) -> Cost:
    cost = _saying("missing-column", "digest", str(project), env={"DBT_WHY_HISTORY": f"sqlite:///{history}"})
    history.unlink()
    return cost


def _saying(expected: str, *arguments: str, env: dict[str, str] | None = None) -> Cost:
    """A fast wrong answer does not count."""
    cost = python("-m", "dbt_why", *arguments, env=env)
    if expected not in cost.output:
        raise SystemExit(f"{' '.join(arguments)} should say {expected}, and gave:\n{cost.output[:2000]}")
    return cost
