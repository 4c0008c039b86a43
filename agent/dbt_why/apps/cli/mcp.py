"""dbt-why mcp."""

from contextlib import ExitStack

from dbt_why.apps.cli.options import (
    PlaybookOption,
    ProbeOption,
    ProjectOption,
    ShareRowsOption,
    StateOption,
    TargetOption,
)
from dbt_why.errors import UnusableInput


def mcp(
    project: ProjectOption = None,
    state: StateOption = None,
    probe: ProbeOption = False,
    target: TargetOption = None,
    share_rows: ShareRowsOption = None,
    playbook: PlaybookOption = None,
) -> None:
    """Offer explain, ask, audit, the playbook and more to coding agents, over MCP on standard input and output."""
    try:
        from dbt_why.apps.mcp import serve
    except ModuleNotFoundError as error:
        raise UnusableInput(
            f"this needs the package {error.name}; install dbt-why with its extra, as in `pip install '.[mcp]'`"
        ) from error
    from dbt_why.ask import tools
    from dbt_why.ask.workspace import Workspace
    from dbt_why.base.settings import Probing, load_settings
    from dbt_why.history.open import open_history
    from dbt_why.playbook.library import Library
    from dbt_why.runs.sources.open import open_if_any

    if project == "-":
        raise UnusableInput("standard input carries the protocol; name a folder or file with --project")
    settings = load_settings(playbook=playbook, share_rows=share_rows)
    library, probing = Library(settings), Probing(settings, target) if probe else None
    with ExitStack() as stack:
        history = stack.enter_context(open_history(settings, False, []))
        first = stack.enter_context(open_if_any(project))

        def workspace() -> Workspace:
            """A coding agent edits and reruns between calls, so each call reads the project anew."""
            files = first if first and not first.in_place else stack.enter_context(open_if_any(project))
            return Workspace(files, library, settings, state, probing, history=history)

        serve(tools.toolbox(workspace, probe, for_agent=False), probe)
