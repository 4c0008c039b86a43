"""A project's error is not put down to one cause where its message has several."""

import pytest

MODEL = "Compilation Error in model orders (models/orders.sql)\n  "
EMPTY = "\n  can't execute an empty query"
FIXTURE = "Invalid column name: 'tax' in unit test fixture for "


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        (MODEL + 'In adapter.dispatch, got a string packages argument ("audit")', "dbt is too old"),
        (MODEL + "In adapter.dispatch, got a list macro_namespace argument", "two strings"),
        (MODEL + "Macro star expected a Relation but received the value: None", "every database and schema"),
        (MODEL + "Macro star expected a Relation but received the value: refunds", "without quotes"),
        (MODEL + "Could not convert value 'on' into type 'bool'", "as_bool"),
        ("Database Error in seed rates (seeds/rates.csv)" + EMPTY, "adapter bug"),
        ("Database Error in model orders (models/orders.sql)" + EMPTY, "your hook"),
        (MODEL + "expected token 'end of print statement', got 'me'\n line 3\n -- {{ fix me }}", "SQL comments"),
        (MODEL + "unexpected ')', expected ']'", "dbt_packages"),
        ("while scanning for the next token\nfound character that cannot start any token", "description"),
        ("while scanning for the next token\nfound character '\\t' that cannot start any token", "the tab at"),
        (FIXTURE + "expected output. Accepted columns for expected output are: ['id']", "old table"),
        (FIXTURE + "'refunds'. Accepted columns for 'refunds' are: ['id']", "stale"),
        ("dbt1013: YAML error: data did not match any variant of untagged enum DbtPackageEntry", "every entry"),
        ("Parsing Error\n  Env var required but not provided: 'DBT_REGION'", "did not select"),
        ("Compilation Error\n  Could not render {{ var('zone') }}: Required var 'zone' not found", "cannot see vars:"),
        ("Snapshots must be configured with a 'strategy', 'unique_key', and 'target_schema'.", "needs target_schema"),
        (MODEL + "PARTITION BY expression must be DATE(<timestamp_column>)", "time_ingestion_partitioning"),
        (MODEL + "dbt detected a breaking change to an enforced contract.", "--state"),
    ],
)
def test_the_answer_names_the_cause_that_the_message_leaves_open(paste, text, remedy):
    assert remedy in paste(text).diagnoses[0].fix
