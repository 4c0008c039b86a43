"""A digest as a Slack message."""

from dbt_why.apps.digest import wording as words
from dbt_why.apps.digest.model import Digest
from dbt_why.base.text import shorten
from dbt_why.views.slack import of_diagnosis
from dbt_why.views.slack_blocks import SlackBlock, SlackMessage, aside, heading, plain

_IN_FULL = 3
_IN_BRIEF = 8


def of_digest(digest: Digest) -> SlackMessage:
    """The digest as one Slack message."""
    # What could not be read comes before the causes, so that a cut never removes it.
    standing = words.standing_groups(digest)
    blocks = [heading(words.headline(digest)), aside(words.totals(digest))]
    blocks += [plain(digest.opening)] if digest.opening else []
    summaries = [f"{group.diagnosis.summary} ({words.reach(group)})" for group in standing]
    blocks += _list("Could not be read", words.unreadable(digest))
    blocks += _list("Needs a person now", summaries if len(standing) > 1 else [])
    for group in standing[:_IN_FULL]:
        blocks += of_diagnosis(group.diagnosis, words.details(group))
    for title, lines in words.closing(digest):
        blocks += _list(title, lines)
    return SlackMessage(f"dbt digest: {words.headline(digest)}", blocks)


def _list(title: str, lines: list[str]) -> list[SlackBlock]:
    shown = [f"• {shorten(line, 180)}" for line in lines[:_IN_BRIEF]]
    more = [f"and {len(lines) - _IN_BRIEF:,} more"] if len(lines) > _IN_BRIEF else []
    return [plain("\n".join([f"{title}:", *shown, *more]))] if lines else []
