import pytest


@pytest.mark.parametrize(
    ("name", "summary", "fix"),
    [
        ("merge-conflict-in-model", "rpt_daily_revenue.sql still holds a merge conflict", "keep one side"),
        ("merge-conflict-in-yaml", "_staging.yml still holds a merge conflict", "keep one side"),
        ("ref-in-sql-comment", "old_book_sales", "renders Jinja in a SQL comment"),
        ("unquoted-var", "var shop_name renders as leuven", "single quotes"),
        ("seed-with-semicolons", "separated by semicolons", "delimiter config to ';'"),
        ("macro-gains-a-parameter", "share_of now takes digits", "give it a default"),
        ("uneven-union", "puts 3 columns under 4", "same columns"),
        ("overlapping-union", "stg_order_items adds a branch to a union", "undo the change in models/staging"),
        ("misspelt-materialization-in-project", "no materialization called veiw", "did you mean view?"),
        ("ref-to-the-wrong-parent", "refs stg_orders in place of int_orders_located", "ref int_orders_located again"),
        ("text-in-double-quotes", '"lost" in double quotes', "write 'lost'"),
        ("incremental-key-becomes-text", "stg_payments changes how payment_id", "--full-refresh, which drops its rows"),
        ("view-dropped-by-cascade", "which a rebuild of stg_payments dropped", "select stg_payments+"),
    ],
)
def test_a_slip_is_named_in_plain_words(explain, recordings, name, summary, fix):
    (diagnosis,) = explain(recordings / name / "project", state=recordings / name / "state").diagnoses
    assert summary in diagnosis.summary
    assert fix in diagnosis.fix


def test_only_the_view_that_was_dropped_is_built_again(explain, recordings):
    command = explain(recordings / "view-dropped-by-cascade/project").rerun
    assert "int_order_payments" in command and "stg_payments" not in command


def test_a_changed_var_is_the_root(explain, recordings):
    case = recordings / "var-renames-a-column"
    root = explain(case / "project", state=case / "state").diagnoses[0].root
    assert (root.standing, root.node, root.file, root.line) == ("likely", None, "dbt_project.yml", 10)


def test_after_a_failed_relationship_both_sides_are_rebuilt(explain, recordings):
    assert "stg_orders+ stg_customers+" in explain(recordings / "orphan-order/project").rerun


def test_a_log_that_was_just_written_to_may_be_of_a_live_run(case, explain):
    project = case("sigkill") / "project"
    assert "was killed while" in explain(project).diagnoses[0].summary
    (project / "logs/dbt.log").touch()
    assert "or is still running" in explain(project).diagnoses[0].summary


def test_a_union_that_is_not_known_to_be_new_is_not_blamed(explain, recordings):
    assert explain(recordings / "overlapping-union/project").diagnoses[0].culprit is None


def test_a_model_is_never_told_to_ref_itself(case, explain):
    project = case("ref-in-sql-comment") / "project"
    model = project / "models/marts/rpt_book_sales.sql"
    model.write_text(model.read_text().replace("-- was", "select * from"))
    assert explain(project).diagnoses[0].did_you_mean != "rpt_book_sales"


@pytest.mark.parametrize(
    ("old", "new"),
    [("'sum(total_paid)')", "'sum(total_paid)', digits=4)"), ("{{ digits }}", "{{ digits or 4 }}")],
    ids=["passed", "guarded"],
)
def test_a_new_parameter_that_cannot_render_as_nothing_is_not_blamed(case, explain, old, new):
    folder = case("macro-gains-a-parameter")
    for path in [*folder.rglob("*.sql"), *folder.rglob("manifest.json")]:
        path.write_text(path.read_text().replace(old, new))
    assert "now takes" not in explain(folder / "project", state=folder / "state").diagnoses[0].summary


def test_conflict_markers_in_a_comment_are_no_conflict(case, explain):
    project = case("macro-gains-a-parameter") / "project"
    macros = project / "macros/money.sql"
    macros.write_text(macros.read_text() + "{#\n<<<<<<< HEAD\na\n=======\n#}\n")
    assert "conflict" not in explain(project).diagnoses[0].summary
