import base64
import hmac
import json
from datetime import UTC, datetime

from dbt_why.apps.bot.slack.alerts import Alerts
from dbt_why.apps.bot.slack.client import Slack
from dbt_why.apps.bot.slack.sending import announce
from dbt_why.base.settings import Settings
from dbt_why.history.open import scratch_history
from dbt_why.orchestrators import explain_run
from dbt_why.report import Job
from evals.bot_process import slack_env
from tests.apps.bot.talk import press, words
from tests.apps.run.conftest import stage
from tests.history.nights import MISSING, write_night
from tests.made_up import results
from tests.runs.sources.stand_ins import cloud_step, databricks_task

__all__ = ["stage"]
CHANNELS = {"DBT_WHY_SLACK_CHANNELS": '{"*": "C1"}'}


def night(cloud, number, **nodes):
    rows = [
        {"unique_id": f"model.shop.{n}", "status": "error" if e else "success", "message": e} for n, e in nodes.items()
    ]
    status = 20 if any(nodes.values()) else 10
    artifacts = {"run_results.json": results(number, *rows, at=datetime.now(UTC).isoformat()).encode()}
    return cloud.add(cloud_step(status=status, artifacts=artifacts), status=status)


def completed(bot, url, secret=b"hook-secret", kind="completed"):
    data = {"projectId": "2", "runId": url.rpartition("/")[2]}
    body = json.dumps({"accountId": 1, "eventType": f"job.run.{kind}", "data": data}).encode()
    status = bot.request("/webhooks/dbt-cloud", body, {"Authorization": hmac.digest(secret, body, "sha256").hex()})[0]
    bot.settle()
    return status


def test_one_message_counts_repeats_and_is_resolved_only_by_the_failed_node(start, slack, cloud):
    bot = start(DBT_CLOUD_WEBHOOK_SECRET="hook-secret", **CHANNELS)
    first = night(cloud, 1, orders="division by zero")
    assert (completed(bot, first, b"forged"), completed(bot, first, kind="errored"), slack.messages) == (401, 200, [])
    for url in (first, first, night(cloud, 2, orders="division by zero"), night(cloud, 3, books=None)):
        completed(bot, url)
    (alert,), (update,) = slack.messages, slack.sent("chat.update")
    assert update["ts"] == alert["ts"] and "Failed 2 times" in update["text"]
    assert "E1" in words(evidence := press(bot, alert, "evidence")) and not evidence.get("thread_ts")
    assert "same row divides" in words(bot.ask("is it safe to rerun?", thread_ts=alert["ts"]))
    completed(bot, night(cloud, 4, orders=None))
    assert slack.sent("chat.update")[-1]["text"].startswith("Resolved")
    assert "has since passed" in words(bot.ask("is it fixed?", thread_ts=alert["ts"]))
    completed(bot, night(cloud, 5, orders="division by zero"))
    assert len(slack.answers(None)) == 2
    slack.refusals["chat.update"] = ["message_not_found"]
    completed(bot, night(cloud, 6, orders="division by zero"))
    assert len(slack.answers(None)) == 3
    completed(bot, f"{cloud.base}/runs/999")
    assert "could not read it" in slack.messages[-1]["text"]


def test_a_databricks_failure_goes_to_its_owners_channel(start, slack, databricks, recordings):
    bot = start(DATABRICKS_WEBHOOK_PASSWORD="hook-secret", DBT_WHY_SLACK_OWNERS='{"finance data": "C8"}', **CHANNELS)
    url = databricks.add(databricks_task("dbt", recordings / "upstream-rename"))
    body = json.dumps(
        {"event_type": "jobs.on_failure", "job": {"job_id": 9}, "run": {"run_id": url.rpartition("/")[2]}}
    )
    for password, status in (("forged", 401), ("hook-secret", 200)):
        basic = base64.b64encode(f"dbt-why:{password}".encode()).decode()
        assert bot.request("/webhooks/databricks", body.encode(), {"Authorization": f"Basic {basic}"})[0] == status
    bot.settle()
    assert [(m["channel"], "repair run" in words(m)) for m in slack.messages] == [("C8", True)]


def test_an_alert_in_a_shared_channel_holds_no_details(slack, connected, explain, recordings):
    slack.shared.add("C1")
    with scratch_history() as history:
        report = explain(recordings / "upstream-rename/project", history=history, record=True)
        Alerts(Slack(), history, Settings(slack_channels={"*": "C1"})).announce(report)
    assert ["orders" in json.dumps(message) for message in slack.messages] == [False]


def test_run_posts_its_failure(slack, connected, stage, cli):
    done = cli("run", "--", "dbt", "build", cwd=stage("zero-copies").project, env=CHANNELS)
    assert done.returncode == 1 and ["division-by-zero" in words(message) for message in slack.messages] == [True]


def test_the_digest_is_posted_by_token_or_by_webhook(slack, cli, recordings):
    post = ("digest", recordings / "zero-copies/project", "--post", "#data")
    assert cli(*post).returncode == 2
    assert (
        cli(*post, env=slack_env(slack)).returncode
        == cli(*post, env={"SLACK_WEBHOOK_URL": f"{slack.base}/hook"}).returncode
        == 0
    )
    assert slack.messages[0]["channel"] == "C1" and slack.messages[0]["blocks"] == slack.sent("/hook")[0]["blocks"]
    assert "1 problem needs a person" in words(slack.messages[0])
    slack.shared.add("C1")
    assert "another organisation" in cli(*post, env=slack_env(slack)).stderr and len(slack.messages) == 1


def test_a_pass_on_another_branch_resolves_nothing(slack, connected, tmp_path):
    def updates_after(number, branch, error=None):
        job = Job(name="ci", branch=branch)
        report = explain_run(write_night(tmp_path, number, error=error), job=job, record=True)
        announce(report, Settings(slack_channels={"ci": "C1"}))
        return [update["text"].partition(":")[0] for update in slack.sent("chat.update")]

    assert updates_after(1, "new-fees", MISSING) == updates_after(2, "readme") == updates_after(3, None) == []
    assert "branch new-fees" in words(slack.messages[0])
    assert updates_after(4, "new-fees") == ["Resolved"]


def test_an_alert_is_tried_again_after_slacks_own_fault_but_not_after_a_refusal(start, slack, cloud):
    bot = start(DBT_CLOUD_WEBHOOK_SECRET="hook-secret", **CHANNELS)
    slack.refusals["chat.postMessage"] = ["is_archived"]
    completed(bot, night(cloud, 1, orders="division by zero"))
    assert ["could not post its alert" in message["text"] for message in slack.messages] == [True]
    slack.refusals["chat.postMessage"] = ["internal_error"]
    completed(bot, night(cloud, 2, orders="division by zero"))
    assert "division-by-zero" in slack.messages[-1]["text"]
