"""dbt-why explain."""

from enum import StrEnum
from typing import Annotated

import typer

from dbt_why.cli import output
from dbt_why.cli.options import (
    ModelOption,
    PlaybookOption,
    ProbeOption,
    ShareRowsOption,
    ShowProbesOption,
    ShowPromptOption,
    StateOption,
    TargetOption,
)
from dbt_why.errors import UnusableInput


class Format(StrEnum):
    text = "text"
    json = "json"
    markdown = "markdown"
    github = "github"
    patch = "patch"


def explain(
    source: Annotated[
        str | None,
        typer.Argument(help="A project, target folder, artifact, log, archive, run URL, or - for standard input."),
    ] = None,
    format: Annotated[Format, typer.Option(help="How to print the result.")] = Format.text,
    evidence: Annotated[bool, typer.Option("--evidence", help="Print every diagnosis with its evidence.")] = False,
    state: StateOption = None,
    invocation: Annotated[str | None, typer.Option(help="The id, or its start, of an earlier run in the log.")] = None,
    model: ModelOption = None,
    show_prompt: ShowPromptOption = False,
    probe: ProbeOption = False,
    show_probes: ShowProbesOption = False,
    target: TargetOption = None,
    share_rows: ShareRowsOption = None,
    playbook: PlaybookOption = None,
) -> None:
    """Diagnose one run. Exits 0 if it passed, 1 if it failed, and 2 if the input cannot be used."""
    from dbt_why.explain import explain as explain_run
    from dbt_why.history.open import open_history
    from dbt_why.playbook.library import Library
    from dbt_why.settings import Probing, load_settings
    from dbt_why.sharing import shareable
    from dbt_why.sources.open import open_source

    if target and not (probe or show_probes):
        raise UnusableInput("--target is for --probe and does not choose the run; --invocation does")
    settings = load_settings(model=model, playbook=playbook, share_rows=share_rows)
    probing = Probing(settings, target, show_probes) if probe or show_probes else None
    library = Library(settings)
    notes: list[str] = []
    with open_source(source) as files, open_history(settings, False, notes) as history:
        report, retrieved = explain_run(files, library, state, invocation, probing, history)
        if settings.model and not show_prompt and not show_probes:
            from dbt_why.investigate import investigate_failure
            from dbt_why.workspace import Workspace

            workspace = Workspace(files, library, settings, state, probing, invocation, history)
            report = investigate_failure(workspace, report, retrieved, output.step)
    report.notes += notes
    if show_probes and format is not Format.json:
        output.show_queries(report.probes)
        raise typer.Exit(bool(report.diagnoses))
    if show_prompt:
        from dbt_why.llm.refine import prompts_for

        for prompt in prompts_for(report, retrieved, library.playbook, settings):
            output.show_messages(prompt.messages)
        if not report.diagnoses:
            output.note("the run passed, so nothing would be sent")
        raise typer.Exit(bool(report.diagnoses))
    if format in (Format.markdown, Format.github):
        report = shareable(report, settings.share_rows)
    if format is Format.json:
        print(report.model_dump_json(indent=2))
    elif format is Format.markdown:
        from dbt_why.views import markdown

        print(markdown.render(report), end="")
    elif format is Format.patch:
        patches = dict.fromkeys(diagnosis.patch for diagnosis in report.diagnoses if diagnosis.patch)
        typer.echo("".join(patches).encode(), nl=False)  # as bytes, so that no line end is translated
        if not patches:
            output.note("no fix here is mechanical, so there is no patch")
    elif format is Format.github:
        output.to_github(report, files.root if files.in_place else None)
    else:
        from dbt_why.views import terminal

        output.show(terminal.render(report, output.width(), evidence))
        for note in report.notes:
            output.note(note)
    output.tokens(report.llm)
    raise typer.Exit(bool(report.diagnoses))
