"""Advice on data, test and table errors fits each wording, and names the other causes of the same message."""

import pytest

MODEL = "Database Error in model plans (models/plans.sql)\n  "
SEED = "Database Error in seed zones (seeds/zones.csv)\n  "


@pytest.mark.parametrize(
    ("text", "cause", "remedy"),
    [
        (MODEL + 'invalid byte sequence for encoding "UTF8": 0x00', "bad-cast", "NUL"),
        (MODEL + "Error parsing JSON: missing comma, pos 9", "bad-cast", "tojson"),
        (MODEL + "Out of bounds nanosecond timestamp: 0001-01-01 00:00:00", "value-overflow", "placeholder"),
        (
            MODEL + 'update or delete on table "a" violates foreign key constraint "b"',
            "constraint-violation",
            "rebuild it first",
        ),
        (SEED + "invalid identifier 'ZONE'", "seed-load", "byte order mark"),
        (
            MODEL + "cannot change column FEE from type NUMBER(9,2) to NUMBER(9,0)",
            "incremental-schema-change",
            "temporary view",
        ),
        (MODEL + 'schema "finance" already exists', "relation-conflict", "create it beforehand"),
        (MODEL + 'constraint "pk" for relation "plans" already exists', "relation-conflict", "unnamed"),
        (
            MODEL + "Object 'plans' cannot be renamed because the object participates in enforced dependencies.",
            "relation-conflict",
            "schema-bound",
        ),
        (MODEL + "Failure during expansion of view 'FEES': Error in secure object", "stale-view", "owner"),
        (
            MODEL + "Cannot query over table 'a.b.c' without a filter over column(s) 'day'",
            "partition-filter-required",
            "Microbatch",
        ),
        (MODEL + "found QUALIFY clause but no window function.", "bad-aggregation", "use where"),
        (
            MODEL + "function datediff(unknown, timestamp with time zone, date) does not exist",
            "unknown-function",
            "cast the arguments",
        ),
        ("Got 4 results, configured to fail if != 0", "custom-test-failed", "error_if"),
    ],
)
def test_the_answer_names_the_remedy(paste, text, cause, remedy):
    diagnosis = paste(text).diagnoses[0]
    assert diagnosis.cause == cause
    assert remedy in diagnosis.fix
