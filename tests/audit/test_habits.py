"""One line that many models share is one finding."""

import pytest

from tests.audit.built import node, write_project

VISITS = node("visits", "select visit_id, seen_at, _loaded_at from raw.v", key="visit_id")
LATE = """select * from {{ ref('visits') }}
{% if is_incremental() %} where seen_at > (select max(seen_at) from {{ this }}) {% endif %}"""


def project(folder, sql, names, **config):
    return write_project(folder / "shop", VISITS, *(node(name, sql, **config) for name in names))


def found(cli, folder, *options):
    findings = cli("audit", folder, "--format", "json", *options).json()["findings"]
    return [(finding["node"][-1], [other[-1] for other in finding["alike"]]) for finding in findings]


@pytest.mark.parametrize(("names", "expected"), [("ab", [("a", []), ("b", [])]), ("abc", [("a", ["b", "c"])])])
def test_the_same_likely_line_in_three_models_is_one_finding(cli, tmp_path, names, expected):
    folder = project(tmp_path, LATE, names, materialized="incremental", unique_key="visit_id", on_schema_change="fail")
    assert found(cli, folder) == expected
    assert found(cli, folder, "--all") == [(name, []) for name in names]
    assert ("the same fault is in b and c" in cli("audit", folder).stdout) == (len(names) == 3)


def test_a_relation_that_three_models_name_is_one_finding(cli, tmp_path):
    assert found(cli, project(tmp_path, "select visit_id from main.visits", "abc")) == [("a", ["b", "c"])]


def test_names_of_different_relations_stay_apart(cli, tmp_path):
    pairs = [node(f"t_{name}", "select 1 as n") + node(name, f"select n from main.t_{name}") for name in "abc"]
    assert found(cli, write_project(tmp_path / "shop", *pairs)) == [(name, []) for name in "abc"]


def test_a_seed_that_three_models_name_is_harmless(cli, tmp_path):
    readers = (node(name, "select code from main.codes") for name in "abc")
    folder = write_project(tmp_path / "shop", node("codes", kind="seed"), *readers)
    assert found(cli, folder) == []
    assert len(found(cli, folder, "--all")) == 3


@pytest.mark.parametrize(("materialized", "expected"), [("table", []), ("incremental", [("a", ["b", "c"])])])
def test_a_project_without_ref_has_one_finding_if_the_order_matters(audited, tmp_path, materialized, expected):
    lookups = [node(f"t_{n}", "select 1 as n", materialized=materialized) for n in "abcdefghijklmnopq"]
    readers = [[node(n, f"select n from main.t_{n}")[0] | {"original_file_path": f"{n}.sql"}] for n in "abc"]
    findings = audited(write_project(tmp_path, *lookups, *readers)).findings
    assert [(f.node[-1], [other[-1] for other in f.alike]) for f in findings] == expected
