import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from dbt_why.apps.bot.slack import retrying, turns
from dbt_why.apps.bot.slack.client import Slack, SlackRefused, to_webhook
from dbt_why.apps.bot.slack.sending import announce
from dbt_why.base.settings import Settings
from dbt_why.orchestrators import explain_run
from dbt_why.report import Job
from dbt_why.views.slack_blocks import said
from evals.slack_stand_in import DROPPED, REPLY_LOST, until
from tests.apps.bot.talk import PASTE, words
from tests.history.nights import MISSING, write_night

SETTINGS = Settings(slack_channels={"*": "C1"})
SENDER = """
import sys
from dbt_why.report import Report
from dbt_why.base.settings import Settings
from dbt_why.apps.bot.slack import sending
from dbt_why.apps.bot.slack import turns
turns.LEASE_SECONDS = 1
sending.announce(Report.model_validate_json(sys.argv[1]), Settings(slack_channels={"*": "C1"}))
"""
pytestmark = pytest.mark.usefixtures("connected")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(retrying, "_PAUSES", (0, 0, 0))


@pytest.fixture
def night(tmp_path):
    def run(number, error=MISSING):
        return explain_run(write_night(tmp_path, number, error=error), job=Job(name="nightly"), record=True)

    return run


def kill_sender(slack, report, during):
    reached, killed = threading.Event(), threading.Event()
    slack.stall = lambda method: method == during and (reached.set(), killed.wait(60))
    with subprocess.Popen([sys.executable, "-c", SENDER, report.model_dump_json()]) as sender:
        until(reached.is_set)
        sender.kill()
    killed.set()


@pytest.mark.parametrize(
    ("during", "refusals"), [("conversations.info", []), ("chat.postMessage", [429]), ("chat.postMessage", [])]
)
def test_after_a_kill_the_next_failure_leaves_one_alert(slack, night, during, refusals):
    slack.refusals["chat.postMessage"] = list(refusals)
    kill_sender(slack, night(1), during)
    announce(night(2), SETTINGS)
    assert len(slack.messages) == 1
    assert "Failed 2 times" in [*slack.messages, *slack.sent("chat.update")][-1]["text"]


def test_an_alert_whose_sender_was_killed_is_still_resolved(slack, night):
    kill_sender(slack, night(1), "chat.postMessage")
    announce(night(2, error=None), SETTINGS)
    assert slack.sent("chat.update")[-1]["text"].startswith("Resolved")


def test_senders_that_wait_out_a_rate_limit_together_post_once(slack, night, monkeypatch):
    monkeypatch.setattr(turns, "LEASE_SECONDS", 2)
    slack.refusals["chat.postMessage"] = [429, 429]
    reports = [night(1), night(2), night(3)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda report: announce(report, SETTINGS), [*reports, reports[0]]))
    assert len(slack.messages) == 1


@pytest.mark.parametrize(
    "fault", ["service_unavailable", "request_timeout", "fatal_error", "ratelimited", 502, DROPPED, REPLY_LOST]
)
def test_a_passing_fault_costs_no_alert_or_update_and_doubles_none(slack, night, fault):
    slack.refusals = {method: [fault] for method in ("conversations.info", "chat.postMessage", "chat.update")}
    announce(night(1), SETTINGS)
    announce(night(2), SETTINGS)
    assert len(slack.messages) == 1 and "Failed 2 times" in slack.sent("chat.update")[-1]["text"]


def test_a_post_with_no_key_and_a_webhook_are_retried_and_a_refusal_is_not(slack):
    slack.refusals = {"chat.postMessage": [REPLY_LOST, "is_archived"], "/hook": [503, DROPPED]}
    Slack().post("C1", said("digest"))
    to_webhook(f"{slack.base}/hook", said("digest"))
    with pytest.raises(SlackRefused):
        Slack().post("C1", said("digest"))
    assert len(slack.messages) == len(slack.sent("/hook")) == 1


def test_a_passing_fault_in_reading_a_thread_only_delays_the_answer(start, slack):
    slack.messages.append(top := {"ts": slack.next_ts(), "text": PASTE})
    slack.refusals = {"conversations.replies": ["service_unavailable"], "chat.postMessage": ["request_timeout"]}
    assert "division-by-zero" in words(start().ask("why?", thread_ts=top["ts"]))
