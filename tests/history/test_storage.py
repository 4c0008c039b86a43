import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.command import upgrade
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import Engine, event, func, select

from dbt_why.base.settings import Settings
from dbt_why.history import migrations, tables
from dbt_why.history.database import Database
from dbt_why.history.open import default_file, open_history, scratch_history
from dbt_why.history.schema import prepare
from dbt_why.report import ROWS, Evidence
from dbt_why.runs.read import read_run
from dbt_why.runs.sources.open import open_source
from tests.history.nights import JOB, LOCKED, MISSING, RENAMED, STAGING, day, write_night

RECORDER = """
import os, signal, sys
from dbt_why.explain.pipeline import explain
from dbt_why.history import recording
from dbt_why.history import store
from dbt_why.history.open import open_history
from dbt_why.playbook.library import Library
from dbt_why.base.settings import Settings, load_settings
from dbt_why.runs.sources.open import open_source

print(flush=True)
sys.stdin.read()
notes = []
with open_history(Settings(history=sys.argv[1]), True, notes) as history:
    for source in sys.argv[2:]:
        if source == "die-while-writing":
            recording._write_code = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
            continue
        with open_source(source) as files:
            report = explain(files, Library(load_settings()), history=history, record=True)
        notes += [note for note in report.notes if "history" in note]
sys.exit(str(notes) if notes else 0)
"""


def record_at_once(processes, *arguments):
    command = [sys.executable, "-c", RECORDER, *map(str, arguments)]
    started = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) for _ in range(processes)]
    for process in started:
        process.stdout.readline()
    for process in started:
        process.stdin.close()
    return [process.wait(120) for process in started]


def keys(url, **settings):
    with open_history(Settings(history=url, **settings), True, []) as history:
        return [report.run.key for report in history.reports(day(-1000))]


@pytest.fixture
def database(url):
    opened = Database(url)
    yield opened
    opened.close()


def size(database, table):
    with database.reading() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_two_processes_create_the_schema_once_and_store_each_run_once(url, tmp_path):
    runs = [write_night(tmp_path, number) for number in range(3)]
    assert record_at_once(2, url, *runs, *runs) == [0, 0]
    assert keys(url) == ["run-0", "run-1", "run-2"]


def test_a_kill_keeps_what_was_stored_and_leaves_no_half_run(url, tmp_path):
    first, second = write_night(tmp_path, 1), write_night(tmp_path, 2)
    assert record_at_once(1, url, first, "die-while-writing", second) == [-signal.SIGKILL]
    assert keys(url) == ["run-1"]
    assert record_at_once(1, url, second) == [0]
    assert keys(url) == ["run-1", "run-2"]


@pytest.mark.parametrize("earlier", [None, "0001"])
def test_a_new_and_a_migrated_history_have_the_tables_that_the_code_expects(database, earlier):
    if earlier:
        if database.file:
            database.file.parent.mkdir()
        with database.writing() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", str(Path(migrations.__file__).parent))
            upgrade(config, earlier)
    prepare(database, create=True)
    with database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": tables.VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []
        assert context.get_current_revision() == tables.VERSION


def test_a_newer_schema_is_refused(history, database, url):
    with database.writing() as connection:
        connection.exec_driver_sql(f"update {tables.VERSION_TABLE} set version_num = '9999'")
    notes = []
    with open_history(Settings(history=url), True, notes) as newer:
        assert newer is None
    assert "a newer dbt-why wrote it" in notes[0]


def test_unchanged_code_is_stored_once(night, database):
    night(1)
    before = size(database, tables.code)
    night(2)
    assert size(database, tables.code) == before
    night(3, staging=RENAMED)
    assert size(database, tables.code) == before + 2


def test_descriptions_are_not_stored(explain, history, database, tmp_path):
    results = write_night(tmp_path, 1)
    manifest = json.loads((path := results.with_name("manifest.json")).read_text())
    manifest["nodes"]["model.shop.orders"] |= {
        "description": "In euros.",
        "columns": {"fee": {"description": "In euros."}},
    }
    path.write_text(json.dumps(manifest))
    explain(results, history=history, record=True)
    with database.reading() as connection:
        stored = "".join(connection.scalars(select(tables.code.c.body)))
    assert STAGING in stored and "In euros" not in stored


