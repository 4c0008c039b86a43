import json
import os

import pytest

from dbt_why.errors import UnusableInput
from tests.made_up import identifier, invocation, model, outline, project, results

GREEN = {"unique_id": "model.shop.orders", "status": "success"}
RED = {"unique_id": "model.shop.orders", "status": "error", "message": "Database Error\n  division by zero"}
FAILED = invocation(2, "build", *model("orders", "division by zero"))
PASSED = invocation(1, "build", *model("orders"), verdict="succeeded")
DIVISION = [("orders", "division-by-zero")]


def test_stale_green_results_do_not_hide_a_failure(explain, tmp_path):
    report = explain(project(tmp_path, PASSED + FAILED, results(1, GREEN)))
    assert outline(report) == DIVISION
    assert report.run.files == ["logs/dbt.log"]
    assert "run_results.json is from another invocation" in report.notes[0]


def test_stale_red_results_do_not_hide_a_pass(explain, tmp_path):
    assert explain(project(tmp_path, FAILED + PASSED, results(2, RED))).status == "passed"


@pytest.mark.parametrize("command", ["docs generate", "ls", "compile", "debug"])
def test_a_command_that_only_looks_does_not_hide_the_build(explain, tmp_path, command):
    log = FAILED + invocation(3, command, verdict="succeeded")
    report = explain(project(tmp_path, log, results(3, GREEN, which="generate")))
    assert (report.run.command, outline(report)) == ("build", DIVISION)


def test_a_compile_that_fails_after_a_green_build_is_the_run_meant(explain, tmp_path):
    error = ("error", "MainThread", "Encountered an error:\nParsing Error\n  Env var required but not provided: 'X'")
    report = explain(project(tmp_path, PASSED + invocation(3, "compile", error)))
    assert (report.run.command, outline(report)) == ("compile", [(None, "missing-var")])


def test_a_green_step_names_the_failed_step_before_it(explain, tmp_path):
    project(tmp_path, FAILED + invocation(3, "run -s items", *model("items"), verdict="succeeded"))
    report = explain(tmp_path)
    assert report.status == "passed" and "failed on orders" in report.notes[0]
    assert outline(explain(tmp_path, invocation_id=identifier(2)[:13])) == DIVISION


def test_naming_a_results_file_means_its_invocation(explain, tmp_path):
    project(tmp_path, FAILED + PASSED, results(2, RED))
    report = explain(tmp_path / "target/run_results.json")
    assert (outline(report), report.run.files) == (DIVISION, ["logs/dbt.log", "target/run_results.json"])


def test_naming_green_results_does_not_hide_the_failure_after_them(explain, tmp_path):
    project(tmp_path, PASSED + FAILED, results(1, GREEN))
    assert outline(explain(tmp_path / "target/run_results.json")) == DIVISION


def test_results_alone_show_an_ephemeral_model_that_did_not_compile(explain, case):
    folder = case("ephemeral-does-not-compile") / "project"
    (folder / "logs/dbt.log").unlink()
    assert [failure.name for failure in explain(folder).diagnoses[0].failures] == ["int_order_lines"]


def test_failed_results_that_the_log_never_saw_beat_a_green_log(explain, tmp_path):
    project(tmp_path, PASSED, results(7, RED))
    os.utime(tmp_path / "logs/dbt.log", (400, 400))
    assert outline(explain(tmp_path)) == DIVISION


@pytest.mark.parametrize("at", ["Began running", "Database Error", "Command `dbt"])
def test_an_invocation_is_followed_across_rotated_files(explain, tmp_path, at):
    cut = FAILED.rindex("\x1b", 0, FAILED.index(at))
    project(tmp_path, FAILED[cut:])
    (tmp_path / "logs/dbt.log.1").write_text(PASSED + FAILED[:cut])
    report = explain(tmp_path)
    assert (report.run.invocation_id, outline(report)) == (identifier(2), DIVISION)


@pytest.mark.parametrize("padding", [256 * 1024 - 900, 256 * 1024 - 700, 260 * 1024 - 800, 900 * 1024])
def test_the_start_of_a_long_invocation_is_found(explain, tmp_path, padding):
    log = PASSED + invocation(2, "build", *model("orders", "division by zero", sql="select 1 " + "-" * padding))
    assert explain(project(tmp_path, log)).run.invocation_id == identifier(2)


def test_a_run_that_selected_nothing_failed(explain, tmp_path):
    warning = ("warn", "MainThread", "Nothing to do. Try checking your model configs and model specification args")
    by_log = project(tmp_path / "a", invocation(1, "run -s nope", warning, verdict="succeeded"))
    by_results = project(tmp_path / "b", run_results=results(1))
    assert outline(explain(by_log)) == outline(explain(by_results)) == [(None, "bad-invocation")]


