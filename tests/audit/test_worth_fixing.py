"""The audit reports what a maintainer would fix, and says what it did not check."""

import json

import duckdb
import pytest

from dbt_why.base.settings import Probing, Settings
from tests.audit.built import data_test, node, write_project
from tests.duck import duck_session

VISITS = node(
    "visits",
    "select visit_id, room, seen_at, seen_on, _loaded_at, note from raw.v",
    "Times are in UTC.",
    key="visit_id",
)
CALLS = node("calls", "select call_id, began_at, load_time from raw.c", key="call_id")
FROM = "from {{ ref('visits') }}"


def since(column, operator=">"):
    return f"{column} {operator} (select max({column}) from {{{{ this }}}})"


def incremental(select, condition, **config):
    sql = f"{select} {{% if is_incremental() %}} where {condition} {{% endif %}}"
    return node("m", sql, **{"materialized": "incremental", "on_schema_change": "fail", **config})


def keyed(condition, select=f"select * {FROM}"):
    return incremental(select, condition, unique_key="visit_id")


def with_column(group, name, **facts):
    return [group[0] | {"columns": {name: {"name": name, **facts}}}, *group[1:]]


def by_local_day(formula):
    return node("m", f"select {formula} as d {FROM}", "By local day.")


def guarded_table(prefix="", **config):
    return incremental(f"{prefix} select * {FROM}", since("_loaded_at"), materialized="table", **config)


def filtered(where):
    return node("m", f"select * {FROM}") + data_test("m", "room", "not_null", where=where)


BY_CALL = incremental("select * from {{ ref('calls') }}", since("began_at"), unique_key="call_id")
UNTIL_A_DAY = node("m", f"select visit_id {FROM} where seen_at <= '2026-01-31'")
UNTESTED_KEY = node("m", f"select room {FROM}") + data_test("m", "room", "unique")
HASHED = "select {{ utils.hash(['r.room', 'v.note']) }} as k " + FROM + " as v left join raw.r as r on v.room = r.room"

NO_FAULT = {
    "a key that a macro computes": node("m", HASHED) + data_test("m", "k", "unique"),
    "a unique_key that a macro computes": incremental(HASHED, "true", unique_key="k"),
    "a list that Jinja prints": node(
        "m", f"{{% set rooms = ('a', 'b') %}} select * {FROM} where room in {{{{ rooms }}}}"
    ),
    "an ephemeral parent with a table's alias": [
        node("few", f"select * {FROM}", materialized="ephemeral")[0] | {"alias": "calls", "relation_name": None},
        *node("m", "select * from {{ ref('few') }}"),
    ],
    "a schema that a var names": node("m", "select * from {{ var('theirs') }}.visits"),
    "a guard that a macro prints": incremental(f"select * {FROM}", since("_loaded_at", ">=") + " and {{ u.is_new() }}"),
    "a lookback that a macro prints": keyed("seen_at > (select {{ u.back() }}(max(seen_at)) from {{ this }})"),
    "a macro that may convert the zone": by_local_day("cast({{ u.local('seen_at') }} as date)"),
    "a date cut to its month": by_local_day("date_trunc('month', seen_on)"),
    "a name that may be a duration": BY_CALL,
    "a second watermark": keyed(f"{since('seen_on')} or {since('_loaded_at')}"),
    "one load a day": incremental(
        f"select current_date as taken_on, room {FROM}", "current_date > (select max(taken_on) from {{ this }})"
    ),
    "a filter on the stored rows": node(
        "m",
        "with top as (select max(_loaded_at) as t from {{ this }}), "
        "had as (select visit_id from {{ this }} as s join top on s._loaded_at >= top.t) "
        f"select v.* {FROM} as v join top on v._loaded_at > top.t",
        materialized="incremental",
        on_schema_change="fail",
    ),
}
HARMLESS = {
    "a key with no not_null test": (UNTESTED_KEY, "nullable-key"),
    "a test of recent rows": (filtered("seen_on >= current_date - 2"), "filtered-test"),
    "a guard in a table by choice": (guarded_table("{{ config(materialized='table') }}"), "dead-incremental-guard"),
    "the same in a dict": (guarded_table("{{ config({'materialized': 'table'}) }}"), "dead-incremental-guard"),
    "whole days": (keyed(f"{since('seen_on')} and seen_on < current_date"), "watermark-loss"),
}
FAULTS = {
    "a test of a period that ends": (filtered("seen_on = '2024-05-01'"), "filtered-test"),
    "a guard in a table with a key": (guarded_table(unique_key="visit_id"), "dead-incremental-guard"),
    "the same, where its file says table": (
        guarded_table("{{ config(materialized='table') }}", unique_key="visit_id"),
        "dead-incremental-guard",
    ),
    "days that include today": (keyed(f"{since('seen_on')} and seen_on <= current_date"), "watermark-loss"),
    "the target's schema": (node("m", "select * from {{ target.schema }}.visits"), "hardcoded-relation"),
}


