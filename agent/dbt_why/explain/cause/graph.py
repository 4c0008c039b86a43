"""Faults in the DAG itself: a parent that was never built, and the edge that closed a cycle."""

import re
from dataclasses import replace

from sqlglot import exp

from dbt_why.explain.cause.explanation import Context, Explanation
from dbt_why.explain.cause.spelling import with_suggestion
from dbt_why.explain.clues import Clues
from dbt_why.explain.relations import Relations
from dbt_why.project.code import jinja
from dbt_why.project.code.source import Source, Spot
from dbt_why.runs.artifacts.node import Node
from dbt_why.runs.log.progress import UNIQUE_ID
from dbt_why.runs.run import FAILED, PASSED, name_of

_LAYERS = (("stg", "base", "staging", "src"), ("int", "intermediate"), ("dim", "fct", "fact", "marts"), ("rpt", "agg"))


def trace_missing_relation(clues: Clues, context: Context) -> Explanation:
    table = clues.part if isinstance(clues.part, exp.Table) else None
    name = (table.name if table else clues.last_name("relation", "table")).lower()
    schema = table.db.lower() if table else None
    parents = [node for node in clues.codebase.parents(clues.id or "") if node.table.lower() == name]
    parent = next((node for node in parents if schema in (None, (node.schema or "").lower())), None)
    if not parent and schema and parents and context.run.invocation.options.get("defer"):
        parent = parents[0]
    if parent is None:
        return _no_parent(clues, context, name, schema)
    if parent.resource_type == "source" or not clues.codebase.is_own(parent):
        fix = f"the trail leaves this project at {name_of(parent.unique_id)}: {clues.cause.fix(clues.name)}"
        return Explanation(clues, name, fix=fix)
    return _unbuilt(clues, context, name, parent)


def _no_parent(clues: Clues, context: Context, name: str, schema: str | None) -> Explanation:
    # Only a manifest shows whether the relation is a parent. A ref in the file, or a layer's prefix, suggests it.
    if not clues.node and _ref_in(clues.own, name):
        clues = context.recast(clues, "unbuilt-upstream", "likely")
    elif not clues.node and _layer(name) >= 0:
        clues = clues.only_likely()
    ctes = [cte.alias for cte in clues.model.query.find_all(exp.CTE)] if clues.model and not schema else []
    found = with_suggestion(Explanation(clues, name), name, ctes)
    if not found.suggestion:
        return found
    return replace(found, summary=f"{clues.reader} selects from {name}, which is neither a table nor one of its CTEs")


def _unbuilt(clues: Clues, context: Context, name: str, parent: Node) -> Explanation:
    status = {outcome.id: outcome.status for outcome in context.run.outcomes}.get(parent.unique_id)
    if status in PASSED:
        return Explanation(clues, name)
    failed = status in FAILED
    if not failed and (rebuilt := Relations(clues.codebase, context.before).dropped_by(parent.unique_id)):
        summary = f"{clues.name} reads the view {parent.name}, which a rebuild of {name_of(rebuilt)} dropped"
        fix = f"build {parent.name} again, and select {name_of(rebuilt)}+ whenever you rebuild it"
    else:
        why = "failed" if failed else "was not selected"
        summary = f"{clues.name} reads {parent.name}, which {why} and does not exist in this target"
        fix = f"build {parent.name} first, or --defer to a target that has it"
    recast = context.recast(clues, "unbuilt-upstream", clues.cause.confidence)
    return Explanation(recast, name, summary, fix, unbuilt=[parent.unique_id]).blaming(
        parent.unique_id if failed else None
    )


def trace_cycle(clues: Clues, context: Context) -> Explanation:
    ids = list(dict.fromkeys(re.findall(UNIQUE_ID, clues.raw_message)))
    if not ids:
        return Explanation(clues)
    edges = [(child, parent, spot) for child in ids for parent in ids if (spot := _ref_to(clues, child, parent))]
    before = context.baseline.then if context.baseline else None
    new = [edge for edge in edges if before and not _ref_in(before.source(edge[0]), edge[1])]
    closing = new if len(new) == 1 else [edge for edge in edges if 0 <= _layer(edge[0]) < _layer(edge[1])]
    loop = " → ".join(map(name_of, [*ids, ids[0]]))
    if len(closing) != 1:
        location = replace(clues.location, suspects=[spot for _, _, spot in edges])
        return Explanation(replace(clues, location=location), summary=f"the refs form a cycle: {loop}")
    child, parent, spot = closing[0]
    verb = "closed" if closing is new else "runs against the layers in"
    return Explanation(
        clues.at(spot),
        name_of(parent),
        summary=f"{name_of(child)}'s ref to {name_of(parent)} {verb} the cycle {loop}",
        fix=f"remove that ref; if {name_of(child)} needs those rows, move them to a parent that both read",
    )


def _ref_to(clues: Clues, child: str, parent: str) -> Spot | None:
    return _ref_in(clues.codebase.source(child) or clues.codebase.find_file(f"{name_of(child)}.sql"), parent)


def _ref_in(source: Source | None, parent: str) -> Spot | None:
    calls = jinja.calls(source, "ref") if source else []
    return next((string.whole for call in calls for _, string in call.strings if string.body == name_of(parent)), None)


def _layer(unique_id: str) -> int:
    return next((rank for rank, prefixes in enumerate(_LAYERS) if name_of(unique_id).split("_")[0] in prefixes), -1)
