"""What `dbt-why eval --format json` prints."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import median

from pydantic import BaseModel

from dbt_why.apps.eval.marks import FAULTS, FIGURES, Mark
from dbt_why.report import LlmUsage


class Played(BaseModel):
    name: str
    adapter: str
    marks: list[Mark]
    seconds: float


class Count(BaseModel):
    count: int = 0
    of: int = 0


class Miss(BaseModel):
    case: str
    figure: str
    detail: str
    known: bool


class Scores(BaseModel):
    figures: dict[str, Count]
    by_cause: dict[str, dict[str, Count]]
    by_adapter: dict[str, dict[str, Count]]
    misses: list[Miss]
    median_seconds: float
    slowest_seconds: float


class Evaluation(BaseModel):
    schema_version: int = 1
    cases: int
    rules: Scores
    llm: Scores | None = None
    llm_usage: LlmUsage | None = None
    unlabelled: list[str] = []
    no_longer_missed: list[str] = []
    """Known misses that are now right, and should leave the list."""
    notes: list[str] = []

    def holds(self, minimum: float | None) -> bool:
        scores = self.llm or self.rules
        everything = scores.figures["all"]
        met = minimum is not None and 100 * everything.count >= minimum * everything.of
        return met or all(miss.known for miss in scores.misses)


def tally(played: list[Played], known: set[tuple[str, str]]) -> Scores:
    by_cause: dict[str, list[Mark]] = defaultdict(list)
    by_adapter: dict[str, list[Mark]] = defaultdict(list)
    for case in played:
        by_adapter[case.adapter] += case.marks
        for mark in case.marks:
            by_cause[mark.cause].append(mark)
    everything = Count(count=sum(all(mark.right for mark in case.marks) for case in played), of=len(played))
    return Scores(
        figures={"all": everything, **_counts(mark for case in played for mark in case.marks)},
        by_cause={cause: _counts(by_cause[cause]) for cause in sorted(by_cause)},
        by_adapter={adapter: _counts(by_adapter[adapter]) for adapter in sorted(by_adapter)},
        misses=[
            Miss(case=case.name, figure=mark.figure, detail=mark.detail, known=(case.name, mark.figure) in known)
            for case in played
            for mark in case.marks
            if not mark.right
        ],
        median_seconds=round(median(case.seconds for case in played), 3),
        slowest_seconds=round(max(case.seconds for case in played), 3),
    )


def _counts(marks: Iterable[Mark]) -> dict[str, Count]:
    counts = {figure: Count() for figure in (*FIGURES, *FAULTS)}
    for mark in marks:
        is_counted = not mark.right if mark.figure in FAULTS else mark.right
        if is_counted:
            counts[mark.figure].count += 1
        counts[mark.figure].of += 1
    return counts
