"""One incident, one diagnosis."""

import re
from collections.abc import Hashable

from dbt_why.locate.scene import Scene
from dbt_why.trace.trail import Trail

_VARYING = re.compile(r"^\s*line \d+:.*(?:\n\s*\^+)?|\b[0-9a-f]{8}-[0-9a-f-]{20,}|\d+", re.MULTILINE)
# A name that does not exist is one fault, however many nodes use it.
_SHARED_NAMES = {
    "missing-relation": ("schema", "database", "relation"),
    "unknown-function": ("function",),
    "undefined-macro": ("macro",),
    "missing-var": ("var",),
    "missing-ref": ("table", "ref"),
    "packages": ("package",),
    "stale-view": ("relation",),
}


def group(trails: list[Trail]) -> list[list[Trail]]:
    groups: dict[Hashable, list[Trail]] = {}
    for trail in trails:
        groups.setdefault((trail.scene.cause.entry.id, _incident(trail)), []).append(trail)
    return list(groups.values())


def wording(scene: Scene, *without: str) -> str:
    """The message without what differs between nodes that fail alike: the node's name, positions and ids."""
    text = (scene.failure.message.text or scene.failure.outcome.reading).lower()
    for name in (*without, scene.failure.outcome.name or ""):
        text = text.replace(name.lower(), "") if len(name) > 3 else text
    return " ".join(_VARYING.sub("", text).split())[:600]


def _incident(trail: Trail) -> Hashable:
    scene, entry = trail.scene, trail.scene.cause.entry
    if trail.culprit:
        about = "" if trail.culprit.startswith("macro.") or not trail.culprit_spot else str(trail.culprit_spot)
        return trail.culprit, about or (
            trail.subject if entry.id == "missing-column" and not trail.culprit.startswith("macro.") else ""
        )
    if trail.unbuilt:
        return tuple(trail.unbuilt)
    if name := scene.value(*_SHARED_NAMES.get(entry.id, ())):
        return name.lower()
    if entry.id == "connection-failed":  # one outage is worded differently by each query that it meets
        return scene.cause.retry[0] == "no"
    if entry.id == "permission-denied":  # one revoked grant names another relation for each node
        return wording(scene, scene.last_name("relation", "table"))
    if entry.group == "warehouse":
        return scene.cause.signature.pattern if scene.cause.signature else wording(scene)
    if entry.id == "stale-source":
        return (scene.failure.outcome.name or "").partition(".")[0]
    if scene.spot and scene.spot.source.owner != scene.id:
        return str(scene.spot), scene.spot.column
    if entry.id == "unknown" or scene.cause.confidence == "guess":
        return wording(scene) or trail
    return trail
