"""Read a run's stored code: as a manifest, or as its difference from another run's."""

import json
from collections.abc import Callable, Mapping
from difflib import unified_diff
from typing import Any

import msgspec

from dbt_why.base.text import listed, shorten
from dbt_why.history.lazy import Lazy
from dbt_why.history.masks import is_masked, unmasked
from dbt_why.project.code.codebase import Codebase
from dbt_why.runs.artifacts.manifest import Manifest, reach
from dbt_why.runs.run import name_of

Nodes = Mapping[str, dict[str, Any]]

_CODE = ("raw_code", "raw_sql", "macro_sql")
_QUOTED_LINES = 2


def as_manifest(nodes: Nodes, today: Codebase) -> Manifest:
    return Manifest(Lazy(nodes, lambda unique_id: json.dumps(_restored(nodes[unique_id], today)).encode()))


def difference(old: dict[str, str], new: dict[str, str], fetch: Callable[[str], dict[str, Any]], node: str) -> str:
    """What changed in a node, its ancestors and their macros, or in anything where the node is not known."""
    before, after = Lazy(old, lambda i: fetch(old[i])), Lazy(new, lambda i: fetch(new[i]))

    def needs(unique_id: str) -> list[str]:
        edges = [side.get(unique_id, {}).get("depends_on", {}) for side in (before, after)]
        return [other for edge in edges for kind in ("nodes", "macros") for other in edge.get(kind) or [] if other]

    related = dict.fromkeys([node, *reach([node], needs)] if node in before else sorted({*before, *after}))
    # Version 0.1.0 stored no package's macros, so a package that one side lacks altogether is no change.
    one_sided = _packages(old) ^ _packages(new)
    involved = [i for i in related if old.get(i) != new.get(i) and i.rpartition(".")[0] not in one_sided]
    changed = {i: lines for i in involved if (lines := _changed_lines(before.get(i, {}), after.get(i, {})))}
    if not changed:
        return ""
    lines = [line for lines in changed.values() for line in lines]
    is_short = len(lines) <= _QUOTED_LINES and not any(i.startswith("seed.") for i in changed)
    shown = " ".join(f"`{line[0]} {shorten(line[1:], 70)}`" for line in lines) if is_short else ""
    return f"a change to {listed(list(map(name_of, changed)))}" + (f": {shown}" if shown else "")


def _packages(index: dict[str, str]) -> set[str]:
    """The packages whose macros are stored, each as `macro.NAME`."""
    return {unique_id.rpartition(".")[0] for unique_id in index if unique_id.startswith("macro.")}


def _changed_lines(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    old, new = _lines(unmasked(before, after)), _lines(unmasked(after, before))
    return [line for line in list(unified_diff(old, new, n=0))[2:] if line[0] in "-+"]


def _lines(node: dict[str, Any]) -> list[str]:
    text = next((node[key] for key in _CODE if key in node), "")
    settings = [f"{key}: {value}" for key, value in (node.get("unrendered_config") or {}).items()]
    seed = [str(node["checksum"])] if "checksum" in node else []
    return [*filter(None, map(str.strip, text.split("\n"))), *settings, *seed]


def _restored(node: dict[str, Any], today: Codebase) -> dict[str, Any]:
    if not is_masked(json.dumps(node)):
        return node
    now = today.node(node["unique_id"])
    source = today.source(node["unique_id"]) or today.file(node.get("original_file_path"))
    current = msgspec.to_builtins(now.as_dict()) if now else {}
    restored: dict[str, Any] = unmasked(node, current | dict.fromkeys(_CODE if source else (), source and source.body))
    return restored
