import os

import pytest

from dbt_why.explain.pipeline import explain as explain_run
from dbt_why.history.identity import job_name
from dbt_why.report import Job
from dbt_why.runs.sources.files import Console, RunFiles
from dbt_why.views.trend import trend
from tests.history.nights import JOB, LOCKED, MISSING, RENAMED, TEST, day


def test_a_failure_is_new_then_recurring_whether_or_not_it_is_recorded(night):
    assert night(1, error=MISSING).diagnoses[0].trend.state == "new"
    night(2, error=MISSING)
    third = night(3, error=MISSING, record=False).diagnoses[0].trend
    assert trend(third) == f"recurring since {day(1):%a} {day(1).day} {day(1):%b}: 3 of 3 runs"


def test_only_the_node_itself_passing_fixes_a_failure(night, history):
    fingerprint = night(1, error=MISSING).diagnoses[0].fingerprint
    night(2, only="staging")
    night(3, command="compile")
    assert history.trend(JOB, fingerprint).state == "new"
    night(4)
    assert history.trend(JOB, fingerprint).fixed_at == day(4)
    assert history.trend("another job", fingerprint) is None


def test_a_failure_that_comes_and_goes_with_the_same_code_is_flaky(night):
    night(1, error=LOCKED)
    night(2)
    found = night(3, error=LOCKED).diagnoses[0].trend
    assert (found.state, found.since, found.failures, found.runs) == ("flaky", day(1), 2, 3)


def test_a_failure_that_returns_recalls_its_last_fix(night):
    night(1, staging=RENAMED, error=MISSING)
    night(2)
    found = night(3, staging=RENAMED, error=MISSING).diagnoses[0].trend
    assert found.state == "new"
    assert found.last_fix == f"a change to staging: `- {RENAMED}` `+ select 1 as id, 2 as amount`"


def test_runs_count_by_when_they_finished(night, history):
    fingerprint = night(3, error=MISSING).diagnoses[0].fingerprint
    night(1)
    night(2, error=MISSING)
    assert (history.trend(JOB, fingerprint).state, history.trend(JOB, fingerprint).since) == ("recurring", day(2))
    assert [report.run.key for report in history.reports(day(1))] == ["run-1", "run-2", "run-3"]
    assert [report.run.key for report in history.reports(day(2.5))] == ["run-3"]


def test_a_whole_run_failure_is_fixed_by_a_run_that_got_nodes_to_pass(night, history, library):
    text = "Encountered an error:\nRuntime Error\n  Could not find profile named 'shop'"
    files = RunFiles(console=Console("output", text), job=Job(name=JOB, finished_at=day(1)))
    fingerprint = explain_run(files, library, history=history, record=True).diagnoses[0].fingerprint
    night(2, only="orders", error=MISSING)
    assert history.trend(JOB, fingerprint).state == "new"
    night(3, error=MISSING)
    assert history.trend(JOB, fingerprint).fixed_at == day(3)


def test_a_run_with_no_date_takes_the_time_of_its_log(case, explain, history):
    log = case("wrong-password") / "project/logs/dbt.log"
    for artifact in log.parent.parent.glob("target/*.json"):
        artifact.unlink()
    os.utime(log, (day(5).timestamp(),) * 2)
    report = explain(log, history=history, record=True)
    assert report.run.finished_at is None
    assert history.trend(job_name(report), report.diagnoses[0].fingerprint).since == day(5)


def test_a_streak_of_warnings_ends_with_a_clean_pass(night, history):
    for number, rows in enumerate([9, 0, 2, 5]):
        night(number, warns=rows)
    night(4, error=MISSING)
    assert history.warning(JOB, TEST) == [(day(2), 2), (day(3), 5)]
    night(5)
    assert history.warning(JOB, TEST) == []


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Process 12 waits at 2026-01-02 03:04:05", "Process 977 waits at 2026-11-30 23:00:01", True),
        ("01b2c3d4-0000-1a2b-0000-00012345abcd: failed", "f1b2c3d4-aaaa-1a2b-0000-00012345abff: failed", True),
        ("failed, request id: AbCxQ", "failed, request id: ZzTop", True),
        ('no "orders__dbt_tmp031502"', 'no "orders__dbt_tmp221009"', True),
        ("Got 1 result", "Got 12 results", True),
        ('column "line1" does not exist', 'column "line2" does not exist', False),
    ],
)
def test_a_fingerprint_ignores_times_and_ids(paste, one, other, same):
    reports = [paste(f"Database Error in model orders (models/orders.sql)\n  {text}") for text in (one, other)]
    assert (reports[0].diagnoses[0].fingerprint == reports[1].diagnoses[0].fingerprint) is same
    assert reports[0].run.key != reports[1].run.key


def test_a_run_that_was_recorded_while_it_ran_is_replaced_when_it_has_ended(case, explain, history):
    project = case("green-duckdb") / "project"
    log, results = project / "logs/dbt.log", project / "target/run_results.json"
    whole, written = log.read_text(), results.read_bytes()
    log.write_text(whole[: whole.rindex("Began executing node model.")])
    results.unlink()
    unfinished = explain(project, history=history, record=True)
    assert history.report(unfinished.run.key).status == "failed"
    log.write_text(whole)
    results.write_bytes(written)
    explain(project, history=history, record=True)
    assert history.report(unfinished.run.key).status == "passed"
    assert not history.latest_failures()
