"""An entity has several open rows in a snapshot, because its key is not unique in the input."""

from collections.abc import Iterator
from functools import partial

from sqlglot.optimizer.scope import Scope

from dbt_why.audit import snippets
from dbt_why.audit.joins import joined_selects
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.audit.snapshots import meta_name, snapshot_of
from dbt_why.base.text import listed
from dbt_why.project.sql.columns import Input
from dbt_why.runs.artifacts.node import Node

_MAX_FINER = 2


def _is_distinct(source: Input) -> bool:
    """Whether the input is a `select distinct`, whose columns show no grain: the first may well fix the others."""
    return isinstance(source, Scope) and bool(source.expression.args.get("distinct"))


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    snapshot = snapshot_of(project, node)
    if not snapshot:
        return
    grains = project.grain.of_input(snapshot.model, snapshot.model.scope)
    # A `distinct` or a long `group by` lists attributes that the key fixes.
    is_distinct = any(map(_is_distinct, snapshot.model.scope.traverse()))
    short = [grain for grain in grains if len(grain - snapshot.key) <= _MAX_FINER and not is_distinct]
    chosen = [*project.grain.meant(snapshot.model, snapshot.model.scope), *short]
    finer = [] if any(grain <= snapshot.key for grain in grains) else [key for key in chosen if snapshot.key < key]
    key = listed(sorted(snapshot.key))
    why = f"has one row for each {listed(sorted(finer[0]))}" if finer else f"has had several rows for one {key}"
    children = [
        joined.name(alias)
        for joined in joined_selects(project, snapshot.model)
        if not any(grain <= snapshot.key for grain in project.grain.of_input(snapshot.model, joined.scope))
        for alias in list(joined.inputs)[1:]
        if joined.is_child(alias)
        and joined.joined_on(alias) == snapshot.key
        and not grains
        and not _is_distinct(joined.inputs[alias])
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
