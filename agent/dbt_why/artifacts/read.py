"""Assemble a Run from the files that belong to one invocation."""

from dataclasses import fields

from dbt_why import limits
from dbt_why.artifacts import verdict
from dbt_why.artifacts.choose import Chooser
from dbt_why.artifacts.decoding import parse_time, tolerant
from dbt_why.artifacts.doubts import doubt_green_log, doubt_results_alone
from dbt_why.artifacts.logged import Logged
from dbt_why.artifacts.manifest import Manifest
from dbt_why.artifacts.naming import complete_names
from dbt_why.artifacts.pasted import read_pasted
from dbt_why.artifacts.results import Results
from dbt_why.artifacts.run import Invocation, Outcome, Run
from dbt_why.errors import SeveralRuns, UnusableInput
from dbt_why.redact import redact
from dbt_why.sources.files import RunFiles
from dbt_why.text import listed, shorten, without_middle


def read_run(files: RunFiles, invocation_id: str | None = None) -> Run:
    run = _with_service_error(files, files.service_error) if files.service_error and not invocation_id else None
    run = run or _read(files, invocation_id)
    if not run.failures and not invocation_id and not files.job:
        _refuse_beside_a_failure(run)
    for failure in run.failures:
        failure.message = without_middle(failure.message, limits.MESSAGE_CHARS)
        failure.context = without_middle(failure.context, limits.MESSAGE_CHARS)
    return run


def _refuse_beside_a_failure(green: Run) -> None:
    for name, open_other in green.files.others.items():
        try:
            other = _read(open_other(), None)
        except UnusableInput:
            continue
        if other.recognised and other.failures:
            raise SeveralRuns(f"{green.used[0]} shows a green run, but {name} a failed one; name the one to explain")


def _with_service_error(files: RunFiles, said: str) -> Run:
    try:
        run = _read(files, None)
    except UnusableInput:
        run = Run(files, Invocation(), [], [])
    _honour(run, said)
    return run


def _honour(run: Run, said: str) -> None:
    """The service's word explains a failure that dbt did not see, or of which it saw only that it was stopped."""
    if not run.failures:
        run.failures = [Outcome(status="error", message=said)]
    elif not run.recognised and run.failures[0].message.strip() not in said:
        run.failures[0].message = f"{said}\n{run.failures[0].message}"
    elif not run.recognised:
        run.failures[0].message = said
    for failure in run.failures:
        if failure.reading.startswith((verdict.KILLED, verdict.INTERRUPTED)):
            failure.reading = f"{failure.reading}: {redact(said)}"
    run.recognised = True


def _read(files: RunFiles, invocation_id: str | None) -> Run:
    if files.console:
        run = read_pasted(files, files.console)
        complete_names(run)
        return run
    notes: list[str] = []
    logged, results = Chooser(files, notes).choose(invocation_id)
    path = files.target / "manifest.json" if files.target else None
    manifest = tolerant(files, path, Manifest.read, notes)
    if not logged and not results:
        looked = "; ".join(notes) or f"found no run in logs/dbt.log and no run_results.json under {files.root}"
        raise UnusableInput(f"{looked}; run dbt first, or pipe its output to `dbt-why explain -`")
    run = _assemble(files, logged, results, manifest, notes)
    if results and not logged:
        doubt_results_alone(run, results)
    elif logged and not run.failures and not invocation_id:
        doubt_green_log(run, logged, results)
    complete_names(run)
    return run


def _assemble(
    files: RunFiles, logged: Logged | None, results: Results | None, manifest: Manifest | None, notes: list[str]
) -> Run:
    transcript = logged.transcript if logged else None
    invocation = transcript.invocation if transcript else Invocation()
    if results:
        for field in fields(Invocation):
            setattr(invocation, field.name, getattr(invocation, field.name) or getattr(results.invocation, field.name))
        invocation.options = {**invocation.options, **results.invocation.options}
        invocation.finished_at = results.invocation.finished_at or invocation.finished_at
    outcomes = verdict.merge(transcript, results)
    run = Run(files, invocation, outcomes, verdict.failures(outcomes, transcript, results), manifest, notes=notes)
    run.results_file = results.name if results else None
    run.used = [*(logged.files if logged else []), *([results.name] if results else [])]
    if manifest:
        run.manifest_is_own = bool(invocation.id) and manifest.metadata.invocation_id == invocation.id
        invocation.adapter = invocation.adapter or manifest.metadata.adapter_type
        invocation.project = manifest.metadata.project_name
        if run.manifest_is_own:
            run.used.append(files.name(manifest.path))
            invocation.finished_at = invocation.finished_at or parse_time(manifest.metadata.generated_at)
    if logged:
        notes += logged.notes
        if logged.later:
            commands = list(dict.fromkeys(f"dbt {other.command}" for other in reversed(logged.later)))
            notes.append(f"{listed(commands)} ran afterwards and built nothing")
    for error in verdict.later_errors(run.failures, transcript)[:1]:
        notes.append(
            f"dbt also reported: {shorten(' '.join(redact(error.message[: limits.EVIDENCE_CHARS]).split()), 200)}"
        )
    return run
