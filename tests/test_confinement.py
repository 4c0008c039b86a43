import json
import shutil
import stat
import subprocess
import tarfile
import tempfile
import zipfile

import pytest

from dbt_why.apps.eval.quotes import misplaced
from dbt_why.apps.eval.replay import save_run
from dbt_why.runs.sources.archive import unpack
from dbt_why.runs.sources.open import open_source
from tests.made_up import invocation, model, outline, project, results
from tests.runs.sources.archives import DIVISION, LOG, RUN, entry, header, zipped

MARKER = "kept_outside"
MODEL = "models/marts/fct_orders.sql"


@pytest.fixture
def outside(tmp_path):
    """Another project, whose every file would show in a report."""
    failure = {"unique_id": f"model.shop.{MARKER}", "status": "error", "message": MARKER}
    log = invocation(1, "build", *model(MARKER, MARKER))
    return project(tmp_path / "outside", log, results(1, failure))


def texts(folder):
    return {path: path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("way", ["relative", "absolute", "backslashes", "linked file", "linked folder"])
def test_paths_in_a_manifest_lead_to_no_file_outside(explain, library, case, tmp_path, way):
    folder = case("upstream-rename") / "project"
    outside = shutil.copytree(folder / "models", tmp_path / "outside/models")
    for path, text in texts(outside).items():
        path.write_text(text.replace("\n", f" -- {MARKER}\n" if path.suffix == ".sql" else f" # {MARKER}\n"))
        if way == "linked file":
            (link := folder / path.relative_to(outside.parent)).unlink()
            link.symlink_to(path)
    if way == "linked folder":
        shutil.rmtree(folder / "models")
        (folder / "models").symlink_to(outside)
    lead = {"relative": "../../outside/", "absolute": f"{outside.parent}/", "backslashes": "..\\..\\outside\\"}
    manifest = json.loads((folder / "target/manifest.json").read_text())
    manifest["metadata"]["invocation_id"] = "another run's, so that the code comes from the files"
    for node in manifest["nodes"].values():
        node["original_file_path"] = node["compiled_path"] = lead.get(way, "") + node["original_file_path"]
        node["patch_path"] = node["patch_path"] and node["patch_path"].replace("://", "://" + lead.get(way, ""))
    (folder / "target/manifest.json").write_text(json.dumps(manifest))
    before = texts(outside)

    report = explain(folder)
    save_run(str(folder), None, tmp_path / "saved", library)
    assert report.diagnoses[0].cause == "missing-column"
    assert MARKER not in report.model_dump_json() + "".join(texts(tmp_path / "saved").values())
    assert texts(outside) == before


@pytest.mark.parametrize("name", [f"../project/{MODEL}", "models/a\n+++ b/other.sql"])
def test_a_name_that_would_lead_a_patch_elsewhere_is_not_read(case, name):
    folder = case("upstream-rename") / "project"
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text("select 1")
    with open_source(str(folder)) as files:
        assert files.read(MODEL) and files.read(name) is None


@pytest.mark.parametrize("lead", ["../outside", "{outside}", "link"])
@pytest.mark.parametrize("moved", [False, True])
def test_folders_that_a_log_or_results_name_are_followed_only_inside(explain, outside, tmp_path, lead, moved):
    lead = lead.format(outside=outside)
    flags = {"target_path": f"{lead}/target", "log_path": f"{lead}/logs"} | ({"project_dir": "/"} if moved else {})
    log = LOG.replace("{'invocation_command'", f"{str(flags)[:-1]}, 'invocation_command'")
    failure = {"unique_id": "model.shop.orders", "status": "error", "message": "division by zero"}
    other_run = invocation(2, "parse", verdict="succeeded")
    for folder in (project(tmp_path / "a", log), project(tmp_path / "b", other_run, results(1, failure, **flags))):
        (folder / "link").symlink_to(outside)
        report = explain(folder)
        assert outline(report) == DIVISION and MARKER not in report.model_dump_json()


@pytest.mark.parametrize("lead", ["../../../outside", "{outside}"])
def test_an_archives_project_file_leads_to_no_folder_outside(explain, outside, tmp_path, monkeypatch, lead):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    lead = lead.format(outside=outside)
    settings = f"target-path: {lead}/target\nlog-path: {lead}/logs\n"
    own = results(1, {"unique_id": "model.shop.orders", "status": "error", "message": "division by zero"})
    (tmp_path / "run.zip").write_bytes(zipped({"a/dbt_project.yml": settings, "a/target/run_results.json": own}))
    assert outline(explain(tmp_path / "run.zip")) == DIVISION
    (tmp_path / "run.zip").write_bytes(
        zipped({"a/dbt_project.yml": settings, "a/target/run_results.json": own, "a/logs/dbt.log": LOG})
    )
    assert explain(tmp_path / "run.zip").run.files == ["logs/dbt.log", "target/run_results.json"]


def test_an_archive_cannot_have_this_machines_variables_printed(cli, tmp_path):
    settings = "target-path: \"{{ env_var('PRIVATE', 'out') }}\""
    (tmp_path / "run.zip").write_bytes(zipped({"dbt_project.yml": settings, "logs/dbt.log": LOG}))
    done = cli("audit", "run.zip", env={"PRIVATE": MARKER})
    assert "out/manifest.json" in done.stderr and MARKER not in done.stderr


def test_an_archive_writes_only_plain_files_in_its_folder(outside, tmp_path):
    before, log = texts(outside), str(outside / "logs/dbt.log")
    links = [
        header("link", tarfile.SYMTYPE, linkname=str(outside)),
        header("dbt.log", tarfile.SYMTYPE, linkname=log),
        header("hard", tarfile.LNKTYPE, linkname=log),
        header("pipe", tarfile.FIFOTYPE),
    ]
    names = ["link/new", log, "../outside/new", "..\\outside\\new", "a/../../outside/new", "C:/new"]
    (tmp_path / "run").write_bytes(b"".join([*links, *map(entry, names), RUN]))
    into = tmp_path / "into"
    unpack(tmp_path / "run", into)
    assert texts(into) == {into / "link/new": "", into / log.lstrip("/"): "", into / "logs/dbt.log": LOG}
    assert texts(outside) == before


def test_a_link_in_a_zip_does_not_stand_for_the_log(explain, outside, tmp_path):
    link = zipfile.ZipInfo("dbt.log")
    link.external_attr = stat.S_IFLNK << 16
    (tmp_path / "run.zip").write_bytes(zipped({link: str(outside / "logs/dbt.log"), "logs/dbt.log": LOG}))
    assert outline(explain(tmp_path / "run.zip")) == DIVISION


@pytest.mark.parametrize("source", ["run.tar", "file://{folder}/copy"])
def test_a_copy_takes_nothing_from_a_project_above_the_temporary_folder(
    explain, case, outside, tmp_path, monkeypatch, source
):
    folder = case("upstream-rename") / "project"
    (folder / "dbt_project.yml").unlink()
    shutil.copytree(folder, tmp_path / "copy")
    shutil.make_archive(tmp_path / "run", "tar", folder.parent, "project")
    monkeypatch.chdir(tmp_path)
    expected = explain(source.format(folder=tmp_path))

    subprocess.run(["git", "init", "-q", outside], check=True)
    (outside / "dbt-why.toml").write_text("no setting")
    monkeypatch.setattr(tempfile, "tempdir", str(outside))
    assert explain(source.format(folder=tmp_path)) == expected


def test_results_on_standard_input_take_nothing_from_a_project_above_the_temporary_folder(cli, outside):
    own = results(1, {"unique_id": "model.shop.orders", "status": "error", "message": "division by zero"})
    done = cli("explain", "-", "--format", "json", stdin=own, env={"TMPDIR": str(outside)})
    assert done.json()["run"]["files"] == ["standard input"] and MARKER not in done.stdout


def test_scoring_looks_for_a_quote_only_inside_the_case(explain, case, tmp_path):
    folder = case("upstream-rename") / "project"
    report = explain(folder)
    quote = next(item for item in report.diagnoses[0].evidence if item.quoted)
    assert not misplaced(report, folder)
    quote.file = str(shutil.copy(folder / quote.file, tmp_path))
    assert misplaced(report, folder) == [quote]


@pytest.mark.parametrize("name", ["../escaped", "{folder}/escaped", ".."])
def test_a_saved_case_cannot_be_named_out_of_its_folder(cli, tmp_path, name):
    project(tmp_path, LOG)
    done = cli("eval", "cases", "--save", name.format(folder=tmp_path))
    assert done.returncode == 2 and "cannot name a case" in done.stderr
