"""Sentences that every view shares."""

import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime

from dbt_why.base.text import listed, plural
from dbt_why.base.wordings import without
from dbt_why.report import (
    OR_ELSE,
    Changes,
    Diagnosis,
    Evidence,
    Experiment,
    Failure,
    Feed,
    Finding,
    Impact,
    Job,
    Report,
    Root,
    Suspect,
)
from dbt_why.runs.run import name_of
from dbt_why.views.trend import trend

_UNITS = (("day", 86400, 2), ("hour", 3600, 2), ("minute", 60, 1), ("second", 1, 0))
_SUSPECTS = 3
_EXPOSURES = 2
_STANDING = 10
_BLAME = {
    "to-blame": "this pull request is to blame",
    "not-to-blame": "this pull request is not to blame",
    "unclear": "this pull request may be to blame: nothing ties it to the failure, and nothing clears it",
}
_SERVICES = {
    "dbt-cloud": ("dbt Cloud", "step"),
    "databricks": ("Databricks", "task"),
    "airflow": ("Airflow", "task"),
    "dagster": ("Dagster", "step"),
}
COMMANDS = ("do", "then", "more")
"""The labels of lines that are copied as they stand."""
_HEDGE = {"certain": "", "likely": " (likely)", "guess": " (a guess)"}


def headline(report: Report, absolute: bool = False) -> str:
    """Which run this is about: `dbt build · target prod · failed 12 minutes ago`."""
    run = report.run
    command = f"dbt {run.command}" if run.command else f"output in {run.files[0]}" if run.files else "dbt"
    if run.finished_at:
        when = f"at {run.finished_at:%Y-%m-%d %H:%M %Z}" if absolute else ago(run.finished_at, datetime.now(UTC))
    else:
        when = f"at {run.clock}, date not recorded" if run.clock else "at an unknown time"
    parts = [command, f"target {run.target or 'not recorded'}"]
    if report.job and report.job.service != "local":
        told = not run.command or command in (report.job.step or "")
        parts = [_job_and_step(report.job)]
        if not told:
            parts.append(command)
        if run.target:
            parts.append(f"target {run.target}")
    if report.job and report.job.branch:
        parts.append(f"branch {report.job.branch}")
    parts.append(f"{report.status} {when}")
    if report.last_recorded:
        parts.append("the last run that dbt recorded")
    return " · ".join(parts)


def _job_and_step(job: Job) -> str:
    """Name the job and its step, as in `Airflow nightly, task orders.run, attempt 2`."""
    service, step = _SERVICES.get(job.service, ("", "step"))
    parts = [f"{service} {job.name}".strip(), job.step and f"{step} {job.step}"]
    if job.attempt > 1:
        parts.append(f"attempt {job.attempt}")
    return ", ".join(filter(None, parts))


def without_scratch(text: str) -> str:
    """The text without the paths of our temporary folders."""
    # A download or an unpacked archive lies in a temporary folder, which is gone when anyone reads this.
    roots = "|".join(map(re.escape, {tempfile.gettempdir(), os.path.realpath(tempfile.gettempdir())}))
    folder = rf"(?:{roots})[/\\]dbt-why-\w{{8}}\b(?:[/\\](?:unpacked|store)\b)?([/\\])?"
    return re.sub(folder, lambda match: "" if match[1] else "the run's folder", text)


def ago(moment: datetime, now: datetime) -> str:
    seconds = (now - moment).total_seconds()
    if seconds < -60:
        return f"at {moment:%Y-%m-%d %H:%M %Z}"
    if seconds < 1:
        return "just now"
    unit, size, _ = next(unit for unit in _UNITS if seconds >= unit[1] * unit[2])
    return f"{plural(int(seconds // size), unit)} ago"


def hedge(diagnosis: Diagnosis) -> str:
    is_proved = diagnosis.root is not None and diagnosis.root.standing == "proved" and diagnosis.confidence == "likely"
    return "" if diagnosis.cause == "unknown" or is_proved else _HEDGE[diagnosis.confidence]


def summary(diagnosis: Diagnosis) -> str:
    is_proved = diagnosis.root is not None and diagnosis.root.standing == "proved"
    return f"{diagnosis.summary} (proved)" if is_proved else diagnosis.summary


def patch_state(diagnosis: Diagnosis) -> str:
    return f"tried, and not applied: {diagnosis.patch_tried}" if diagnosis.patch_tried else "not tried, and not applied"


def answered(experiment: Experiment) -> str:
    """An experiment's question with its answer."""
    if experiment.is_void:
        return f"{experiment.asks} (no answer, so it proves nothing: {experiment.error})"
    return f"{experiment.asks} {experiment.error or f'{experiment.count or 0:,}'}"


