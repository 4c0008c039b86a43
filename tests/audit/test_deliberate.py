"""Code that shows a choice, or only looks like a fault, stays out of the default findings. Its twin is reported."""

import pytest

from tests.audit.built import data_test, node, write_project

FROM = "from {{ ref('visits') }}"
VISITS = node("visits", "select visit_id, room, bed, note, seen_at, created_at, _loaded_at from raw.v", key="visit_id")
VERSIONS = node("versions", f"select visit_id, room {FROM}", kind="snapshot", unique_key="visit_id")
ROOMS = node("rooms", "select room, floor from raw.r", key="room")
WITH_ROOMS = FROM + " as v left join {{ ref('rooms') }} as r on v.room = r.room"


def amended(group, **fields):
    return [group[0] | fields, *group[1:]]


def incremental(sql, description="", **config):
    return node("m", sql, description, **{"materialized": "incremental", "on_schema_change": "fail", **config})


def overlapping(columns, rest=FROM):
    guard = "{% if is_incremental() %} where _loaded_at >= (select max(_loaded_at) from {{ this }}) {% endif %}"
    return incremental(f"select {columns} {rest} {guard}", unique_key="k")


def snapshot(columns, description="", rest=FROM, **config):
    return node("m", f"select {columns} {rest}", description, kind="snapshot", unique_key="visit_id", **config)


def checking(columns, description=""):
    return snapshot(columns, description, strategy="check", check_cols=["room", "bed"])


def by_time(column, formula):
    return snapshot(f"visit_id, room, {formula} as {column}", strategy="timestamp", updated_at=column)


def unique(formula):
    return node("m", f"select {formula} as k {WITH_ROOMS}") + data_test("m", "k", "unique")


def described(description):
    model = amended(node("m", f"select r.floor {WITH_ROOMS}"), columns={"floor": {"description": description}})
    return model + data_test("m", "floor", "relationships")


def filtered(where):
    return node("m", f"select * {FROM}") + data_test("m", "room", "not_null", where=where)


def reading(table):
    source = node("payments", kind="source")[0] | {"schema": "raw", "database": "lake"}
    return [source, *node("ward_days", "select 1 as a", schema="marts"), *node("m", f"select * from {table}")]


def in_case(*values):
    test = data_test("visits", "note", "accepted_values")
    test[0]["test_metadata"]["kwargs"]["values"] = ["a", "b"]
    branches = " ".join(f"when note = '{value}' then 1" for value in values)
    return test + node("m", f"select case {branches} end as x {FROM}")


def joining_versions(condition):
    renamed = node("spans", "select visit_id, room, dbt_valid_to as ended from {{ ref('versions') }}")
    sql = f"with s as (select * from {{{{ ref('spans') }}}} {condition}) select s.room {FROM} as v"
    return VERSIONS + renamed + node("m", f"{sql} join s on v.visit_id = s.visit_id")


def by_day(table):
    guard = "{% if is_incremental() %} where date_day > (select max(date_day) from {{ this }}) {% endif %}"
    model = incremental(f"select date_day from {{{{ ref('{table}') }}}} {guard}", unique_key="date_day")
    return node(table, "select date_day from raw.d") + model


def by_target(other):
    branch = f"{{% if target.name == 'dev' %}} {other} {{% else %}} raw.taps {{% endif %}}"
    return node("m", f"select a from {branch}")


def branching(condition):
    arms = f"{{% if kind == 'a' %}} 1 {{% elif {condition} %}} room = null {{% else %}} 2 {{% endif %}}"
    return node("m", f"{{% set kind = 'bc' %}} select {arms} as x {FROM}")


def copying(description):
    guard = "{% if is_incremental() %} where _loaded_at > (select max(_loaded_at) from {{ this }}) {% endif %}"
    model = incremental(f"select * from {{{{ ref('taps') }}}} {guard}", description, on_schema_change="ignore")
    return node("taps", "select * from {{ ref('feed') }}") + node("feed", kind="seed") + model


OWN_JOIN = f"select v.room, old.note {FROM} as v left join {{{{ this }}}} as old on v.visit_id = old.visit_id"
FLOORS = FROM + " as v left join (select distinct visit_id, floor from raw.f) as f on v.visit_id = f.visit_id"

