"""What is stored of a project's code."""

import json

import pytest

from dbt_why.base.redact import known
from dbt_why.history.pieces import redacted_field, take
from dbt_why.history.snapshot import difference
from dbt_why.runs.artifacts.manifest import Manifest
from dbt_why.runs.secrets.learn import learn_project
from dbt_why.runs.sources.files import RunFiles

VALUE = "Zq81mmT0rrB55nnd"
MACRO = {"unique_id": "macro.tools.mixer", "macro_sql": "{% macro mixer() %}{{ env_var('PII_SALT') }}{% endmacro %}"}


@pytest.fixture(autouse=True)
def forgetful():
    yield
    known.forget()


def taken(*nodes):
    return take(Manifest({node["unique_id"]: json.dumps(node).encode() for node in nodes}), redacted_field)


def model(name, **fields):
    return {"unique_id": f"model.shop.{name}", "name": name, "resource_type": "model", **fields}


@pytest.mark.parametrize(
    ("expression", "macros"),
    [("env_var('PII_SALT')", []), ("var('stirred_in')", []), ("tools.mixer()", [MACRO["unique_id"]])],
)
def test_a_secret_that_one_model_rendered_is_masked_in_every_model(tmp_path, expression, macros):
    (tmp_path / "dbt_project.yml").write_text("vars:\n  stirred_in: \"{{ env_var('PII_SALT') }}\"\n")
    learn_project(RunFiles(tmp_path))
    code = {"raw_code": f"select md5('{{{{ {expression} }}}}')", "compiled_code": f"select md5('{VALUE}')"}
    inliner = model("a", raw_code="select * from {{ ref('b') }}", compiled_code=f"with b as (select '{VALUE}')")
    stored = "".join(taken(inliner, model("b", **code, depends_on={"macros": macros}), MACRO).pieces.values())
    assert VALUE not in stored
    assert "select md5('*****')" in stored


def test_the_order_of_settings_is_no_change():
    settings = {"materialized": "table", "grants": {"select": ["a"], "insert": ["b"]}}
    backwards = {"grants": {"insert": ["b"], "select": ["a"]}, "materialized": "table"}
    one, other = (taken(model("a", config=each, unrendered_config=each)) for each in (settings, backwards))
    assert one.digest == other.digest


def change_between(before, after):
    pieces = {digest: json.loads(body) for digest, body in (before.pieces | after.pieces).items()}
    return difference(pieces[before.digest], pieces[after.digest], pieces.__getitem__, "model.shop.a")


def test_a_damaged_node_costs_only_itself():
    before = taken(model("a", raw_code="select 1", config=7, unrendered_config=None), model("b", raw_code=5))
    assert list(json.loads(before.pieces[before.digest])) == ["model.shop.a"]
    assert change_between(before, taken(model("a", raw_code="select 2"))) == "a change to a: `- select 1` `+ select 2`"


def test_a_packages_macro_is_a_change_only_where_both_runs_stored_that_package():
    caller = model("a", raw_code="{{ tools.mixer() }}", depends_on={"macros": [MACRO["unique_id"]]})
    assert change_between(taken(caller), taken(caller, MACRO)) == ""
    assert "mixer" in change_between(taken(caller, MACRO | {"macro_sql": "1"}), taken(caller, MACRO))


def test_code_is_stored_in_ascii_so_that_a_database_in_any_encoding_takes_it():
    stored = taken(model("größe", raw_code="select 1 -- a → b"))
    assert all(body.isascii() for body in stored.pieces.values())
    [digest] = json.loads(stored.pieces[stored.digest]).values()
    assert json.loads(stored.pieces[digest])["raw_code"] == "select 1 -- a → b"