def place(item: Failure | Evidence | Finding | Suspect) -> str:
    return ":".join(str(part) for part in (item.file, item.line) if part)


def counted(nodes: list[str]) -> str:
    """Count the nodes by kind, as in `3 models and 11 tests`."""
    kinds = Counter(
        node.partition(".")[0].replace("unit_test", "test") if node.count(".") > 1 else "node" for node in nodes
    )
    order = sorted(kinds, key=lambda kind: (kind != "model", kind == "test", kind))
    return listed([plural(kinds[kind], kind.replace("_", " ").replace("operation", "hook")) for kind in order], 6)


def gist(failure: Failure) -> str:
    """The message without the warehouse's own excerpt, for where the user's line is shown instead."""
    return without("views.excerpt", failure.message).strip()


def change_heading(changes: Changes) -> str:
    change = changes.bearing
    if not change:
        return changes.summary
    where = ":".join(str(part) for part in (change.file, change.line) if part)
    return f"{changes.summary}: {where}" + (f" ({change.commit})" if change.commit else "")


def advice(diagnosis: Diagnosis) -> list[tuple[str, str]]:
    """The labelled lines under a diagnosis."""
    impact, changes, root = diagnosis.impact, diagnosis.changes, diagnosis.root
    suspects = [place(item) for item in diagnosis.evidence if item.kind == "suspect"]
    cited = ", ".join(dict.fromkeys(citation.id for citation in diagnosis.citations))
    usual, _, otherwise = diagnosis.fix.partition(OR_ELSE)
    rows = {
        "failed": listed([f.name or "dbt" for f in diagnosis.failures], 5) if len(diagnosis.failures) > 1 else "",
        "where": f"one of {listed(suspects, 4).replace(' and ', ' or ')}" if suspects else "",
        "why": f"the model: {diagnosis.explanation} [{cited}]" if diagnosis.explanation else "",
        "review": _BLAME[changes.pull_request] if changes and changes.pull_request else "",
        "history": trend(diagnosis.trend),
        "impact": "; ".join(_impact(impact)),
        "tell": listed(list(dict.fromkeys(filter(None, [root.owner if root else None, *impact.owners])))),
        "retry": ": ".join(filter(None, (diagnosis.retry, diagnosis.retry_reason))),
        "fix": usual,
        "else": otherwise,
    }
    return [*_root(diagnosis), *((label, value) for label, value in rows.items() if value), *_opinion(diagnosis)]


def _opinion(diagnosis: Diagnosis) -> list[tuple[str, str]]:
    """The lines that set a model's answer beside the rules', and say how much of it was checked."""
    if not (opinion := diagnosis.opinion):
        return []
    disputes = opinion.cause not in (opinion.rules_cause, "unknown") and opinion.rules_cause != "unknown"
    rows = {
        "risky": opinion.last_resort and f"destroys data: {opinion.last_resort}",
        "known": opinion.knowledge and f"{opinion.knowledge} (the model's own knowledge, not checked)",
        "model": opinion.fix if opinion.fix != diagnosis.fix else "",
        "rules": opinion.rules_fix if opinion.rules_fix != diagnosis.fix else "",
        "dispute": f"the model says {opinion.cause}, and the rules say {opinion.rules_cause}" if disputes else "",
        "checked": f"{listed(opinion.checked)}; its reasoning and its fix were not" if opinion.checked else "nothing",
        "refuted": "; ".join(opinion.refuted),
    }
    return [(label, value) for label, value in rows.items() if value]


def _root(diagnosis: Diagnosis) -> list[tuple[str, str]]:
    """The lines on a root that the diff above them does not show, on its rivals, and on the sources that feed it."""
    if not (root := diagnosis.root):
        return []
    rows = []
    if root.standing != "unknown" and root.file and not _is_shown(root, diagnosis):
        rows.append(("root", ": ".join(filter(None, (place(root), (root.source_line or "").strip())))))
    elif root.standing == "unknown" and (root.suspects or root.sources):
        rows.append(("root", "not found" if root.proof else "not found in the files; --probe asks the warehouse"))
    rows += _proof(root)
    label = "suspect" if root.standing == "unknown" else "or"
    rows += [
        (label, f"{each.claim} ({place(each)})" if each.file else each.claim) for each in root.suspects[:_SUSPECTS]
    ]
    if root.sources:
        rows.append(("fed by", listed([_feed(feed) for feed in root.sources], _SUSPECTS)))
    return rows


