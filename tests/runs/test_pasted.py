import json
import re

import pytest

from dbt_why.base.text import decode, without_middle
from dbt_why.errors import UnusableInput
from tests.made_up import outline

CASES = ["upstream-rename", "three-independent-failures", "join-fanout"]


def prefixed(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True))


def as_json(key):
    return lambda text: "\n".join(json.dumps({"level": "info", key: line}) for line in text.splitlines())


MANGLINGS = {
    "airflow": prefixed("[2026-03-01, 03:00:00 UTC] {subprocess.py:94} INFO - "),
    "airflow-pod": prefixed("[2026-03-01T03:00:00.123+0000] {pod_manager.py:447} INFO - [base] "),
    "cosmos": prefixed("[2026-03-01T03:00:00.123+0000] {log.py:9} INFO - (astronomer-cosmos) - "),
    "airflow-3": as_json("event"),
    "docker-json": as_json("log"),
    "github": prefixed("2026-03-01T03:00:00.1234567Z "),
    "gh-run-view": prefixed("build\tRun dbt\t2026-03-01T03:00:00.1234567Z "),
    "compose": prefixed("analytics-dbt-1  | "),
    "kubernetes": prefixed("2026-03-01T03:00:00.123456789Z stdout F "),
    "prefect": prefixed("03:00:00.123 | INFO    | Task run 'dbt-0' - "),
    "quoted": prefixed("> "),
    "lost-escape": lambda text: text.replace("\x1b", ""),
    "spelt-escape": lambda text: text.replace("\x1b", "\\x1b"),
    "replaced-escape": lambda text: text.replace("\x1b", "\ufffd"),
    "lost-indentation": lambda text: re.sub(r"(?m)^ +| (?= )", "", re.sub(r"\x1b\[[\d;]*m", "", text)),
    "no-clock": lambda text: re.sub(r"\d\d:\d\d:\d\d  ", "", text),
    "no-break-spaces": lambda text: text.replace("  ", "\u00a0 "),
    "prose": lambda text: f"Hi, we get a timeout, I think?\n\n```\n{text}```\n\nIs it permission denied? Thanks",
    "head-cut": lambda text: text[text.index("Completed with") :],
    "tail-cut": lambda text: text[: text.rindex("Done.")],
    "twice": lambda text: text + text,
}


@pytest.mark.parametrize("mangling", MANGLINGS)
@pytest.mark.parametrize("name", CASES)
def test_a_mangled_console_reads_like_the_clean_one(paste, recordings, name, mangling):
    text = (recordings / name / "console.txt").read_text()
    clean = outline(paste(text))
    assert clean and all(name and cause != "unknown" for name, cause in clean)
    assert outline(paste(MANGLINGS[mangling](text))) == clean


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-8-sig", "cp1252"])
def test_a_console_saved_on_windows(explain, tmp_path, encoding):
    text = 'Database Error in model cafés (models\\cafés.sql)\r\n  column "prénom" does not exist\r\n'
    (tmp_path / "out.txt").write_bytes(text.encode(encoding))
    failure = explain(tmp_path / "out.txt").diagnoses[0].failures[0]
    assert (failure.file, failure.message) == ("models/cafés.sql", 'column "prénom" does not exist')


