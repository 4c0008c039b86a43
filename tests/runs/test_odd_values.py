"""What fuzzing found: values that dbt does not write, but that a cut, an edit or another tool can leave."""

import json

import pytest

from tests.made_up import invocation, model, outline, project, results

RED = {"unique_id": "model.shop.a", "status": "error", "message": "Database Error\n  division by zero"}
ERROR = "Database Error in model a (models/a.sql)\n  division by zero\n"
DIVISION = [("a", "division-by-zero")]


def test_half_a_character_in_a_logged_path_is_no_path(explain, tmp_path):
    log = invocation(1, "run", *model("a", "division by zero")).replace("{'", "{'target_path': 'No\\ud800ne', '", 1)
    assert outline(explain(project(tmp_path, log))) == DIVISION


@pytest.mark.parametrize(
    "argument",
    ["'target': 5", "'target': [1]", "'target': '\\ud800'", "'vars': '\\ud800'", f"'select': 0x{'f' * 5000}"],
    ids=["number", "list", "surrogate target", "surrogate vars", "number too long to print"],
)
def test_an_argument_that_cannot_be_used_is_left_out(paste, argument):
    report = paste(f"running dbt with arguments {{'which': 'run', {argument}}}\n{ERROR}")
    assert (outline(report), report.run.command, report.run.target) == (DIVISION, "run", None)
    assert json.loads(report.model_dump_json())["rerun"] == "dbt run --select a+"


def test_a_set_among_the_vars_becomes_a_list(paste):
    assert "[2]" in paste(f"running dbt with arguments {{'which': 'run', 'vars': {{'a': {{2}}}}}}\n{ERROR}").rerun


def test_a_command_line_that_stops_after_the_target_flag_names_no_target(paste):
    report = paste(f"$ dbt run --target\n{ERROR}")
    assert (outline(report), report.run.target) == (DIVISION, None)


def test_failed_batches_that_are_no_list_are_left_out(explain, tmp_path):
    report = explain(project(tmp_path, run_results=results(1, {**RED, "batch_results": {"failed": True}})))
    assert outline(report) == DIVISION and "--event-time" not in report.rerun


def test_an_age_too_large_for_a_float_still_gives_a_stale_source(explain, tmp_path):
    row = {"unique_id": "source.shop.crm.leads", "status": "error", "max_loaded_at_time_ago_in_s": 10**400}
    assert outline(explain(project(tmp_path, run_results=results(1, row)))) == [("crm.leads", "stale-source")]


def test_a_number_out_of_range_in_another_field_leaves_the_message(explain, tmp_path):
    text = results(1, {**RED, "timing": 0.125}).replace("0.125", "1e999")
    assert outline(explain(project(tmp_path, run_results=text))) == DIVISION


@pytest.mark.parametrize("at", ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00"])
def test_a_date_at_the_end_of_the_calendar_is_no_date(explain, tmp_path, at):
    report = explain(project(tmp_path, run_results=results(1, RED, at=at)))
    assert (outline(report), report.run.finished_at) == (DIVISION, None)