NO_FAULT = {
    "a source's name in another database": reading("pond.raw.payments"),
    "a model's name outside its custom schema": reading("vendor.ward_days"),
    "a model's name outside its own database": amended(
        node("bed_days", "select 1 as a"), database="wards", unrendered_config={"database": "wards"}
    )
    + node("m", "select * from vendor.main.bed_days"),
    "a CTE that a macro prints": node("m", "{{ u.imports(['rooms']) }}\nselect * from rooms"),
    "a branch that a constant rules out": branching("kind in ('a', 'b')"),
    "a branch that an inequality rules out": branching("kind != 'bc'"),
    "a unique_key glued from untested parts": overlapping("room || bed as k, _loaded_at"),
    "a unique_key among a macro's columns": overlapping(
        "{{ u.star() }}, r.*", FROM + " as v left join raw.r as r on v.room = r.room"
    ),
    "a list glued from untested parts": node("m", f"select 1 {FROM} where note not in (select a || b from raw.x)"),
    "a column that is required only sometimes": described("Required for inpatients."),
    "a filter that a macro prints": incremental(f"select * {FROM} where {{{{ u.window() }}}}"),
    "a snapshot by the time of the build": by_time("created_on", "current_timestamp"),
    "a snapshot by dbt's own stamp": by_time("dbt_created_at", "created_at"),
    "a snapshot of a wide distinct": snapshot("distinct visit_id, room, bed, note", rest="from raw.v"),
    "a snapshot with a distinct lookup": snapshot("v.visit_id, f.floor", rest=FLOORS),
    "open versions under another name": joining_versions("where ended is null"),
    "a name that may be a datetime": node("m", "select 1 from raw.x where seen_at <= next_dt"),
    "a sample table in development": by_target("raw.taps_sample"),
    "a copy that promises no columns": copying("A copy of the feed."),
}
HARMLESS = {
    "one column missing from check_cols": (checking("visit_id, room, bed, note"), "snapshot-missed-change"),
    "another table in development": (by_target("raw.clicks"), "env-divergence"),
    "a source named directly": (reading("lake.raw.payments"), "hardcoded-relation"),
    "an overwrite": (incremental(f"select * {FROM}", incremental_strategy="insert_overwrite"), "unguarded-incremental"),
    "a merge with nothing to filter on": (
        incremental(f"select visit_id, date '2026-01-05' as code_updated_on {FROM}", unique_key="visit_id"),
        "unguarded-incremental",
    ),
    "a log of runs": (incremental("select now() as ran_at"), "unguarded-incremental"),
    "a unique column that is optional": (unique("nullif(v.note, '')"), "nullable-key"),
    "a test of years to come": (filtered("year between 2020 and 2099"), "filtered-test"),
    "a choice of check_cols": (checking("visit_id, room, bed, note, seen_at"), "snapshot-missed-change"),
    "check_cols with a comment": (checking("visit_id, room, bed, note -- not tracked\n"), "snapshot-missed-change"),
    "a spare branch": (in_case("a", "b", "old"), "stale-literal"),
    "days from a calendar": (by_day("dim_date"), "watermark-loss"),
    "a look at the last run's values": (node("m", OWN_JOIN), "self-reference"),
    "a range up to a month's start": (node("m", f"select 1 {FROM} where seen_at <= '2026-02-01'"), "timezone-boundary"),
}
FAULTS = {
    "a model in production's schema": (reading("prod_marts.ward_days"), "hardcoded-relation"),
    "a branch that a constant takes": (branching("kind in ('abcd')"), "null-logic"),
    "a unique_key from an outer join": (
        overlapping("r.floor as k, coalesce(r.room, 'none') as room, _loaded_at", WITH_ROOMS),
        "incremental-duplicates",
    ),
    "a key glued to an outer join": (unique("v.visit_id || r.floor"), "nullable-key"),
    "a required column from an outer join": (described("Required, and never null."), "nullable-key"),
    "a merge with a load time": (incremental(f"select * {FROM}", unique_key="visit_id"), "unguarded-incremental"),
    "check_cols against a promise": (
        checking("visit_id, room, bed, note, seen_at", "Keeps every change."),
        "snapshot-missed-change",
    ),
    "a snapshot by creation": (by_time("created_at", "created_at as updated_at, created_at"), "snapshot-missed-change"),
    "all versions": (joining_versions(""), "snapshot-temporal-join"),
    "a branch in place of a real value": (in_case("a", "old"), "stale-literal"),
    "days from facts": (by_day("sales"), "watermark-loss"),
    "rows that the last run lacks": (node("m", f"{OWN_JOIN} where old.visit_id is null"), "self-reference"),
    "an exact copy": (copying("An exact copy of the feed."), "dropped-column"),
}


@pytest.fixture
def found(audited, tmp_path):
    def audit(nodes):
        result = audited(write_project(tmp_path, VISITS, ROOMS, nodes), harmless=True, select=["m"])
        assert result.unparsed == []
        return [(finding.cause, finding.harmless) for finding in result.findings]

    return audit


@pytest.mark.parametrize("name", NO_FAULT)
def test_what_only_looks_like_a_fault_gets_no_finding(found, name):
    assert found(NO_FAULT[name]) == []


@pytest.mark.parametrize("name", HARMLESS)
def test_a_choice_is_harmless(found, name):
    nodes, cause = HARMLESS[name]
    assert found(nodes) == [(cause, True)]


@pytest.mark.parametrize("name", FAULTS)
def test_the_twin_is_reported(found, name):
    nodes, cause = FAULTS[name]
    assert found(nodes) == [(cause, False)]


@pytest.mark.parametrize(("year", "harmless"), [("{{ var('year') }}", True), ("2024", False)])
def test_a_period_that_a_var_sets_is_harmless(audited, tmp_path, year, harmless):
    model, test = filtered("year = 2024")
    folder = write_project(tmp_path, VISITS, [model, test | {"original_file_path": "models/m.yml"}])
    (folder / "models/m.yml").write_text(f'where: "year = {year}"\n')
    assert [finding.harmless for finding in audited(folder, harmless=True).findings] == [harmless]


def test_a_setting_in_a_dict_is_found_on_its_line(audited, tmp_path):
    model = incremental(f"-- taps\n{{{{ config({{'materialized': 'incremental'}}) }}}}\nselect * {FROM}")
    assert [(f.file, f.line) for f in audited(write_project(tmp_path, VISITS, model)).findings] == [("models/m.sql", 2)]
