"""A snapshot's open row differs from its source, because the change moved nothing that the strategy watches."""

import re
from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from dbt_why.audit import incremental, naming, snippets
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.audit.snapshots import AuditedSnapshot, snapshot_of
from dbt_why.base.text import listed
from dbt_why.project.sql.grain import as_key
from dbt_why.project.warehouse.session import Probe, lower_names, number
from dbt_why.runs.artifacts.node import Node

_NEVER_MOVES = re.compile(r"creat|signed_?up|signup|opened|registered|joined")
_ON_PURPOSE = re.compile(r"\bonly\b|ignor|not tracked|untracked|on purpose|deliberate|left out", re.IGNORECASE)
_PROMISES_ALL = re.compile(r"\b(?:every|any|all|each) changes?\b|\b(?:full|complete) history\b")
_SAID_TO_CHANGE = re.compile(r"chang|history|over time|version", re.IGNORECASE)
_COMMENTED = re.compile(r"(?:--|/\*|\{#).*(?:track|ignor|watch|\bonly\b)", re.IGNORECASE)


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    snapshot = snapshot_of(project, node)
    by_time = node.setting("strategy") == "timestamp"
    if not snapshot or (not by_time and (node.setting("strategy") != "check" or node.setting("check_cols") == "all")):
        return
    if not by_time and _ON_PURPOSE.search(node.description or ""):
        return
    watched = as_key(node.setting("updated_at" if by_time else "check_cols"))
    unwatched = _unwatched(snapshot, watched, list(project.lineage.of_node(node).named))
    if not unwatched and not project.lineage.of_node(node).open_at:
        return
    probable = _never_moves(project, node, min(watched, default="")) if by_time else bool(unwatched)
    # Where the newest of several rows is chosen by that time, each change comes with a new one.
    ranked_by = {c.name.lower() for window in snapshot.model.find_all(exp.Window) for c in window.find_all(exp.Column)}
    probable = probable and not (by_time and watched & ranked_by)
    proof = _stale_rows(snapshot, watched, unwatched) if unwatched else None
    yield Lead(
        node,
        "likely" if probable else "possible",
        _summary(node, watched, unwatched),
        partial(project.setting_spot, node, "updated_at" if by_time else "check_cols"),
        proof,
        "open rows that differ from the source",
        snippets.failing_above_zero(project, node, "matches_its_source", proof),
        investigate=partial(_compare, snapshot, watched),
        harmless=not by_time and not _looks_forgotten(project, node, unwatched),
    )


def _never_moves(project: AuditedProject, node: Node, name: str) -> bool:
    """Whether the column is the time of a changing entity's creation, and not of a load or build."""
    column = project.lineage.of_node(node).named.get(name)
    formulas = (step.expression for step in project.lineage.upstream(column)) if column else ()
    is_stamp = naming.is_bookkeeping(name) or any(incremental.is_clocked(formula) for formula in formulas if formula)
    # Rows that never change may well be stamped with their creation.
    names = (each for each in project.lineage.of_node(node).named if not each.startswith("dbt_"))
    rows_change = any(map(naming.is_change_time, names)) or _SAID_TO_CHANGE.search(node.description or "")
    return bool(_NEVER_MOVES.search(name) and rows_change) and not is_stamp


def _looks_forgotten(project: AuditedProject, node: Node, unwatched: list[str]) -> bool:
    """Whether no comment explains `check_cols`, and it lacks a column that the description promises."""
    own = project.codebase.source(node.unique_id)
    if own and _COMMENTED.search(own.body):
        return False
    attributes = [name for name in unwatched if not name.lower().endswith("_id")]
    description = (node.description or "").lower()
    is_named = any(name.lower().replace("_", " ") in description for name in attributes)
    return is_named or bool(_PROMISES_ALL.search(description))


def _summary(node: Node, watched: frozenset[str], unwatched: list[str]) -> str:
    return (
        f"{node.name} watches only {listed(sorted(watched))}, "
        f"so a change in {listed(unwatched) or 'another column'} alone is never recorded"
    )


def _unwatched(snapshot: AuditedSnapshot, watched: frozenset[str], names: list[str]) -> list[str]:
    known = snapshot.project.lineage.of_node(snapshot.node).named
    volatile = {
        name for name, column in known.items() if column.expression and incremental.is_clocked(column.expression)
    }
    meta = snapshot.node.setting("snapshot_meta_column_names") or {}
    skipped = {*watched, *snapshot.key, *volatile, *(str(name).lower() for name in meta.values())}
    noisy = re.compile(r"last_(?:seen|login|active|ping)|heartbeat|creat")
    return [
        n
        for n in names
        if n.lower() not in skipped
        and not naming.is_bookkeeping(n)
        and not naming.is_change_time(n)
        and not noisy.search(n.lower())
    ]


def _stale_rows(snapshot: AuditedSnapshot, watched: frozenset[str], columns: list[str]) -> str:
    """A query that counts the open rows that differ from the source though the watched columns agree."""
    # A source row whose watched columns differ is a change that the next run will record, so it does not count.
    write = snapshot.project.write

    def equal(names: list[str]) -> str:
        return " and ".join(
            f"{write.column(n, 'stored')} is not distinct from {write.column(n, 'fresh')}" for n in names
        )

    same = f"select 1 from {snapshot.query} as fresh where {write.same(snapshot.key, 'stored', 'fresh')}"
    unseen = equal(sorted(watched))
    if snapshot.node.setting("strategy") == "timestamp":
        unseen = f"{write.column(min(watched), 'fresh')} <= {write.column(min(watched), 'stored')}"
    differs = f"exists ({same} and {unseen}) and not exists ({same} and {equal(columns)})"
    # Of several open rows for one key, all but one must differ. That is another fault.
    twin = f"{write.same(snapshot.key, 'stored', 'other')} and {snapshot.is_open('other')}"
    alone = f"(select count(*) from {snapshot.relation} as other where {twin}) = 1"
    return write.count(f"{snapshot.relation} as stored", f"{snapshot.is_open('stored')} and {differs} and {alone}")


def _compare(snapshot: AuditedSnapshot, watched: frozenset[str], lead: Lead) -> Probe:
    project, node = snapshot.project, snapshot.node
    selected = project.lineage.of_node(node)
    sources = [source for source in map(project.codebase.node, selected.open_at) if source]
    stored, *others = yield [project.write.columns_of(each) for each in (node, *sources)]
    available = {*selected.named, *(name for values in others for name in lower_names(values))}
    columns = _unwatched(snapshot, watched, [n for n in lower_names(stored) if n in available])
    if not columns:
        lead.settle(0)
        return
    lead.proof = _stale_rows(snapshot, watched, columns)
    lead.settle(number((yield [lead.proof])[0]))
    lead.test = snippets.failing_above_zero(project, node, "matches_its_source", lead.proof)
    lead.summary = _summary(node, watched, columns)
    if lead.count and 1 < len(columns) <= 8:
        counts = yield [_stale_rows(snapshot, watched, [column]) for column in columns]
        lead.summary = _summary(node, watched, [c for c, values in zip(columns, counts, strict=True) if number(values)])