def test_neither_secrets_nor_probe_rows_are_stored(explain, history, database, tmp_path):
    secret = "password='hunter2hunter2'"
    source = write_night(tmp_path, 1, f"{STAGING} -- {secret}", f"{MISSING} {secret}", pre_hook=secret)
    report = explain(source)
    report.diagnoses[0].evidence.append(Evidence(kind=ROWS, text="Ada Lovelace"))
    with open_source(str(source)) as files:
        history.record(read_run(files), report, day(1))
    with database.reading() as connection:
        everything = str([tuple(row) for t in tables.metadata.sorted_tables for row in connection.execute(select(t))])
    assert STAGING in everything
    assert "hunter2" not in everything
    assert "Lovelace" not in everything


def test_old_runs_last_until_the_next_opening(night, history, database, url):
    night(-200, staging=RENAMED, error=MISSING)
    night(29)
    assert len(list(history.reports(day(-1000)))) == 2
    assert keys(url, history_days=5) == ["run-29"]
    assert (size(database, tables.failures), size(database, tables.code)) == (0, 4)
    assert night(30, staging=RENAMED, error=MISSING).diagnoses[0].changes.bearing


def test_code_outlasts_each_run_that_used_it_and_then_goes(night, history, database):
    for number in (1, 2, 12):
        night(number)
    history.prune(day(12))
    assert history.code(history.last_good_code(JOB, None, day(13), ""))["model.shop.staging"]["raw_code"] == STAGING
    for number in (13, 20):
        history.prune(day(number))
    assert size(database, tables.code) == 0


def test_a_storage_error_never_hides_the_report(explain, url, database, tmp_path):
    notes = []
    with open_history(Settings(history=url), True, notes) as history:
        with database.writing() as connection:
            tables.results.drop(connection)
        report = explain(write_night(tmp_path, 1, error=MISSING), history=history, record=True)
    assert report.diagnoses[0].cause == "missing-column"
    assert "was not recorded" in report.notes[-1]
    assert "could not be read" in notes[0]


def test_reading_creates_nothing(url, tmp_path):
    notes = []
    with open_history(Settings(history=url), False, notes) as history:
        assert history is None
    assert (notes, list(tmp_path.iterdir())) == ([], [])


def test_recording_scans_no_table(explain, tmp_path):
    steps = []

    def plan(connection, cursor, statement, parameters, context, many):
        if not many and statement.startswith(("SELECT", "UPDATE")):
            steps.extend(row[3] for row in cursor.execute(f"explain query plan {statement}", parameters).fetchall())

    with scratch_history() as history:
        event.listen(Engine, "before_cursor_execute", plan)
        try:
            for number, error in enumerate([LOCKED, None, LOCKED]):
                explain(write_night(tmp_path, number, error=error), history=history, record=True)
        finally:
            event.remove(Engine, "before_cursor_execute", plan)
    assert steps
    assert [step for step in steps if step.startswith("SCAN") or "TEMP B-TREE" in step] == []


def test_the_default_file_is_private_and_explain_uses_it(cli, explain, tmp_path):
    with open_history(Settings(), True, []) as history:
        explain(write_night(tmp_path, 1, error=MISSING), history=history, record=True)
    assert [path.stat().st_mode & 0o777 for path in (default_file(), default_file().parent)] == [0o600, 0o700]
    second = write_night(tmp_path, 2, error=MISSING)
    done = cli("explain", second, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "2 of 2 runs" in done.stdout
    assert "alembic" not in done.stderr
    assert "recurring" not in cli("explain", second, env={"DBT_WHY_HISTORY": "off"}).stdout
    assert keys(None) == ["run-1"]


def test_explain_with_no_history_does_not_import_sqlalchemy(cli, tmp_path):
    done = cli("explain", write_night(tmp_path, 1, error=MISSING), env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 1
    assert "sqlalchemy" not in done.stderr


def test_a_damaged_file_is_a_note(cli, tmp_path):
    default_file().parent.mkdir(parents=True)
    default_file().write_bytes(os.urandom(4096))
    done = cli("explain", write_night(tmp_path, 1, error=MISSING), "--format", "json")
    assert done.returncode == 1
    assert "the history was not used" in done.json()["notes"][-1]


@pytest.mark.parametrize(
    "form", ["postgresql://ann:sesame@{}/postgres", "postgresql://ann:x@sesame@{}/db", "ann:sesame@{}", "sqlite://"]
)
def test_an_unusable_url_is_a_note_without_its_password(history_server, form):
    notes = []
    with open_history(Settings(history=form.format(history_server)), True, notes) as history:
        assert history is None
    assert len(notes) == 1
    assert "sesame" not in notes[0]
