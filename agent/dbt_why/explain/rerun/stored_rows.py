"""Notes on bad rows that a table keeps although the command is run."""

from collections.abc import Iterator

from dbt_why.base.text import listed
from dbt_why.explain.cause.explanation import Explanation
from dbt_why.explain.impact import tested_models
from dbt_why.runs.artifacts.manifest import Manifest

REFRESH = "drops and rebuilds the table, so rows that its sources no longer hold are lost"


def stored_rows(explanation: Explanation, manifest: Manifest) -> Iterator[str]:
    clues = explanation.clues
    assert clues.node
    if not clues.failed.returned_rows:
        return
    holders = [*filter(None, [manifest.get(explanation.culprit)]), *tested_models(clues.codebase, clues.node)]
    # An orphan's own row is usually sound: it is its parent that is missing.
    bad = [node for node in holders if "membership" not in clues.entry.breaks or node.unique_id == explanation.culprit]
    if kept := list(dict.fromkeys(node.name for node in bad if node.materialized == "incremental")):
        until = "until you delete them or run a full refresh"
        yield f"bad rows stay in the incremental {listed(kept)} {until}, which {REFRESH}"
