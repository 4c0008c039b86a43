"""What version 0.1.0 stored still opens whole. README.md says how the files were made."""

import json
import lzma
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from dbt_why.apps.bot.slack import records
from dbt_why.base.settings import Settings
from dbt_why.explain.pipeline import explain
from dbt_why.history.open import open_history
from dbt_why.playbook.load import load_playbook
from dbt_why.playbook.match import best_match
from dbt_why.report import Job
from dbt_why.runs.sources.open import open_source
from tests.made_up import project, results

HERE = Path(__file__).parent
AS_READ = json.loads((HERE / "as-read.json").read_text())
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "history.sqlite").write_bytes(lzma.decompress((HERE / "history.sqlite.xz").read_bytes()))
    return path


@pytest.fixture
def stored(file):
    """The rows as they were written, before today's code has opened the file."""
    with closing(sqlite3.connect(file)) as connection:
        return {
            "reports": connection.execute("select report from dbt_why_runs order by at").fetchall(),
            "memory": connection.execute("select kind, key, body from dbt_why_memory").fetchall(),
        }


@pytest.fixture
def history(file, stored):
    notes = []
    with open_history(Settings(history=f"sqlite:///{file}", history_days=36_500), True, notes) as opened:
        yield opened
    assert notes == []


def keeps(now, then):
    """Every value is still there. New fields may stand beside the old."""
    if isinstance(then, dict):
        return all(key in now and keeps(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(keeps, now, then))
    return now == then


def test_every_report_keeps_every_field(history, stored):
    reports = [report.model_dump(mode="json") for report in history.reports(LONG_AGO)]
    assert [report["status"] for report in reports] == ["passed", "failed", "failed"]
    assert keeps(reports, [json.loads(text) for (text,) in stored["reports"]])


def test_the_trends_are_the_same(history):
    trends = {key: history.trend("nightly", key).model_dump(mode="json") for key in AS_READ["trends"]}
    assert sorted(trend["state"] for trend in trends.values()) == ["fixed", "recurring"]
    assert keeps(trends, AS_READ["trends"])


def test_the_last_good_code_is_there(history):
    last = list(history.reports(LONG_AGO))[-1].run
    code = history.code(history.last_good_code("nightly", "model.shop.orders", last.finished_at, last.key))
    assert code["model.shop.staging"]["raw_code"] == "select 1 as id, 2 as amount"


def test_the_bot_remembers_everything(history, stored):
    assert {kind for kind, _, _ in stored["memory"]} == {"Card", "Incident", "Thread"}
    for kind, key, body in stored["memory"]:
        assert keeps(history.memory.get(getattr(records, kind), key).model_dump(mode="json"), json.loads(body))


def test_its_open_incident_is_resolved_by_a_pass_of_its_own_target(history, library, tmp_path):
    [incident] = history.memory.starting_with(records.Incident, "").values()
    failed_at = list(history.reports(LONG_AGO))[-1].run.finished_at
    passed = {"unique_id": "model.shop.orders", "status": "success"}
    for number, (target, state) in enumerate([("dev", "recurring"), ("prod", "fixed")], 1):
        at = (failed_at + timedelta(hours=number)).isoformat()
        with open_source(str(project(tmp_path / target, None, results(number, passed, at=at, target=target)))) as files:
            files.job = Job(name="nightly")
            explain(files, library, history=history, record=True)
        assert history.trend("nightly", incident.fingerprint).state == state


def test_a_saved_case_is_replayed_and_scored(cli):
    done = cli("eval", HERE / "cases.tar.xz", "--format", "json")
    assert done.returncode == 0
    figures = done.json()["rules"]["figures"]
    assert [figures[name] for name in ("nodes", "cause", "file", "line")] == [{"count": 1, "of": 1}] * 4


def test_a_teams_entry_keeps_every_field_and_matches():
    playbook = load_playbook([HERE / "playbook"])
    assert keeps(playbook.entries["vpn-down"].model_dump(mode="json"), AS_READ["entry"])
    assert best_match(playbook, "tunnel us-2 is not established").values == {"host": "us-2"}
