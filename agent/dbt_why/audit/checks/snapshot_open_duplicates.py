"""An entity has several open rows in a snapshot, because its key is not unique in the input."""

from collections.abc import Iterator
from functools import partial

from dbt_why.audit import snippets
from dbt_why.audit.joins import joined_selects
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.audit.snapshots import meta_name, snapshot_of
from dbt_why.base.text import listed
from dbt_why.runs.artifacts.node import Node


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    snapshot = snapshot_of(project, node)
    if not snapshot:
        return
    grains = project.grain.of_input(snapshot.model, snapshot.model.scope)
    finer = (
        [] if any(grain <= snapshot.key for grain in grains) else [grain for grain in grains if snapshot.key < grain]
    )
    key = listed(sorted(snapshot.key))
    why = f"has one row for each {listed(sorted(finer[0]))}" if finer else f"has had several rows for one {key}"
    children = [
        joined.name(alias)
        for joined in joined_selects(project, snapshot.model)
        for alias in list(joined.inputs)[1:]
        if joined.is_child(alias) and joined.joined_on(alias) == snapshot.key and not grains
    ]
    why = f"joins {children[0]}, which has several rows for one {key}" if children else why
    current = node.setting("dbt_valid_to_current")
    yield Lead(
        node,
        "likely" if finer or children else "possible",
        f"{node.name}'s input {why}, so one {key} has several open rows",
        partial(project.setting_spot, node, "unique_key"),
        project.write.repeats(snapshot.relation, snapshot.key, snapshot.is_open()),
        "extra open rows",
        snippets.unique(
            project, node, snapshot.key, f"{meta_name(node, 'dbt_valid_to')} {f'= {current}' if current else 'is null'}"
        ),
    )
