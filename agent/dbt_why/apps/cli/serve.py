"""dbt-why serve."""

from pathlib import Path
from typing import Annotated

import typer

from dbt_why.apps.cli.options import ModelOption, PlaybookOption


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="For Slack's requests, webhooks and /healthz.")] = 3000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    project: Annotated[Path | None, typer.Option(help="A dbt project here, for questions about models.")] = None,
    probe: Annotated[bool, typer.Option("--probe", help="Let questions send read-only queries for --project.")] = False,
    model: ModelOption = None,
    playbook: PlaybookOption = None,
) -> None:
    """Run the Slack bot and receive webhooks. With SLACK_APP_TOKEN it uses Socket Mode."""
    from dbt_why.apps.bot.serve import serve as run
    from dbt_why.base.settings import load_settings

    run(host, port, load_settings(model=model, playbook=playbook), project, probe)
