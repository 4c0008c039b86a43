"""Explain one run: files, then failures and evidence, then causes, then incidents, then the report."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from dbt_why.artifacts.pasted import ALARM
from dbt_why.artifacts.read import read_run
from dbt_why.artifacts.run import Run
from dbt_why.artifacts.run_secrets import learn_project, learn_run
from dbt_why.errors import UnusableInput
from dbt_why.extract.failure import extract
from dbt_why.history.errors import UnusableHistory
from dbt_why.history.identity import fingerprint, job_name, run_key
from dbt_why.history.last_good import LastGood
from dbt_why.history.measures import finish_time
from dbt_why.playbook.classify import UNKNOWN, Classifier
from dbt_why.playbook.entry import Entry
from dbt_why.playbook.library import Library
from dbt_why.redact import redact, sanitised
from dbt_why.report import Report, RunInfo
from dbt_why.settings import Probing
from dbt_why.sources.files import RunFiles
from dbt_why.trace.incidents import Incident, trace
from dbt_why.trace.way_back import way_back

if TYPE_CHECKING:
    from dbt_why.history.store import History

_PROBED = 5


def explain(
    files: RunFiles,
    library: Library,
    state: Path | None = None,
    invocation_id: str | None = None,
    probing: Probing | None = None,
    history: "History | None" = None,
    record: bool = False,
) -> tuple[Report, list[list[Entry]]]:
    """The rules' report, safe to show, and for each diagnosis the playbook entries that were retrieved."""
    learn_project(files)
    run = read_run(files, invocation_id)
    learn_run(run)
    report = Report(
        status="passed", run=_run_info(run), skipped=run.with_status("skipped"), warnings=run.with_status("warn")
    )
    report.job, run.notes = files.job, [*files.notes, *run.notes]
    report.standing_failures, report.last_recorded = run.standing_failures, run.last_recorded
    report.notes, at = run.notes, finish_time(run, report)
    last_good = LastGood(history, redact(job_name(report)), report.run.key, at) if history else None
    incidents = _diagnose(run, report, library, state or files.state, last_good) if run.failures else []
    if probing and incidents:
        _probe(run, incidents, probing, report)
    for number, evidence in enumerate((item for diagnosis in report.diagnoses for item in diagnosis.evidence), 1):
        evidence.id = f"E{number}"
    report = sanitised(report)
    for diagnosis in report.diagnoses:
        diagnosis.fingerprint = fingerprint(diagnosis)
    if history:
        report = _with_history(run, report, at, history, record)
    return report, [incident.entries for incident in incidents]


def _diagnose(
    run: Run, report: Report, library: Library, state: Path | None, last_good: LastGood | None
) -> list[Incident]:
    classifier = Classifier(library.playbook, library.searcher, run.invocation.adapter)
    failures = [extract(run, outcome) for outcome in run.failures]
    classified = [(failure, classifier.classify(failure)) for failure in failures]
    if not run.recognised and classified[0][1].entry is UNKNOWN and not ALARM.search(failures[0].message.text):
        raise UnusableInput(f"{run.used[0]} holds neither dbt's output nor an error; pass the failed command's output")
    incidents, rerun = trace(run, classified, library.playbook, state, last_good)

    report.status, report.diagnoses = "failed", [incident.diagnosis for incident in incidents]
    report.rerun, report.rerun_notes, report.restart = rerun.command, rerun.notes, rerun.restart
    report.notes = [*run.notes, *classifier.notes]
    if report.job:
        report.job = report.job.model_copy(update={"way_back": way_back(report)})
    return incidents


def _with_history(run: Run, report: Report, at: datetime, history: "History", record: bool) -> Report:
    history.add_trends(run, report, at)
    try:
        if record:
            history.record(run, report, at)
    except UnusableHistory as reason:
        report.notes.append(f"the run was not recorded in the history: {reason}")
    return sanitised(report)


def _probe(run: Run, incidents: list[Incident], probing: Probing, report: Report) -> None:
    from dbt_why.probes.dbt_show import CannotProbe, QueryFailed
    from dbt_why.probes.session import open_session
    from dbt_why.trace.probing import answer, questions

    asked = [(incident, question) for incident in incidents[:_PROBED] for question in questions(incident.scene)]
    if probing.preview or not asked:
        report.probes = [question.sql for _, question in asked]
        return
    try:
        with open_session(run.files, run.invocation, probing) as session:
            for incident, question in asked:
                try:
                    incident.diagnosis.evidence.append(answer(question, session))
                except QueryFailed as error:
                    report.notes.append(f"the probe for {question.about} failed: {error}")
    except CannotProbe as reason:
        report.notes.append(f"no probes ran, because {reason}")


def _run_info(run: Run) -> RunInfo:
    invocation = run.invocation
    return RunInfo(
        key=run_key(run),
        project=invocation.project,
        invocation_id=invocation.id,
        command=invocation.command,
        dbt_version=invocation.version,
        adapter=invocation.adapter,
        target=invocation.target,
        finished_at=invocation.finished_at or (run.files.job.finished_at if run.files.job else None),
        clock=invocation.clock,
        files=run.used,
    )
