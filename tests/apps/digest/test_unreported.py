"""Runs that left no report in the history: killed, still going, or refused by a full disk."""

import resource
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from dbt_why.apps.digest import page as digest_page
from dbt_why.apps.digest.collect import digest
from dbt_why.apps.digest.model import Digest
from dbt_why.apps.digest.slack import of_digest
from dbt_why.apps.digest.text import as_markdown, render
from dbt_why.apps.digest.wording import headline
from dbt_why.base.settings import Settings
from dbt_why.history.attempts import Attempt
from dbt_why.history.open import default_file, open_history
from dbt_why.report import Job
from tests.apps.run.conftest import stage
from tests.history.nights import MISSING, write_night

__all__ = ["stage"]


@pytest.fixture
def summary(library):
    def run(*sources):
        since = None if sources else datetime.now(UTC) - timedelta(days=1)
        return digest(list(map(str, sources)), since, library, Settings())

    return run


def every_view(result):
    text = "\n".join(line.plain for line in render(result, 200))
    return [text, as_markdown(result), digest_page.render(result), str(of_digest(result))]


def test_a_run_is_still_going_then_never_ended_then_cleared(stage, summary):
    played, command = stage({"wait": 60}, "green-postgres"), ("--job", "nightly", "--", "dbt", "build")
    with played.start(*command) as process:
        assert process.stdout.readline().startswith("waiting")
        going = summary()
        process.kill()
    assert (headline(going), going.runs, going.failed) == ("1 run is still going", 0, 0)

    killed = summary()
    assert (headline(killed), killed.runs, killed.failed) == ("1 run started and never ended", 1, 1)
    assert all("nightly: dbt build started" in view for view in every_view(killed))

    with played.start(*command) as process:
        process.communicate()
    after = summary()
    assert headline(after) == "Every failure has cleared"
    assert [(item.state, bool(item.redone_at)) for item in after.unreported] == [("killed", True)]


def test_a_log_that_dbt_is_still_writing_is_no_failure_and_counts_once_when_killed(stage, summary):
    played = stage({"recording": "green-postgres", "wait": 60})
    with played.start("--job", "nightly", "--", "dbt", "build") as process:
        next(line for line in process.stdout if line.startswith("waiting"))
        log = played.project / "logs/dbt.log"
        log.write_text((whole := log.read_text())[: whole.rindex("Began executing node model.")])
        (played.project / "target/run_results.json").unlink()
        going = summary(played.project)
        process.kill()
    assert (headline(going), going.failed) == ("1 run is still going", 0)
    assert summary(played.project).groups[0].cause == "cancelled"
    later = summary()
    assert (later.runs, later.failed, later.timeline[0].job) == (1, 1, "nightly")


@pytest.mark.parametrize(("silent_minutes", "state"), [(1, "running"), (10, "killed")])
def test_a_run_on_another_machine_is_judged_by_its_heartbeat(summary, silent_minutes, state):
    seen = datetime.now(UTC) - timedelta(minutes=silent_minutes)
    where = {"default_name": "shop", "folder": "", "command": "", "machine": "a pod", "pid": 1, "process": "1"}
    with open_history(Settings(), True, []) as history:
        history.memory.put("1", Attempt(job=Job(name="", run="1"), started_at=seen, seen_at=seen, **where))
    assert [(item.job, item.state) for item in summary().unreported] == [("shop", state)]


def on_a_full_disk(*arguments, cwd):
    """No file may grow. Pipes are not files, so the output still arrives."""
    no_room = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    command = [sys.executable, "-m", "dbt_why", *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, preexec_fn=no_room, capture_output=True, text=True)


@pytest.mark.parametrize("exists", [True, False])
def test_a_full_disk_is_named_in_every_view_and_the_run_still_counts(summary, tmp_path, exists):
    if exists:
        summary()
    done = on_a_full_disk("digest", write_night(tmp_path, 1, error=MISSING), "--format", "json", cwd=tmp_path)
    result = Digest.model_validate_json(done.stdout)
    assert (done.returncode, result.runs, result.failed) == (0, 1, 1)
    assert str(default_file()) in result.unrecorded[0]
    assert all("the history could not be written" in view for view in every_view(result))


def test_a_digest_of_a_history_that_takes_no_runs_says_so(summary, tmp_path):
    summary()
    assert "none can be recorded" in on_a_full_disk("digest", cwd=tmp_path).stdout


def test_run_says_that_it_could_not_record_and_keeps_dbts_status(summary, tmp_path):
    summary()
    done = on_a_full_disk("run", "--", sys.executable, "-c", "raise SystemExit(3)", cwd=tmp_path)
    assert done.returncode == 3
    assert "the run was not recorded in the history" in done.stderr
