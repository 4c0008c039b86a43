"""Posts from the command line, with no server running."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from dbt_why.apps.bot.slack.alerts import Alerts
from dbt_why.apps.bot.slack.client import Slack, to_webhook
from dbt_why.apps.bot.slack.routes import LEFT_OUT, Audience
from dbt_why.apps.digest.model import Digest
from dbt_why.apps.digest.slack import of_digest
from dbt_why.base.settings import Settings
from dbt_why.errors import UnusableInput
from dbt_why.history.open import kept_or_scratch
from dbt_why.report import Report
from dbt_why.views.slack_blocks import SlackMessage, aside


@dataclass(frozen=True)
class DigestPoster:
    audience: Audience
    send: Callable[[SlackMessage], object]

    def post(self, whole: Digest, digest_of: Callable[[Callable[[Report], bool]], Digest]) -> None:
        """Post the digest, without the jobs that the audience may not hear of."""
        # Groups and the opening mix jobs, so `digest_of` makes the digest again from the runs that are allowed.
        if all(self.audience.may_hear_of_job(moment.job) for moment in whole.timeline):
            self.send(of_digest(whole))
            return
        part = digest_of(self.audience.may_hear_of)
        # A run that was left out must not come back as a failure beside a green one.
        part.failed_beside = [note for note in part.failed_beside if note in whole.failed_beside]
        message = of_digest(part)
        heading, *rest = message.blocks
        self.send(SlackMessage(message.text, [heading, aside(LEFT_OUT), *rest]))


def digest_poster(channel: str, settings: Settings) -> DigestPoster:
    """A poster for a channel or a webhook URL. Raises UnusableInput if no digest may or can be sent there."""
    # This is checked first, so that no digest is made in vain.
    webhook = channel if "://" in channel else None
    if not webhook and not os.environ.get("SLACK_BOT_TOKEN") and not (webhook := os.environ.get("SLACK_WEBHOOK_URL")):
        raise UnusableInput("--post needs SLACK_BOT_TOKEN, or SLACK_WEBHOOK_URL for an incoming webhook")
    if webhook:
        return DigestPoster(Audience(settings, None), lambda message: to_webhook(webhook, message))
    slack = Slack()
    if channel.startswith("#") or not channel.isupper():
        channel = _id_of(slack, channel.removeprefix("#"))
    if slack.is_shared(channel):
        raise UnusableInput("that channel is shared with another organisation, so no digest goes there; name another")
    return DigestPoster(Audience(settings, channel), lambda message: slack.post(channel, message))


def announce(report: Report, settings: Settings) -> None:
    with kept_or_scratch(settings, []) as history:
        Alerts(Slack(), history, settings).announce(report)


def _id_of(slack: Slack, name: str) -> str:
    cursor = None
    while True:
        page = slack.call("users_conversations", types="public_channel,private_channel", limit=200, cursor=cursor)
        if found := [channel["id"] for channel in page.get("channels") or [] if channel.get("name") == name]:
            return str(found[0])
        if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
            raise UnusableInput(f"the bot is in no channel #{name}; invite it there, or pass the channel's id")
