"""Gather what the run holds about one failure."""

from dataclasses import dataclass

from dbt_why.base import wordings
from dbt_why.base.text import plural
from dbt_why.runs.artifacts.node import Node
from dbt_why.runs.failure.message import ErrorMessage, parse_message
from dbt_why.runs.run import FileLine, Outcome, Query, Run

_RAISED_BY_DBT = ("Compilation Error", "Parsing Error")


@dataclass
class FailedNode:
    outcome: Outcome
    node: Node | None
    message: ErrorMessage
    statement: Query | None
    """The statement that really failed, which is often a hook, a merge or a temp table."""
    compiled: Query | None
    rows: int | None

    @property
    def returned_rows(self) -> bool:
        """Whether this is a data test that ran and found rows, as against one whose SQL failed."""
        outcome = self.outcome
        quiet = not outcome.message.strip() or not self.message.text
        return outcome.kind == "test" and (
            bool(wordings.find("runs.failing_rows", outcome.message)) or (outcome.status == "fail" and quiet)
        )

    @property
    def may_not_have_run(self) -> bool:
        """Whether a test that seems to have found a row may instead have failed to run."""
        # In its results alone, dbt v2 gives a test whose SQL failed as one that found a single row.
        outcome = self.outcome
        return self.returned_rows and self.rows == 1 and not (outcome.message or outcome.context or outcome.queries)

    @property
    def is_stale_source(self) -> bool:
        return self.outcome.kind == "source" and self.outcome.status == "error" and not self.message.text


def extract(run: Run, outcome: Outcome) -> FailedNode:
    node = run.manifest.get(outcome.id) if run.manifest else None
    message = parse_message(outcome.message)
    statement = _failed_statement(outcome, message)
    if statement and statement.error and (not message.text or message.text.startswith("Done. ")):
        message = parse_message(statement.error)
    counted = wordings.find("runs.failing_rows", outcome.message)
    rows = (int(counted["rows"]) if counted else outcome.rows) if outcome.kind == "test" else None
    return FailedNode(outcome, node, message, statement, _compiled(run, outcome, node), rows)


def plain_message(failure: FailedNode) -> str:
    """Return the message, or what happened where dbt printed none."""
    outcome = failure.outcome
    if failure.message.text or outcome.reading:
        return failure.message.text or outcome.reading
    if failure.returned_rows:
        return f"the test returned {plural(failure.rows, 'row') if failure.rows else 'rows'}"
    if failure.is_stale_source:
        return freshness_ages(outcome) or "the source is older than its freshness threshold"
    return "the input holds no error message for this failure"


def freshness_ages(outcome: Outcome) -> str | None:
    if not (result := outcome.freshness):
        return None
    hours = result["max_loaded_at_time_ago_in_s"] / 3600
    text = f"the newest row is {hours:,.1f} hours old ({result.get('max_loaded_at')})"
    limit = result["criteria"].get("error_after") if isinstance(result.get("criteria"), dict) else None
    if isinstance(limit, dict) and isinstance(limit.get("count"), int):
        text += f", and the limit is {plural(limit['count'], str(limit.get('period')))}"
    return text


def _failed_statement(outcome: Outcome, message: ErrorMessage) -> Query | None:
    """Return the node's query that raised the error, if one did."""
    # Adapters recover from some errors and clean up after others, so the last query need not be the one.
    if not outcome.queries:
        return None
    marked = [query for query in outcome.queries if query.error is not None]
    if same := [query for query in marked if query.error and query.error[:40] in outcome.message]:
        return same[-1]
    if message.error_class in _RAISED_BY_DBT:
        return None
    cleaning_up = outcome.queries[-1].sql.rpartition("*/")[2].lstrip().lower().startswith(("drop ", "rollback"))
    return marked[-1] if marked and (cleaning_up or outcome.failed_batches) else outcome.queries[-1]


def _compiled(run: Run, outcome: Outcome, node: Node | None) -> Query | None:
    """Return the node's compiled code from this invocation's results or manifest."""
    # Never from target/compiled/, where a node that did not compile keeps an earlier run's file.
    if outcome.compiled_code and run.results_file:
        return Query(outcome.compiled_code, FileLine(run.results_file))
    if node and node.compiled and run.manifest and run.manifest_is_own:
        return Query(node.compiled, FileLine(run.files.name(run.manifest.path)))
    return None
