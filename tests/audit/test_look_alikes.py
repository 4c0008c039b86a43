"""Each fault beside the innocent code that differs from it in one detail."""

import pytest

from tests.audit.built import node, write_project

TRIPS = node("trips", "select trip_id, van_id, is_late, fare, ended_at, due_date, _loaded_at from raw.t", key="trip_id")
STOPS = node("stops", "select stop_id, trip_id, town from raw.s", key="stop_id")
FROM = "from {{ ref('trips') }} as t"
JOIN = "join {{ ref('stops') }} as s on s.trip_id = t.trip_id"
NEW = "where _loaded_at > (select max(_loaded_at) from {{ this }})"
IF, END = "{% if is_incremental() %}", "{% endif %}"
LATE_NOW = "t.ended_at between '2025-01-01' and t.due_date"


def guarded(guard):
    return node("m", f"select * {FROM}\n{guard}\n", unique_key="trip_id")


def by_version(condition):
    history = node("van_history", "select van_id, depot from raw.v", kind="snapshot", unique_key="van_id")
    items = "van_id, depot, dbt_valid_from as since, {{ utils.end_of_row() }} as until"
    vans = node("vans", f"select {items} from {{{{ ref('van_history') }}}}")
    join = "join {{ ref('vans') }} as v on v.van_id = t.van_id and t.ended_at >= v.since"
    return history + vans + node("m", f"select t.trip_id, v.depot {FROM} {join}\nand {condition}")


def snapshot(items, group=""):
    read = "select j.*, c.zone from j cross join raw.settings as c"
    sql = f"with j as (select t.trip_id, {items} {FROM} {JOIN} {group}) {read}"
    return node("m", sql, kind="snapshot", unique_key="trip_id")


def looking_back(more=""):
    guard = f"{IF} {NEW.replace('>', '>=')} {more} {END}"
    return node("m", f"select * {FROM} {guard}", materialized="incremental", on_schema_change="fail")


def union(other):
    none = f"select trip_id {FROM} where van_id in (null)"
    return node("m", f"with a as ({none}) select * from a union all select trip_id from {other}")


def case(branches):
    return node("m", f"select case when fare = null then null {branches} end as is_dear {FROM}")


PAIRS = {
    "a guard in line comments": (
        guarded(f"-- {IF}\n-- {NEW}\n-- {END}"),
        guarded(f"-- {IF}\n{NEW}\n-- {END}"),
        "dead-incremental-guard",
    ),
    "a guard in a block comment": (
        guarded(f"/* {IF}\n{NEW}\n{END} */"),
        guarded(f"/* new rows */ {IF}\n{NEW}\n{END}"),
        "dead-incremental-guard",
    ),
    "a sum that asks for any": (
        node("m", f"select sum(t.is_late) > 0 as b {FROM} {JOIN}"),
        node("m", f"select sum(t.is_late) > 3 as b {FROM} {JOIN}"),
        "join-fanout",
    ),
    "an end that a macro prints": (
        by_version("t.ended_at < v.until"),
        by_version("t.ended_at > v.until"),
        "snapshot-temporal-join",
    ),
    "group by all": (
        snapshot("array_agg(s.town) as towns", "group by all"),
        snapshot("s.town"),
        "snapshot-open-duplicates",
    ),
    "not in its own table": (
        looking_back("and trip_id not in (select trip_id from {{ this }})"),
        looking_back(),
        "incremental-duplicates",
    ),
    "one empty arm": (union("{{ ref('stops') }}"), union("a"), "empty-model"),
    "a date with a time of day": (
        node("m", f"select datediff(minute, t.due_date, t.ended_at) as n {FROM} where {LATE_NOW}"),
        node("m", f"select datediff(day, t.due_date, t.ended_at) as n {FROM} where {LATE_NOW}"),
        "timezone-boundary",
    ),
    "both sides of a deadline": (
        node("m", f"select case when ended_at > due_date then 0 when ended_at <= due_date then 1 end as b {FROM}"),
        node("m", f"select ended_at > '2025-01-01' and ended_at <= due_date as b {FROM}"),
        "timezone-boundary",
    ),
    "null anyway": (case("when fare > 9 then true"), case("when fare > 9 then true else false"), "null-logic"),
    "a later branch": (case("when is_late then null"), case("when is_late then true"), "null-logic"),
    "a later comparison with null": (case(""), case("when is_late and fare = null then true"), "null-logic"),
}


@pytest.mark.parametrize("name", PAIRS)
def test_only_the_fault_is_reported(audited, tmp_path, name):
    innocent, faulty, cause = PAIRS[name]
    for folder, nodes, expected in (("innocent", innocent, []), ("faulty", faulty, [cause])):
        result = audited(write_project(tmp_path / folder, TRIPS, STOPS, nodes, adapter="snowflake"), select=["m"])
        assert ([finding.cause for finding in result.findings], result.unparsed) == (expected, [])


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("models/a.yml", "models: []", 0),
        ("models/a.yml", "models: [{name: daily_trip, config: {materialized: incremental}}]", 0),
        ("models/a.yml", "models: [{name: dialy_trips, config: {materialized: incremental}}]", 1),
        ("dbt_project.yml", "name: shop\nmodels: {shop: {factz: {+materialized: incremental}}}", 1),
    ],
)
def test_a_leftover_guard_counts_only_if_a_config_went_astray(audited, tmp_path, file, text, expected):
    model = node("daily_trips", f"select * {FROM} {IF} {NEW} {END}")
    write_project(tmp_path, TRIPS, model, node("daily_trip", "select 1 as n"))
    (tmp_path / file).write_text(text)
    result = audited(tmp_path)
    assert (len(result.findings), result.harmless_left_out) == (expected, 1 - expected)


def test_an_upstream_join_that_three_models_sum_across_is_one_finding(audited, tmp_path):
    wide = node("wide", f"select t.trip_id || s.stop_id as k, t.fare {FROM} {JOIN}", key="k")
    readers = (node(name, f"select sum(fare) as {name} from {{{{ ref('wide') }}}}") for name in "abc")
    findings = audited(write_project(tmp_path, TRIPS, STOPS, wide, *readers)).findings
    assert [(f.node, f.alike) for f in findings] == [("model.shop.a", ["model.shop.b", "model.shop.c"])]
