"""An evaluation as plain tables."""

from collections.abc import Iterator

from dbt_why.apps.eval.marks import FAULTS, FIGURES
from dbt_why.apps.eval.scores import Count, Evaluation, Scores
from dbt_why.base.text import listed, plural


def render(evaluation: Evaluation) -> Iterator[str]:
    rules, llm = evaluation.rules, evaluation.llm
    paths = {"rules": rules} | ({"llm": llm} if llm else {})
    yield from _table(
        {"cause": rules.by_cause, "adapter": rules.by_adapter, "path": {n: s.figures for n, s in paths.items()}}
    )
    for name, scores in paths.items():
        shown = [miss for miss in scores.misses if name == "rules" or miss not in rules.misses]
        for miss in shown:
            label = "known miss" if miss.known else "miss"
            yield f"{label} ({name}) {miss.case} {miss.figure}: {miss.detail}"
    for name, scores in paths.items():
        yield f"{name}: {_summary(scores)}"
    if usage := evaluation.llm_usage:
        share = f" ({100 * usage.rejected / usage.calls:.0f}%)" if usage.calls else ""
        yield f"{usage.model}: {usage.rejected} of {usage.calls} answers rejected{share}, {usage.tokens:,} tokens"
    if evaluation.unlabelled:
        yield f"not labelled, so not scored: {listed(evaluation.unlabelled, 10)}"
    if evaluation.no_longer_missed:
        yield f"now right, so take off the known misses: {listed(evaluation.no_longer_missed, 10)}"
    yield from evaluation.notes


def _table(sections: dict[str, dict[str, dict[str, Count]]]) -> Iterator[str]:
    width = max(len(name) for heading, rows in sections.items() for name in (heading, *rows))
    scored = [figure for figure in FIGURES if any(counts[figure].of for counts in sections["path"].values())]
    for heading, rows in sections.items():
        yield f"{heading:<{width}}" + "".join(f"{figure:>10}" for figure in scored)
        for name, counts in rows.items():
            yield f"{name:<{width}}" + "".join(f"{_fraction(counts[figure]):>10}" for figure in scored)
        yield ""


def _summary(scores: Scores) -> str:
    faults = "".join(f"{fault} {_fraction(scores.figures[fault])}; " for fault in FAULTS if scores.figures[fault].of)
    known = sum(miss.known for miss in scores.misses)
    return (
        f"{_fraction(scores.figures['all'])} cases wholly right; {plural(len(scores.misses), 'miss')}, {known} known; "
        f"{faults}median {scores.median_seconds:.2f} s, slowest {scores.slowest_seconds:.2f} s"
    )


def _fraction(count: Count) -> str:
    return f"{count.count}/{count.of}" if count.of else "-"
