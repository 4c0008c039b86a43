import json

import pytest

from dbt_why.apps.run.command import Command
from dbt_why.apps.run.process import TAIL_BYTES, execute
from dbt_why.apps.run.resume import Retry
from dbt_why.apps.run.retry import Refusal, next_retry
from dbt_why.apps.run.signals import Signals
from dbt_why.base.settings import Settings
from dbt_why.playbook.library import Library
from dbt_why.runs.read import read_run
from dbt_why.runs.run import FileLine, Outcome, Query
from dbt_why.runs.sources.folder import from_folder

APPENDS = {"materialized": "incremental", "unique_key": None}
AUDIT = [{"sql": "insert into audit.loads select 1"}]
INSERTS = "{% do run_query('insert into ledger values (1)') %}"


def add_macro(manifest, name, code, package=None):
    package = package or manifest["metadata"]["project_name"]
    macro = {"unique_id": f"macro.{package}.{name}", "name": name, "package_name": package, "macro_sql": code}
    manifest["macros"][macro["unique_id"]] = macro


def as_v2(run):
    run.invocation.version = "2.0.0-preview.196"


@pytest.fixture
def decide(case, explain, library):
    """The next command or the refusal, once the failed node has `config` and `change` has altered the run.

    `edit` alters the manifest, and is given the failed node too.
    """

    def run(name, command="dbt build", config=None, change=None, edit=None):
        project = case(name) / "project"
        report = explain(project)
        if config or edit:
            manifest = json.loads((path := project / "target/manifest.json").read_text())
            failed = manifest["nodes"][report.diagnoses[0].failures[0].node]
            failed["config"] |= config or {}
            if edit:
                edit(manifest, failed)
            path.write_text(json.dumps(manifest))
        run = read_run(from_folder(project))
        if change:
            change(run)
        step = next_retry(Retry(Command.parse(command.split())), run, report, library.playbook)
        return step.reason if isinstance(step, Refusal) else str(step.command)

    return run


@pytest.mark.parametrize(
    ("name", "command", "expected"),
    [
        ("lock-timeout", "poetry run dbt -q build -s a --target=prod", "poetry run dbt retry -q --target=prod"),
        ("lock-timeout", "uv run --group dbt dbt run --state old", "uv run --group dbt dbt retry"),
        ("connection-dropped", "dbt build", "dbt retry"),
        ("duckdb-file-locked", "dbt build", "dbt build"),
        ("server-down", "dbt build", "is not known to be transient"),
        ("orphan-order", "dbt build", "is not transient"),
        ("statement-timeout", "dbt build", "is not known to be transient"),
        ("query-cancelled", "dbt build", "was cancelled"),
        ("ctrl-c", "dbt build", "was cancelled"),
        ("lock-timeout", "dbt run-operation load", "a macro may have written"),
        ("lock-timeout", "make build", "not a plain dbt command"),
        ("lock-timeout", "./nightly.sh", "not a plain dbt command"),
    ],
)
def test_only_transient_failures_are_retried(decide, name, command, expected):
    assert expected in decide(name, command)


@pytest.mark.parametrize(
    ("name", "config", "expected"),
    [
        ("connection-dropped", APPENDS, "may have committed"),
        ("connection-dropped", APPENDS | {"unique_key": "id"}, "dbt retry"),
        ("lock-timeout", APPENDS, "dbt retry"),
        ("lock-timeout", {"pre-hook": AUDIT}, "would run `insert into audit.loads select 1` again"),
        ("lock-timeout", {"pre-hook": [{"sql": "set lock_timeout = '1s'"}]}, "dbt retry"),
        ("lock-timeout", {"post-hook": AUDIT}, "dbt retry"),
        ("connection-dropped", {"post-hook": AUDIT}, "a post-hook of"),
        ("connection-dropped", {"post-hook": [{"sql": "grant select on {{ this }} to bi"}]}, "dbt retry"),
        ("lock-timeout", {"sql_header": "delete from outbox;"}, "the sql_header of"),
        ("connection-dropped", APPENDS | {"unique_key": "id", "incremental_strategy": "add"}, "custom strategy"),
    ],
)
def test_a_failed_node_is_not_repeated_where_it_may_have_appended(decide, name, config, expected):
    assert expected in decide(name, config=config)


def test_a_lock_after_the_insert_is_not_retried(decide):
    def inserted(run):
        run.failures[0].queries.insert(0, Query("insert into t select 1", FileLine("dbt.log")))

    assert "may have committed" in decide("lock-timeout", config=APPENDS, change=inserted)


def test_the_whole_command_is_not_repeated_over_an_append_that_succeeded(decide):
    def hook_failed(run):
        run.failures[0].status = "success"
        run.failures = [Outcome("operation.p.end", "end", "operation", "error")]

    assert "has its rows already" in decide("lock-timeout", config=APPENDS, change=hook_failed)


