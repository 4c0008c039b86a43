"""dbt-why run."""

import os
import sys
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dbt_why.apps.cli import output
from dbt_why.apps.cli.options import StateOption

if TYPE_CHECKING:
    from dbt_why.report import Report


class RunFormat(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"
    github = "github"


def run(
    command: Annotated[list[str], typer.Argument(help="The dbt command, after --.", metavar="-- dbt build ...")],
    retries: Annotated[int, typer.Option(min=0, help="How often to retry when every failure is transient.")] = 0,
    pause: Annotated[float, typer.Option(min=0, metavar="SECONDS", help="The wait before each retry.")] = 30,
    job: Annotated[str | None, typer.Option(metavar="NAME", help="The job's name in the history.")] = None,
    state: StateOption = None,
    format: Annotated[RunFormat, typer.Option(help="How to print the result.")] = RunFormat.text,
) -> None:
    """Run dbt, explain a failure, retry what can clear unaided, and exit with dbt's status."""
    from dbt_why.apps.run.attempts import Options
    from dbt_why.apps.run.attempts import run as run_dbt
    from dbt_why.apps.run.process import STDERR, STDOUT

    stdout = STDERR if format in (RunFormat.json, RunFormat.markdown) else STDOUT
    options = Options(retries, pause, job, state, stdout)
    status = run_dbt(command, options, _note, lambda report, project: _show(report, project, format))
    _release_closed_streams()
    raise typer.Exit(status)


def _show(report: "Report", project: Path | None, format: RunFormat) -> None:
    from dbt_why.views import markdown, terminal

    with suppress(BrokenPipeError, SystemExit):  # rich exits with a status of its own when the reader has gone
        if format is RunFormat.json:
            print(report.model_dump_json(indent=2))
        elif format is RunFormat.markdown:
            print(markdown.render(output.for_sharing(report)), end="")
        elif format is RunFormat.github:
            output.to_github(output.for_sharing(report), project)
        else:
            if report.diagnoses:
                print()
                output.show(terminal.render(report, output.width()))
            for note in report.notes:
                _note(note)


def _note(text: str) -> None:
    with suppress(OSError):
        output.note(text, "dbt-why")


def _release_closed_streams() -> None:
    """Point a standard stream that can no longer be written at the null device."""
    # Python exits with 120 when its last flush fails.
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
