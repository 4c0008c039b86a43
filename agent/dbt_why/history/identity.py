"""What makes two runs, two jobs or two failures the same."""

import re
from hashlib import sha256

from dbt_why.base.redact import redact
from dbt_why.base.wordings import without
from dbt_why.report import Diagnosis, Report
from dbt_why.runs.run import Run, name_of

WHOLE_RUN = ""
"""Stands for the node, in a failure that has none."""

_NUMBERS = re.compile(r"\b\d\w*(?: (?:result|row|second|minute|hour|day)s?\b)?|\d{4,}")
_BRANCH = re.compile(r" \[branch \S+\]$")


def job_name(report: Report) -> str:
    """The name under which the history keeps the report's job, with its branch if it has one."""
    # A branch counts as a job of its own, since a pass on one shows nothing about another.
    job = report.job
    name = (job and job.name) or local_job(report.run.project, report.run.target)
    return with_branch(name, job.branch if job else None)


def with_branch(job: str, branch: str | None) -> str:
    return f"{job} [branch {branch}]" if branch else job


def without_branch(job: str) -> str:
    return _BRANCH.sub("", job)


def rehearsals_of(job: str) -> str:
    """The name under which a job's passes without real rows are kept, apart from its true results."""
    return f"{job} [rehearsals]"


def local_job(project: str | None, target: str | None) -> str:
    return f"{project or 'dbt'} ({target})" if target else project or "dbt"


def run_key(run: Run) -> str:
    invocation, job = run.invocation, run.files.job
    if invocation.id:
        return invocation.id
    return short_hash(
        (job.name, job.run, job.step, job.attempt) if job else None,
        invocation.command,
        invocation.clock or invocation.finished_at,
        sorted((outcome.name or "", outcome.status) for outcome in run.outcomes),
        [redact(failure.message) for failure in run.failures],
    )


def failed_nodes(diagnosis: Diagnosis) -> list[str]:
    """The nodes that must pass for the failure to be repaired, sorted. The fingerprint is made from the first."""
    nodes = {failure.node or failure.name or WHOLE_RUN for failure in diagnosis.failures}
    if diagnosis.stopped_the_run:  # the nodes that it cut short must pass too; before dbt 1.9 a hook has no result
        nodes = {WHOLE_RUN, *(node for node in nodes if not node.startswith("operation."))}
    return sorted(nodes, key=lambda node: (name_of(node), node))


def fingerprint(diagnosis: Diagnosis) -> str:
    """A hash of the failed node and its message, which is the same each time that the failure recurs."""
    # A node's cause is left out, since a baseline can sharpen it from one day to the next.
    if diagnosis.cause == "cancelled":
        return short_hash(diagnosis.cause)
    node = failed_nodes(diagnosis)[0]
    message = next(f.message for f in diagnosis.failures if (f.node or f.name or WHOLE_RUN) == node)
    return short_hash(
        name_of(node) or diagnosis.cause, re.findall(r"\w+", _NUMBERS.sub("", without_ids(message)))[:100]
    )


def without_ids(message: str) -> str:
    """The message in lower case, without the excerpts, ids and names of days that differ each time it is raised."""
    return without("history.varying", message.lower())


def short_hash(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:20]
