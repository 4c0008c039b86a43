"""Write one run, and delete the old ones. The caller holds the write lock."""

import math
import time
from datetime import datetime, timedelta

from sqlalchemy import Connection, delete, insert, select, update

from dbt_why.base.notes import dump_with_tags
from dbt_why.history.identity import WHOLE_RUN, failed_nodes, job_name, local_job, rehearsals_of
from dbt_why.history.job_runs import write_job_run
from dbt_why.history.measures import Measure
from dbt_why.history.pieces import StoredCode
from dbt_why.history.queries import batches, insert_many, times_of
from dbt_why.history.repairs import Sighting
from dbt_why.history.scope import Scope
from dbt_why.history.tables import code, events, failures, jobs, memory, results, runs
from dbt_why.report import Diagnosis, Report
from dbt_why.runs.run import name_of
from dbt_why.runs.verdict import KILLED

_PIECES_AT_ONCE = 333
_WEEK = timedelta(weeks=1).total_seconds()


def sighting_of(report: Report, diagnosis: Diagnosis, at: datetime) -> Sighting:
    return Sighting(report.run.key, at.timestamp(), failed_nodes(diagnosis), diagnosis.retry != "no")


def is_news(connection: Connection, report: Report) -> bool:
    """Whether the run is not stored yet, or was stored while dbt was still going and has ended since."""
    stored = connection.scalar(select(runs.c.report).where(runs.c.key == report.run.key))
    return stored is None or (not is_unfinished(report) and is_unfinished(Report.model_validate_json(stored)))


def is_unfinished(report: Report) -> bool:
    return any(failure.message == KILLED for diagnosis in report.diagnoses for failure in diagnosis.failures)


def write_run(
    connection: Connection,
    report: Report,
    at: datetime,
    measures: dict[str, Measure],
    scope: Scope,
    snapshot: StoredCode | None,
) -> None:
    key, job, moment = report.run.key, job_name(report), at.timestamp()
    for column in (results.c.run, failures.c.run, runs.c.key):
        connection.execute(delete(column.table).where(column == key))
    _write_scope(connection, key, moment, scope)
    write_job_run(connection, report, moment)
    connection.execute(
        insert(runs),
        {
            "key": key,
            "job": job,
            "at": moment,
            "good": report.status == "passed" and WHOLE_RUN in measures and not scope.rehearsal,
            "code": snapshot.digest if snapshot else None,
            "report": dump_with_tags(report),
        },
    )
    rows = [_result(job, node, measures[node], scope) for node in sorted(measures)]
    # A run that dies on its profile never names its target, and any local run of the project shows that cured.
    is_local = report.run.target and job == local_job(report.run.project, report.run.target)
    if is_local and (whole := measures.get(WHOLE_RUN)) and whole.passed:
        rows.append(_result(local_job(report.run.project, None), WHOLE_RUN, whole, scope))
    insert_many(connection, results, rows)
    sightings = {diagnosis.fingerprint: sighting_of(report, diagnosis, at) for diagnosis in report.diagnoses}
    if sightings:
        connection.execute(insert(failures), [{**vars(s), "job": job, "fingerprint": f} for f, s in sightings.items()])
    if report.run.project:
        _write_job(connection, report.run.project, job, report.run.target, moment)
    if snapshot:
        _write_code(connection, snapshot, moment)


def write_trial(connection: Connection) -> None:
    """Write one row that nothing reads, to test that the history can be written."""
    connection.execute(delete(memory).where(memory.c.kind == "Trial"))
    connection.execute(insert(memory).values(kind="Trial", key="", at=time.time(), body="{}"))


def has_rows_before(connection: Connection, cutoff: datetime) -> bool:
    old = (select(table.c.at).where(table.c.at < cutoff.timestamp()).limit(1) for table in (runs, events, code))
    return any(connection.scalar(query) is not None for query in old)


def delete_before(connection: Connection, cutoff: datetime) -> None:
    old = select(runs.c.key).where(runs.c.at < cutoff.timestamp())
    for table in (results, failures):
        connection.execute(delete(table).where(table.c.run.in_(old)))
    for table in (runs, jobs, code, events, memory):
        connection.execute(delete(table).where(table.c.at < cutoff.timestamp()))


def _result(job: str, node: str, measure: Measure, scope: Scope) -> tuple[object, ...]:
    """A row of `results`."""
    kept_under = rehearsals_of(job) if scope.rehearsal and measure.passed else job
    verdict = measure.at.timestamp(), measure.passed, measure.status
    amounts = measure.failing_rows, measure.built_rows, measure.seconds
    return measure.run, kept_under, node, name_of(node), *verdict, *amounts


def _write_scope(connection: Connection, key: str, moment: float, scope: Scope) -> None:
    """Store the run's scope under the run's own time, so that it is pruned with that run."""
    connection.execute(delete(memory).where(memory.c.kind == Scope.__name__, memory.c.key == key))
    body = scope.model_dump_json(exclude_defaults=True)
    connection.execute(insert(memory).values(kind=Scope.__name__, key=key, at=moment, body=body))


def _write_job(connection: Connection, project: str, job: str, target: str | None, moment: float) -> None:
    same = (jobs.c.project == project) & (jobs.c.job == job)
    known = connection.execute(select(jobs).where(same)).first()
    if not known:
        connection.execute(insert(jobs).values(project=project, job=job, target=target, at=moment))
    elif known.at < moment:
        connection.execute(update(jobs).where(same).values(target=target or known.target, at=moment))


def _write_code(connection: Connection, snapshot: StoredCode, moment: float) -> None:
    """Store the pieces of code that are new, and keep the others for as long as this run."""
    # A piece is pruned by its time. That is rounded up to a week, or each run would write every piece again.
    until = math.ceil(moment / _WEEK) * _WEEK
    for batch in batches(list(snapshot.pieces), _PIECES_AT_ONCE):
        known = times_of(connection, batch)
        insert_many(connection, code, [(d, until, snapshot.pieces[d]) for d in batch if d not in known])
        if older := [digest for digest, at in known.items() if at < moment]:
            connection.execute(update(code).where(code.c.digest.in_(older)).values(at=until))
