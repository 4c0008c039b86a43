"""Question a run that looks green, where the files that would show its failure may be cut or absent."""

import re

from dbt_why.base.text import listed
from dbt_why.errors import UnusableInput
from dbt_why.runs import verdict
from dbt_why.runs.artifacts.decoding import parse_time
from dbt_why.runs.artifacts.manifest import Manifest
from dbt_why.runs.artifacts.results import Results
from dbt_why.runs.log.logged import Logged, slices_with_id
from dbt_why.runs.log.transcript import TERSE_LEVELS
from dbt_why.runs.run import Outcome, Run

_NARROWING = ("select", "exclude", "selector", "resource_types", "exclude_resource_types")
_WITHOUT_AN_END = (*TERSE_LEVELS, "none")
_NO_HOOK_RESULTS = re.compile(r"1\.[0-8]\.")
_DEFAULT_SELECTOR = re.compile(r"^[ \t-]*+default:(?! *false)", re.MULTILINE | re.IGNORECASE)
_ADVICE = "pass the whole log or the console output"


def doubt_results_alone(run: Run, results: Results) -> None:
    """Refuse, fail or add a note to a run that is known only from its results."""
    # With no log, green results can hide a later crash, a `docs generate` that replaced them, or a Ctrl-C.
    manifest, invocation = run.manifest, run.invocation
    written = parse_time(manifest.metadata.generated_at) if manifest and not run.manifest_is_own else None
    doubt = None
    if written and invocation.finished_at and written > invocation.finished_at:
        doubt = f"a later invocation rewrote manifest.json and left no results, so {results.name} is not the last run"
    elif invocation.command in ("docs generate", "compile"):
        doubt = f"{results.name} was written by dbt {invocation.command}, which replaces a build's results"
    if doubt and not run.failures and not run.files.results:
        raise UnusableInput(f"{doubt}, and no dbt.log holds the last run; pass the log or the console output")
    if doubt or not run.failures:
        run.notes.append(
            doubt or "no dbt.log holds this run, and a later run that stopped early would have left no results"
        )
    if not run.failures and (selected := _all_selected(run)):
        _add_missing_models(run, selected)


def doubt_green_log(run: Run, logged: Logged, results: Results | None) -> None:
    """Refuse, fail or add a note to a green run whose log may be incomplete."""
    # A log that was cut can stop before a run's failure, or before the whole run.
    files, invocation, log = run.files, run.invocation, logged.files[-1]
    if files.is_hosted:  # the service says how the step ended
        return
    if not results:
        other = run.manifest.metadata.invocation_id if run.manifest and not run.manifest_is_own else None
        if other and invocation.options.get("write_json") and not slices_with_id(files, other):
            raise UnusableInput(f"{log} ends in a green run, but lacks the one that wrote manifest.json; {_ADVICE}")
    elif not logged.transcript.ending.closed and invocation.options.get("log_level_file") not in _WITHOUT_AN_END:
        if selected := _all_selected(run):
            _add_missing_models(run, selected)
        if not run.failures and not files.results and (not selected or _may_hide_a_hook(run, selected)):
            raise UnusableInput(
                f"{log} stops before the end of the run, and green results can hide a Ctrl-C or a hook that failed; "
                f"{_ADVICE}, or name {results.name} to trust it"
            )
        run.notes.append(f"{log} stops before the end of the run")


def _all_selected(run: Run) -> Manifest | None:
    """Return the manifest, if the run was to build every model in it."""
    options = run.invocation.options
    narrowed = any(key in options for key in _NARROWING) or "invocation_command" not in options
    manifest = run.manifest if run.manifest_is_own and run.invocation.command in ("build", "run") else None
    # A partial parse leaves the manifest's selectors as they were.
    narrowed |= bool(_DEFAULT_SELECTOR.search(run.files.read("selectors.yml") or ""))
    return manifest if manifest and not narrowed and not manifest.has_default_selector else None


def _add_missing_models(run: Run, manifest: Manifest) -> None:
    """Add an interruption to the run's failures if some model has no outcome."""
    # After a Ctrl-C, the results hold only the nodes that had finished.
    finished = {outcome.id for outcome in run.outcomes if outcome.status != "running"}
    missing = manifest.nodes(unique_id for unique_id in manifest.ids("model") if unique_id not in finished)
    if names := [node.name for node in missing if node.materialized != "ephemeral"]:
        reading = f"{verdict.INTERRUPTED}: {listed(names)} never finished"
        run.failures.append(Outcome(status="error", reading=reading, reading_kind="interrupted"))


def _may_hide_a_hook(run: Run, manifest: Manifest) -> bool:
    """Whether an on-run-end hook could have failed without showing in the results."""
    # Before dbt 1.9, a hook has no result.
    unfinished = set(manifest.ids("operation")) - set(run.with_status("success"))
    return bool(_NO_HOOK_RESULTS.match(run.invocation.version or "")) and any("-on-run-end-" in h for h in unfinished)
