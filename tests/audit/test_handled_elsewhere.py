"""What a team may have meant, or dealt with elsewhere, is no default finding. Its plain twin is."""

import pytest

from tests.audit.built import data_test, node, write_project

TRIPS = node("trips", "select trip_id, dock, rider, kind, fare, began_at, _loaded_at from raw.t", key="trip_id")
DOCKS = node("docks", "select dock, area from raw.d", key="dock")
VERSIONS = node("versions", "select dock, area from raw.d", kind="snapshot", unique_key="dock")
FROM = "from {{ ref('trips') }} as t"
WITH_DOCKS = FROM + " left join {{ ref('docks') }} as d on t.dock = d.dock"


def incremental(sql, description="", **config):
    return node("m", sql, description, materialized="incremental", on_schema_change="fail", **config)


def since(column, operator=">"):
    bound = f"(select max({column}) from {{{{ this }}}})"
    return f"{{% if is_incremental() %}} where {column} {operator} {bound} {{% endif %}}"


def generic_test(model, name, **arguments):
    return [data_test(model, None, name)[0] | {"test_metadata": {"name": name, "kwargs": arguments}}]


def described(group, column, description):
    return [group[0] | {"columns": {column: {"description": description}}}, *group[1:]]


def appending(parent_filter="", description="", **config):
    parents = node("batch", f"select t.* {FROM} {parent_filter}") + node("tidy", "select * from {{ ref('batch') }}")
    return parents + incremental("select trip_id from {{ ref('tidy') }}", description, **config)


def keyed(formula):
    return incremental(f"select {formula} as k, _loaded_at {WITH_DOCKS} {since('_loaded_at', '>=')}", unique_key="k")


def recent(condition):
    return incremental(f"select trip_id {FROM} {{% if is_incremental() %}} where {condition} {{% endif %}}")


def watermarked(column, beside="_loaded_at", description="", **config):
    feed = described(node("feed", f"select id, {column}, {beside} from raw.f", key="id"), column, description)
    return feed + incremental(f"select * from {{{{ ref('feed') }}}} {since(column)}", unique_key="id", **config)


def not_in(description):
    stops = described(node("stops", "select dock from raw.s"), "dock", description)
    return stops + node("m", f"select 1 {FROM} where dock not in (select dock from {{{{ ref('stops') }}}})")


def glued(where):
    return node("m", f"select dock || rider as k {FROM} {where}") + data_test("m", "k", "unique")


def joining_versions(where="", items="t.trip_id, v.area", rest=""):
    spans = node("spans", f"select * from {{{{ ref('versions') }}}} {where}")
    return (
        VERSIONS + spans + node("m", f"select {items} {FROM} join {{{{ ref('spans') }}}} v on t.dock = v.dock {rest}")
    )


def compared(condition, description=""):
    test = generic_test("trips", "accepted_values", column_name="kind", values=["single", "season"])
    return described(TRIPS, "kind", description) + test + node("m", f"select fare {FROM} where {condition}")


def on_part_of_a_key(used, rest, key=None):
    unique = generic_test("scores", "unique_combination_of_columns", combination_of_columns=[used, rest])
    scores = node("scores", f"select {used}, {rest}, points from raw.s") + unique
    entries = node("entries", f"select {used}, {rest} from raw.e", key=key)
    join = f"join {{{{ ref('scores') }}}} as s on s.{used} = e.{used}"
    return scores + entries + node("m", f"select s.points from {{{{ ref('entries') }}}} as e {join}")


def summed_after_a_join(key):
    legs = node("legs", "select leg_id, trip_id from raw.l", key="leg_id")
    wide = node("wide", f"select t.trip_id, t.fare {FROM} join {{{{ ref('legs') }}}} l using (trip_id)", key=key)
    return legs + wide + node("m", "select sum(fare) as fares from {{ ref('wide') }}")


def counting(condition):
    join = "from {{ ref('docks') }} as d left join {{ ref('trips') }} as t on t.dock = d.dock"
    sql = f"select d.dock, count(t.trip_id) as n {join} where true {condition} group by 1"
    return incremental(sql, incremental_strategy="insert_overwrite")


def by_target(text):
    return node("m", f"select fare {FROM} {{% if target.name == 'dev' %}} {text} {{% endif %}}")


def filtered(where):
    return node("m", f"select * {FROM}") + data_test("m", "dock", "not_null", where=where)


def snapshot(rest, **config):
    return node("m", f"select trip_id, {rest}", kind="snapshot", unique_key="trip_id", **config)


def by_creation(other):
    return snapshot(f"created_at, {other} from raw.t", strategy="timestamp", updated_at="created_at")


def closing(condition):
    return snapshot(f"fare {FROM} where {condition}", hard_deletes="invalidate")


