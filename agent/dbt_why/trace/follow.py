"""Follow one failure from its symptom to its root cause."""

import time
from collections.abc import Callable
from dataclasses import replace

from dbt_why.artifacts.run import kind_of
from dbt_why.artifacts.verdict import KILLED
from dbt_why.locate.locate import locate
from dbt_why.locate.scene import Scene
from dbt_why.playbook.classify import Cause
from dbt_why.playbook.match import best_match
from dbt_why.trace import graph, names, types
from dbt_why.trace.duplicates import trace_duplicates
from dbt_why.trace.failed_tests import trace_failed_test
from dbt_why.trace.impact import tested_models
from dbt_why.trace.missing_column import trace_missing_column
from dbt_why.trace.slips import explain_slip
from dbt_why.trace.trail import Context, Trail

_LONGEST_QUERY_SECONDS = 12 * 3600


def follow(scene: Scene, context: Context) -> Trail:
    if trail := _in_the_tested_model(scene, context):
        return trail
    locate(scene, context.is_new)
    trail = Trail(scene)
    for step in _STEPS.get(scene.cause.entry.id, ()):
        step(trail, context)
    explain_slip(trail, context)
    if not trail.culprit and not trail.summary:
        _blame_changed_macro(trail, context)
    if not trail.culprit and scene.cause.entry.group != "warehouse":
        _blame_the_text(trail, context)
    return trail


def _in_the_tested_model(scene: Scene, context: Context) -> Trail | None:
    """A unit test runs before its model, so it is the first to meet a fault in the model's own SQL."""
    inner = scene.failure.message.for_matching.partition("check the data types.")[2]
    model = next(iter(tested_models(scene.codebase, scene.node)), None) if scene.node and inner else None
    match = best_match(context.playbook, inner, scene.codebase.adapter) if model else None
    if not model or not match or match.entry.group != "sql":
        return None
    edited = any(map(context.changed, [model.unique_id, *scene.codebase.macros_used(model.unique_id)]))
    if match.entry.id in ("type-mismatch", "missing-relation") and not edited:
        return None  # a fixture's types, or an input that the test lacks
    outcome = replace(scene.failure.outcome, id=model.unique_id, name=model.name, kind="model", path=model.file)
    cause = Cause(match.entry, "likely", match.signature, match.values)
    trail = follow(Scene(replace(scene.failure, outcome=outcome, node=model), cause, scene.lineage), context)
    if not trail.scene.spot:
        return None
    scene.spot, scene.cause = trail.scene.spot, trail.scene.cause
    summary = trail.summary or scene.cause.summary(model.name)
    return replace(trail, scene=scene, culprit=trail.culprit or model.unique_id, summary=summary)


def _only_edit(trail: Trail, context: Context) -> None:
    """A parser can read on for lines past a fault. If one line is all that changed, the fault is there."""
    scene, baseline = trail.scene, context.baseline
    if not baseline or not scene.id or not scene.spot or context.is_new(scene.spot):
        return
    inlined = [scene.id, *(p.unique_id for p in scene.codebase.parents(scene.id) if p.materialized == "ephemeral")]
    texts = dict.fromkeys([*inlined, *(macro for node in inlined for macro in scene.codebase.macros_used(node))])
    hunks = [hunk for unique_id in texts for hunk in baseline.hunks(unique_id)]
    if len(hunks) == 1 and len(hunks[0].added) == 1 and hunks[0].source.owner == scene.spot.source.owner:
        line = hunks[0].source.line(hunks[0].line)
        if line and line.start < scene.spot.start and baseline.is_last_good_run:
            scene.spot = replace(line, called_from=scene.spot.called_from)


def _may_be_running(trail: Trail, context: Context) -> None:
    """A log that stops looks the same while a long query is still going."""
    files = context.run.files
    if trail.scene.failure.outcome.reading != KILLED or not files.log or not files.in_place or files.job:
        return
    if time.time() - files.log.stat().st_mtime < _LONGEST_QUERY_SECONDS:
        at = f"in {trail.name}" if trail.scene.failure.outcome.name else "before its end"
        trail.summary = f"the log stops {at}: dbt was killed, or is still running"
        trail.fix = f"make sure that dbt is not still running; if it is not, {trail.scene.cause.fix(trail.name)}"


def _blame_changed_macro(trail: Trail, context: Context) -> None:
    """A call that used to work, or a syntax error after a macro's output, where only the macro has changed."""
    scene = trail.scene
    if (
        scene.cause.entry.id not in ("macro-error", "sql-syntax")
        or context.changed(scene.id)
        or context.is_new(scene.spot)
    ):
        return
    if scene.spot and scene.spot.source.owner not in (None, scene.id) and context.changed(scene.spot.source.owner):
        return
    called = scene.last_name("macro").removeprefix("dbt_macro__")
    used = [f"macro.{scene.codebase.project}.{called}"] if called else scene.node.macros if scene.node else []
    if len(changed := [macro for macro in used if context.changed(macro)]) == 1:
        trail.blame(changed[0])


def _blame_the_text(trail: Trail, context: Context) -> None:
    """The failing text belongs to a macro, an ephemeral parent or a view."""
    scene = trail.scene
    spot, owner = scene.spot, scene.spot.source.owner if scene.spot else None
    if not spot or not owner or owner == scene.id or not scene.failure.outcome.name:
        return
    # A sound macro can be handed a bad row or a wrong argument.
    blameless = kind_of(owner) == "macro" and (
        scene.cause.entry.group == "data" or scene.cause.entry.id == "type-mismatch" or context.is_new(spot.called_from)
    )
    if blameless and spot.called_from and not context.is_new(spot):
        scene.spot, owner = spot.called_from, spot.called_from.source.owner
    trail.blame(owner)
    if trail.culprit and not trail.summary:
        trail.summary = scene.cause.summary(trail.reader)


_STEPS: dict[str, tuple[Callable[[Trail, Context], None], ...]] = {
    "missing-column": (trace_missing_column,),
    "incremental-schema-change": (trace_missing_column, types.trace_schema_change),
    "sql-syntax": (_only_edit,),
    "type-mismatch": (types.trace_type_mismatch,),
    "contract-mismatch": (types.trace_contract,),
    "missing-relation": (graph.trace_missing_relation,),
    "dag-cycle": (graph.trace_cycle,),
    "missing-ref": (names.trace_missing_ref,),
    "undefined-macro": (names.trace_undefined_macro,),
    "access-violation": (names.trace_access,),
    "missing-var": (names.trace_missing_var,),
    "hidden-dependency": (names.trace_hidden_dependency,),
    "invalid-config": (names.trace_materialization,),
    "cancelled": (_may_be_running,),
    "unit-test-setup": (names.trace_unit_test_setup,),
    "duplicate-key": (trace_duplicates,),
    "merge-duplicate-keys": (trace_duplicates,),
    "null-values": (trace_failed_test,),
    "unexpected-values": (trace_failed_test,),
    "orphan-keys": (trace_failed_test,),
    "custom-test-failed": (trace_failed_test,),
    "unit-test-mismatch": (trace_failed_test,),
}
