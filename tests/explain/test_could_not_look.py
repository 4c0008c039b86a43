"""Where git or a model's SQL cannot be read, the report says so."""

import json
import os
import subprocess

import pytest

from dbt_why.project.changes import git


@pytest.fixture
def project(case):
    """A recorded failure, committed to a repository."""
    root = case("upstream-rename")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "project/dbt_project.yml", "project/models"], ["commit", "--message=Start"]):
        subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)
    return root / "project"


def could_not_look(report):
    return [note for note in report.notes if note.startswith("could not look")]


def test_a_sound_repository_and_sound_sql_give_no_note(project, explain):
    assert could_not_look(explain(project)) == []


def test_a_git_that_hangs(project, explain, tmp_path, monkeypatch):
    (programs := tmp_path / "bin").mkdir()
    (programs / "git").write_text("#!/bin/sh\nexec sleep 60\n")
    (programs / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setattr(git, "_SECONDS", 0.2)
    report = explain(project)
    [note] = could_not_look(report)
    assert "in git" in note and "took over" in note
    assert report.diagnoses[0].cause == "missing-column"


@pytest.mark.parametrize("damaged", ["index", "config"])
def test_a_git_that_fails(project, explain, damaged):
    (project.parent / ".git" / damaged).write_text("[damaged")
    [note] = could_not_look(explain(project))
    assert "in git" in note and damaged in note


def test_upstream_sql_that_does_not_parse(case, explain):
    project = case("upstream-rename") / "project"
    path = project / "target/manifest.json"
    manifest = json.loads(path.read_text())
    [node] = [node for node in manifest["nodes"].values() if node["name"] == "stg_orders"]
    node["raw_code"] = node["compiled_code"] = "select ((( from"
    path.write_text(json.dumps(manifest))
    (project / node["original_file_path"]).write_text(node["raw_code"])
    [note] = could_not_look(explain(project))
    assert "the SQL of stg_orders" in note
