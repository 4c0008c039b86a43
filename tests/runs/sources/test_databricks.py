import logging
from datetime import UTC, datetime, timedelta

import pytest

from dbt_why.errors import UnusableInput
from dbt_why.explain.rerun.way_back import way_back
from dbt_why.runs.sources import services
from tests.runs.sources.stand_ins import databricks_task as task


def test_the_latest_attempt_of_the_failed_task_is_read(databricks, storage, recordings, explain, caplog):
    caplog.set_level(logging.INFO)
    url = databricks.add(
        *(task(f"load_{number}", result="SUCCESS", dbt=False) for number in range(120)),
        task("marts", recordings / "lock-timeout"),
        task("marts", recordings / "typo-in-loop", attempt_number=1),
        task("checks", recordings / "green-duckdb", "SUCCESS"),
    )
    report = explain(f"{url}?o=1")
    assert (report.diagnoses[0].cause, report.job.step, report.job.attempt) == ("missing-column", "marts", 2)
    assert "repair run 1000 with the task marts" in way_back(report)
    [(_, _, headers)] = storage.requests
    assert "Authorization" not in headers and headers["x-signed"] == "yes"
    assert "signed-secret" not in caplog.text + report.model_dump_json()


def test_a_task_that_passed_on_retry_has_passed(databricks, recordings, explain):
    again = task("marts", recordings / "green-duckdb", "SUCCESS", attempt_number=1)
    assert (
        explain(databricks.add(task("marts", recordings / "lock-timeout"), again, result="SUCCESS")).status == "passed"
    )


def test_a_task_url_means_that_task(databricks, recordings, explain, tmp_path):
    url = databricks.add(task("a", recordings / "lock-timeout"), task("b", recordings / "typo-in-loop"))
    report = explain(f"{databricks.base}/?o=1#job/9/run/1002")
    assert (report.job.run, report.job.step) == ("1000", "b") and "other tasks failed in this run: a" in report.notes
    assert [files.job.step for files in services.steps(url, tmp_path)] == ["a", "b"]


def test_the_tasks_last_good_run_is_the_state(databricks, recordings, tmp_path):
    databricks.add(task("marts", recordings / "green-duckdb", "SUCCESS"), result="SUCCESS", hours_ago=25)
    files = services.main_step(databricks.add(task("marts", recordings / "typo-in-loop")), tmp_path)
    assert files.state.read_bytes() == (recordings / "green-duckdb/project/target/manifest.json").read_bytes()


@pytest.mark.parametrize("archived", [(), ("target",)])
def test_the_output_stands_in_for_what_the_archive_lacks(databricks, recordings, explain, archived):
    report = explain(databricks.add(task("marts", recordings / "typo-in-loop", archived=archived)))
    assert report.diagnoses[0].cause == "missing-column" and bool(report.run.invocation_id) == bool(archived)


def test_an_expired_link_leaves_the_output(databricks, storage, recordings, explain):
    url = databricks.add(task("marts", recordings / "typo-in-loop"))
    storage.script = [(403, b"")]
    report = explain(url)
    assert report.diagnoses[0].cause == "missing-column" and "only the task's output" in report.notes[0]


@pytest.mark.parametrize(
    ("result", "code", "message", "cause"),
    [
        ("FAILED", "CLUSTER_ERROR", "Unexpected failure while waiting for the cluster", "compute-unavailable"),
        ("FAILED", "LIBRARY_INSTALLATION_ERROR", "Library installation failed", "dbt-install"),
        ("FAILED", "REPOSITORY_CHECKOUT_FAILED", "PERMISSION_DENIED: Invalid Git provider credentials", "auth-failed"),
        ("TIMEDOUT", None, "", "timeout"),
        ("CANCELED", "USER_CANCELED", "", "cancelled"),
    ],
)
def test_failures_outside_dbt_are_diagnosed(databricks, explain, result, code, message, cause):
    assert explain(databricks.add(task("marts", None, result, code, message))).diagnoses[0].cause == cause


def test_a_dbt_task_that_never_started_names_what_blocked_it(databricks, explain):
    blocked = task("marts", result="UPSTREAM_FAILED", depends_on=[{"task_key": "load"}])
    report = explain(databricks.add(task("load", code="CLUSTER_ERROR", dbt=False), blocked))
    assert (report.status, report.job.step) == ("failed", "load") and "marts never started" in report.notes


def test_what_cannot_be_read_gets_a_plain_message(databricks, explain, monkeypatch):
    with pytest.raises(UnusableInput, match="still running"):
        explain(databricks.add(task("marts"), life_cycle="RUNNING"))
    with pytest.raises(UnusableInput, match="no dbt task"):
        explain(databricks.add(task("load", dbt=False)))
    with pytest.raises(UnusableInput, match="no log and no artifacts"):
        explain(url := databricks.add(task("marts")))
    monkeypatch.setenv("DATABRICKS_TOKEN", "old")
    with pytest.raises(UnusableInput, match="DATABRICKS_TOKEN: it has expired"):
        explain(url)


def test_recent_runs_are_paged_and_hold_dbt_work(databricks):
    databricks.add(task("marts"), hours_ago=30)
    databricks.add(task("load", dbt=False))
    urls = [databricks.add(task("marts")) for _ in range(30)]
    assert list(services.recent("Databricks", datetime.now(UTC) - timedelta(days=1))) == urls[::-1]


def test_a_failed_for_each_task_is_never_a_quiet_night(databricks, cli):
    databricks.add(task("each", dbt=False, for_each_task={"task": {"dbt_task": {}}}))
    assert "for-each task each" in cli("digest", "--format", "json").json()["unreadable"][0]["reason"]
