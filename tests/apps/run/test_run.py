import os
import select
import signal
import socket

import pytest

RETRY = ("run", "--retries", 2, "--pause", 0)
JSON = ("run", "--format", "json")


def until(stream, start):
    return next(line for line in stream if line.startswith(start))


def test_a_failure_is_streamed_then_explained_with_dbts_status(stage, cli):
    done = cli("run", "--", "dbt", "build", cwd=stage({"recording": "upstream-rename", "status": 7}).project)
    assert done.returncode == 7
    assert done.stdout.index("Done. PASS=") < done.stdout.index("error[missing-column]")


def test_a_lock_is_retried_with_the_users_prefix_paths_and_vars(stage, cli):
    played = stage("lock-timeout", "green-first-run")
    flags = ["--project-dir", "project", "--target-path", "out", "--log-path", "said", "--vars", "{password: a b $(c)}"]
    command = ["env", "A=1", played.dbt, "build", "--select", "x+", *flags]
    done = cli(*RETRY, "--job", "nightly", "--format", "json", "--", *command, env={"GITHUB_HEAD_REF": "fees"})
    assert (done.returncode, played.calls[1][:-1]) == (0, ["retry", *flags, "--state"])
    assert done.json()["status"] == "passed"
    assert [done.json()["job"][field] for field in ("name", "branch", "attempt")] == ["nightly", "fees", 2]


def test_a_retry_starts_from_its_own_results_whatever_replaced_them(stage, monkeypatch):
    monkeypatch.setenv("DBT_STATE", "production")
    played = stage("lock-timeout", "green-first-run")
    results = played.project / "target/run_results.json"
    with played.start("--retries", 1, "--pause", 1, "--", "dbt", "build") as process:
        until(process.stderr, "dbt-why: retry 1 of 1")
        own = results.read_text()
        results.write_text("{}")
        process.communicate()
    assert (process.returncode, played.dbt.with_name("resumed_from").read_text()) == (0, own)
    assert not list(results.parent.glob("dbt-why-*"))


@pytest.mark.parametrize("step", [{"status": 0}, {"recording": "green-duckdb", "status": 0}])
def test_a_retry_that_leaves_the_failed_node_out_has_not_passed(stage, cli, step):
    done = cli(*RETRY, "--format", "json", "--", "dbt", "build", cwd=stage("lock-timeout", step).project)
    assert (done.returncode, done.json()["status"]) == (1, "failed")
    assert "the retry ended without running" in done.stdout


def test_a_retry_that_could_not_start_is_tried_again_from_the_same_results(stage, cli):
    played = stage("lock-timeout", "duckdb-file-locked", "green-first-run")
    assert cli(*RETRY, "--", "dbt", "build", cwd=played.project).returncode == 0
    assert "lock timeout" in played.dbt.with_name("resumed_from").read_text()


def test_a_signal_ends_the_wait_for_slack_and_leaves_dbts_status(stage, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent_slack:
        monkeypatch.setenv("DBT_WHY_SLACK_API_URL", f"http://127.0.0.1:{silent_slack.getsockname()[1]}/api/")
        monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-0000000000-stand-in")
        monkeypatch.setenv("DBT_WHY_SLACK_CHANNELS", '{"*": "C1"}')
        silent_slack.settimeout(60)
        played = stage({"recording": "upstream-rename", "status": 7})
        with played.start("--", "dbt", "build") as process, silent_slack.accept()[0]:
            process.terminate()
            assert "Slack was not told: SIGTERM came first" in process.communicate()[1]
    assert process.returncode == 7


def test_retries_run_out_and_the_history_has_each_attempt(stage, cli):
    played = stage(*["lock-timeout"] * 3)
    done = cli(*RETRY, "--format", "json", "--", "dbt", "build", cwd=played.project)
    assert (done.returncode, len(played.calls)) == (1, 3)
    assert "every retry is used up" in done.stderr
    assert done.json()["diagnoses"][0]["trend"]
    assert done.json()["job"]["name"]


def test_output_is_explained_and_not_the_run_before_when_dbt_logs_nothing(stage, cli):
    played = stage({"say": "Error: No such option: --selct", "status": 2}, before="upstream-rename")
    done = cli(*JSON, "--", "dbt", "build", "--selct", "x", cwd=played.project)
    assert (done.returncode, done.json()["diagnoses"][0]["cause"]) == (2, "bad-invocation")


@pytest.mark.parametrize("step", [{"status": 3}, {"recording": "green-postgres", "status": 3}])
def test_a_bad_status_is_never_a_pass(stage, cli, step):
    done = cli(*JSON, "--", "dbt", "build", cwd=stage(step).project)
    assert (done.returncode, done.json()["status"]) == (3, "failed")
    assert done.json()["diagnoses"][0]["trend"]["state"] == "new"


def test_a_command_that_writes_nothing_is_not_blamed_for_the_run_before(stage, cli):
    done = cli("run", "dbt", "--version", cwd=stage({"status": 0}, before="upstream-rename").project)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("env", [{"DBT_WHY_HISTORY": "nonsense"}, {"DBT_WHY_HISTORY_DAYS": "never"}])
def test_a_bad_setting_is_noted_and_leaves_dbts_status(stage, cli, env):
    done = cli("run", "--", "dbt", "build", cwd=stage("green-postgres").project, env=env)
    assert done.returncode == 0
    assert "dbt-why: " in done.stderr


def test_a_bad_state_costs_neither_the_diagnosis_nor_the_record(stage, cli):
    done = cli(*JSON, "--state", "nowhere", "--", "dbt", "build", cwd=stage("upstream-rename").project)
    assert (done.returncode, done.json()["diagnoses"][0]["trend"]["state"]) == (1, "new")
    assert "nowhere" in str(done.json()["notes"])


def test_a_missing_dbt_gets_one_plain_line(cli):
    done = cli("run", "--", "./nowhere/dbt", "build")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)


def test_a_reader_that_leaves_does_not_change_the_status(stage):
    with stage({"recording": "upstream-rename", "status": 7}).start("--", "dbt", "build") as process:
        process.stdout.close()
        assert process.wait() == 7


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_to_the_whole_group_reaches_dbt_once_and_ends_retries(stage, number):
    played = stage({"recording": "lock-timeout", "wait": 1.5})
    with played.start(*RETRY[1:], "--", "dbt", "build", start_new_session=True) as process:
        until(process.stdout, "waiting")
        os.killpg(process.pid, number)
        assert process.stdout.read().count(f"got {number.name}") == 1
        assert f"not retried: dbt was stopped by {number.name}" in process.stderr.read()
    assert (process.returncode, len(played.calls)) == (1, 1)


def test_a_signal_during_the_pause_ends_retries(stage):
    played = stage("lock-timeout")
    with played.start("--retries", 1, "--pause", 60, "--", "dbt", "build") as process:
        until(process.stderr, "dbt-why: retry 1 of 1")
        process.terminate()
        assert "error[concurrent-conflict]" in process.stdout.read()
    assert (process.returncode, len(played.calls)) == (1, 1)


@pytest.mark.skipif(not hasattr(os, "pidfd_open"), reason="needs Linux")
def test_dbt_does_not_outlive_a_killed_dbt_why(stage):
    with stage({"recording": "green-postgres", "wait": 30}).start("--", "dbt", "build") as process:
        dbt = os.pidfd_open(int(until(process.stdout, "waiting").split()[1]))
        process.kill()
    assert select.select([dbt], [], [], 10)[0]
    os.close(dbt)
