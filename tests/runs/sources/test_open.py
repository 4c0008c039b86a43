import gzip
import os
import shutil

import pytest

from dbt_why.errors import UnusableInput
from dbt_why.runs.sources.files import RunFiles
from tests.made_up import outline, project
from tests.runs.sources.archives import DIVISION, LOG


@pytest.mark.parametrize(
    "inside",
    ["models/marts", "target", "target/run", "logs", "logs/dbt.log", "target/run_results.json", "target/manifest.json"],
)
def test_any_part_of_a_project_leads_to_the_same_run(explain, recordings, inside):
    folder = recordings / "upstream-rename/project"
    path = folder / inside
    assert explain(path if path.exists() else folder / "models") == explain(folder)


def test_log_path_comes_from_the_engine_variable_then_the_plain_one_then_the_project(explain, tmp_path, monkeypatch):
    project(tmp_path, settings="log-path: \"{{ env_var('NOT_SET', 'a') }}\"  # moved\n")
    for name in "abc":
        (tmp_path / name).mkdir()
        (tmp_path / name / "dbt.log").write_text(LOG)
    assert explain(tmp_path).run.files == ["a/dbt.log"]
    monkeypatch.setenv("DBT_LOG_PATH", "b")
    assert explain(tmp_path).run.files == ["b/dbt.log"]
    monkeypatch.setenv("DBT_ENGINE_LOG_PATH", "c")
    assert explain(tmp_path).run.files == ["c/dbt.log"]


def test_target_path_comes_from_the_project(explain, case):
    folder = case("upstream-rename") / "project"
    (folder / "target").rename(folder / "out")
    with (folder / "dbt_project.yml").open("a") as file:
        file.write("\ntarget-path: out\n")
    assert "out/run_results.json" in explain(folder).run.files


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_reads_like_its_folder(explain, case, recordings, tmp_path, kind):
    folder = case("upstream-rename")
    for path in folder.rglob("*"):
        os.utime(path)  # a zip cannot hold the recordings' time of zero
    archive = shutil.make_archive(tmp_path / "run", kind, folder, "project")
    assert explain(archive).diagnoses == explain(recordings / "upstream-rename/project").diagnoses


def test_a_gzipped_log(explain, tmp_path):
    (tmp_path / "dbt.log.gz").write_bytes(gzip.compress(LOG.encode()))
    assert outline(explain(tmp_path / "dbt.log.gz")) == DIVISION


def test_a_cut_archive_is_named(explain, tmp_path):
    (tmp_path / "run.tar.gz").write_bytes(gzip.compress(LOG.encode())[:60])
    with pytest.raises(UnusableInput, match=r"run\.tar\.gz is a damaged"):
        explain(tmp_path / "run.tar.gz")


def test_only_source_files_inside_the_project_are_read(tmp_path):
    root = project(tmp_path / "shop").resolve()
    for path in (tmp_path / "outside.sql", root / "profiles.yml", root / ".env", root / "own.sql"):
        path.write_text("text")
    (root / "link.sql").symlink_to(tmp_path / "outside.sql")
    names = ["../outside.sql", str(tmp_path / "outside.sql"), "link.sql", "profiles.yml", ".env", "own.sql"]
    assert [name for name in names if RunFiles(root).read(name)] == ["own.sql"]
