"""Failed tests, on real dbt v2."""

import shutil
import subprocess

import pytest

from evals.environments import V2, environment
from tests.made_up import outline
from tests.tiny import tiny_project

pytestmark = pytest.mark.live

FILES = {
    "models/a.sql": "select 1 as id, null::int as n union all select 1, 2",
    "models/b.sql": "select id from {{ ref('c') }}",
    "models/c.sql": "select 5 as id",
    "tests/syntax_is_fine.sql": "select * from {{ ref('a') }}",
    "tests/broken.sql": "select nope from {{ ref('a') }}",
    "models/s.yml": """
models:
  - name: a
    columns: [{name: id, data_tests: [unique]}, {name: n, data_tests: [not_null]}]
unit_tests:
  - {name: passes_ids_on, model: b, given: [{input: "ref('c')", rows: [{id: 1}]}], expect: {rows: [{id: 2}]}}
""",
}
CAUSES = [
    ("broken", "missing-column"),
    ("not_null_a_n", "null-values"),
    ("passes_ids_on", "unit-test-mismatch"),
    ("syntax_is_fine", "custom-test-failed"),
    ("unique_a_id", "duplicate-key"),
]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tiny_project(tmp_path_factory.mktemp("shop"), FILES)
    return folder, subprocess.run([environment(V2) / "bin/dbt", "build"], cwd=folder, capture_output=True, text=True)


def test_each_failed_test_gets_its_cause(built, explain, paste):
    folder, done = built
    assert outline(explain(folder)) == CAUSES
    assert outline(paste(done.stdout + done.stderr)) == CAUSES


def test_results_alone_cannot_tell_one_failing_row_from_sql_that_failed(built, explain, tmp_path):
    report = explain(shutil.copytree(built[0] / "target", tmp_path / "target"))
    sure = {failure.name for d in report.diagnoses if d.confidence == "certain" for failure in d.failures}
    assert sure == {"syntax_is_fine"}
