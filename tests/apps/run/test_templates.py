"""What a hook or a model's Jinja may send, and whether that can run twice."""

import json

import pytest

from dbt_why.apps.run.macros import Macros
from dbt_why.apps.run.statements import unrepeatable
from dbt_why.apps.run.templates import Reader, Unrepeatable
from dbt_why.runs.artifacts.manifest import Manifest

MACROS = {
    "send": "{% macro send(sql='select 1') %}{{ return(adapter.dispatch('send', 'tools')(sql)) }}{% endmacro %}",
    "default__send": "{% macro default__send(sql) %}{% do run_query(sql) %}{% endmacro %}",
    "clear": "{% macro clear() %}{{ return('truncate ' ~ this) }}{% endmacro %}",
    "again": "{% macro again(sql) %}{{ run_query(sql) }}{{ again(sql ~ '; delete from t') }}{% endmacro %}",
    "test_logs": "{% test logs(model) %}{{ send('delete from t') }}{% endtest %}",
    "values": """{% macro values(table, limit=none) %}{% call statement('v', fetch_result=true) %}
        {% if not table %}{{ return([]) }}{% else %}select a from {{ table }} {% if limit %}limit {{ limit }}{% endif %}
        {% endif %}{% endcall %}{{ return(load_result('v')['data'] | map(attribute=0) | list) }}{% endmacro %}""",
}


def sends_only_repeatable_sql(template):
    nodes = {
        f"macro.tools.{name}": json.dumps(
            {"unique_id": name, "name": name, "package_name": "tools", "macro_sql": code}
        ).encode()
        for name, code in MACROS.items()
    }
    sent = []
    try:
        Reader(Macros(Manifest(nodes), "postgres"), sent.append).printed(template)
    except Unrepeatable:
        return False
    return not any(unrepeatable(sql, "postgres") for sql in sent)


@pytest.mark.parametrize(
    "template",
    [
        "{% for v in tools.values(ref('a')) %}{{ v.lower() }}{% endfor %}",
        "{{ send() }}{{ tools.send(sql='grant select on ' ~ this ~ ' to bi') }}",
        "{% set q %}select max(d) from {{ this }}{% endset %}{{ run_query(q).columns[0].values() }}",
        "{% for c in adapter.get_columns_in_relation(this) %}{{ adapter.quote(c.name) }}{% endfor %}",
        "{% set m = adapter.dispatch('send') %}{{ m('select 1') }}",
        "{{ config(post_hook='delete from t') }}{# {{ run_query('delete from t') }} #}",
    ],
)
def test_a_template_that_only_reads_is_repeatable(template):
    assert sends_only_repeatable_sql(template)


@pytest.mark.parametrize(
    "template",
    [
        "{{ tools.send('update t set n = n + 1') }}",
        "{{ run_query(clear()) }}",
        "{{ run_query(var('sql')) }}",
        "{{ run_query('select 1' | replace('select 1', 'delete from t')) }}",
        "{% set q = 'select 1' %}{% if a %}{% set q = 'delete from t' %}{% endif %}{{ run_query(q) }}",
        "{% for q in ['select 1', 'delete from t'] %}{{ run_query(q) }}{% endfor %}",
        "{% call statement('s') %}{% if a %}select 1{% elif b %}delete from t{% endif %}{% endcall %}",
        "{% call set_sql_header(config) %}delete from t;{% endcall %}",
        "{{ adapter.execute('delete from t') }}",
        "{{ adapter.truncate_relation(this) }}",
        "{% set a = adapter %}{{ a.drop_relation(this) }}",
        "{% set go = run_query %}{{ go('delete from t') }}",
        "{{ context['send']('delete from t') }}",
        "{{ again('select 1') }}",
        "{{ test_logs(**arguments) }}",
        "{{ not_in_the_manifest() }}",
    ],
)
def test_a_template_that_may_write_is_not(template):
    assert not sends_only_repeatable_sql(template)


@pytest.mark.parametrize(
    "sql",
    [
        "",
        "-- insert into t\nselect 'delete', now(), count(*) from t",
        "grant select, insert on t to bi; commit;",
        'create table if not exists "a"."b" (id int); create unique index if not exists i on t (id)',
        "create or replace function f() returns void as $$ begin insert into t values (1); end $$ language plpgsql",
        "begin; set local lock_timeout = '1s'; lock table t in share mode; analyze t",
    ],
)
def test_listed_statements_are_repeatable(sql):
    assert unrepeatable(sql, "postgres") is None


@pytest.mark.parametrize(
    "sql",
    [
        "select 1; truncate t",
        "insert into audit values ('an invocation')",
        "with gone as (delete from t returning *) select * from gone",
        "select * into copy_of_t from t",
        "select load_ledger()",
        "select nextval('s')",
        "create or replace table t (id int)",
        "create index on t (id)",
        "drop table if exists t",
        "revoke all on t from bi",
        "do $$ begin perform f(); end $$",
        "begin insert into t values (1)",
        "explain analyze delete from t",
        "load data into t from files (uris = 'a')",
        "select 'never closed",
    ],
)
def test_other_statements_are_not(sql):
    assert unrepeatable(sql, "postgres")
