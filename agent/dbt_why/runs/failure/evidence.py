"""Turn what was extracted into evidence that a person can open."""

from collections.abc import Iterator

from dbt_why.base import limits, wordings
from dbt_why.base.redact import redact
from dbt_why.base.text import listed, shorten
from dbt_why.report import Evidence
from dbt_why.runs.artifacts.batches import event_time
from dbt_why.runs.failure.extract import FailedNode, freshness_ages
from dbt_why.runs.run import FileLine, Outcome, Query

_NEARBY = 3
_PARTS = ("contract", "unit-test-diff", "cycle")


def evidence_of(failure: FailedNode) -> Iterator[Evidence]:
    outcome = failure.outcome
    if outcome.message.strip():
        yield quote("error", outcome.message, outcome.place)
        for kind in _PARTS:
            if part := wordings.find(f"runs.{kind}", outcome.message[: limits.MESSAGE_CHARS]):
                yield quote(kind, part[0], _place_of_part(outcome, part.start()))
    elif outcome.reading:
        yield derived("running" if outcome.name else "ending", _reading(failure), outcome.place)
    elif outcome.place:
        yield derived("status", f"{outcome.name} ended with status {outcome.status}", outcome.place)
    if ages := freshness_ages(outcome):
        yield derived("freshness", ages, FileLine(outcome.place.file) if outcome.place else None)
    if outcome.failed_batches:
        spans = [f"{event_time(start)} to {event_time(end)}" for start, end in outcome.failed_batches]
        yield derived("batches", f"failed batches: {listed(spans, 20)}", outcome.batches_place)
    if failure.statement:
        yield _query("query", failure.statement, outcome.query_id)
    if failure.compiled:
        yield _query("compiled", failure.compiled, None if failure.statement else outcome.query_id)
    before = outcome.queries[: outcome.queries.index(failure.statement)] if failure.statement else outcome.queries
    yield from (_query("nearby-query", query) for query in before[-_NEARBY:])


def quote(kind: str, text: str, place: FileLine | None) -> Evidence:
    # Cutting first could take the end off a secret, and with it the shape that gives it away.
    text = shorten(redact(text[: 2 * limits.EVIDENCE_CHARS]).rstrip(), limits.EVIDENCE_CHARS)
    return Evidence(kind=kind, text=text, file=place.file if place else None, line=place.line if place else None)


def derived(kind: str, text: str, place: FileLine | None) -> Evidence:
    return quote(kind, text, place).model_copy(update={"quoted": False})


def _query(kind: str, query: Query, query_id: str | None = None) -> Evidence:
    return quote(kind, query.sql, query.place).model_copy(update={"query_id": query.query_id or query_id})


def _place_of_part(outcome: Outcome, offset: int) -> FileLine | None:
    place = outcome.place
    if not place or not place.line or place.on_one_line:
        return place
    return FileLine(place.file, place.line + outcome.message.count("\n", 0, offset))


def _reading(failure: FailedNode) -> str:
    outcome = failure.outcome
    return f"{outcome.id or outcome.name}: {outcome.reading}" if outcome.name else outcome.reading
