"""Runs that look greener or redder than they were."""

import os

import pytest

from dbt_why.errors import UnusableInput
from dbt_why.views import github, markdown, terminal
from tests.made_up import identifier, invocation, model, outline, project, results

DIVISION = [("orders", "division-by-zero")]
NOTHING = ("warn", "MainThread", "Nothing to do. Try checking your model configs and model specification args")


def on(target):
    return "info", "MainThread", f"Concurrency: 1 threads (target='{target}')"


def green(number, name, target="dev"):
    return invocation(number, f"run -s {name}", on(target), *model(name), verdict="succeeded")


FAILED = invocation(1, "build", on("dev"), *model("orders", "division by zero"))


def in_every_format(report):
    text = "\n".join(line.plain for line in terminal.render(report, 200))
    return [text, markdown.render(report), "\n".join(github.annotations(report, ".")), report.model_dump_json()]


def edit_after_the_run(folder, name, text):
    (folder / name).write_text(text)
    os.utime(folder / "logs/dbt.log", (400, 400))


@pytest.mark.parametrize(
    ("name", "text", "cause", "line"),
    [
        ("dbt_project.yml", "name: shop\nmodels:\n  shop:\n    +a: b\n   staging: c\n", "yaml-syntax", 5),
        ("dbt_project.yml", "name: shop\nmodels:\n\tshop: 1\n", "yaml-syntax", 3),
        ("dbt_project.yml", "name: shop\nprofile: \x01\n", "yaml-syntax", 2),
        ("dbt_project.yml", "", "invalid-config", 1),
        ("dbt_project.yml", "# shop\n- name: shop\n", "invalid-config", 2),
        ("dbt_project.yml", "profile: shop\n", "invalid-config", 1),
        ("dbt_project.yml", "profile: shop\nname: my-shop\n", "invalid-config", 2),
        ("dbt_project.yml", "name: shop\nmodles: {}\n", "invalid-config", 2),
        ("dbt_project.yml", "name: shop\nmodel-paths: models\n", "invalid-config", 2),
        ("packages.yml", "packages:\n  - package: a: b\n", "yaml-syntax", 2),
        ("dependencies.yml", "- package: a\n", "invalid-config", 1),
        ("selectors.yml", "selectors:\n  - name: a\n   definition: b\n", "yaml-syntax", 3),
    ],
)
def test_a_broken_project_file_is_the_failure(explain, tmp_path, name, text, cause, line):
    edit_after_the_run(project(tmp_path, green(1, "items")), name, text)
    (diagnosis,) = explain(tmp_path).diagnoses
    assert (diagnosis.cause, diagnosis.failures[0].file, diagnosis.failures[0].line) == (cause, name, line)


def test_a_project_that_never_ran_can_be_broken_too(explain, tmp_path):
    assert outline(explain(project(tmp_path, settings="a: b: c"))) == [(None, "yaml-syntax")]


def test_an_empty_packages_file_and_a_key_that_dbt_accepted_are_no_faults(explain, tmp_path):
    project(tmp_path, green(1, "items"), settings="key-of-a-later-dbt: 1\n")
    (tmp_path / "packages.yml").write_text("# none yet\n")
    assert all("last run that dbt recorded" in text for text in in_every_format(explain(tmp_path)))


def test_a_failure_outlasts_any_number_of_commands_that_only_look(explain, tmp_path):
    looks = "".join(invocation(number, "ls", verdict="succeeded") for number in range(2, 120))
    error = ("error", "MainThread", "Encountered an error:\nRuntime Error\n  division by zero")
    assert outline(explain(project(tmp_path, FAILED + looks + invocation(200, "show", error)))) == DIVISION


def test_failed_results_outlast_a_log_that_only_holds_later_looks(explain, tmp_path):
    failed = {"unique_id": "model.shop.orders", "status": "error", "message": "Database Error\n  division by zero"}
    assert outline(explain(project(tmp_path, invocation(2, "ls", verdict="succeeded"), results(1, failed)))) == DIVISION


def test_a_pass_names_the_failure_behind_many_steps_and_a_rotation(explain, tmp_path):
    project(tmp_path, "".join(green(number, "items") for number in range(2, 80)))
    (tmp_path / "logs/dbt.log.1").write_text(green(90, "orders", "prod"))
    (tmp_path / "logs/dbt.log.2").write_text(FAILED)
    report = explain(tmp_path)
    assert (report.status, report.standing_failures) == ("passed", ["orders"])
    assert all("orders" in text for text in in_every_format(report))


@pytest.mark.parametrize("steps", [("orders",), ("orders", "items")])
def test_a_pass_on_the_same_target_ends_a_failure(explain, tmp_path, steps):
    log = FAILED + "".join(green(number, name) for number, name in enumerate(steps, 2))
    assert explain(project(tmp_path, log)).standing_failures == []


def test_a_command_that_failed_whole_stands_until_it_is_run_again(explain, tmp_path):
    stopped = invocation(1, "build", ("error", "MainThread", "Encountered an error:\nRuntime Error\n  no route"))
    assert explain(project(tmp_path, stopped + green(2, "items"))).standing_failures == ["dbt build"]
    again = invocation(2, "build", on("dev"), *model("orders"), verdict="succeeded")
    assert explain(project(tmp_path, stopped + again + green(3, "items"))).standing_failures == []


