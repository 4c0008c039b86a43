"""A snapshot that tracks deletes took a partial load for a mass deletion."""

from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from dbt_why.audit import incremental, snippets
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.audit.snapshots import AuditedSnapshot, snapshot_of
from dbt_why.project.warehouse.session import Probe, number
from dbt_why.runs.artifacts.node import Node

_MASS = 0.4
"""The share of all keys that, deleted at one instant, is more likely a partial load than a clear-out."""
_RETURNED = 0.1
_AT_LEAST = 3


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    snapshot = snapshot_of(project, node)
    if not snapshot or snapshot.deletes == "ignore":
        return
    window = incremental.fixed_window(snapshot.model)
    # Keeping the current period alone, as `year = this year` does, is a choice of scope.
    recent = window if window and incremental.is_clocked(window) and not isinstance(window, exp.EQ) else None
    why = (
        "selects only recent rows, and closes each older row"
        if recent
        else "took a partial load for a deletion, and closed rows that exist"
    )
    proof = _largest_deletion(snapshot, returned=False)
    yield Lead(
        node,
        "likely" if recent else "possible",
        f"{node.name} tracks deletes and {why}",
        partial(snapshot.model.spot, recent)
        if recent
        else partial(project.setting_spot, node, "hard_deletes", "invalidate_hard_deletes"),
        proof,
        "keys closed at one instant",
        snippets.singular(
            project,
            node,
            "has_no_mass_deletion",
            f"select probed from ({proof}) as proof where probed > {_MASS} * ({_keys(snapshot)})",
        ),
        decisive=not recent,
        investigate=partial(_measure, snapshot),
    )


def _keys(snapshot: AuditedSnapshot) -> str:
    columns = snapshot.project.write.columns(snapshot.key)
    return snapshot.project.write.count(f"(select distinct {columns} from {snapshot.relation}) as each_key")


def _largest_deletion(snapshot: AuditedSnapshot, returned: bool) -> str:
    """A query for the most keys deleted at one instant; with `returned`, only those that came back."""
    start, end = "dbt_valid_from", "dbt_valid_to"
    later = (
        f"select 1 from {snapshot.relation} as later where {snapshot.project.write.same(snapshot.key, 'later', 'gone')}"
    )
    if snapshot.deletes == "new_record":
        instant, deleted = snapshot.meta(start, "gone"), snapshot.is_deleted("gone")
    else:
        instant = snapshot.meta(end, "gone")
        deleted = (
            f"not ({snapshot.is_open('gone')}) and not exists ({later} and {snapshot.meta(start, 'later')} = {instant})"
        )
    if returned:
        deleted += f" and exists ({later} and {snapshot.is_open('later')})"
    groups = f"select count(*) as n from {snapshot.relation} as gone where {deleted} group by {instant}"
    return f"select coalesce(max(n), 0) as probed from ({groups}) as deletions"


def _measure(snapshot: AuditedSnapshot, lead: Lead) -> Probe:
    assert lead.proof
    back = _largest_deletion(snapshot, returned=True)
    deleted, returned, keys = map(number, (yield [lead.proof, back, _keys(snapshot)]))
    if returned >= max(_AT_LEAST, _RETURNED * keys):
        lead.proof, lead.counts = back, "keys closed at one instant that came back"
        lead.settle(returned)
    else:
        lead.counts = f"keys closed at one instant, out of {keys:,}"
        lead.settle(deleted if deleted >= max(_AT_LEAST, _MASS * keys) else 0, "likely")
