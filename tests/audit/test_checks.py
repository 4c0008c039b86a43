"""Each fault beside the healthy code that looks like it."""

import pytest

from dbt_why.audit.registry import CHECKS
from dbt_why.base.settings import Probing, Settings
from dbt_why.project.warehouse.guard import read_only
from tests.audit.built import data_test, node, write_project

PARENTS = [
    node(
        "orders", "select order_id, customer_id, total, placed_at_utc, placed_on, _loaded_at from raw.o", key="order_id"
    ),
    node("items", "select item_id, order_id, quantity from raw.i", key="item_id"),
    node("customers", "select customer_id, tier from raw.c", key="customer_id"),
    node(
        "tiers",
        "select * from {{ ref('customers') }}",
        kind="snapshot",
        unique_key="customer_id",
        strategy="check",
        check_cols="all",
    ),
]
ORDERS = "from {{ ref('orders') }} as o"
ITEMS = "join {{ ref('items') }} as i on i.order_id = o.order_id"
TIERS = f"select o.order_id, t.tier {ORDERS} join {{{{ ref('tiers') }}}} as t on t.customer_id = o.customer_id"
SUMMED = "join (select order_id, sum(quantity) as n from {{ ref('items') }} group by 1) as i using (order_id)"


def incremental(condition, **config):
    sql = f"select order_id, total, placed_at_utc, placed_on, _loaded_at {ORDERS}"
    sql += f" {{% if is_incremental() %}} where {condition} {{% endif %}}" if condition else ""
    return node("m", sql, **{"materialized": "incremental", "on_schema_change": "fail", **config})


def since(column, operator=">", back=""):
    return f"{column} {operator} (select max({column}){back} from {{{{ this }}}})"


def by_target(text):
    return node("m", f"select order_id {ORDERS} {{% if target.name != 'prod' %}} {text} {{% endif %}}")


CASES = {
    "sum across a one-to-many join": (node("m", f"select sum(o.total) as t {ORDERS} {ITEMS}"), "join-fanout"),
    "the same through a CTE": (
        node("m", f"with j as (select o.* {ORDERS} {ITEMS}) select sum(total) as t from j"),
        "join-fanout",
    ),
    "a stated grain": (
        node("m", f"select o.order_id, i.quantity {ORDERS} {ITEMS}", "One row per order."),
        "join-fanout",
    ),
    "sum of the finer side": (node("m", f"select sum(i.quantity) as t {ORDERS} {ITEMS}"), None),
    "a join aggregated first": (node("m", f"select sum(o.total) as t {ORDERS} {SUMMED}"), None),
    "an overlap with no key": (incremental(since("_loaded_at", ">=")), "incremental-duplicates"),
    "an overlap with a key": (incremental(since("_loaded_at", ">="), unique_key="order_id"), None),
    "an anti-join": (incremental("order_id not in (select order_id from {{ this }})"), None),
    "event time": (incremental(since("placed_at_utc"), unique_key="order_id"), "watermark-loss"),
    "a strict date": (incremental(since("placed_on"), unique_key="order_id"), "watermark-loss"),
    "a lookback with a key": (
        incremental(since("placed_at_utc", ">", " - interval '3 days'"), unique_key="order_id"),
        None,
    ),
    "no guard": (incremental(None, unique_key="order_id"), "unguarded-incremental"),
    "microbatch": (incremental(None, incremental_strategy="microbatch"), None),
    "a guard in a table": (
        incremental(since("_loaded_at"), materialized="table", unique_key="order_id"),
        "dead-incremental-guard",
    ),
    "a forced refresh": (incremental(since("_loaded_at"), full_refresh=True), "scheduled-full-refresh"),
    "this in a table": (
        node("m", f"select order_id {ORDERS} except select order_id from {{{{ this }}}}"),
        "self-reference",
    ),
    "a name instead of a ref": (node("m", "select order_id from main.orders"), "hardcoded-relation"),
    "a CTE named like a model": (node("m", "with orders as (select 1 as a) select a from orders"), None),
    "local days cut in UTC": (
        node("m", f"select cast(placed_at_utc as date) as d {ORDERS}", "By local day."),
        "timezone-boundary",
    ),
    "UTC days on purpose": (node("m", f"select cast(placed_at_utc as date) as d {ORDERS}", "By UTC day."), None),
    "an end at midnight": (
        node("m", f"select order_id {ORDERS} where placed_at_utc <= '2026-01-31'"),
        "timezone-boundary",
    ),
    "logic by target": (by_target("where total > 100"), "env-divergence"),
    "volume by target": (by_target("where placed_on > current_date - 3 limit 100"), None),
    "a closed interval": (
        node("m", TIERS + " and o.placed_at_utc between t.dbt_valid_from and coalesce(t.dbt_valid_to, '9999-12-31')"),
        "snapshot-temporal-join",
    ),
    "no validity": (node("m", TIERS), "snapshot-temporal-join"),
    "validity that a macro prints": (node("m", TIERS + " and {{ history.valid_at('t', 'o.placed_at_utc') }}"), None),
    "a half-open interval": (
        node(
            "m",
            TIERS
            + (
                " and o.placed_at_utc >= t.dbt_valid_from and (o.placed_at_utc "
                "< t.dbt_valid_to or t.dbt_valid_to is null)"
            ),
        ),
        None,
    ),
    "open rows only": (node("m", TIERS + " where t.dbt_valid_to is null"), None),
    "a key that can be null": (
        node("m", f"select order_id || total as k {ORDERS}") + data_test("m", "k", "unique"),
        "nullable-key",
    ),
    "a key tested upstream": (node("m", f"select order_id as k {ORDERS}") + data_test("m", "k", "unique"), None),
    "a test of one day": (
        node("m", f"select * {ORDERS}") + data_test("m", "total", "not_null", where="placed_on = '2026-01-31'"),
        "filtered-test",
    ),
    "a conditional rule": (
        node("m", f"select * {ORDERS}") + data_test("m", "total", "not_null", where="status = 'paid'"),
        None,
    ),
}