def overlapping(*inner):
    """The failing build, with other commands starting and ending while its model runs."""
    cut = FAILED.rindex("\x1b", 0, FAILED.index("Database Error"))
    return FAILED[:cut] + "".join(inner) + FAILED[cut:]


@pytest.mark.parametrize("looks", [0, 3])
def test_runs_that_overlap_are_refused_by_name(explain, tmp_path, looks):
    log = overlapping(*(invocation(5 + n, "ls", verdict="succeeded") for n in range(looks)), green(2, "items", "prod"))
    with pytest.raises(UnusableInput, match=r"dbt build \(00000001-0000\) and dbt run \(00000002-0000\) overlap"):
        explain(project(tmp_path, log))
    with pytest.raises(UnusableInput, match="overlap"):
        explain(tmp_path, invocation_id=identifier(1))


def test_a_failure_in_an_overlap_still_stands(explain, tmp_path):
    log = overlapping(green(2, "items", "prod")) + green(3, "items")
    assert explain(project(tmp_path, log)).standing_failures == ["orders"]


def test_a_killed_run_does_not_overlap_the_next(explain, tmp_path):
    killed = invocation(7, "build", on("prod"), *model("orders")[:2], verdict=None)
    report = explain(project(tmp_path, killed + FAILED))
    assert (report.run.target, outline(report)) == ("dev", DIVISION)


def test_another_commands_closing_line_shows_an_overlap(explain, tmp_path):
    cut = FAILED.rindex("\x1b")
    with pytest.raises(UnusableInput, match="overlap"):
        explain(project(tmp_path, FAILED[:cut] + invocation(2, "ls", verdict=None) + FAILED[cut:]))


SELECTORS = """selectors:
  - {name: slim, definition: {intersection: [{method: state, value: modified}, "tag:daily"]}}
  - {name: outer, definition: {union: [{method: selector, value: slim}]}}
  - {name: short, definition: {result: error}}
  - {name: daily, definition: {union: ["tag:daily", {exclude: ["state:modified"]}]}}
"""


@pytest.mark.parametrize(
    ("flags", "status"),
    [
        ("-s state:modified+", "passed"),
        ("-s tag:daily,1+result:error", "passed"),
        ("-s @source_status:fresher", "passed"),
        ("--selector slim", "passed"),
        ("--selector outer", "passed"),
        ("--selector short", "passed"),
        ("--selector daily", "failed"),
        ("-s tag:real_estate:x --state prod", "failed"),
    ],
)
def test_only_a_selection_by_change_may_be_empty(explain, tmp_path, flags, status):
    project(tmp_path, invocation(1, f"build {flags}", NOTHING, verdict="succeeded"))
    (tmp_path / "selectors.yml").write_text(SELECTORS)
    assert explain(tmp_path).status == status


def test_results_and_consoles_show_a_selection_by_change(explain, paste, tmp_path):
    assert explain(project(tmp_path, run_results=results(1, select=["state:modified"]))).status == "passed"
    console = (
        "03:00:00  Running with dbt=1.11.0\n03:00:01  The selection criterion '{}' does not match any enabled nodes\n"
    )
    assert paste(console.format("state:modified+") + NOTHING[2]).status == "passed"
    assert paste(console.format("ordres") + NOTHING[2]).status == "failed"


LOST = "connection never acquired for thread (1, 2), have []"


@pytest.mark.parametrize("main", ["DuckDB adapter: cancelling query on connection x", "Connection 'x' was left open."])
@pytest.mark.parametrize("with_results", [False, True])
def test_nodes_that_fail_fast_cancelled_are_skipped(explain, tmp_path, main, with_results):
    running, late = model("items", LOST, "Thread-2 ("), model("books", LOST)
    records = [*running[:2], *model("orders", "division by zero"), ("debug", "MainThread", main), *running[2:], *late]
    raced = [
        {"unique_id": "model.shop.items", "status": "error", "message": LOST},
        {"unique_id": "model.shop.orders", "status": "skipped", "message": "Skipping due to fail_fast"},
    ]
    report = explain(project(tmp_path, invocation(1, "run -x", *records), results(1, *raced) if with_results else None))
    assert (outline(report), report.skipped) == (DIVISION, ["model.shop.books", "model.shop.items"])


def test_a_console_does_not_blame_the_crash_that_cancelling_caused(paste):
    report = paste(f"""03:00:00  Running with dbt=1.11.0
03:00:01  1 of 2 START sql view model main.orders ..... [RUN]
03:00:01  2 of 2 START sql view model main.items ..... [RUN]
03:00:02  1 of 2 ERROR creating sql view model main.orders ..... [ERROR in 0.4s]
03:00:02  Unhandled error while executing
{LOST}
03:00:02  2 of 2 ERROR creating sql view model main.items ..... [ERROR in 0.4s]
03:00:02  Encountered an error:
Connection Error: Connection already closed!
03:00:02  Traceback (most recent call last):
dbt.exceptions.FailFastError: FailFast Error in model orders (models/orders.sql)
""")
    assert (outline(report), report.skipped) == ([("orders", "unknown")], ["items"])