def causes(result):
    assert result.unparsed == []
    return [finding.cause for finding in result.findings]


@pytest.mark.parametrize("name", NO_FAULT)
def test_healthy_code_gets_no_finding_of_any_kind(audited, tmp_path, name):
    assert causes(audited(write_project(tmp_path, VISITS, CALLS, NO_FAULT[name]), harmless=True)) == []


@pytest.mark.parametrize("name", HARMLESS)
def test_what_is_harmless_is_counted_and_shown_on_request(audited, tmp_path, name):
    model, cause = HARMLESS[name]
    folder = write_project(tmp_path, VISITS, model)
    result = audited(folder)
    assert (result.findings, result.harmless_left_out) == ([], 1)
    assert [(f.cause, f.harmless) for f in audited(folder, harmless=True).findings] == [(cause, True)]


@pytest.mark.parametrize("name", FAULTS)
def test_the_harmful_twin_is_reported(audited, tmp_path, name):
    model, cause = FAULTS[name]
    assert causes(audited(write_project(tmp_path, VISITS, model))) == [cause]


@pytest.mark.parametrize(("rooms", "found"), [("('a'), (null)", ["nullable-key"]), ("('a'), ('b')", [])])
def test_a_gap_in_the_tests_is_reported_once_a_probe_finds_bad_rows(audited, tmp_path, rooms, found):
    connection = duckdb.connect()
    connection.execute(f"attach ':memory:' as db; create table db.main.m as from (values {rooms}) as t(room)")
    model = node("m", "select room from raw.v") + data_test("m", "room", "unique")
    folder = write_project(tmp_path, model, adapter="duckdb")
    assert causes(audited(folder, probing=Probing(Settings()), session=duck_session(connection))) == found


def test_a_date_taken_in_a_zone_is_converted(audited, tmp_path):
    for formula, found in (("date(seen_at, room)", []), ("date(seen_at)", ["timezone-boundary"])):
        groups = [[entry | {"relation_name": None} for entry in group] for group in (VISITS, by_local_day(formula))]
        assert causes(audited(write_project(tmp_path / str(len(found)), *groups, adapter="bigquery"))) == found


@pytest.mark.parametrize(
    ("facts", "found"),
    [
        ({"data_type": "timestamp"}, ["watermark-loss"]),
        ({"description": "When the row reached the warehouse."}, ["watermark-loss"]),
        ({"data_type": "float"}, []),
        ({"description": "When loading ended less when it began, in seconds."}, []),
    ],
)
def test_a_type_or_description_settles_a_doubtful_name(audited, tmp_path, facts, found):
    assert causes(audited(write_project(tmp_path, with_column(CALLS, "load_time", **facts), BY_CALL))) == found


def test_the_catalog_outweighs_a_name(audited, tmp_path):
    folder = write_project(tmp_path, VISITS, UNTIL_A_DAY)
    (folder / "target/catalog.json").write_text("{")
    result = audited(folder)
    assert causes(result) == ["timezone-boundary"] and "catalog.json is damaged" in result.notes[-1]
    typed = {"nodes": {"model.shop.visits": {"columns": {"SEEN_AT": {"type": "DATE"}}}}}
    (folder / "target/catalog.json").write_text(json.dumps(typed))
    assert causes(audited(folder)) == []


def test_harmless_findings_change_the_exit_status_only_with_all(cli, tmp_path):
    folder = write_project(tmp_path / "shop", VISITS, UNTESTED_KEY)
    plain, everything = cli("audit", folder), cli("audit", folder, "--all")
    assert plain.returncode == 0 and "1 harmless finding; --all" in plain.stdout
    assert everything.returncode == 1 and "(likely, harmless)" in everything.stdout


def test_uncompiled_models_are_named(audited, tmp_path):
    sql = f"select {{{{ var('columns') }}}} {FROM}"
    done = [node("done", sql)[0] | {"compiled_code": "select 1 as a"}]
    assert audited(write_project(tmp_path, VISITS, node("m", sql), done)).uncompiled == ["model.shop.m"]


def test_a_project_of_packages_alone_gets_no_all_clear(cli, tmp_path):
    groups = [
        [group[0] | {"package_name": "vendor"}] for group in (VISITS, node("m", "select visit_id from main.visits"))
    ]
    folder = write_project(tmp_path / "shop", *groups)
    (folder / "dbt_packages/vendor").mkdir(parents=True)
    (folder / "models").rename(folder / "dbt_packages/vendor/models")
    plain = cli("audit", folder)
    assert "no model was checked" in plain.stdout and "no findings" not in plain.stdout
    report = cli("audit", folder, "--packages", "--format", "json").json()
    assert [(f["file"], f["line"]) for f in report["findings"]] == [("dbt_packages/vendor/models/m.sql", 1)]
    assert report["packages_left_out"] == {}
