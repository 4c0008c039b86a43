"""What a run was asked to do. A pass repairs a failure only if it did the same work."""

import json
from datetime import date, datetime
from typing import Any

from pydantic import BaseModel

from dbt_why.base.redact import redact
from dbt_why.history.checkout import branch_of
from dbt_why.history.identity import short_hash
from dbt_why.report import Report
from dbt_why.runs.artifacts.batches import EVERY_BATCH, Batch, joined
from dbt_why.runs.artifacts.decoding import parse_time
from dbt_why.runs.artifacts.options import WORKING_COMMANDS, from_command_line
from dbt_why.runs.run import PASSED, Invocation, Run


class Scope(BaseModel):
    """The target, vars, branch and batches of a run.

    None means that its files do not say, and agrees with any value.
    """

    target: str | None = None
    typed_target: str | None = None
    """Empty where the command left the target to the profile."""
    vars: str | None = None
    """A hash, since a value may be a secret."""
    branch: str | None = None
    """Empty for the default branch."""
    rehearsal: str = ""
    """For a run that did not load the real rows: `empty`, `sample`, or a command such as `compile`."""
    sample: str | None = None
    missing: dict[str, list[Batch]] = {}
    """The event time that each failed microbatch model was left without."""
    loaded: dict[str, list[Batch]] = {}
    """The event time that each incremental model loaded."""
    loaded_by_others: list[Batch] = []
    """The event time that holds for a model which `loaded` does not name."""

    def does_the_work_of(self, failed: "Scope") -> bool:
        """Whether a pass here says anything about a failure there. Batches are compared apart."""
        if self.rehearsal and (self.rehearsal != failed.rehearsal or not _agree(self.sample, failed.sample)):
            return False
        if self.target and failed.target:
            same_target = self.target == failed.target
        else:
            same_target = _agree(self.typed_target, failed.typed_target)
        return same_target and _agree(self.vars, failed.vars) and _agree(self.branch, failed.branch)

    def work(self) -> str:
        """A key that is the same for two failed runs which the same passes would repair."""
        return self.model_dump_json(exclude={"loaded", "loaded_by_others"})


def _agree(one: str | None, other: str | None) -> bool:
    return one is None or other is None or one == other


def scope_of(run: Run, report: Report, at: datetime) -> Scope:
    invocation, branch = run.invocation, branch_of(run.files, at)
    scope = Scope(branch=branch and redact(branch), rehearsal=rehearsal_of(invocation))
    if report.diagnoses and not report.rerun and all(diagnosis.stopped_the_run for diagnosis in report.diagnoses):
        return scope  # the command itself needs the fix, so the one that passes will differ from it
    options = invocation.options
    scope.target = report.run.target
    if _shows_its_flags(invocation):
        scope.typed_target = redact(str(options.get("target") or ""))
    if _shows_its_flags(invocation) or "vars" in options:
        scope.vars = short_hash(_plain(_parsed(options.get("vars") or {})))
    if sample := from_command_line(str(options.get("invocation_command") or "")).get("sample"):
        scope.sample = short_hash(sample)
    scope.missing = _missing(run)
    scope.loaded = _loaded(run)
    # With a manifest, a model that `loaded` does not name is no longer incremental, and was built whole.
    scope.loaded_by_others = [EVERY_BATCH] if run.manifest else _asked_for(options)
    return scope


def rehearsal_of(invocation: Invocation) -> str:
    """The command or flag by which a run passes without loading real rows, such as `compile` or `empty`; else ""."""
    command = invocation.command
    if command and (command not in WORKING_COMMANDS or command == "clone"):
        return command
    return next((flag for flag in ("empty", "sample") if flag in invocation.options), "")


def _shows_its_flags(invocation: Invocation) -> bool:
    """Whether the run's files record its flags."""
    # Console output shows none. `dbt retry` takes them from the run before, which only its results show.
    options = invocation.options
    if invocation.command == "retry":
        return options.get("which") not in (None, "retry")
    return any(name in options for name in ("which", "invocation_command", "typed"))


def _parsed(value: object) -> object:
    """The value of --vars as parsed YAML, or as it is if it does not parse."""
    # The log holds --vars as it was typed, and run_results.json as dbt parsed it.
    if not isinstance(value, str):
        return value
    import yaml

    try:
        return yaml.safe_load(value) or {}
    except (yaml.YAMLError, ValueError, RecursionError):
        return value


def _plain(value: object) -> object:
    """The value in a form that does not depend on the order of keys, or on whether a date was quoted."""
    if isinstance(value, dict):
        return sorted((str(key), json.dumps(_plain(item))) for key, item in value.items())
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return value.isoformat() if isinstance(value, date) else str(value)


def _missing(run: Run) -> dict[str, list[Batch]]:
    """The batches that each failed microbatch model was left without."""
    # A backfill that fails before its first batch lacks the whole range that it was given.
    found = {}
    for outcome in run.failures:
        node = run.manifest.get(outcome.id) if run.manifest else None
        is_microbatch = node is not None and node.setting("incremental_strategy") == "microbatch"
        if batches := outcome.failed_batches or (_range(run.invocation.options) if is_microbatch else []):
            found[outcome.id or outcome.name or ""] = joined(batches)
    return found


def _loaded(run: Run) -> dict[str, list[Batch]]:
    """The batches that each incremental model loaded: those that dbt reported, or else those that the flags asked
    for.
    """
    options = run.invocation.options
    found = {o.id or o.name or "": joined(o.loaded_batches) for o in run.outcomes if o.loaded_batches}
    passed = [outcome.id for outcome in run.outcomes if outcome.id and outcome.status in PASSED]
    for node in run.manifest.materialized_as("incremental", passed) if run.manifest else ():
        refresh = node.setting("full_refresh")
        if refresh or (refresh is None and "full_refresh" in options):
            found[node.unique_id] = _range(options) or [EVERY_BATCH]
        else:
            found.setdefault(node.unique_id, _range(options))
    return found


def _asked_for(options: dict[str, Any]) -> list[Batch]:
    return _range(options) or ([EVERY_BATCH] if "full_refresh" in options else [])


def _range(options: dict[str, Any]) -> list[Batch]:
    start, end = (parse_time(str(options.get(name) or "")) for name in ("event_time_start", "event_time_end"))
    return [(start, end)] if start and end else []
