import json
import re
import shutil
import tarfile
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

import pytest

from dbt_why.apps.digest import page as digest_page
from dbt_why.apps.digest import wording as digest_wording
from dbt_why.apps.digest.collect import digest
from dbt_why.apps.digest.fold import Fold
from dbt_why.apps.digest.period import start_of
from dbt_why.apps.digest.text import as_markdown, render
from dbt_why.base.settings import Settings
from dbt_why.errors import UnusableInput
from dbt_why.orchestrators import explain_run
from dbt_why.report import Job, Report, RunInfo
from tests.endpoint import Endpoint
from tests.history.nights import MISSING, RENAMED, write_night
from tests.made_up import invocation, model, project, results

NOW = datetime.now(UTC).replace(microsecond=0)
PASSWORD = 'FATAL: password authentication failed for user "dbt"'


@pytest.fixture
def night(tmp_path):
    """Adds a run to a folder of runs. `nodes` maps each model to its error, or to None where it passed."""
    numbers = iter(range(1, 1000))

    def add(hours_ago, target="prod", rows=(), **nodes):
        number = next(numbers)
        built = [
            {"unique_id": f"model.shop.{name}", "status": "error" if error else "success", "message": error or "OK"}
            for name, error in nodes.items()
        ]
        at = (NOW - timedelta(hours=hours_ago)).isoformat()
        return project(tmp_path / "night" / f"{number:02}", None, results(number, *built, *rows, at=at, target=target))

    return add


@pytest.fixture
def summary(library, tmp_path):
    def run(*sources, since=None, **settings):
        return digest([str(s) for s in sources or [tmp_path / "night"]], since, library, Settings(**settings))

    return run


def warning(rows):
    return [{"unique_id": "test.shop.not_null_orders_id.0", "status": "warn", "failures": rows}]


def test_every_recording_counts_once_and_a_broken_archive_is_named(summary, recordings, tmp_path):
    projects = sorted(log.parents[1] for log in recordings.glob("[a-c]*/project/logs/dbt.log"))
    (broken := tmp_path / "broken.tar.gz").write_bytes(b"\x1f\x8b" + b"cut short")
    result = summary(*projects, broken, projects[0], projects[0] / "logs/dbt.log")
    assert result.runs == len(projects) > 10
    assert [item.source for item in result.unreadable] == [str(broken)]


def test_one_expired_password_in_twelve_jobs_is_one_item(night, summary):
    for number in range(12):
        night(3, target=f"job{number}", **{f"model_{number}": PASSWORD})
    (group,) = summary().groups
    assert (group.cause, group.runs, len(group.jobs), group.cleared) == ("auth-failed", 12, 12, False)


def test_a_failure_clears_only_when_its_own_node_passes_in_its_own_job(night, summary):
    night(5, orders="deadlock detected", payments="division by zero")
    night(4, orders=None)
    night(3, target="dev", payments=None)
    result = summary()
    assert [(g.cause, g.cleared) for g in result.groups] == [("division-by-zero", False), ("concurrent-conflict", True)]
    assert (result.runs, result.failed, digest_wording.headline(result)) == (3, 1, "1 problem needs a person")


def test_an_earlier_pass_clears_nothing(night, summary):
    night(2, orders="division by zero")
    night(6, orders=None)
    assert [group.cleared for group in summary().groups] == [False]


def test_since_reads_the_history_and_tells_growing_warnings_from_standing_ones(night, summary, library):
    for hours, target, rows in ((50, "a", 3), (2, "a", 9), (50, "b", 4), (2, "b", 4), (2, "c", 1)):
        night(hours, target=target, rows=warning(rows), orders=None)
    summary()
    result = digest([], NOW - timedelta(hours=24), library, Settings())
    assert result.runs == 3 and result.standing_warnings == 1
    assert [(w.state, w.rows_before, w.rows) for w in result.warnings] == [("growing", 3, 9), ("new", None, 1)]


def test_since_takes_every_run_of_a_log_and_a_green_step_hides_nothing(summary, tmp_path):
    steps = [
        invocation(1, "run", *model("orders", "division by zero")).replace("03:00:0", "01:00:0"),
        invocation(2, "run -s books", *model("books"), verdict="succeeded"),
    ]
    done = {"unique_id": "model.shop.books", "status": "success"}
    folder = project(tmp_path / "shop", "".join(steps), results(2, done, which="run", at=NOW.isoformat()))
    assert digest_wording.headline(summary(folder)) == "The last runs passed, but another command or task failed"
    result = summary(folder, since=NOW - timedelta(hours=3))
    assert (result.runs, [(g.cause, g.cleared) for g in result.groups]) == (2, [("division-by-zero", False)])
    assert not result.failed_beside and summary(folder, since=NOW - timedelta(hours=1)).runs == 1
    (folder / "target/run_results.json").unlink()  # a copied log has no date at all
    assert summary(folder, since=NOW - timedelta(hours=3), history="off").failed == 1


def test_nightly_runs_that_end_at_nearly_the_same_time_are_a_day_apart(summary, tmp_path):
    nights = [invocation(n, "run", *model("orders", "division by zero")) for n in (1, 2, 3)]
    nights = [text.replace("03:00:00.000001 |", "02:50:00.000001 |") for text in nights]
    assert summary(project(tmp_path / "shop", "".join(nights)), since=NOW - timedelta(hours=30)).runs == 2


def test_no_run_in_a_folder_is_passed_over(night, summary, recordings, tmp_path):
    green = night(1, orders=None)
    night(2, payments="division by zero")
    shutil.copy(recordings / "wrong-password/console.txt", tmp_path / "night/other-job.log")
    assert (summary().runs, summary().failed) == (3, 2)
    shutil.move(green / "target", tmp_path / "night/target")
    assert "division-by-zero" in [group.cause for group in summary().groups]


