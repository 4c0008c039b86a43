from itertools import count

import psycopg
import pytest

from dbt_why.base.settings import Settings
from dbt_why.history.open import open_history
from evals.postgres import ADMIN, Postgres, binaries
from tests.history.nights import write_night

_DATABASES = count()


@pytest.fixture(scope="session")
def history_server():
    if not binaries():
        pytest.skip("PostgreSQL is not installed")
    server = Postgres()
    server.start()
    yield f"127.0.0.1:{server.port}"
    server.close()


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/kept/history.sqlite"
    server, name = f"postgresql://{ADMIN}@{request.getfixturevalue('history_server')}", f"history_{next(_DATABASES)}"
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection:
        connection.execute(f"create database {name}")
    return f"{server}/{name}"


@pytest.fixture
def history(url):
    notes = []
    with open_history(Settings(history=url), True, notes) as opened:
        yield opened
    assert notes == []


@pytest.fixture
def night(history, explain, tmp_path):
    """Explain one run, and record it."""

    def run(number, record=True, **what):
        report = explain(write_night(tmp_path, number, **what), history=history, record=record)
        assert not [note for note in report.notes if "history" in note]
        return report

    return run
