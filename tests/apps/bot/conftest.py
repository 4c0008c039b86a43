import pytest

from evals.bot_process import BotProcess, slack_env
from evals.slack_stand_in import SlackStandIn
from tests.history.conftest import history_server, url
from tests.runs.sources.conftest import cloud, databricks, storage

__all__ = ["cloud", "databricks", "history_server", "storage", "url"]


@pytest.fixture
def slack():
    with SlackStandIn() as stand_in:
        yield stand_in


@pytest.fixture
def connected(slack, monkeypatch):
    for name, value in slack_env(slack).items():
        monkeypatch.setenv(name, value)


@pytest.fixture(params=["http", "socket"])
def mode(request):
    return request.param


@pytest.fixture
def start(slack, tmp_path, monkeypatch):
    monkeypatch.setenv("DBT_WHY_HISTORY_DAYS", "36500")
    started = []

    def run(mode="http", *options, **env):
        started.append(BotProcess(slack, mode, tmp_path, env, *options))
        return started[-1]

    yield run
    for bot in started:
        bot.kill()
