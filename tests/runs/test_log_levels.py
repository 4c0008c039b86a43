"""Logs that were written above debug level, made by dropping records from recordings."""

import json
import os
import re
import time

import pytest

from dbt_why.errors import SeveralRuns, UnusableInput
from tests.made_up import identifier, invocation, model, outline, project, results
from tests.runs.sources.archives import DIVISION, LOG, zipped

WARNING = "\x1b[0m03:00:01.000001 [warn ] [MainThread]: [WARNING]: Deprecated functionality\n"
ERROR = (
    "\x1b[0m03:00:01.000001 [error] [MainThread]: Encountered an error:\nCompilation Error\n"
    "  Model 'model.shop.agg' (models/agg.sql) depends on a node named 'zz' which was not found\n"
)
GREEN = {"unique_id": "model.shop.orders", "status": "success"}
RED = GREEN | {"status": "error", "message": "Database Error in model orders (models/orders.sql)\n  division by zero"}


def at_info_level(log):
    return re.sub(r"(?ms)^\x1b\[0m[\d:.]+ \[debug\].*?(?=^\x1b\[0m\d|^\n\n={20}|\Z)", "", log)


def then_logs(folder, text, level=str):
    log = folder / "project/logs/dbt.log"
    log.write_text(level(log.read_text() + text))
    return folder / "project"


def test_at_info_level_docs_generate_does_not_hide_a_failure(case, explain):
    report = explain(then_logs(case("docs-after-failed-model"), "", at_info_level))
    assert report.status == "failed" and "dbt docs generate ran afterwards and built nothing" in report.notes


@pytest.mark.parametrize(("name", "status"), [("green-duckdb", "passed"), ("upstream-rename", "failed")])
@pytest.mark.parametrize("said", ["bookshop.stg_orders", "All checks passed!", "Performance info: perf_info.json"])
def test_at_info_level_a_command_that_only_looked_is_passed_over(case, explain, name, status, said):
    looked = invocation(9, "ls", ("info", "MainThread", said))
    assert explain(then_logs(case(name), looked, at_info_level)).status == status


def test_at_info_level_a_build_that_was_killed_while_parsing_is_no_pass(case, explain):
    killed = invocation(9, "build", ("info", "MainThread", "Registered adapter: duckdb=1.9.0"), verdict=None)
    assert outline(explain(then_logs(case("green-duckdb"), killed, at_info_level))) == [(None, "cancelled")]


def test_at_info_level_an_operation_with_green_results_passed(tmp_path, explain):
    log = at_info_level(invocation(1, "run-operation", ("info", "MainThread", "hello")))
    assert explain(project(tmp_path, log, results(1, GREEN, which="run-operation"))).status == "passed"


@pytest.mark.parametrize("level", [str, at_info_level])
def test_an_error_after_a_green_runs_last_line_is_of_a_later_run(case, explain, level):
    assert outline(explain(then_logs(case("green-duckdb"), ERROR, level))) == [("agg", "missing-ref")]


def test_an_old_dbts_own_error_follows_its_flush(tmp_path, explain):
    log = invocation(1, "run", ("debug", "MainThread", "Flushing usage events"), verdict=None, version="1.2.1")
    assert explain(project(tmp_path, log + ERROR)).rerun == "dbt run"


@pytest.mark.parametrize(("row", "expected"), [(GREEN, []), (RED, DIVISION)])
def test_beside_a_log_of_warnings_the_results_decide(tmp_path, explain, row, expected):
    assert outline(explain(project(tmp_path, WARNING, results(1, row)))) == expected


def test_warnings_alone_show_no_run(tmp_path, explain):
    with pytest.raises(UnusableInput, match="only warnings"):
        explain(project(tmp_path, WARNING))


@pytest.mark.parametrize(("at", "status"), [("1970-01-01T02:59:00Z", "failed"), ("1970-01-01T03:05:00Z", "passed")])
def test_green_results_outrank_a_terse_logs_error_only_if_they_are_later(tmp_path, explain, at, status):
    project(tmp_path, ERROR, results(1, GREEN, at=at))
    os.utime(tmp_path / "logs/dbt.log", (3 * 3600 + 1,) * 2)
    assert explain(tmp_path).status == status


@pytest.mark.parametrize(
    "contents",
    [
        {"1_seed/run_results.json": results(2, GREEN), "2_build/run_results.json": results(1, RED)},
        {"logs/dbt.log": invocation(2, "build", *model("a"), verdict="succeeded"), "finance/logs/dbt.log": LOG},
        {"target/run_results.json": results(2, GREEN), "console.txt": LOG},
    ],
    ids=["steps", "a nested project", "stale results"],
)
def test_a_green_run_does_not_speak_for_a_failed_one_in_the_same_archive(tmp_path, explain, contents):
    (tmp_path / "run.zip").write_bytes(zipped(contents))
    with pytest.raises(SeveralRuns, match=f"but {list(contents)[1]} a failed one"):
        explain(tmp_path / "run.zip")


def test_a_green_archive_with_a_time_in_its_folders_name_and_other_text_passed(tmp_path, explain):
    contents = {"run-2026-03-01T03:00/run_results.json": results(2, GREEN), "notes.txt": "an error, long ago"}
    (tmp_path / "run.zip").write_bytes(zipped(contents))
    assert explain(tmp_path / "run.zip").status == "passed"


def test_a_green_log_does_not_speak_for_a_newer_one_under_log_path(tmp_path, explain):
    project(tmp_path, invocation(2, "build", *model("a"), verdict="succeeded"))
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci/dbt.log").write_text(LOG)
    os.utime(tmp_path / "ci/dbt.log", (0, 0))
    assert explain(tmp_path).status == "passed"
    os.utime(tmp_path / "ci/dbt.log", (time.time() + 60,) * 2)
    with pytest.raises(SeveralRuns, match=r"ci/dbt\.log a failed one"):
        explain(tmp_path)


@pytest.mark.parametrize(
    ("selectors", "file", "status"),
    [({}, "", "failed"), ({"daily": {"default": True}}, "", "passed"), ({}, "  default: true", "passed")],
)
def test_models_that_a_default_selector_left_out_show_no_interruption(tmp_path, explain, selectors, file, status):
    project(tmp_path, None, results(1, GREEN, invocation_command="dbt build"))
    nodes = {f"model.shop.{name}": {"name": name} for name in ("orders", "other")}
    manifest = {"metadata": {"invocation_id": identifier(1)}, "nodes": nodes, "selectors": selectors}
    (tmp_path / "target/manifest.json").write_text(json.dumps(manifest))
    (tmp_path / "selectors.yml").write_text(file)
    assert explain(tmp_path).status == status
