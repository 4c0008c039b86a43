"""The part of dbt's selector syntax that an audit needs."""

import re
import sys
from collections.abc import Callable
from fnmatch import fnmatch

from dbt_why.errors import UnusableInput
from dbt_why.runs.artifacts.manifest import Manifest
from dbt_why.runs.artifacts.node import Node

_TERM = re.compile(r"(?P<above>\d{0,9}\+)?(?:(?P<method>[a-z_.]+):)?(?P<value>[^+@]+)(?P<below>\+\d{0,9})?", re.ASCII)


def selected(manifest: Manifest, nodes: list[Node], select: list[str], exclude: list[str]) -> list[Node]:
    wanted = set() if select else {node.unique_id for node in nodes}
    for word in " ".join(select).split():
        if not (ids := _word(manifest, nodes, word)):
            raise _no_match(word)
        wanted |= ids
    for word in " ".join(exclude).split():
        wanted -= _word(manifest, nodes, word)
    found = [node for node in nodes if node.unique_id in wanted]
    if select and not found:
        raise _no_match(" ".join(select))
    return found


def _no_match(selector: str) -> UnusableInput:
    return UnusableInput(f"--select {selector} matches no node; check the name, or run dbt parse")


def _word(manifest: Manifest, nodes: list[Node], word: str) -> set[str]:
    return set.intersection(*(_term(manifest, nodes, part) for part in word.split(",")))


def _term(manifest: Manifest, nodes: list[Node], text: str) -> set[str]:
    match = _TERM.fullmatch(text)
    if not match or match["method"] not in (None, "tag", "path", "source", "config.materialized"):
        raise UnusableInput(
            f"cannot select by {text}; use a name, a folder, tag:, path:, source: or config.materialized:, with +"
        )
    pattern, method = match["value"].rstrip("/"), match["method"]
    ids = {node.unique_id for node in nodes if any(fnmatch(name, pattern) for name in _names(node, method))}
    return _widened(ids, match["above"], manifest.parents) | _widened(ids, match["below"], manifest.children)


def _widened(ids: set[str], operator: str | None, step: Callable[[str], list[str]]) -> set[str]:
    """The ids and what `+` adds to them: all of the graph in that direction, or with a number that many edges."""
    edges = 0 if operator is None else int(operator.strip("+") or sys.maxsize)
    found, frontier = set(ids), ids
    while frontier and edges:
        frontier = {neighbour for unique_id in frontier for neighbour in step(unique_id)} - found
        found |= frontier
        edges -= 1
    return found


def _names(node: Node, method: str | None) -> list[str]:
    parts = (node.file or "").split("/")
    paths = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
    if method == "source":
        return [node.source_name, f"{node.source_name}.{node.name}"] if node.source_name else []
    if method == "tag":
        return [str(tag) for tag in node.tags] if isinstance(node.tags, list) else []
    if method == "config.materialized":
        return [node.materialized or ""]
    return paths if method else [node.name, node.unique_id, node.unique_id.partition(".")[2], *paths, *parts[1:]]