def test_every_silent_cause_that_code_can_show_has_a_check(library):
    silent = {entry.id for entry in library.playbook.entries.values() if entry.group == "silent"}
    assert set(CHECKS) == silent - {"unstable-pick", "source-load"}


@pytest.mark.parametrize("name", CASES)
def test_a_fault_is_found_and_its_look_alike_is_not(audited, tmp_path, name):
    model, cause = CASES[name]
    result = audited(write_project(tmp_path, *PARENTS, model))
    assert [(f.node, f.cause) for f in result.findings] == ([("model.shop.m", cause)] if cause else [])
    assert result.unparsed == []


@pytest.mark.parametrize("adapter", ["snowflake", "bigquery", "databricks", "redshift", "trino", "duckdb"])
def test_probes_are_written_in_the_adapters_dialect(audited, tmp_path, adapter):
    model = node("m", f"select sum(o.total) as t {ORDERS} {ITEMS}")
    groups = [[{**entry, "relation_name": None} for entry in group] for group in (*PARENTS, model)]
    result = audited(write_project(tmp_path, *groups, adapter=adapter), probing=Probing(Settings(), preview=True))
    assert len(result.probes) > 3 and all(read_only(query, adapter) for query in result.probes)
    assert ("`" in " ".join(result.probes)) == (adapter in ("bigquery", "databricks"))


def test_sql_that_does_not_parse_is_named(audited, tmp_path):
    assert audited(write_project(tmp_path, node("m", "select from where ("))).unparsed == ["model.shop.m"]


def test_what_is_merely_possible_is_only_counted(audited, tmp_path):
    result = audited(write_project(tmp_path, *PARENTS))
    assert result.findings == [] and result.suspicions >= 2


@pytest.mark.parametrize(("reason", "found"), [("reads last night's copy on purpose", 0), ("", 1)])
def test_meta_silences_a_finding_only_with_a_reason(audited, tmp_path, reason, found):
    model = node("m", "select 1 from main.orders", meta={"dbt_why": {"ignore": {"hardcoded-relation": reason}}})
    result = audited(write_project(tmp_path, *PARENTS, model))
    assert (len(result.findings), len(result.silenced)) == (found, 1 - found)


def test_selection_and_state_narrow_the_findings(audited, tmp_path):
    old, new = node("old", "select 1 from main.orders"), node("new", "select 1 from main.items, {{ ref('old') }}")
    state = write_project(tmp_path / "before", *PARENTS, old) / "target"
    folder = write_project(tmp_path / "after", *PARENTS, old, new)

    def found(**options):
        return [finding.node.rpartition(".")[2] for finding in audited(folder, **options).findings]

    assert found() == found(select=["+new"]) == ["new", "old"]
    assert found(state=state) == found(exclude=["old"]) == found(select=["path:models/new.sql"]) == ["new"]


def test_another_targets_artifacts_show_where_the_sql_differs(audited, tmp_path):
    def compiled(schema, tail):
        return [
            node("m", "select 1")[0] | {"compiled_code": f"select total * {tail[0]} as t from {schema}.o {tail[1]}"}
        ]

    prod = write_project(tmp_path / "prod", compiled("prod", ("1.2", "")))
    smaller = write_project(tmp_path / "a", compiled("dev", ("1.2", "limit 9")))
    other = write_project(tmp_path / "b", compiled("dev", ("1.0", "")))
    assert audited(smaller, compare=prod / "target").findings == []
    assert "1.0 AS t` against `total * 1.2" in audited(other, compare=prod / "target").findings[0].summary


def test_the_eval_projects_get_no_finding_when_healthy(audited, recordings):
    green = sorted(recordings.glob("green*/project"))
    assert len(green) >= 4
    assert [(result.findings, result.unparsed) for result in map(audited, green)] == [([], [])] * len(green)


def test_the_command_exits_1_on_findings_and_says_when_there_is_no_dbt(cli, tmp_path):
    write_project(tmp_path / "shop", *PARENTS, node("m", "select 1 from main.orders"))
    done = cli("audit", "shop", "--probe", "--evidence", env={"PATH": ""})
    assert done.returncode == 1 and "warning[hardcoded-relation]" in done.stdout and "tests/m_depends_on" in done.stdout
    assert "there is no dbt on PATH" in done.stderr
    assert cli("audit", "shop", "--select", "orders", "--format", "markdown").returncode == 0
    assert cli("audit", "shop", "--select", "nothing").returncode == 2


def test_nothing_that_was_asked_for_is_silently_left_out(cli, tmp_path):
    meta = {"dbt_why": {"ignore": {"timezone_boundary": "UTC is meant"}}}
    folder = write_project(tmp_path / "shop", node("orders", "select 1 as id", meta=meta))
    (folder / "models/added.sql").write_text("select 2 as id")
    notes = " ".join(cli("audit", folder, "--format", "json").json()["notes"])
    assert "models/added.sql: not in the manifest" in notes and "ignores timezone_boundary, which is no cause" in notes
    refused = cli("audit", folder, "-s", "ordres orders")
    assert refused.returncode == 2 and "--select ordres matches no node" in refused.stderr
