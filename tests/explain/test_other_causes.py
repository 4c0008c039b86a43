"""Where only the message speaks for the usual cause, the answer names the others."""

from dbt_why.report import OR_ELSE
from dbt_why.views.wording import advice

MISSING = 'column "amount" does not exist'


def test_a_paste_gets_the_other_causes_on_a_line_of_their_own(paste):
    diagnosis = paste(f"Database Error in model a (models/a.sql)\n  {MISSING}").diagnoses[0]
    rows = dict(advice(diagnosis))
    assert diagnosis.fix == f"{rows['fix']}{OR_ELSE}{rows['else']}"


def test_a_failure_that_the_project_explains_gets_no_others(case, explain):
    diagnosis = explain(case("upstream-rename") / "project").diagnoses[0]
    assert diagnosis.cause == "missing-column" and "else" not in dict(advice(diagnosis))


def test_an_error_outside_every_node_is_not_put_down_to_a_model(paste):
    outside = paste(f"Encountered an error:\nDatabase Error\n  {MISSING}").diagnoses[0]
    cut_short = paste(f"Database Error\n  {MISSING}").diagnoses[0]
    assert "not a model's" in outside.fix and "not a model's" not in cut_short.fix


def test_a_warehouses_failure_has_other_causes_too(paste):
    assert OR_ELSE in paste("Database Error in model a (models/a.sql)\n  deadlock detected").diagnoses[0].fix
