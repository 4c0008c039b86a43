"""Split a rebuild into commands, so that --full-refresh reaches only the nodes that the user gave it to."""

from collections.abc import Collection
from dataclasses import dataclass
from graphlib import TopologicalSorter

from dbt_why.runs.artifacts.manifest import Manifest
from dbt_why.runs.run import kind_of


@dataclass(frozen=True)
class Stage:
    nodes: list[str]
    refreshes: bool


def keeps_state(manifest: Manifest, unique_id: str) -> bool:
    """Whether a full refresh does more to the node than a plain run does."""
    node = manifest.get(unique_id) if kind_of(unique_id) in ("model", "seed") else None
    return node is not None and node.materialized not in ("table", "view", "ephemeral")


def stages(manifest: Manifest, ids: list[str], selected: Collection[str]) -> list[Stage]:
    """Order `ids` into stages that take turns: without --full-refresh, then with it for the `selected`."""
    wanted = set(ids)
    parents = {unique_id: manifest.parents(unique_id) for unique_id in (*ids, *manifest.ancestors(*ids))}
    numbers: dict[str, int] = {}
    for unique_id in TopologicalSorter(parents).static_order():
        number = max((numbers[parent] for parent in parents[unique_id]), default=0)
        if unique_id in wanted and keeps_state(manifest, unique_id) and _refreshes(number) != (unique_id in selected):
            number += 1
        numbers[unique_id] = number
    found = sorted({numbers[unique_id] for unique_id in ids})
    return [Stage([i for i in ids if numbers[i] == number], _refreshes(number)) for number in found]


def _refreshes(number: int) -> bool:
    return number % 2 == 1