def test_a_run_stays_in_the_job_that_first_recorded_it(night, summary):
    for folder in (night(2, orders="division by zero"), night(1, orders=None)):
        explain_run(folder, job=Job(name="nightly", run=folder.name), record=True)
    assert [(group.jobs[0].job, group.cleared) for group in summary().groups] == [("nightly", True)]


def test_an_archive_of_runs_is_read_run_by_run(summary, tmp_path):
    for number in (1, 2):
        project(tmp_path / "runs" / str(number), invocation(number, "run", *model("orders", "division by zero")))
    with tarfile.open(tmp_path / "runs.tar.gz", "w:gz") as archive:
        archive.add(tmp_path / "runs", "runs")
    assert summary(tmp_path / "runs.tar.gz").runs == summary(tmp_path / "runs/*").runs == 2


def test_a_folder_of_saved_console_output_is_read_file_by_file(summary, recordings, tmp_path):
    (tmp_path / "night").mkdir()
    for name in ("upstream-rename", "wrong-password"):
        shutil.copy(recordings / name / "console.txt", tmp_path / "night" / f"{name}.log")
    assert sorted(group.cause for group in summary().groups) == ["auth-failed", "missing-column"]


def test_a_jobs_steps_and_attempts_count_as_one_run(library, paste):
    fold = Fold(library.playbook)
    for run, step, attempt, failed in ("1a1x", "1b1-", "2a1x", "2a2-"):
        report = paste("deadlock detected") if failed == "x" else Report(status="passed", run=RunInfo())
        report.run.key, report.job = run + step + attempt, Job(name="nightly", run=run, step=step, attempt=attempt)
        fold.add(report, "a test")
    assert [moment.status for moment in fold.timeline()] == ["failed", "retried"]


def test_nothing_read_is_never_a_quiet_night(night, summary, library, tmp_path):
    assert digest_wording.headline(digest([], NOW, library, Settings())) == "No run was found"
    green = night(1, orders=None)
    assert digest_wording.headline(summary(green)) == "All runs passed"
    assert digest_wording.headline(summary(green, tmp_path / "gone")) == "1 source could not be read"
    (tmp_path / "damaged.db").write_text("not a database")
    lost = digest([], NOW, library, Settings(history=f"sqlite:///{tmp_path / 'damaged.db'}"))
    assert [item.source for item in lost.unreadable] == ["the history"]


def test_text_from_a_log_stays_text(night, summary):
    night(
        1, target="<b>x</b>", orders="division by zero <script>alert(1)</script> [a](http://b) password=hunter2hunter2"
    )
    result, tags = summary(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, _: tags.append(tag)
    parser.feed(page := digest_page.render(result))
    assert "script" not in tags and "b" not in tags and "&lt;script&gt;" in page
    outside_fences = re.sub(r"(`+).*?\1", "", as_markdown(result), flags=re.DOTALL)
    assert "<b>" not in outside_fences and "<script>" not in outside_fences
    assert "hunter2" not in page + as_markdown(result) + result.model_dump_json()


def test_the_lineage_runs_from_the_cause_to_the_dashboard(summary, recordings):
    (group,) = summary(recordings / "upstream-rename/project").groups
    stages = dict(digest_page.lineage(group.diagnosis))
    assert stages["failed"] == ["fct_orders"] and "dim_customers" in stages["stale"] and "Revenue" in stages["seen in"]


def test_a_model_is_asked_once_for_each_cause_and_once_for_the_opening(night, summary, monkeypatch):
    for hours in (1, 2, 3):
        night(hours, orders="division by zero")
    answer = {"cause": "division-by-zero", "explanation": "A divisor is zero."}
    opening = answer | {"explanation": "Start with orders.", "citations": [{"id": "E1", "quote": "3 of 3 runs failed"}]}
    answer["citations"] = [{"id": "E1", "quote": "division by zero"}]
    with Endpoint(json.dumps(answer), json.dumps(opening)) as endpoint:
        monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
        result = summary(model="m", llm_cache=False)
    assert len(endpoint.requests) == result.llm.calls == 2
    assert (result.opening, result.groups[0].diagnosis.explanation) == ("Start with orders.", "A divisor is zero.")


@pytest.mark.parametrize("format", ["text", "markdown", "json", "html"])
def test_the_command_exits_0_in_each_format(cli, night, format):
    done = cli("digest", night(1, orders="division by zero"), "--format", format)
    assert done.returncode == 0 and "division-by-zero" in done.stdout


def test_a_period_is_a_length_or_a_time():
    assert start_of("90m", NOW) == NOW - timedelta(minutes=90)
    assert start_of("2026-03-01T18:00+01:00", NOW) == datetime(2026, 3, 1, 17, tzinfo=UTC)
    with pytest.raises(UnusableInput, match="no period"):
        start_of("last night", NOW)


def test_a_warehouse_fault_is_one_item_whatever_its_request_id_but_not_across_hosts(night, summary):
    refused = 'could not translate host name "{}" to address: Name or service not known. Request ID: {}'
    for target, host, request in (("a", "db-1", "kx7Qp"), ("b", "db-1", "zz9Lm"), ("c", "db-2", "kx7Qp")):
        night(1, target=target, orders=refused.format(host, request))
    assert sorted(len(group.jobs) for group in summary().groups) == [1, 2]


def test_each_view_shows_the_change_that_broke_it(summary, tmp_path):
    result = summary(write_night(tmp_path, 1), write_night(tmp_path, 2, staging=RENAMED, error=MISSING))
    for view in (digest_page.render(result), as_markdown(result), "".join(line.plain for line in render(result, 100))):
        assert "2 as amount_eur" in view
