"""The dbt-why command. Each subcommand imports its work when it runs, to keep start-up short."""

import io
import sys
from typing import Annotated

import typer

from dbt_why.apps.cli import output
from dbt_why.apps.cli.ask import ask
from dbt_why.apps.cli.audit import audit
from dbt_why.apps.cli.digest import digest
from dbt_why.apps.cli.evaluate import evaluate
from dbt_why.apps.cli.explain import explain
from dbt_why.apps.cli.mcp import mcp
from dbt_why.apps.cli.playbook import playbook
from dbt_why.apps.cli.run import run
from dbt_why.apps.cli.serve import serve
from dbt_why.errors import UnusableInput

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(explain)
app.command()(ask)
app.command()(audit)
app.command()(digest)
app.command(context_settings={"allow_interspersed_args": False})(run)
app.command()(playbook)
app.command("eval")(evaluate)
app.command()(serve)
app.command()(mcp)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"dbt-why {version('dbt-why')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find out why a dbt run failed, or why its numbers are wrong."""


def main() -> None:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    try:
        app(prog_name="dbt-why")
    except UnusableInput as error:
        from dbt_why.views.wording import without_scratch

        output.note(without_scratch(str(error)), "dbt-why")
        sys.exit(2)
    except MemoryError:
        output.note("the input needs more memory than this process may use; leave out --state, or pass less", "dbt-why")
        sys.exit(2)
    except Exception as error:
        # Python's own status for a crash is 1, which scripts would read as a diagnosis of a failed run.
        import traceback

        frame = traceback.extract_tb(error.__traceback__)[-1]
        where = f"{frame.filename.rpartition('site-packages')[2]}:{frame.lineno}"
        output.note(f"a fault in dbt-why stopped it ({error!r} at {where}); please report it", "dbt-why")
        sys.exit(2)
