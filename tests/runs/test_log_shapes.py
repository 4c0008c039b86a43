import json

from tests.made_up import identifier, invocation, model, outline, project

V2_HEAD = f"{'=' * 20} 2026-05-01T03:00:00.000001Z | {identifier(1)} {'=' * 20}\n"
V2_HEAD += "03:00:00.000002 [info ]: dbt-fusion 2.0.0-preview.180\n"
V2_END = f"03:00:05.000000 [info ]: \n{'=' * 20} Execution Summary {'=' * 21}\n"
V2_END += "Finished 'run' with 1 error for target 'ci' [5s]\n"


def test_interleaved_threads_keep_their_own_queries_and_ids(explain, tmp_path):
    def failing(name, error, thread):
        between = [f"Snowflake adapter: Snowflake query id: id-{name}", f"Snowflake adapter: Snowflake error: {error}"]
        return model(name, error, thread, f"select {name}", between)

    one, two = failing("a", "Division by zero", "Thread-1 ("), failing("b", "invalid identifier 'X'", "Thread-2 (")
    report = explain(project(tmp_path, invocation(1, "run", *(r for pair in zip(one, two, strict=True) for r in pair))))
    queries = {d.failures[0].name: next(e for e in d.evidence if e.kind == "query") for d in report.diagnoses}
    assert {name: (query.text[-8:], query.query_id) for name, query in queries.items()} == {
        "a": ("select a", "id-a"),
        "b": ("select b", "id-b"),
    }


def test_the_failed_statement_is_not_the_clean_up_after_it(explain, tmp_path):
    between = ["Postgres adapter: Postgres error: division by zero", "On model.shop.a: drop table a__dbt_tmp"]
    log = invocation(1, "run", *model("a", "division by zero", sql="select 1 / 0", between=between))
    evidence = explain(project(tmp_path, log)).diagnoses[0].evidence
    query = next(item for item in evidence if item.kind == "query")
    assert query.text.endswith("select 1 / 0")
    assert "On model.shop.a: /*" in log.split("\n")[query.line - 1]


def test_a_node_that_fail_fast_cancelled_did_not_fail(explain, tmp_path):
    slow = model("slow", "server closed the connection unexpectedly", "Thread-2 (")
    cancel = ("error", "MainThread", "CANCEL query model.shop.slow ..... [CANCEL]")
    log = invocation(1, "run -x", *slow[:2], *model("a", "division by zero"), cancel, *slow[2:])
    report = explain(project(tmp_path, log))
    assert (outline(report), report.skipped) == ([("a", "division-by-zero")], ["model.shop.slow"])


def test_a_driver_error_with_no_heading_belongs_to_its_threads_node(explain, tmp_path):
    records = model("a", "placeholder")
    records[2] = ("error", "Thread-1 (", "Unhandled error while executing x\n('42S22', \"Invalid column name 'k'.\")")
    assert outline(explain(project(tmp_path, invocation(1, "run", *records)))) == [("a", "missing-column")]


def test_json_lines_of_dbt_1_0(explain, tmp_path):
    records = [("info", "MainThread", "Running with dbt=1.0.8"), *model("a", "division by zero")]
    lines = [
        json.dumps({"level": level, "thread_name": thread, "msg": text, "invocation_id": identifier(1)})
        for level, thread, text in records
    ]
    report = explain(project(tmp_path, "\n".join(lines)))
    assert (report.run.dbt_version, outline(report)) == ("1.0.8", [("a", "division-by-zero")])


def test_v2_analysis_error_is_a_failure_though_also_logged_as_skipped(explain, tmp_path):
    log = V2_HEAD + (
        "03:00:01.000000 [debug]: Compiled SQL for node model.shop.visits at target/compiled/models/visits.sql\n"
        "03:00:02.000000 [error]: dbt0227: No column PAGE found. Available are V.URL\n"
        "  --> models\\visits.sql:4:5 (target\\compiled\\models\\visits.sql:4:5)\n"
        "03:00:03.000000 [info ]:     Failed [  0.10s] model web.visits (table)\n"
        "03:00:03.000001 [debug]: Finished running [  0.00s] model web.visits [skipped]\n"
    )
    report = explain(project(tmp_path, log + V2_END))
    failure = report.diagnoses[0].failures[0]
    assert (failure.node, failure.file, report.run.target) == ("model.shop.visits", "models/visits.sql", "ci")
    assert (outline(report), report.skipped) == ([("visits", "missing-column")], [])


def test_v2_yaml_error_hides_its_follow_on_errors(explain, tmp_path):
    log = V2_HEAD + (
        "03:00:01.000000 [error]: dbt1013: YAML error: could not find expected ':' at line 4 column 1\n"
        "  --> models/sources.yml:4:1\n"
        "03:00:02.000000 [error]: dbt1005: Source 'web.hits' not found in project\n  --> models/visits.sql:2:6\n"
    )
    assert outline(explain(project(tmp_path, log + V2_END))) == [(None, "yaml-syntax")]
