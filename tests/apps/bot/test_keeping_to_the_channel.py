import json

import pytest

from dbt_why.apps.bot.slack.routes import Audience
from dbt_why.apps.bot.slack.sending import announce
from dbt_why.apps.bot.visible import VisibleHistory
from dbt_why.base.settings import Settings
from dbt_why.history.open import open_history
from dbt_why.orchestrators import explain_run
from dbt_why.report import Job
from evals.bot_process import slack_env
from tests.apps.bot.talk import command, press, words
from tests.endpoint import Endpoint
from tests.history.nights import MISSING, write_night
from tests.runs.sources.stand_ins import cloud_step

ROUTES = {
    "DBT_WHY_SLACK_CHANNELS": '{"payroll*": "CPAY", "*": "C1"}',
    "DBT_WHY_SLACK_OWNERS": '{"Finance data": "COWNER", "Marketing": "CADS"}',
    "DBT_WHY_SLACK_READERS": '{"payroll": ["CAUDIT"]}',
}
ALLOWED = ("CPAY", "COWNER", "CAUDIT")


@pytest.fixture
def payroll(recordings, monkeypatch):
    """The project of a private job's failure, recorded beside an open job's."""
    monkeypatch.setenv("DBT_WHY_HISTORY_DAYS", "36500")
    for name, case in (("bikes", "wrong-password"), ("payroll", "upstream-rename")):
        explain_run(recordings / case / "project", job=Job(service="airflow", name=name), record=True)
    return recordings / "upstream-rename/project"


def tells(message):
    return any(detail in json.dumps(message) for detail in ("stg_orders", "amount_eur", "missing-column"))


def test_no_question_finds_the_job_outside_its_channels(start, slack, payroll):
    bot = start(**ROUTES)
    for question in ("why did the payroll job fail?", "what broke fct_orders?"):
        assert [tells(bot.ask(question, channel=c)) for c in (*ALLOWED, "C1", "CADS")] == [True] * 3 + [False] * 2
    slack.messages[:] = [alert := {"ts": slack.next_ts(), "text": "Task Failed. *Dag*: payroll"}]
    bot.ask("why?", thread_ts=alert["ts"])
    bot.ask("why did the payroll job fail?", type="message", channel="D1", channel_type="im")
    command(bot, "payroll")
    latest = bot.ask("why did the job fail?", channel="CADS")
    bot.ask("why did the payroll job fail?", channel="CADS", thread_ts=latest["thread_ts"])
    assert "auth-failed" in words(latest) and not tells(slack.messages)
    choices = words(bot.ask("why did the ledger job fail?"))
    assert "bikes" in choices and "payroll" not in choices


def test_threads_and_buttons_close_when_the_job_gets_a_channel(start, slack, payroll):
    before = start()
    answer, choices = before.ask("payroll"), before.ask("why did the ledger job fail?")
    before.settle()
    before.kill()
    bot = start(**ROUTES)
    pick = next(b["action_id"] for b in choices["blocks"][-1]["elements"] if "payroll" in b["text"]["text"])
    replies = [bot.ask("who owns it?", thread_ts=answer["thread_ts"]), press(bot, choices, pick)]
    replies += [press(bot, answer, action) for action in ("evidence", "playbook", "wrong")]
    assert ["a channel of its own" in words(reply) for reply in replies] == [True] * 5
    assert tells(press(bot, answer, "evidence", "CPAY"))


def test_a_run_url_is_refused_before_the_llm_sees_it(start, slack, cloud, recordings):
    url = cloud.add(cloud_step(recordings / "upstream-rename"))
    with Endpoint("no answer") as llm:
        model = {"DBT_WHY_MODEL": "scripted", "OPENAI_BASE_URL": llm.url, "OPENAI_API_KEY": "made-up"}
        bot = start(DBT_WHY_SLACK_CHANNELS='{"nightly*": "CPAY"}', **model)
        slack.messages.append(forwarded := {"ts": slack.next_ts(), "text": url})
        for reply in (bot.ask(url), bot.ask("why?", thread_ts=forwarded["ts"])):
            assert "a channel of its own" in words(reply)
        assert llm.requests == []
        assert tells(bot.ask(url, channel="CPAY"))


def test_the_checkout_does_not_tell_of_the_jobs_run(start, payroll):
    bot, question = (
        start("http", "--project", str(payroll), **ROUTES),
        "the revenue totals in dim_customers look too low",
    )
    assert "last run failed" in words(bot.ask(question, channel="CPAY"))
    outside = bot.ask(question)
    assert "the project was not read" in words(outside) and not tells(outside)


def test_the_tools_see_no_results_of_the_job(tmp_path):
    for number, name in enumerate(("payroll", "bikes")):
        report = explain_run(write_night(tmp_path, number), job=Job(name=name), record=True)
    settings = Settings(slack_channels={"payroll": "CPAY"})
    with open_history(settings, False, []) as history:
        views = (VisibleHistory(history, Audience(settings, channel)) for channel in ("C1", "CPAY"))
        seen = [[series.job for series in view.series(report.run.project, "model.shop.orders")] for view in views]
    assert seen == [["bikes"], ["bikes", "payroll"]]


def test_a_posted_digest_leaves_the_job_out_and_the_printed_one_does_not(slack, cli, payroll):
    post = ("digest", "--since", "2020-01-01T00:00", "--post")
    for channel in ("C1", "CPAY"):
        assert tells(cli(*post, channel, env=slack_env(slack) | ROUTES).stdout)
    cli(*post, "CPAY", env={"SLACK_WEBHOOK_URL": f"{slack.base}/hook"} | ROUTES)
    posted = [*slack.messages, *slack.sent("/hook")]
    assert [(tells(m), "payroll" in words(m), "left out" in words(m), "bikes" in words(m)) for m in posted] == [
        (False, False, True, True),
        (True, True, False, True),
        (False, False, True, True),
    ]


def test_an_open_incident_follows_its_job_to_the_new_channel(slack, connected, tmp_path):
    for number, channels in enumerate(({"*": "C1"}, {"payroll": "CPAY", "*": "C1"})):
        report = explain_run(write_night(tmp_path, number, error=MISSING), job=Job(name="payroll"), record=True)
        slack.messages.clear()
        announce(report, Settings(slack_channels=channels))
    assert [message["channel"] for message in slack.messages] == ["CPAY"] and not slack.sent("chat.update")
