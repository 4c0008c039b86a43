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
    assert ("the same line is in b and c" in cli("audit", folder).stdout) == (len(names) == 3)


def test_certain_findings_stay_apart(cli, tmp_path):
    assert found(cli, project(tmp_path, "select visit_id from main.visits", "abc")) == [(name, []) for name in "abc"]
