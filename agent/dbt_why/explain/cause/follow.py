"""Follow one failure from its symptom to its root cause, in the way that its playbook entry names."""

import time
from collections.abc import Callable
from dataclasses import replace

from dbt_why.base import wordings
from dbt_why.explain.cause import graph, names, types
from dbt_why.explain.cause.duplicates import trace_duplicates
from dbt_why.explain.cause.explanation import Context, Explanation
from dbt_why.explain.cause.missing_column import in_generated_sql, trace_missing_column
from dbt_why.explain.cause.root import find_root
from dbt_why.explain.cause.slips import explain_slip
from dbt_why.explain.clues import Clues, FailedCode
from dbt_why.explain.impact import tested_models
from dbt_why.explain.locate.locate import locate
from dbt_why.playbook.classify import Cause
from dbt_why.playbook.match import best_match
from dbt_why.runs.run import kind_of

_LONGEST_QUERY_SECONDS = 12 * 3600


def follow(clues: Clues, context: Context) -> Explanation:
    if found := _in_the_tested_model(clues, context):
        return found
    located = replace(clues, location=locate(clues, context.is_new))
    tracer = _TRACERS.get(located.entry.trace)
    found = tracer(located, context) if tracer else Explanation(located)
    found = explain_slip(found, context) or found
    if not found.culprit and found.clues.entry.group != "warehouse":
        found = _blame_the_text(found, context)
    return find_root(found, context, clues.cause)


def _in_the_tested_model(clues: Clues, context: Context) -> Explanation | None:
    """A unit test runs before its model, so it is the first to meet a fault in the model's own SQL."""
    inner = wordings.find("cause.error_in_tested_model", clues.failed.message.for_matching)
    model = next(iter(tested_models(clues.codebase, clues.node)), None) if clues.node and inner else None
    match = best_match(context.playbook, inner["error"], clues.codebase.adapter) if model and inner else None
    if not model or not match or match.entry.group != "sql":
        return None
    edited = any(map(context.changed, [model.unique_id, *clues.codebase.macros_used(model.unique_id)]))
    if "fixture" in match.entry.traits and not edited:
        return None
    outcome = replace(clues.failed.outcome, id=model.unique_id, name=model.name, kind="model", path=model.file)
    code = FailedCode(replace(clues.failed, outcome=outcome, node=model), clues.code.project)
    found = follow(Clues(code, Cause(match.entry, "likely", match.signature, match.values)), context)
    if not found.clues.spot:
        return None
    return replace(
        found,
        clues=replace(clues.at(found.clues.spot), cause=found.clues.cause),
        culprit=found.culprit or model.unique_id,
        summary=found.summary or found.clues.cause.summary(model.name),
    )


def _may_be_running(clues: Clues, context: Context) -> Explanation:
    """A log that stops looks the same while a long query is still going."""
    files = context.run.files
    if clues.failed.outcome.reading_kind != "killed" or not files.log or not files.in_place or files.job:
        return Explanation(clues)
    if time.time() - files.log.stat().st_mtime >= _LONGEST_QUERY_SECONDS:
        return Explanation(clues)
    at = f"in {clues.name}" if clues.failed.outcome.name else "before its end"
    return Explanation(
        clues,
        summary=f"the log stops {at}: dbt was killed, or is still running",
        fix=f"make sure that dbt is not still running; if it is not, {clues.cause.fix(clues.name)}",
    )


def _blame_the_text(found: Explanation, context: Context) -> Explanation:
    """Blame the macro, ephemeral parent or view that the failing text belongs to."""
    clues, spot = found.clues, found.clues.spot
    owner = spot.source.owner if spot else None
    if not spot or not owner or owner == clues.id or not clues.failed.outcome.name:
        return found
    # A sound macro can be handed a bad row or a wrong argument.
    handed = clues.entry.group == "data" or clues.entry.trace == "type" or context.is_new(spot.called_from)
    if kind_of(owner) == "macro" and handed and spot.called_from and not context.is_new(spot):
        clues, owner = clues.at(spot.called_from), spot.called_from.source.owner
    blamed = replace(found, clues=clues).blaming(owner)
    if blamed.culprit and not blamed.summary:
        return replace(blamed, summary=clues.cause.summary(clues.reader))
    return blamed


def _schema_change(clues: Clues, context: Context) -> Explanation:
    return types.trace_schema_change(in_generated_sql(clues, context) or trace_missing_column(clues, context))


_TRACERS: dict[str | None, Callable[[Clues, Context], Explanation]] = {
    "column": lambda clues, context: in_generated_sql(clues, context) or trace_missing_column(clues, context),
    "schema-change": _schema_change,
    "type": types.trace_type_mismatch,
    "contract": types.trace_contract,
    "relation": graph.trace_missing_relation,
    "cycle": graph.trace_cycle,
    "ref": names.trace_missing_ref,
    "macro": names.trace_undefined_macro,
    "access": names.trace_access,
    "var": names.trace_missing_var,
    "dependency": names.trace_hidden_dependency,
    "config": names.trace_materialization,
    "stop": _may_be_running,
    "unit-test": names.trace_unit_test_setup,
    "duplicates": trace_duplicates,
}