@pytest.mark.parametrize(("sql", "retried"), [("truncate outbox", False), ("create schema if not exists a", True)])
def test_a_packages_run_hook_is_checked(decide, sql, retried):
    def edit(manifest, _):
        manifest["nodes"]["operation.audit.start"] = {"name": "start", "package_name": "audit", "raw_code": sql}

    assert (decide("lock-timeout", edit=edit) == "dbt retry") is retried


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"raw_code": INSERTS}, "would run `insert"),
        ({"raw_code": "{% if is_incremental() %}{% do run_query('select 1') %}{% endif %}"}, "dbt retry"),
        ({"original_file_path": "models/a.py"}, "is a Python model"),
        ({"resource_type": "snapshot"}, "is a snapshot"),
        ({"compiled_code": "with a as (delete from queue returning *) select * from a"}, "would run `with a"),
    ],
)
def test_the_failed_nodes_own_code_is_checked(decide, change, expected):
    assert expected in decide("connection-dropped", edit=lambda _, failed: failed.update(change))


@pytest.mark.parametrize(
    ("sql", "retried"), [("select n + 1 from s.t", False), ("select * from a where n > (select max(n) from s.t)", True)]
)
def test_a_model_that_adds_to_its_own_rows_is_not_repeated(decide, sql, retried):
    def change(run):
        run.failures[0].compiled_code = sql

    decided = decide("connection-dropped", edit=lambda _, failed: failed.update(schema="s", alias="t"), change=change)
    assert (decided == "dbt retry") is retried


@pytest.mark.parametrize(("materialized", "retried"), [("ephemeral", False), ("table", True)])
def test_a_parent_counts_only_where_it_is_compiled_again(decide, materialized, retried):
    def edit(manifest, failed):
        parent = {"unique_id": "model.p.up", "raw_code": INSERTS, "config": {"materialized": materialized}}
        manifest["nodes"]["model.p.up"] = parent
        failed["depends_on"]["nodes"].append("model.p.up")

    assert (decide("lock-timeout", edit=edit) == "dbt retry") is retried


@pytest.mark.parametrize(
    ("name", "body", "expected"),
    [
        ("materialization_table_postgres", "", "custom materialization"),
        ("postgres__create_table_as", "create table a as select 1; insert into b select 1", "the project's own"),
        ("generate_schema_name", "{{ target.schema }}_{{ name | trim }}", "dbt retry"),
        ("generate_schema_name", INSERTS, "the project's own"),
        ("never_called", INSERTS, "dbt retry"),
    ],
)
def test_macros_that_replace_dbts_own_are_checked(decide, name, body, expected):
    def edit(manifest, _):
        for builtin in ("create_table_as", "generate_schema_name"):
            add_macro(manifest, builtin, "{% macro m() %}{% endmacro %}", "dbt")
        add_macro(manifest, name, "{% macro m(name) %}" + body + "{% endmacro %}")

    assert expected in decide("lock-timeout", config={"materialized": "table"}, edit=edit)


def test_any_hook_may_run_after_a_lock_that_kept_dbt_from_starting(case, explain, library):
    project = case("duckdb-file-locked") / "project"
    manifest = json.loads((path := project / "target/manifest.json").read_text())
    manifest["nodes"]["operation.audit.start"] = {"name": "start", "raw_code": "truncate outbox"}
    path.write_text(json.dumps(manifest))
    typed = Retry(Command.parse(["dbt", "build"]))
    assert next_retry(typed, read_run(from_folder(project)), explain(project), library.playbook) == typed


def test_v2_gets_the_typed_flags_with_only_the_unfinished_nodes(decide):
    command = decide("lock-timeout", "dbt build -s a b --empty --exclude=c --event-time-start 2024-01-01", change=as_v2)
    flags, selected = command.split(" --select ")
    assert flags == "dbt build --empty --event-time-start 2024-01-01 --indirect-selection empty"
    assert selected.startswith("fqn:")


def test_v2_repeats_a_fail_fast_command_whole(decide):
    assert decide("lock-timeout", "dbt build -x --empty", change=as_v2) == "dbt build -x --empty"


def test_only_the_end_of_long_output_is_kept(stage, capfd):
    played = stage({"say": "line\n", "times": TAIL_BYTES})
    ended = execute(Command.parse([str(played.dbt)]), Signals())
    assert (len(ended.console), len(capfd.readouterr().err)) == (TAIL_BYTES, 5 * TAIL_BYTES)


def test_a_run_that_wrote_no_results_is_repeated_whole(decide):
    assert decide("lock-timeout", "dbt build -s a", change=lambda run: setattr(run, "results_file", None)) == (
        "dbt build -s a"
    )


@pytest.mark.parametrize(("traits", "retried"), [("[transient]", True), ("[]", False)])
def test_a_teams_own_cause_is_retried_only_if_its_entry_calls_it_transient(case, explain, tmp_path, traits, retried):
    (folder := tmp_path / "playbook").mkdir()
    (folder / "gateway-busy.md").write_text(f"---\nid: gateway-busy\ntitle: Busy\ntraits: {traits}\n---\nWait.\n")
    project = case("duckdb-file-locked") / "project"
    report = explain(project)
    report.diagnoses[0].cause, report.diagnoses[0].retry = "gateway-busy", "yes"
    typed, playbook = Retry(Command.parse(["dbt", "build"])), Library(Settings(playbook=folder)).playbook
    assert isinstance(next_retry(typed, read_run(from_folder(project)), report, playbook), Retry) == retried
