import json
import shutil

import pytest

from dbt_why.history.masks import unmasked
from tests.history.nights import LOCKED, MISSING, RENAMED, STAGING


def test_the_parent_stays_to_blame_after_it_has_itself_passed(night):
    night(1)
    for number in (2, 3):
        diagnosis = night(number, staging=RENAMED, error=MISSING).diagnoses[0]
        assert diagnosis.culprit == "model.shop.staging"
        assert diagnosis.changes.bearing.diff == f"- {STAGING}\n+ {RENAMED}"


def test_a_later_run_is_no_baseline(night):
    night(5)
    assert night(2, staging=RENAMED, error=MISSING).diagnoses[0].changes is None


def test_masking_is_no_change(night):
    secret = {"staging": f"{STAGING}\n-- password = 'hunter2hunter2', ask ann@example.com"}
    night(1, **secret)
    assert night(2, error=LOCKED, **secret).diagnoses[0].changes is None


def test_a_secret_that_only_the_recorder_knew_is_no_change():
    assert unmasked("a\nselect '*****' as salt", "b\nselect 'x9' as salt") == "a\nselect 'x9' as salt"


@pytest.mark.parametrize("name", ["rename-three-models-up", "macro-breaks-four-models", "upstream-recast"])
def test_the_history_does_as_well_as_state(case, explain, history, tmp_path, name):
    folder, good = case(name), tmp_path / "good/target"
    expected = explain(folder / "project", state=folder / "state")
    shutil.copytree(folder / "state", good)
    manifest = json.loads((good / "manifest.json").read_text())
    results = [{"unique_id": unique_id, "status": "success"} for unique_id in manifest["nodes"]]
    arguments = {"which": "build", "target": expected.run.target}
    content = {"metadata": manifest["metadata"], "results": results, "args": arguments}
    (good / "run_results.json").write_text(json.dumps(content))
    explain(good / "run_results.json", history=history, record=True)
    found = explain(folder / "project", history=history)
    assert [(d.summary, d.culprit, d.changes) for d in found.diagnoses] == [
        (d.summary, d.culprit, d.changes) for d in expected.diagnoses
    ]