def _proof(root: Root) -> list[tuple[str, str]]:
    """The lines on what the experiments showed. Only `rows` holds values, and shared reports have none."""
    shown = [each for each in root.proof if not each.is_void]
    cleared = plural(len(root.ruled_out), "other edit" if root.kind == "code" else "edit")
    rows = {
        "rows": root.rows,
        "path": " → ".join(root.path) if len(root.path) > 1 else "",
        "with": listed([f"{each.claim} ({place(each)})" for each in root.together_with], _SUSPECTS),
        "proof": _undone(shown) if root.standing == "proved" else "",
        "cleared": f"{cleared}: undone, the failure is just the same" if root.ruled_out else "",
    }
    return [(label, value) for label, value in rows.items() if value]


def _undone(experiments: list[Experiment]) -> str:
    """The proof in one line: the count before and after an undo, or else how many queries followed the rows."""
    again = f"--evidence has {'the query' if len(experiments) == 1 else f'all {len(experiments)} queries'}"
    control = next((each for each in experiments if each.kind == "control" and (each.count or each.error)), None)
    cure = next((e for e in experiments if e.kind in ("undo", "patch") and not e.count and not e.error), None)
    if control and cure:
        before = plural(control.count, "failing row") if control.count else "an error"
        return f"{before} as it ran, and none with {'that undone' if cure.kind == 'undo' else 'the patch'}; {again}"
    return f"the bad rows were followed there, step by step; {again}"


def _is_shown(root: Suspect, diagnosis: Diagnosis) -> bool:
    """Whether the failing line, the change or the patch already shows the root."""
    change = diagnosis.changes.bearing if diagnosis.changes else None
    if place(root) == place(diagnosis.failures[0]) or (change and (change.diff or not root.source_line)):
        return True
    return bool(root.source_line and root.source_line in (diagnosis.patch or ""))


def _feed(feed: Feed) -> str:
    about = "; ".join(filter(None, (", ".join(feed.columns[:_SUSPECTS]), feed.owner and f"owner: {feed.owner}")))
    return f"{name_of(feed.node)} ({about})" if about else name_of(feed.node)


def _way_back(report: Report) -> list[tuple[str, str]]:
    """The labelled lines that say how to run the job again."""
    rows = []
    for step in report.recovery:
        rows += [("recover", f"{step.why}. It destroys {step.destroys}."), ("do", step.sql or step.command or "")]
    rows += [("then", report.rerun)] if report.rerun else []
    rows += [("", note) for note in report.rerun_notes]
    if report.job and report.job.way_back and report.status == "failed":
        rows.append(("or" if report.rerun else "rerun", report.job.way_back))
    return rows


def closing(report: Report) -> list[tuple[str, str]]:
    """The labelled lines about the whole run."""
    rows = _way_back(report)
    if report.job and report.job.url:
        rows.append(("run", report.job.url))
    blocked = {node for diagnosis in report.diagnoses for node in diagnosis.impact.skipped}
    if rest := [node for node in report.skipped if node not in blocked]:
        rows.append(("skipped", f"{counted(rest)} more" if blocked else counted(rest)))
    if report.standing_failures:
        rows.append(("earlier", still_failing(report)))
    if report.warnings:
        rows.append(("warned", _names(report.warnings)))
    if report.llm and report.llm.accepted:
        rows.append(("llm", f"the model is {report.llm.model}"))
    causes = [each.cause for each in report.diagnoses if each.cause != "unknown" and each.confidence != "guess"]
    return [*rows, *([("more", f"dbt-why playbook {causes[0]}")] if causes else [])]


def still_failing(report: Report) -> str:
    return f"{listed(report.standing_failures, _STANDING)} failed in an earlier run, with no pass on that target since"


def _impact(impact: Impact) -> Iterator[str]:
    if impact.wrong:
        yield f"wrong data is published in {_names(impact.wrong)}"
    if skipped := [node for node in impact.skipped if not node.startswith("exposure.")]:
        yield f"{counted(skipped)} skipped"
    if impact.ran_on_old_data:
        yield f"{_names(impact.ran_on_old_data)} ran on old data"
    if impact.not_selected:
        yield f"{counted(impact.not_selected)} downstream not selected"
    exposures = sorted(impact.exposures, key=lambda exposure: not exposure.wrong)
    for exposure in exposures[:_EXPOSURES]:
        owner = f" (owner: {exposure.owner.partition(' <')[0]})" if exposure.owner else ""
        kind = "" if exposure.type in exposure.name.lower() else f"{exposure.type} "
        yield f"{kind}{exposure.name}{owner} is {'wrong' if exposure.wrong else 'stale'}"
    if len(exposures) > _EXPOSURES:
        yield f"{plural(len(exposures) - _EXPOSURES, 'more exposure')} affected"


def _names(nodes: list[str]) -> str:
    return listed([name_of(node) for node in nodes])
