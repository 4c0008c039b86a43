import pytest

from tests.runs.sources.stand_ins import Databricks, DbtCloud, Server


@pytest.fixture
def storage():
    with Server() as server:
        yield server


@pytest.fixture
def cloud(monkeypatch):
    with DbtCloud() as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def databricks(monkeypatch, storage):
    with Databricks(storage) as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        yield server
