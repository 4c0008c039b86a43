"""Draws faults until one fails the run."""

import math
import time
from collections.abc import Callable, Iterator
from random import Random

from evals.sandbox import Invocation
from evals.trial import code_faults, data_faults
from evals.trial.bench import Bench, Rejected
from evals.trial.fault import Fault
from evals.trial.screen import Outcome, screen

Draw = Callable[[Bench, Random], Fault | None]

# How to draw a fault, its share of the draws, and how many tries it gets before another family is drawn. Without the
# tries, the faults that nearly always fail would crowd out the rest.
_FAMILIES: tuple[tuple[Draw, int, int], ...] = (
    (lambda bench, random: code_faults.in_model(bench.folder, bench.graph, random), 50, 40),
    (lambda bench, random: code_faults.in_macro(bench.folder, bench.graph, random), 15, 5),
    (lambda bench, random: code_faults.in_var(bench.folder, bench.graph, random), 5, 2),
    (lambda bench, random: code_faults.in_seed(bench.folder, bench.graph, random), 6, 3),
    (lambda bench, random: code_faults.renamed_model(bench.folder, bench.graph, random), 2, 1),
    (data_faults.in_source, 22, 15),
)
_ROUNDS = 12
_PATIENCE = 25
"""How many faults are screened for one that fails a test, before one that breaks a reader will do."""
_EFFORT_OF_A_BUILD = 8
_MOST_EFFORT = 150
_SHARE_INVALID = 0.06
_SHARE_TESTS_ONLY = 0.65
_SHARE_UNSCREENED = 0.04


def failing_faults(bench: Bench, random: Random, silent: list[Fault], deadline: float = math.inf) -> Iterator[Fault]:
    """Faults that are likely to fail a build. Those that only seem to change a mart are added to `silent`."""
    wanted: set[Outcome] = {"fails-test"}
    if random.random() > _SHARE_TESTS_ONLY:
        wanted.add("breaks-reader")
    if random.random() < _SHARE_INVALID:
        wanted.add("invalid")
    effort = 0
    for round_number in range(_ROUNDS):
        if round_number == _ROUNDS // 2:
            wanted.add("invalid")
        ((draw, _, tries),) = random.choices(_FAMILIES, [share for _, share, _ in _FAMILIES])
        for _ in range(tries):
            if effort > _MOST_EFFORT or time.monotonic() > deadline:
                return
            if not (fault := draw(bench, random)):
                continue
            outcome = _outcome(bench, fault, random)
            effort += 1 if fault.place == "model" or fault.sql else _EFFORT_OF_A_BUILD
            if effort > _PATIENCE:  # a project may have few tests that can fail, or none
                wanted.add("breaks-reader")
            if outcome == "changes-mart":
                silent.append(fault)
            if outcome in wanted or (outcome == "breaks-reader" and fault.place in ("var", "seed")) or fault.moved:
                yield fault


def _outcome(bench: Bench, fault: Fault, random: Random) -> Outcome:
    if fault.moved:
        return "breaks-reader"
    unscreened = random.random() < _SHARE_UNSCREENED
    try:
        outcome = screen(bench, fault)
        if outcome == "unknown" or (unscreened and outcome in ("green", "changes-mart") and _needs_dbt(bench, fault)):
            bench.start([fault], [])
            return outcome_of(bench.build_below(fault.readers), fault)
    except (TimeoutError, Rejected):
        # A join that lost its key can multiply rows without end. Neither that nor a rejected fault is kept.
        return "green"
    return outcome


def _needs_dbt(bench: Bench, fault: Fault) -> bool:
    """Whether the fault reaches what the screen does not run: an incremental load, a snapshot or a unit test."""
    return any(
        bench.graph.keeps_rows(node) or node.startswith("unit_test.") for node in bench.graph.below(fault.readers)
    )


def outcome_of(run: Invocation, fault: Fault) -> Outcome:
    if not run.exit_code:
        return "green"
    if any(run.statuses[node] == "fail" for node in run.failed):
        return "fails-test"
    if fault.moved or run.failed - set(fault.readers) or fault.sql:
        return "breaks-reader"
    return "invalid"
