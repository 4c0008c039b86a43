"""A paste gets the cause and remedy of its real error, whatever wraps it and however short it is."""

import pytest

from dbt_why.runs.log.pasted import is_alarming

MODEL = "Runtime Error in model orders (models/orders.sql)\n  "
DEBUG = "dbt was unable to connect to the specified database.\nThe database returned the following error:\n  >"
TOKEN = "Unable to generate access token, if you're using impersonate_service_account, check the role.\n"
REMOTE = MODEL + "HTTP Error: HTTP GET error on 'https://lake.example.com/orders.parquet' "
NOTHING = "\n[WARNING]: Nothing to do. Try checking your model configs and model specification args"


@pytest.mark.parametrize(
    ("text", "cause", "remedy"),
    [
        (MODEL + "invalid identifier '\"Order Date\"'", "missing-column", "renamed"),
        (MODEL + 'syntax error at or near "pivot"', "sql-syntax", "reserved"),
        ("Found 2 seeds, 410 macros" + NOTHING, "bad-invocation", "model files"),
        ("Found 2 seeds, 5 models, 410 macros" + NOTHING, "bad-invocation", "dbt run skips seeds"),
        (TOKEN + "<p><b>500.</b> <ins>That's an error.</ins>", "warehouse-internal", "rerun"),
        (TOKEN + "The caller lacks the role", "auth-failed", "sign in again"),
        (DEBUG + "Database Error\n  Client() got an unexpected keyword argument 'tls'", "dbt-install", "driver"),
        (DEBUG + "Database Error\n  argument of type 'NoneType' is not iterable", "profile", "empty variable"),
        (DEBUG + "Runtime Error\n  [Errno 2] No such file or directory: 'key.p8'", "profile", "absolute path"),
        (DEBUG + "Database Error\n  no answer", "connection-failed", "host"),
        (MODEL + "An error occurred during execution of unit test 'a'. 502 Bad Gateway", "warehouse-internal", "rerun"),
        ("Failure in test unique_orders_id (models/schema.yml)", "duplicate-key", "join"),
        ("Failure in test not_null_orders_id (models/schema.yml)", "null-values", "null rows"),
        (REMOTE + "(HTTP 403)", "auth-failed", "keys"),
        (REMOTE + "(HTTP 404)", "missing-relation", "address"),
        (REMOTE + "(HTTP 400)", "connection-failed", "region"),
        ("nothing to repeat at position 0", "macro-error", "escape"),
        (MODEL + "invalid regular expression: brackets [] not balanced", "sql-syntax", "backslashes"),
        ("unhashable type: 'dict'", "dbt-internal", "traceback"),
    ],
)
def test_the_answer_fits_the_real_error(paste, text, cause, remedy):
    diagnosis = paste(text).diagnoses[0]
    assert diagnosis.cause == cause
    assert remedy in diagnosis.fix


@pytest.mark.parametrize(
    "text", ["stray token at position 7", "the quorum did not match", "too many shards", "its parent is disabled"]
)
def test_a_terse_complaint_reads_as_an_error(text):
    assert is_alarming(text)


def test_ordinary_prose_does_not_read_as_an_error():
    assert not is_alarming("The report is ready for Monday.")
