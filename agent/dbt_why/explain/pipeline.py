"""From a source to a Report. Start reading here."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from dbt_why.base.redact import redact, sanitised
from dbt_why.base.settings import Probing
from dbt_why.errors import UnusableInput
from dbt_why.explain.cause.explanation import Context
from dbt_why.explain.cause.many import follow_all
from dbt_why.explain.clues import Clues, FailedCode
from dbt_why.explain.diagnose import diagnose
from dbt_why.explain.grouping import group
from dbt_why.explain.impact import harm
from dbt_why.explain.rerun.plan import plan_rerun
from dbt_why.explain.rerun.way_back import way_back
from dbt_why.history.errors import UnusableHistory
from dbt_why.history.identity import fingerprint, job_name, run_key
from dbt_why.history.last_good import LastGood
from dbt_why.history.measures import finish_time
from dbt_why.playbook.classify import UNKNOWN, Classifier
from dbt_why.playbook.entry import Entry
from dbt_why.playbook.library import Library
from dbt_why.project.changes.earlier import Sources
from dbt_why.project.project import Project
from dbt_why.report import Report, RunInfo
from dbt_why.runs.failure.extract import extract
from dbt_why.runs.log.past import Before
from dbt_why.runs.log.pasted import is_alarming
from dbt_why.runs.read import read_run
from dbt_why.runs.run import Run
from dbt_why.runs.secrets.learn import learn_project, learn_run
from dbt_why.runs.sources.files import RunFiles

if TYPE_CHECKING:
    from dbt_why.history.store import History

Retrieved = list[list[Entry]]
"""For each diagnosis, the playbook entries that were retrieved, best first."""


LlmStage = Callable[[Report, Retrieved], Report]


def explain(
    files: RunFiles,
    library: Library,
    state: Path | None = None,
    invocation_id: str | None = None,
    probing: Probing | None = None,
    history: "History | None" = None,
    record: bool = False,
    llm: LlmStage | None = None,
) -> Report:
    """The report on one run, safe to show."""
    learn_project(files)
    run = read_run(files, invocation_id)
    learn_run(run)
    report, retrieved = _passed(run), list[list[Entry]]()
    if run.failures:
        report, retrieved = _diagnosed(run, report, library, _project(run, report, state, history), probing)
    report = _finished(report)
    if history:
        report = _with_history(run, report, history, record)
    return llm(report, retrieved) if llm else report


def _diagnosed(
    run: Run, report: Report, library: Library, project: Project, probing: Probing | None
) -> tuple[Report, Retrieved]:
    failed = [extract(run, outcome) for outcome in run.failures]
    classifier = Classifier(library.playbook, library.searcher, run.invocation.adapter)
    causes = [classifier.classify(node) for node in failed]
    if not run.recognised and causes[0].entry is UNKNOWN and not is_alarming(failed[0].message.text):
        raise UnusableInput(f"{run.used[0]} holds neither dbt's output nor an error; pass the failed command's output")

    before = Before(run)
    clues = [Clues(FailedCode(node, project), cause) for node, cause in zip(failed, causes, strict=True)]
    explanations = follow_all(clues, lambda each: Context(run, library.playbook, before, project.baseline(each.id)))
    groups = group(explanations)
    diagnosed = [(diagnose(members, run, alone=len(groups) == 1), members[0].clues) for members in groups]
    diagnosed.sort(key=lambda pair: harm(pair[0].impact), reverse=True)
    rerun = plan_rerun(run, project.codebase, explanations, before)
    is_open = any(not each.root or each.root.standing == "unknown" or each.root.kind == "data" for each in explanations)

    report = report.model_copy(
        update={
            "status": "failed",
            "diagnoses": [diagnosis for diagnosis, _ in diagnosed],
            "rerun": rerun.command,
            "rerun_notes": rerun.notes,
            "restart": rerun.restart,
            "notes": [*report.notes, *project.could_not_look(at_sql=is_open), *classifier.notes],
        }
    )
    if report.job:
        report.job = report.job.model_copy(update={"way_back": way_back(report)})
    if probing:
        from dbt_why.explain.probing import probed

        report = probed(report, run, [first for _, first in diagnosed], probing)
    return report, [[first.entry, *first.cause.runners_up] for _, first in diagnosed]


def _project(run: Run, report: Report, state: Path | None, history: "History | None") -> Project:
    last_good = None
    if history:
        job = redact(job_name(report))
        last_good = LastGood(history, job, report.run.key, finish_time(run, report)).manifest
    return Project.of_run(run, Sources(state or run.files.state, last_good, run.invocation.id))


def _passed(run: Run) -> Report:
    invocation, job = run.invocation, run.files.job
    return Report(
        status="passed",
        run=RunInfo(
            key=run_key(run),
            project=invocation.project,
            invocation_id=invocation.id,
            command=invocation.command,
            dbt_version=invocation.version,
            adapter=invocation.adapter,
            target=invocation.target,
            finished_at=invocation.finished_at or (job.finished_at if job else None),
            clock=invocation.clock,
            files=run.used,
        ),
        skipped=run.with_status("skipped"),
        warnings=run.with_status("warn"),
    ).model_copy(
        update={
            "job": job,
            "standing_failures": run.standing_failures,
            "last_recorded": run.last_recorded,
            "notes": [*run.files.notes, *run.notes],
        }
    )


def _finished(report: Report) -> Report:
    """Number the evidence, mask secrets, and give each diagnosis its fingerprint."""
    for number, evidence in enumerate((item for diagnosis in report.diagnoses for item in diagnosis.evidence), 1):
        evidence.id = f"E{number}"
    report = sanitised(report)
    for diagnosis in report.diagnoses:
        diagnosis.fingerprint = fingerprint(diagnosis)
    return report


def _with_history(run: Run, report: Report, history: "History", record: bool) -> Report:
    at = finish_time(run, report)
    history.add_trends(run, report, at)
    try:
        if record:
            history.record(run, report, at)
    except UnusableHistory as reason:
        report.notes.append(f"the run was not recorded in the history: {reason}")
    return sanitised(report)
