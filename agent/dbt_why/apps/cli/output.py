"""Results go to standard output; notes go to standard error."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dbt_why.base.redact import redact
from dbt_why.base.text import plural, printable
from dbt_why.errors import UnusableInput

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

    from dbt_why.report import LlmUsage, Report


def console() -> "Console":
    from rich.console import Console

    return Console(soft_wrap=True, highlight=False, markup=False, emoji=False)


def width() -> int:
    return min(console().width, 120) if sys.stdout.isatty() else 120


def show(lines: "Iterable[Text]") -> None:
    out = console()
    for line in lines:
        out.print(line)


def step(text: str) -> None:
    note(text, "step")


def tokens(usage: "LlmUsage | None") -> None:
    if usage and (usage.calls or usage.cached):
        cached = f", and {usage.cached} from the cache" if usage.cached else ""
        note(f"{usage.tokens:,} in {plural(usage.calls, 'call')} to {usage.model}{cached}", "tokens")


def show_messages(messages: list[dict[str, Any]]) -> None:
    print(*(f"--- {message['role']} ---\n{message['content']}\n" for message in messages), sep="\n")


def show_queries(queries: list[str]) -> None:
    print(*(f"{query};\n" for query in queries), sep="\n", end="")
    note("a probe that finds something may follow up with further queries" if queries else "there is nothing to probe")


def for_sharing(report: "Report") -> "Report":
    """The report as it may be shared. If the settings cannot be read, rows are masked."""
    # `dbt-why run` must still print a report then, and has already said what is wrong with the settings.
    from dbt_why.base.settings import load_settings
    from dbt_why.base.sharing import shareable

    try:
        share_rows = load_settings().share_rows
    except UnusableInput:
        share_rows = False
    return shareable(report, share_rows)


def to_github(report: "Report", project: Path | None) -> None:
    from dbt_why.views import github

    repository = Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve()
    inside = project and project.is_relative_to(repository)
    print(
        *github.annotations(report, project.relative_to(repository).as_posix() if project and inside else "."), sep="\n"
    )
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("a", encoding="utf-8") as file:
                file.write(github.summary(report))
        except OSError as error:
            note(f"the job summary was not written to {path}: {error.strerror}")


def note(text: str, label: str = "note") -> None:
    print(f"{label}: {printable(' '.join(redact(text).split()))}", file=sys.stderr)
