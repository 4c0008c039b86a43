"""A pasted SQL error gets advice that allows for SQL which the user did not write."""

import pytest

from dbt_why.report import OR_ELSE

MODEL = "Database Error in model plans (models/plans.sql)\n  "
SNAPSHOT = "Database Error in snapshot plans (snapshots/plans.sql)\n  "
UNIT = "Runtime Error in unit_test tiers (models/plans.yml)\n  "
SNOWFLAKE = MODEL + "SQL compilation error:\n  "


@pytest.mark.parametrize(
    ("text", "remedy"),
    [
        (SNOWFLAKE + "syntax error line 1 at position 30 unexpected '2024'.", "dbt's own statement"),
        (SNOWFLAKE + "syntax error line 12 at position 3 unexpected 'tier'.", "comma"),
        (MODEL + 'syntax error at or near "-"', "underscores"),
        (MODEL + "[PARSE_SYNTAX_ERROR] Syntax error at or near 'JSON': extra input 'JSON'.", "describe"),
        (MODEL + "No matching signature for function DATE_TRUNC for argument types: INT64", "partition_by"),
        (MODEL + "cannot cast type boolean to date", "no direct cast"),
        (SNOWFLAKE + "invalid type [CAST(NULL AS GEOMETRY)] for parameter 'TO_GEOMETRY'", "format: sql"),
        (UNIT + "Invalid cast from INT64 to DATE at [4:9]", "fixture"),
        (UNIT + "Unrecognized name: tier at [9:3]", "fixture"),
        (SNAPSHOT + "invalid identifier 'DBT_IS_DELETED'", "snapshot columns"),
        (SNOWFLAKE + "Invalid identifier OPS.INFORMATION_SCHEMA.TASK_HISTORY", "database"),
        (MODEL + "Cannot perform RENAME. This session does not have a current schema.", "adapter"),
        (MODEL + 'column "tier" of relation "plans" already exists', "second run"),
    ],
)
def test_the_first_remedy_fits_the_message(paste, text, remedy):
    assert remedy in paste(text).diagnoses[0].fix.partition(OR_ELSE)[0]


@pytest.mark.parametrize(
    ("text", "other"),
    [
        (SNOWFLAKE + "syntax error line 20 at position 4 unexpected ')'.", "grants"),
        (MODEL + 'syntax error at or near "tier"', "supports this warehouse"),
        (SNOWFLAKE + "Object 'DW.CI.TIERS' does not exist or not authorized.", "generate_schema_name"),
        (MODEL + 'relation "mart.plans" does not exist', "{{ this }}"),
        (MODEL + "Unrecognized name: tier at [3:5]", "stale"),
        (MODEL + 'column reference "tier" is ambiguous', "incremental_predicates"),
        (MODEL + "operator does not exist: text = integer", "existing table"),
        (MODEL + 'relation "dbt_cloud_pr_1_2.tiers" does not exist', "already defers"),
    ],
)
def test_the_other_causes_follow(paste, text, other):
    assert other in paste(text).diagnoses[0].fix.partition(OR_ELSE)[2]
