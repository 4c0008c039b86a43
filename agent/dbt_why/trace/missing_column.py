"""Why a column is missing: a setting, a relation older than its code, a loss upstream, a typo or a source."""

import re

from sqlglot import exp

from dbt_why.artifacts.run import PASSED, name_of
from dbt_why.code import jinja
from dbt_why.code.sketch import UNKNOWN
from dbt_why.sql.columns import Column, Columns
from dbt_why.text import listed
from dbt_why.trace.lost_column import definers_of, reader_edits, trace_lost_column
from dbt_why.trace.trail import Context, Trail

_OFFERED = re.compile(r"(?:Candidate bindings|Did you mean|Perhaps you meant|Available are)(.*)", re.IGNORECASE)
_MERGE_ALIAS = "dbt_internal_"


def trace_missing_column(trail: Trail, context: Context) -> None:
    scene = trail.scene
    reference = scene.part if isinstance(scene.part, exp.Column) else None
    trail.subject = name = (reference.name if reference else scene.last_name("column")).lower()
    if not name or _in_generated_sql(trail, context):
        return
    seen = scene.lineage.visible(scene.model, reference) if scene.model and reference else Columns({}, [UNKNOWN])
    if name in seen.named:
        _not_rebuilt(trail, context, seen.named[name])
    elif not _reads_another_parent(trail, context, name) and not trace_lost_column(trail, context, seen, name):
        _misspelt_or_outside(trail, context, seen, name)


def _in_generated_sql(trail: Trail, context: Context) -> bool:
    """A merge names the columns of the existing table and of the settings. Which one it missed tells the cause."""
    scene = trail.scene
    keeps_rows = scene.node is not None and scene.node.materialized in ("incremental", "snapshot")
    generated = scene.origin is not None and scene.origin.is_generated
    if (
        not scene.node
        or not keeps_rows
        or not (generated or scene.last_name("qualifier").lower().startswith(_MERGE_ALIAS))
    ):
        return False
    if scene.spot:
        trail.recast(context, "missing-column", "certain")
        trail.summary = f"{trail.name}'s config names a column {trail.subject} that it does not have"
        meant = trail.suggest(trail.subject, scene.lineage.of_node(scene.node).named, scene.spot)
        trail.fix = f"did you mean {meant}?" if meant else "name one of the model's own columns in the config"
    elif scene.cause.entry.id == "missing-column":
        trail.recast(context, "incremental-schema-change", "likely")
    return True


def _reads_another_parent(trail: Trail, context: Context, name: str) -> bool:
    """The node's own ref was changed, from a parent that has the column to one that lacks it."""
    scene, manifest = trail.scene, trail.scene.codebase.manifest
    old = context.baseline.then.source(scene.id) if context.baseline and scene.id else None
    if not old or not scene.own or not manifest:
        return False
    then, now = ({n for call in jinja.calls(text, "ref") for n in call.arguments[-1:]} for text in (old, scene.own))
    dropped, added = then - now, sorted(now - then)
    if not dropped or len(added) != 1:
        return False
    parents = manifest.nodes(i for i in manifest.ids("model", "seed", "snapshot") if name_of(i) in dropped)
    had = next((parent for parent in parents if name in scene.lineage.of_node(parent).named), None)
    if not had:
        return False
    trail.subject = added[0]
    trail.summary = f"{trail.name} now refs {added[0]} in place of {had.name}, and {added[0]} has no {name}"
    trail.fix = f"ref {had.name} again, or stop reading {name}"
    return True


def _not_rebuilt(trail: Trail, context: Context, column: Column) -> None:
    """The code returns the column, so a relation in the warehouse is older than the code."""
    scene = trail.scene
    alias = column.expression.args.get("alias") if column.expression else None
    if alias and alias.quoted and alias.name not in (alias.name.lower(), alias.name.upper()):
        trail.blame(column.node.unique_id, column.model.spot(alias) if column.model else None)
        trail.summary = f'{column.node.name} quotes the name "{alias.name}", so {column.name} no longer finds it'
        trail.fix = f"take the quotes off in {column.node.name}, or quote the name in {trail.reader} too"
        return
    built = {outcome.id for outcome in context.run.outcomes if outcome.status in PASSED}
    between = [
        node for node in scene.codebase.parents(scene.id or "") if column.name in scene.lineage.of_node(node).named
    ]
    for node in (*between, column.node):
        ignores = node.materialized == "incremental" and node.setting("on_schema_change") in (None, "ignore")
        if node.unique_id == scene.id or node.materialized == "ephemeral":
            continue
        if ignores:
            trail.summary = f"{node.name} selects {column.name}, but is incremental and never added it to its table"
            trail.fix = f"set on_schema_change='append_new_columns' on {node.name}; its existing rows stay null"
        elif node.unique_id not in built:
            trail.summary = f"{node.name}'s code has {column.name}, but this run did not rebuild {node.name}"
            trail.fix = f"build {node.name} before {trail.name}"
        else:
            continue
        trail.blame(node.unique_id)
        trail.unbuilt.append(node.unique_id)
        scene.cause.confidence = "likely"
        return


def _misspelt_or_outside(trail: Trail, context: Context, seen: Columns, name: str) -> None:
    scene = trail.scene
    offered = [word for line in _OFFERED.findall(scene.raw_message) for word in re.findall(r"(\w+)(?![\w.])", line)]
    offered = [word for word in offered if word.lower() not in ("the", "column", "one", "following", "reference")]
    if scene.origin and scene.origin.is_side_statement and scene.node:
        seen = scene.lineage.of_node(scene.node)
    meant = trail.suggest(
        name, list(seen.named) if seen.named and not seen.open_at else [*seen.named, *offered], scene.spot
    )
    if meant and trail.edits and scene.model:
        trail.edits = list(reader_edits(trail, name, meant, keep_output=False)) or trail.edits
    outside = [
        node for node in map(scene.codebase.node, dict.fromkeys(seen.open_at)) if node and node.unique_id != scene.id
    ]
    if len(outside) == 1 and not context.is_new(scene.spot):
        node = outside[0]
        kind = "the source" if node.resource_type == "source" else f"project {node.package_name}'s"
        if node.resource_type == "source" or not scene.codebase.is_own(node):
            trail.summary = f"{trail.reader} reads {name}, which {kind} {name_of(node.unique_id)} does not have"
            trail.fix = f"the trail leaves this project at {name_of(node.unique_id)}: check its columns with its owner"
            trail.fix += f"; the nearest is {meant}" if meant else ""
            return
    definers = definers_of(trail, seen)
    if len(definers) == 1 and not seen.open_at:
        trail.summary = f"{trail.reader} reads {name}, which {definers[0].name} does not return"
        trail.fix = f"use one of its columns: {listed(list(seen.named), 8)}"
    elif meant:
        trail.summary = f"{trail.reader} reads a column {name} that its input does not have"
    if meant:
        trail.fix = f"did you mean {meant}?"
