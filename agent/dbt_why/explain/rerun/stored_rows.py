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
    holders = []
    if clues.failed.returned_rows:
        holders = [*filter(None, [manifest.get(explanation.culprit)]), *tested_models(clues.codebase, clues.node)]
    # An orphan's own row is usually sound: it is its parent that is missing.
    bad = [node for node in holders if clues.entry.breaks != "membership" or node.unique_id == explanation.culprit]
    if kept := list(dict.fromkeys(node.name for node in bad if node.materialized == "incremental")):
        until = "until you delete them or run a full refresh"
        yield f"bad rows stay in the incremental {listed(kept)} {until}, which {REFRESH}"
    if clues.entry.group in ("data", "test") and not explanation.culprit:
        above = manifest.nodes(manifest.ancestors(*(node.unique_id for node in holders or [clues.node])))
        if tables := [node.name for node in above if node.materialized in ("table", "incremental", "seed")]:
            yield f"if you repair rows upstream, first rebuild the tables that hold them, among {listed(tables)}"
