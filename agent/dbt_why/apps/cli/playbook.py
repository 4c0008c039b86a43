"""dbt-why playbook."""

import json
import sys
from typing import Annotated, Literal, get_args

import typer

from dbt_why.apps.cli import output
from dbt_why.apps.cli.options import PlaybookOption
from dbt_why.base.redact import redact
from dbt_why.base.text import printable


def playbook(
    id: Annotated[str | None, typer.Argument(help="An entry's id, or several words to search for.")] = None,
    search: Annotated[str | None, typer.Option(help="Find entries by an error message or a symptom.")] = None,
    format: Annotated[Literal["text", "json", "markdown"], typer.Option(help="How to print the result.")] = "text",
    playbook: PlaybookOption = None,
) -> None:
    """List, show or search the playbook."""
    from dbt_why.base.settings import load_settings
    from dbt_why.playbook.entry import Group
    from dbt_why.playbook.library import Library
    from dbt_why.views.playbook import entry_list, entry_markdown

    library = Library(load_settings(playbook=playbook))
    search = search or (id if id and " " in id else None)
    if id and not search:
        entry = library.entry(id)
        text = printable(redact(entry_markdown(entry)))
        if format == "json":
            print(entry.model_dump_json(indent=2))
        elif format == "text" and sys.stdout.isatty():
            from rich.markdown import Markdown

            output.console().print(Markdown(text), soft_wrap=False, width=output.width())
        else:
            print(text, end="")
        return
    entries = sorted(library.playbook.entries.values(), key=lambda entry: get_args(Group).index(entry.group))
    if search:
        symptom = library.of_symptom(search)
        entries = symptom.entries[:5]
        for note in symptom.notes:
            output.note(note)
    if format == "json":
        print(json.dumps([entry.model_dump(include={"id", "title", "group", "retry"}) for entry in entries], indent=2))
    elif format == "markdown":
        print(printable("\n".join(f"- `{entry.id}`: {entry.title}" for entry in entries)))
    else:
        print(printable(entry_list(entries)))
