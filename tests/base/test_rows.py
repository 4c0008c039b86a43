import json
import tomllib
from importlib.resources import files

import pytest

from dbt_why.ask import tools
from dbt_why.ask.workspace import Workspace
from dbt_why.base.settings import Settings
from dbt_why.base.sharing import shareable, shareable_text
from dbt_why.runs.sources.files import Console, RunFiles
from dbt_why.views import slack

EXAMPLES = [row["example"] for row in tomllib.loads((files("dbt_why_knowledge") / "rows.toml").read_text())["row"]]
FAILURE = """Database Error in model people (models/people.sql)
  null value in column "id" of relation "people" violates not-null constraint
  DETAIL:  Failing row contains (null, Ada
  Lovelace, 1815).
  compiled code at target/run/shop/models/people.sql
"""


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_quoted_row_is_masked_whole_or_cut_short(example):
    assert "Ada" not in shareable_text(example)
    assert "Ada" not in shareable_text(example[: example.rindex("Ada") + 3] + "…")
    assert shareable_text(example, share_rows=True) == example


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_log_after_a_row_is_kept_on_its_line(example):
    log = f"{example}\n02:00:01  Done."
    assert shareable_text(log).split("\n")[log.count("\n")] == "02:00:01  Done."


@pytest.mark.parametrize(
    "text",
    [
        "DETAIL:  Key (id)=(7) already exists.",
        'CONTEXT:  COPY people, line 2, column id: "x"',
        "Could not convert string 'x' to INT32",
    ],
)
def test_the_one_value_that_an_error_is_about_stays(text):
    assert shareable_text(text) == text


@pytest.mark.parametrize("flags", [["--format", "markdown"], ["--format", "github"], ["--show-prompt"]])
def test_what_is_shared_holds_the_error_and_not_the_row(cli, flags):
    shown = cli("explain", "-", *flags, stdin=FAILURE).stdout
    assert "people" in shown
    assert "Ada" not in shown
    assert "Lovelace" not in shown


def test_the_report_keeps_the_row_and_slack_does_not(paste):
    report = paste(FAILURE)
    assert "Lovelace" in shareable(report, share_rows=True).model_dump_json()
    assert "Lovelace" not in json.dumps([slack.of_report(report, "card").blocks, slack.of_evidence(report).blocks])


def test_a_digest_its_history_and_a_saved_case_hold_no_row(cli, tmp_path):
    (tmp_path / "out.txt").write_text(FAILURE)
    page = cli("digest", "out.txt", "--format", "html").stdout
    cli("eval", "cases", "--save", "one", "--source", "out.txt")
    written = [tmp_path / "cases/one/console.txt", tmp_path / "data/dbt-why/history.sqlite"]
    for content in (page.encode(), *(path.read_bytes() for path in written)):
        assert b"people" in content
        assert b"Lovelace" not in content


@pytest.mark.parametrize("share_rows", [False, True])
def test_a_search_of_the_log_finds_a_row_only_where_rows_are_shared(library, share_rows):
    workspace = Workspace(RunFiles(console=Console("paste", FAILURE)), library, Settings(share_rows=share_rows))
    found = tools.toolbox(lambda: workspace, probing=False, for_agent=True).call("search_log", {"text": "Lovelace"})
    assert ("1815" in found[0].text) == share_rows
