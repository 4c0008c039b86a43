"""Rows that were deleted from the source stay current in the snapshot."""

import re
from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from dbt_why.audit import incremental, snippets
from dbt_why.audit.joins import nodes_behind
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.audit.snapshots import snapshot_of
from dbt_why.project.sql.models import Model
from dbt_why.runs.artifacts.node import Node

_DELETED = re.compile(r"delet|remov|archiv|active|erased|cancel")


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    snapshot = snapshot_of(project, node)
    # A snapshot of recent changes alone lacks most keys by design.
    if not snapshot or snapshot.deletes != "ignore" or incremental.fixed_window(snapshot.model):
        return
    write = project.write
    in_source = f"select 1 from {snapshot.query} as fresh where {write.same(snapshot.key, 'stored', 'fresh')}"
    proof = write.count(f"{snapshot.relation} as stored", f"{snapshot.is_open('stored')} and not exists ({in_source})")
    yield Lead(
        node,
        "likely" if _filters_out_deleted(project, snapshot.model) else "possible",
        f"{node.name} ignores keys that leave its source, so deleted rows stay current",
        partial(project.setting_spot, node, "hard_deletes", "strategy"),
        proof,
        "open rows gone from the source",
        snippets.failing_above_zero(project, node, "has_no_deleted_rows", proof),
    )


def _filters_out_deleted(project: AuditedProject, model: Model) -> bool:
    """Whether a filter on a deletion flag makes deleted rows vanish from the snapshot's input."""
    queries = [
        model.query,
        *(m.query for node in nodes_behind(project, model, model.scope) if (m := project.model(node))),
    ]
    columns = (
        column for query in queries for where in query.find_all(exp.Where) for column in where.find_all(exp.Column)
    )
    return any(_DELETED.search(column.name.lower()) for column in columns)
