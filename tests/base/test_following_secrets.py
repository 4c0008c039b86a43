import json
import os
import re
import subprocess

import pytest

from dbt_why.base.redact import known, redact
from dbt_why.runs.artifacts.node import Node
from dbt_why.runs.secrets.learn import learn_project
from dbt_why.runs.secrets.rendered import remember_rendered
from dbt_why.runs.sources.files import RunFiles
from evals.environments import environment

SECRET = "Zq7hunter2xK9"
MACROS = """
{% macro hashed(column, extra) %}md5({{ column }} || '{{ extra }}'){% endmacro %}
{% macro outer(value) %}{{ hashed(extra=value, column='id') }}{% endmacro %}
{% macro built(value) %}{{ return("md5('" ~ value ~ "')") }}{% endmacro %}
{% macro fetched() %}{{ return(env_var('API_TOKEN')) }}{% endmacro %}
"""


@pytest.fixture(autouse=True)
def forgetful():
    known.forget()
    yield
    known.forget()


@pytest.mark.parametrize(
    ("template", "rendered"),
    [
        ("{% set a = env_var('DB_PASS') %}{% set b = a | trim %}select md5('{{ b }}')", "select md5('%s')"),
        ("{% set a %}x-{{ var('hash_salt') }}{% endset %}select md5('{{ a }}')", "select md5('x-%s')"),
        ("select md5('{{ env_var('STRIPE_KEY') | replace('-', '') }}')", "select md5('%s')"),
        ("select {{ \"'\" ~ env_var('MYSQL_PWD') ~ \"'\" }}", "select '%s'"),
        ("select '{{ var('day') }}{{ var('salt') }}'", "select 'd%s'"),
        ("select {{ outer(env_var('PII_SALT')) }}", "select md5(id || '%s')"),
        ("select {{ built(env_var('PII_SALT')) }}", "select md5('%s')"),
        ("select md5('{{ fetched() }}')", "select md5('%s')"),
        ("{% for k in [var('salt')] %}select md5('{{ k }}'){% endfor %}", "select md5('%s')"),
        ("select md5('{{ env_var(target.name ~ '_PASSWORD') }}')", "select md5('%s')"),
        ("select 1 -- sent by {{ env_var('API_TOKEN') }}", "select 1 -- sent by %s"),
        ("select md5(\"{{ env_var('API_TOKEN') }}\")", 'select md5("%s")'),
        ("select md5('{{ env_var('DB_PASS') }}') as h", "select md5('it'%s') as h"),
        (f"select md5('{{{{ var('salt', '{SECRET}') }}}}')", "select md5('%s')"),
    ],
)
def test_a_secret_is_followed_to_the_sql(template, rendered):
    remember_rendered(Node(raw_code=template, compiled_code=rendered % SECRET), [Node(macro_sql=MACROS)])
    assert SECRET not in redact(rendered % SECRET)


def test_a_hook_loses_its_secret_and_the_other_statements_keep_their_strings():
    hook = {"sql": "select vault('{{ env_var('DB_PASS') }}', '{{ var('region') }}', 'written-out-1')"}
    node = Node(name="orders_2", raw_code="select 1", config={"post-hook": [hook]})
    sent = [f"select vault('{SECRET}', 'eu-west-1', 'written-out-1')", "select 1 where t = 'orders_2__dbt_tmp'"]
    remember_rendered(node, [], sent)
    assert [redact(sql) for sql in sent] == [sent[0].replace(SECRET, "*****"), sent[1]]


def test_a_short_secret_is_masked_as_a_string_and_not_as_a_word():
    remember_rendered(Node(raw_code="select md5('{{ var('salt') }}')", compiled_code="select md5('grain')"), [])
    assert redact("select md5('grain'), grain") == "select md5('*****'), grain"


def test_a_var_that_holds_a_secret_variable_is_secret(tmp_path):
    (tmp_path / "dbt_project.yml").write_text("vars:\n  mixed_in: \"{{ env_var('PII_SALT') }}\"\n")
    learn_project(RunFiles(tmp_path))
    remember_rendered(Node(raw_code="select md5('{{ var('mixed_in') }}')", compiled_code=f"select md5('{SECRET}')"), [])
    assert redact(SECRET) == "*****"


@pytest.mark.parametrize("password", ["stg_orders", "shipping_fee", "fct_orders"])
def test_a_password_that_is_also_a_name_changes_nothing_in_the_report(case, explain, monkeypatch, password):
    folder = case("upstream-rename")
    plain = explain(folder / "project", state=folder / "state")
    assert password in plain.model_dump_json()
    monkeypatch.setenv("POSTGRES_PASSWORD", password)
    known.forget()
    assert explain(folder / "project", state=folder / "state") == plain
    assert redact(f"postgresql://etl:{password}@db/x") == "postgresql://etl:*****@db/x"


PROJECT = {
    "dbt_project.yml": """
name: shop
profile: p
vars: {mixed_in: "{{ env_var('A_SALT') }}", crm_key: LEAK0project9}
on-run-start: ["select md5('{{ env_var('START_TOKEN') }}')"]
on-run-end: ["select nope({{ built(env_var('END_PWD')) }})"]
models: {shop: {hooked: {+pre-hook: "select md5('{{ env_var('HOOK_PASS') | upper }}')"}}}
""",
    "profiles.yml": "p: {target: dev, outputs: {dev: {type: duckdb, path: dev.duckdb, threads: 1}}}",
    "macros/all.sql": MACROS,
    "models/hooked.sql": '{{ config(post_hook="select nope(\'" ~ env_var("JOINED_KEY") ~ "\')") }} select 1 as id',
    "models/passes.sql": "{% do run_query('select ' ~ built(env_var('QUERY_TOKEN'))) %} select 1 as id",
    "models/fails.sql": "select md5('{{ var('mixed_in') }}'), md5('{{ var('crm_key') }}'), '{{ var('salt') }}', nope",
}
VARIABLES = ("A_SALT", "START_TOKEN", "END_PWD", "HOOK_PASS", "JOINED_KEY", "QUERY_TOKEN", "API_TOKEN")


@pytest.mark.live
def test_no_secret_of_a_real_run_is_shown_where_its_variables_are_not_set(cli, tmp_path):
    project = tmp_path / "shop"
    for name, text in PROJECT.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text(text)
    secrets = {name: f"Leak{number}value9" for number, name in enumerate(VARIABLES, 1)}
    variables = json.dumps({"salt": "Leak9vars9"})
    dbt = environment("1.11") / "bin" / "dbt"
    subprocess.run([dbt, "build", "--vars", variables], cwd=project, env=os.environ | secrets, check=False)
    shown = {"report": cli("explain", "--format", "json", cwd=project).stdout}
    cli("digest", project)
    cli("eval", "cases", "--save", "one", "--source", project)
    written = [path for folder in ("cases", "data") for path in (tmp_path / folder).rglob("*") if path.is_file()]
    shown |= {path.name: path.read_text(errors="replace") for path in written}
    assert "model.shop.hooked" in shown["report"]
    assert {"dbt.log", "manifest.json", "history.sqlite"} <= set(shown)
    assert {(name, leak) for name, text in shown.items() for leak in re.findall(r"(?i)leak\d", text)} == set()
