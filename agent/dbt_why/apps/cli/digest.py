"""dbt-why digest."""

from datetime import UTC, datetime
from typing import Annotated, Literal

import typer

from dbt_why.apps.cli import output
from dbt_why.apps.cli.options import ModelOption, PlaybookOption


def digest(
    sources: Annotated[
        list[str] | None, typer.Argument(help="Runs, folders of runs, globs or URLs. Default: services and history.")
    ] = None,
    since: Annotated[str | None, typer.Option(help="Every run of a period: 24h, 7d, or from an ISO time.")] = None,
    format: Annotated[Literal["text", "markdown", "json", "html"], typer.Option(help="How to print it.")] = "text",
    post: Annotated[str | None, typer.Option(metavar="CHANNEL", help="Also send it to this Slack channel.")] = None,
    model: ModelOption = None,
    playbook: PlaybookOption = None,
) -> None:
    """Summarise many runs, grouped by root cause. With no source, the last 24 hours."""
    from dbt_why.apps.digest import text as view
    from dbt_why.apps.digest.collect import digest as summarise
    from dbt_why.apps.digest.period import start_of
    from dbt_why.base.settings import load_settings
    from dbt_why.playbook.library import Library

    settings = load_settings(model=model, playbook=playbook)
    start = start_of(since or "24h", datetime.now(UTC)) if since or not sources else None
    if post:
        from dbt_why.apps.bot.slack.sending import digest_poster
    poster = digest_poster(post, settings) if post else None
    result = summarise(sources or [], start, library := Library(settings), settings)
    if format == "json":
        print(result.model_dump_json(indent=2))
    elif format == "markdown":
        print(view.as_markdown(result), end="")
    elif format == "html":
        from dbt_why.apps.digest import page

        print(page.render(result))
    else:
        output.show(view.render(result, output.width()))
    output.tokens(result.llm)
    if poster:
        poster.post(result, lambda keep: summarise(sources or [], start, library, settings, keep))
