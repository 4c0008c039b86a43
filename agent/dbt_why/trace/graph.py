"""Faults in the DAG itself: a parent that was never built, and the edge that closed a cycle."""

import re

from sqlglot import exp

from dbt_why.artifacts.progress import UNIQUE_ID
from dbt_why.artifacts.run import FAILED, PASSED, name_of
from dbt_why.code import jinja
from dbt_why.code.source import Source, Spot
from dbt_why.trace.standing import Standing
from dbt_why.trace.trail import Context, Trail

_LAYERS = (("stg", "base", "staging", "src"), ("int", "intermediate"), ("dim", "fct", "fact", "marts"), ("rpt", "agg"))


def trace_missing_relation(trail: Trail, context: Context) -> None:
    scene = trail.scene
    name = scene.part.name if isinstance(scene.part, exp.Table) else scene.last_name("relation", "table")
    trail.subject = name = name.lower()
    parents = [node for node in scene.codebase.parents(scene.id or "") if node.table.lower() == name]
    schema = scene.part.db.lower() if isinstance(scene.part, exp.Table) else None
    parent = next((node for node in parents if schema in (None, (node.schema or "").lower())), None)
    if not parent and schema and parents and context.run.invocation.options.get("defer"):
        parent = parents[0]
    statuses = {outcome.id: outcome.status for outcome in context.run.outcomes}
    if parent is None and not scene.node:
        # Only a manifest shows whether the relation is a parent. A ref in the file, or a layer's prefix, suggests it.
        if _refs(scene.own, name):
            trail.recast(context, "unbuilt-upstream", "likely")
        elif _layer(name) >= 0:
            scene.cause.confidence = "likely"
    if parent is None:
        ctes = [cte.alias for cte in scene.model.query.find_all(exp.CTE)] if scene.model and not schema else []
        if meant := trail.suggest(name, ctes, scene.spot):
            trail.summary = f"{trail.reader} selects from {name}, which is neither a table nor one of its CTEs"
            trail.fix = f"did you mean {meant}?"
    elif parent.resource_type == "source" or not scene.codebase.is_own(parent):
        trail.fix = f"the trail leaves this project at {name_of(parent.unique_id)}: {scene.cause.fix(trail.name)}"
    elif statuses.get(parent.unique_id) not in PASSED:
        trail.recast(context, "unbuilt-upstream", scene.cause.confidence)
        failed = statuses.get(parent.unique_id) in FAILED
        trail.blame(parent.unique_id if failed else None)
        trail.unbuilt.append(parent.unique_id)
        why = "failed" if failed else "was not selected"
        trail.summary = f"{trail.name} reads {parent.name}, which {why} and does not exist in this target"
        trail.fix = f"build {parent.name} first, or --defer to a target that has it"
        if not failed and (rebuilt := Standing(scene.codebase, context.before).dropped_by(parent.unique_id)):
            trail.summary = f"{trail.name} reads the view {parent.name}, which a rebuild of {name_of(rebuilt)} dropped"
            trail.fix = f"build {parent.name} again, and select {name_of(rebuilt)}+ whenever you rebuild it"


def trace_cycle(trail: Trail, context: Context) -> None:
    scene = trail.scene
    ids = list(dict.fromkeys(re.findall(UNIQUE_ID, scene.raw_message)))
    edges = [(child, parent, spot) for child in ids for parent in ids if (spot := _ref_to(trail, child, parent))]
    before = context.baseline.then if context.baseline else None
    new = [edge for edge in edges if before and not _refs(before.source(edge[0]), edge[1])]
    backward = [edge for edge in edges if 0 <= _layer(edge[0]) < _layer(edge[1])]
    closing = new if len(new) == 1 else backward
    loop = " → ".join(map(name_of, [*ids, *ids[:1]]))
    if len(closing) == 1:
        child, parent, scene.spot = closing[0]
        trail.subject = name_of(parent)
        verb = "closed" if closing is new else "runs against the layers in"
        trail.summary = f"{name_of(child)}'s ref to {name_of(parent)} {verb} the cycle {loop}"
        trail.fix = f"remove that ref; if {name_of(child)} needs those rows, move them to a parent that both read"
    elif ids:
        scene.suspects = [spot for _, _, spot in edges]
        trail.summary = f"the refs form a cycle: {loop}"


def _ref_to(trail: Trail, child: str, parent: str) -> Spot | None:
    codebase = trail.scene.codebase
    return _refs(codebase.source(child) or codebase.find_file(f"{name_of(child)}.sql"), parent)


def _refs(source: Source | None, parent: str) -> Spot | None:
    calls = jinja.calls(source, "ref") if source else []
    return next((string.whole for call in calls for _, string in call.strings if string.body == name_of(parent)), None)


def _layer(unique_id: str) -> int:
    return next((rank for rank, prefixes in enumerate(_LAYERS) if name_of(unique_id).split("_")[0] in prefixes), -1)