def test_colour_codes_do_not_turn_utf_8_into_another_encoding(recordings):
    for path in recordings.glob("*/console.txt"):
        text = path.read_text() + "expected→actual"
        assert decode(text.encode()).endswith("expected→actual")


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("Unrecognized name: visitor at [3:5]", [(None, "missing-column")]),
        ("I get Database Error in model a (models/a.sql) Division by zero, why?", [("a", "division-by-zero")]),
        ("Boom('Database Error in model a (models/a.sql)\\n  Division by zero')", [("a", "division-by-zero")]),
        ("division by zero\ncompiled code at target/run/shop/models/a.sql", [("a", "division-by-zero")]),
        (
            "Database Error in model timed_out (models/timed_out.sql)\n  division by zero",
            [("timed_out", "division-by-zero")],
        ),
        ("03:00:00  4 of 9 FAIL 12 not_null_a_id ...... [FAIL 12 in 0.1s]", [("not_null_a_id", "null-values")]),
        (
            "03:00:00  1 of 2 ERROR STALE freshness of crm.leads ... [ERROR STALE in 1s]",
            [("crm.leads", "stale-source")],
        ),
        ("Usage: dbt run [OPTIONS]\n\nError: No such option: --selct", [(None, "bad-invocation")]),
    ],
)
def test_fragments(paste, text, wanted):
    assert outline(paste(text)) == wanted


def test_an_alias_and_its_model_are_one_failure(paste):
    text = (
        "03:00:00  1 of 1 ERROR creating sql table model marts.orders .... [ERROR in 1s]\n"
        "03:00:01  Database Error in model fct_orders (models/fct_orders.sql)\n  division by zero\n"
    )
    assert outline(paste(text)) == [("fct_orders", "division-by-zero")]


def run_of(name, error):
    line = f"1 of 1 {'ERROR creating' if error else 'OK created'} sql view model main.{name} .... [X in 1s]"
    message = f"Database Error in model {name} (models/{name}.sql)\n  division by zero\n" if error else ""
    return f"Running with dbt=1.10.2\n{line}\n{message}Done. PASS=0 WARN=0 ERROR={int(error)} SKIP=0 TOTAL=1\n"


def test_a_later_green_step_hides_a_failure_only_by_repairing_it(paste):
    assert outline(paste(run_of("a", True) + run_of("b", False))) == [("a", "division-by-zero")]
    assert paste(run_of("a", True) + run_of("a", False)).status == "passed"


def test_a_fatal_error_is_not_repaired_by_another_commands_pass(paste):
    fatal = "Running with dbt=1.10.2\nEncountered an error:\nDatabase Error\n  division by zero\n"
    assert outline(paste(fatal + run_of("a", False))) == [(None, "division-by-zero")]
    assert paste(f"$ dbt run\n{fatal}$ dbt run\n{run_of('a', False)}").status == "passed"


def test_a_kill_after_a_green_step_is_not_a_pass(paste):
    assert paste(run_of("a", False) + "$ dbt test\nKilled\nError: exit code 137").status == "failed"


@pytest.mark.parametrize("text", ["Running with dbt=1.11.2\nRegistered adapter: duckdb=1.10.0", "03:00:00  Done."])
def test_output_with_no_node_and_no_verdict_is_neither_a_pass_nor_a_kill(paste, text):
    with pytest.raises(UnusableInput, match="neither an error nor how the run ended"):
        paste(text)


def test_a_wrapped_heading_keeps_its_node(paste):
    assert outline(paste("Database Error in model\na\n(models/a.sql)\ndivision by zero")) == [("a", "division-by-zero")]


def test_output_that_stops_before_the_end_is_not_a_pass(paste):
    assert paste(run_of("a", False).rpartition("Done.")[0]).status == "failed"


def test_text_that_is_no_error_is_refused(paste):
    with pytest.raises(UnusableInput, match="neither dbt's output nor an error"):
        paste("Dear team,\nlunch is at noon.")


def test_output_of_more_lines_than_memory_would_hold_is_refused(paste):
    with pytest.raises(UnusableInput, match="limit of 1,000,000 lines"):
        paste("error\n" * 1_000_001)


def test_a_long_message_keeps_both_ends_and_no_half_of_a_word(paste):
    (diagnosis,) = paste(
        f"Database Error in model a (models/a.sql)\n  {'filling ' * 200_000}division by zero"
    ).diagnoses
    assert diagnosis.cause == "division-by-zero"
    assert without_middle("first password=hunter2 and password=hunter3 last", 30).split() == ["first", "…", "last"]