def test_a_log_that_just_stops_names_the_running_node(explain, tmp_path):
    log = invocation(2, "build", *model("items"), *model("orders")[:2], verdict=None)
    diagnosis = explain(project(tmp_path, log, results(1, GREEN))).diagnoses[0]
    assert (diagnosis.cause, diagnosis.confidence, diagnosis.failures[0].name) == ("cancelled", "likely", "orders")


def test_results_of_docs_generate_alone_are_not_a_pass(explain, tmp_path):
    with pytest.raises(UnusableInput, match="docs generate"):
        explain(project(tmp_path, run_results=results(1, GREEN, which="generate")))


def test_green_results_older_than_the_manifest_are_not_a_pass(explain, tmp_path):
    project(tmp_path, run_results=results(1, GREEN))
    metadata = {"invocation_id": identifier(2), "generated_at": "2026-03-02T00:00:00Z"}
    (tmp_path / "target/manifest.json").write_text(json.dumps({"metadata": metadata, "nodes": {"model.shop.a": {}}}))
    with pytest.raises(UnusableInput, match="later invocation"):
        explain(tmp_path)


def test_unknown_fields_and_statuses_are_tolerated(explain, tmp_path):
    rows = [{**GREEN, "status": "teleported", "new": {"a": 1}}, {**RED, "unique_id": "model.shop.b", "status": "Error"}]
    assert outline(explain(project(tmp_path, run_results=results(1, *rows)))) == [("b", "division-by-zero")]


@pytest.mark.parametrize("damaged", ["target/manifest.json", "target/run_results.json", "logs/dbt.log"])
@pytest.mark.parametrize("keep", [0, 0.5, None])
def test_any_one_file_may_be_cut_empty_or_absent(explain, case, damaged, keep):
    folder = case("upstream-rename") / "project"
    wanted = outline(explain(folder))
    path = folder / damaged
    if keep is None:
        path.unlink()
    else:
        data = path.read_bytes()
        start = data.rfind(b"Running with dbt") if damaged.endswith(".log") else 0
        path.write_bytes(data[: int((start + len(data)) * keep)])
    report = explain(folder)
    assert outline(report) == wanted
    if keep == 0 or (keep and damaged.endswith(".json")):
        assert any(damaged in note for note in report.notes)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_again_on_windows_read_the_same(explain, tmp_path, encoding):
    project(tmp_path)
    (tmp_path / "logs/dbt.log").write_bytes(FAILED.replace("\n", "\r\n").encode(encoding))
    (tmp_path / "target/run_results.json").write_bytes(results(2, RED).encode(encoding))
    report = explain(tmp_path)
    assert (outline(report), len(report.run.files)) == (DIVISION, 2)


@pytest.mark.parametrize("saved", [lambda text: text.encode("cp1252"), lambda text: text.encode() + b"\0" * 99])
def test_results_in_another_code_page_or_padded_with_nuls_are_read(explain, tmp_path, saved):
    text = results(2, RED).replace("by zero", "by zero in café")
    (project(tmp_path) / "target/run_results.json").write_bytes(saved(text))
    assert outline(explain(tmp_path)) == DIVISION


def test_a_log_whose_lines_were_wrapped_is_named_as_such(explain, tmp_path):
    wrapped = "\n".join(line[at : at + 80] for line in FAILED.splitlines() for at in range(0, len(line), 80))
    assert "logs/dbt.log were wrapped" in explain(project(tmp_path, wrapped)).notes[0]
    assert explain(project(tmp_path, FAILED)).notes == []


@pytest.mark.parametrize("keep", [3, 40, 100])
def test_a_log_that_stops_inside_a_header_is_refused(explain, tmp_path, keep):
    with pytest.raises(UnusableInput, match="holds almost nothing of the last run"):
        explain(project(tmp_path, PASSED + FAILED[:keep], results(1, GREEN)))


def test_green_results_of_a_selection_are_trusted_beside_a_cut_log_only_when_named(explain, tmp_path):
    project(tmp_path, invocation(1, "run -s orders", *model("orders"), verdict=None), results(1, GREEN))
    with pytest.raises(UnusableInput, match="stops before the end of the run"):
        explain(tmp_path)
    assert explain(tmp_path / "target/run_results.json").status == "passed"


def test_a_log_of_warnings_alone_has_no_end_to_miss(explain, tmp_path):
    project(tmp_path, invocation(1, "run", verdict=None), results(1, GREEN, log_level_file="warn"))
    assert explain(tmp_path).status == "passed"