QUIET = {
    "a parent's not in": appending("where trip_id not in (select trip_id from raw.done)"),
    "a parent's anti-join": appending("left join raw.done as x on x.id = t.trip_id where x.id is null"),
    "a parent's window": appending("where began_at > current_date - 1"),
    "a parent's hidden filter": appending("where {{ u.is_new() }}"),
    "a hook that deletes": appending(**{"post-hook": [{"sql": "delete from raw.t"}]}),
    "a strategy of the team's own": appending(incremental_strategy="swap_in"),
    "an engine that merges": appending(engine="ReplacingMergeTree()"),
    "an archive": appending(description="Appends the day's feed."),
    "readers that expect copies": appending() + node("once", "select distinct trip_id from {{ ref('m') }}"),
    "a merge of a join": incremental(f"select t.trip_id, d.area as updated_at {WITH_DOCKS}", unique_key="trip_id"),
    "a safe cast": keyed("try_cast(t.rider as text)"),
    "a not-null test by another name": keyed("d.area") + data_test("m", "k", "recent_not_null"),
    "a null that needs every input null": keyed("coalesce(d.area, d.dock)"),
    "a case that replaces a null": keyed("case when d.area is null then 'none' else d.area end"),
    "yesterday alone": recent("began_at >= current_date - 1 and began_at < current_date"),
    "a list that cannot be null": not_in("Cannot be null."),
    "a list of aggregates": node("m", f"select 1 {FROM} where kind not in (select max(d.area) {WITH_DOCKS})"),
    "a key whose nulls are filtered": glued("where rider is not null"),
    "a key with a fallback": node("m", f"select coalesce(rider, kind) || dock as k {FROM}")
    + data_test("m", "k", "unique"),
    "a version stamp": watermarked("valid_from_at"),
    "a described stamp": watermarked("seen_at", description="When this version of the row was written."),
    "stamps of one system": watermarked("hub_start_date_time", "hub_loaded_at"),
    "a load stamp named like a date": watermarked("loaded_date"),
    "a business step beside the watermark": watermarked("paid_at", "processed_at"),
    "the build's time beside the watermark": watermarked("paid_at", "current_timestamp as _loaded_at"),
    "the date of a whole copy": watermarked("snapshot_date"),
    "a lookback in a hook": watermarked("paid_at", **{"pre-hook": "delete from x where paid_at > current_date - 3"}),
    "versions filtered by a var": joining_versions("where {{ var('open_rows') }}"),
    "versions that are merged": joining_versions(items="t.trip_id, max(v.area) as area", rest="group by 1"),
    "a value that the description has": compared("kind = 'day'", "Either day or night."),
    "a precaution": compared("kind <> 'test'"),
    "another id of one thing": on_part_of_a_key("user_shop_login", "user_forum_login"),
    "an id that the joined one fixes": on_part_of_a_key("deal_id", "owner_id", key="deal_id"),
    "a join tested as one-to-one": summed_after_a_join("trip_id"),
    "one run's partition": counting("{% if is_incremental() %} and t.kind = 'a' {% endif %}"),
    "a commented branch": by_target("-- dev has few riders\n where fare > 1"),
    "a test of one kind of recent row": filtered("dock = 'a' and began_at > current_date - 1"),
    "as of a midnight": node("m", "select 1 from raw.x where began_at <= due_date"),
    "rows that never change": by_creation("fare"),
    "a rough cut-off": node("m", f"select 1 {FROM} where began_at <= '2024-05-17'"),
    "a short distinct": node("m", "select distinct dock, area from raw.d", kind="snapshot", unique_key="dock"),
    "a namesake's raw table": node("dock_days", "select 1 from raw.dock_days")
    + node("m", "select 1 from raw.dock_days"),
    "a filter for when a var is set": node(
        "m", f"select 1 {FROM} {{% if var('k', '') %}} where kind = '{{{{ var('k', '') }}}}' {{% endif %}}"
    ),
    "the current year": closing("fare = extract(year from current_date)"),
}
REPORTED = {
    "an append of everything": (appending("where fare > 0"), "unguarded-incremental"),
    "the same, of rows up to now": (appending("where began_at <= current_timestamp"), "unguarded-incremental"),
    "the same, without staff": (
        appending("where rider not in (select rider from raw.riders where is_staff)"),
        "unguarded-incremental",
    ),
    "an event time that is said to be late": (
        watermarked("paid_at", description="A kiosk's payments are synced hours later."),
        "watermark-loss",
    ),
    "an event time, and old rows deleted afterwards": (
        watermarked("paid_at", **{"post-hook": [{"sql": "delete from {{ this }} where paid_at < current_date - 400"}]}),
        "watermark-loss",
    ),
    "a key that a branch empties": (keyed("case when t.fare > 0 then t.rider else null end"), "incremental-duplicates"),
    "a week on every run": (recent("began_at between current_date - 7 and current_date"), "incremental-duplicates"),
    "a list with nulls": (not_in("Null for a street stop."), "null-logic"),
    "a glued key": (glued(""), "nullable-key"),
    "an event time": (watermarked("paid_at"), "watermark-loss"),
    "an event date": (watermarked("paid_date"), "watermark-loss"),
    "all versions": (joining_versions(), "snapshot-temporal-join"),
    "a former value": (compared("kind = 'day'", "day was renamed to single."), "stale-literal"),
    "a misspelt exclusion": (compared("kind <> 'seasons'"), "stale-literal"),
    "a part of a key": (on_part_of_a_key("deal_id", "owner_id"), "join-fanout"),
    "an untested join": (summed_after_a_join(None), "join-fanout"),
    "a filter on every run": (counting("and t.kind = 'a'"), "rows-dropped"),
    "a silent branch": (by_target("where fare > 1"), "env-divergence"),
    "a range of days": (
        node("m", "select 1 from raw.x where began_at >= open_date and began_at <= due_date"),
        "timezone-boundary",
    ),
    "rows that change": (by_creation("updated_at, fare"), "snapshot-missed-change"),
    "a recent window": (closing("began_at > current_date - 7"), "snapshot-false-deletes"),
}


@pytest.fixture
def causes(audited, tmp_path):
    def audit(nodes):
        result = audited(write_project(tmp_path, TRIPS, DOCKS, nodes), select=["m"])
        assert result.unparsed == []
        return [finding.cause for finding in result.findings]

    return audit


@pytest.mark.parametrize("name", QUIET)
def test_what_may_be_handled_is_not_reported(causes, name):
    assert causes(QUIET[name]) == []


@pytest.mark.parametrize("name", REPORTED)
def test_the_twin_is_reported(causes, name):
    nodes, cause = REPORTED[name]
    assert causes(nodes) == [cause]
