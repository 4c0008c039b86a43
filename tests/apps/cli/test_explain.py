import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest

from dbt_why.report import Answer, Audit, Report
from tests import made_up

DOCS = Path(__file__).parents[3] / "docs"
SCHEMA = json.loads((DOCS / "report.schema.json").read_text())


@pytest.mark.parametrize("model", [Report, Audit, Answer])
def test_the_published_schema_is_current(model):
    published = json.loads((DOCS / f"{model.__name__.lower()}.schema.json").read_text())
    assert model.model_json_schema(mode="serialization") == published, "run `make schema`"


def test_a_failure_exits_1_with_json_that_fits_the_schema(cli, recordings):
    done = cli("explain", "--format", "json", cwd=recordings / "upstream-rename/project/models")
    jsonschema.validate(done.json(), SCHEMA)
    assert (done.returncode, done.json()["diagnoses"][0]["cause"], done.stderr) == (1, "missing-column", "")


def test_a_pass_exits_0_and_names_the_run(cli, tmp_path):
    done = cli(
        "explain", made_up.project(tmp_path, made_up.invocation(1, "run", *made_up.model("a"), verdict="succeeded"))
    )
    assert done.returncode == 0 and done.stdout.startswith("dbt run · target prod · passed ")


@pytest.mark.parametrize(
    ("arguments", "stdin", "said"),
    [
        (["explain"], b"", "found no dbt_project.yml"),
        (["explain", "nowhere"], b"", "does not exist"),
        (["explain", "-"], b"", "is empty"),
        (["explain", "-"], bytes(range(256)) * 9, "standard input"),
        (["explain", "-", "--playbook", "nowhere"], b"x", "playbook folder"),
        (["playbook", "missing-colum"], b"", "did you mean missing-column"),
    ],
    ids=range(6),
)
def test_unusable_input_gets_one_line_and_exit_2(cli, arguments, stdin, said):
    done = cli(*arguments, stdin=stdin)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert said in done.stderr


def test_a_misspelt_setting_is_named(cli, tmp_path):
    (tmp_path / "dbt-why.toml").write_text('modle = "x"')
    assert "setting modle: no such key (did you mean model?)" in cli("playbook").stderr


def test_results_can_be_piped(cli, recordings):
    data = (recordings / "upstream-rename/project/target/run_results.json").read_bytes()
    assert cli("explain", "-", "--format", "json", stdin=data).json()["diagnoses"][0]["cause"] == "missing-column"


def test_playbook_lists_and_shows(cli):
    assert "watermark-loss" in cli("playbook").stdout
    assert "## The tempting wrong fix" in cli("playbook", "dag-cycle").stdout


def test_a_signature_needs_no_heavy_import(recordings):
    command = [sys.executable, "-X", "importtime", "-m", "dbt_why", "explain", recordings / "upstream-rename/project"]
    lines = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "dbt_why.explain.pipeline" in imported
    assert not imported & {"chromadb", "openai", "langchain_core", "onnxruntime", "numpy"}


def test_a_refusal_names_no_temporary_folder(cli, recordings):
    done = cli("explain", "-", stdin=(recordings / "upstream-rename/state/manifest.json").read_bytes())
    assert done.returncode == 2 and "found no run" in done.stderr and "dbt-why-" not in done.stderr


def test_a_target_without_probes_is_refused_rather_than_ignored(cli, recordings):
    done = cli("explain", recordings / "upstream-rename/project", "--target", "ci")
    assert done.returncode == 2 and "--invocation" in done.stderr


def test_the_home_of_no_user_is_a_path_that_does_not_exist(cli):
    assert "~nobody9/x does not exist" in cli("explain", "~nobody9/x").stderr
