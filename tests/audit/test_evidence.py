"""A pattern that is often innocent needs one more sign from the project. With that sign it is reported."""

import pytest

from tests.audit.built import data_test, node, write_project

LOANS = node("loans", "select loan_id, shelf, reader, fee, lent_at_utc, _loaded_at from raw.l", key="loan_id")
SHELVES = node("shelves", "select shelf, hall from raw.s", key="shelf")
FROM = "from {{ ref('loans') }} as l"
WITH_SHELVES = FROM + " left join {{ ref('shelves') }} as s on s.shelf = l.shelf"
AGAIN = "_loaded_at >= (select max(_loaded_at) from {{ this }})"
EMPTIED = "case when fee > 0 then reader else null end as k"


def incremental(sql, condition="", **config):
    guard = f" {{% if is_incremental() %}} where {condition} {{% endif %}}" if condition else ""
    return node("m", sql + guard, **{"materialized": "incremental", "on_schema_change": "fail", **config})


def generic_test(name, **arguments):
    return [data_test("m", None, name)[0] | {"test_metadata": {"name": name, "kwargs": arguments}}]


def keyed(items, condition=AGAIN, key="k"):
    return incremental(f"select {items}, _loaded_at {WITH_SHELVES}", condition, unique_key=key)


def by_day(items, day="price_date", stored=None, **config):
    condition = f"{day} > (select max({stored or day}) from {{{{ this }}}})"
    prices = node("prices", f"select {items} from raw.p")
    return prices + incremental("select * from {{ ref('prices') }}", condition, **config)


def across_renewals(total):
    renewals = node("renewals", "select renewal_id, loan_id from raw.r", key="renewal_id")
    join = "join {{ ref('renewals') }} as r on r.loan_id = l.loan_id"
    return renewals + node("m", f"select {total}(l.fee) as fees {FROM} {join}")


def guarded_table(settings, **config):
    return incremental(f"{{{{ config({settings}) }}}} select * {FROM}", AGAIN, materialized="table", **config)


def in_days(description):
    return node("m", f"select cast(lent_at_utc as date) as d {FROM}", description)


def glued(**config):
    return node("m", f"select shelf || reader as k {FROM}") + data_test("m", "k", "unique", **config)


QUIET = {
    "a defensive nullif": keyed("nullif(reader, '') as k"),
    "the same as a case": keyed("case when trim(reader) in ('', '-') then null else reader end as k"),
    "a key from a lookup": keyed("s.hall as k"),
    "a null key that is read once": keyed(EMPTIED, "_loaded_at > '{{ last_load }}'"),
    "a null key whose copies a test would catch": keyed(EMPTIED, key=["k", "_loaded_at"])
    + generic_test("unique_combination_of_columns", combination_of_columns=["k", "_loaded_at"]),
    "a key that is a formula": keyed(EMPTIED, key="concat_ws('-', _loaded_at, k, 1)"),
    "a key whose test allows failures": glued(error_if=">100", warn_if=">10"),
    "a day's figures": by_day("price_date, price"),
    "the date of an extract": by_day("extraction_date, price_id", "extraction_date"),
    "the date of the run": by_day("date('{{ run_started_at }}') as price_date, price_id"),
    "an instant named like a date": by_day("listed_on, listed_on as seen_at", "listed_on", "seen_at"),
    "an average": across_renewals("avg"),
    "a table that was never incremental": guarded_table("partition_by='shelf'"),
    "a strategy from the folder": guarded_table("materialized='table'", incremental_strategy="merge"),
    "a city that is no zone": in_days("Loans made through Phoenix, our old catalogue."),
    "limit 0": incremental(f"select * {FROM} limit 0"),
    "where false": incremental(f"select * {FROM} where 1 = 0"),
    "totals of all history": incremental(
        f"select reader, sum(fee) as fees, max(_loaded_at) as _loaded_at {FROM} group by 1", unique_key="reader"
    ),
    "a value that is rewritten on the way in": node("m", "select kind = 'old' as was_old, 'new' as kind from raw.m")
    + generic_test("accepted_values", column_name="kind", values=["new"]),
}
REPORTED = {
    "a lookup that is known to miss": (keyed("s.hall as k, s.shelf is null as is_lost"), "incremental-duplicates"),
    "a null key that is read again": (keyed(EMPTIED), "incremental-duplicates"),
    "a key whose test allows none": (glued(error_if="!= 0"), "nullable-key"),
    "rows with an id": (by_day("price_date, price_id"), "watermark-loss"),
    "rows with a time of day": (by_day("price_date, quoted_at"), "watermark-loss"),
    "rows with a key": (by_day("price_date, quote", unique_key="quote"), "watermark-loss"),
    "a sum": (across_renewals("sum"), "join-fanout"),
    "a misspelt setting": (guarded_table("partition_by='shelf', materialised='incremental'"), "dead-incremental-guard"),
    "a city's days": (in_days("Loans for each day in Phoenix."), "timezone-boundary"),
    "limit 10": (incremental(f"select * {FROM} limit 10"), "unguarded-incremental"),
}


@pytest.fixture
def causes(audited):
    def audit(folder):
        result = audited(folder, select=["m"])
        assert result.unparsed == []
        return [finding.cause for finding in result.findings]

    return audit


@pytest.mark.parametrize("name", QUIET)
def test_the_pattern_alone_is_not_reported(causes, tmp_path, name):
    assert causes(write_project(tmp_path, LOANS, SHELVES, QUIET[name])) == []


@pytest.mark.parametrize("name", REPORTED)
def test_it_is_reported_with_a_sign_of_harm(causes, tmp_path, name):
    nodes, cause = REPORTED[name]
    assert causes(write_project(tmp_path, LOANS, SHELVES, nodes)) == [cause]
