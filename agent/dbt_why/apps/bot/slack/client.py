"""Slack's Web API. The bot token goes to Slack's own hosts, or to the one that DBT_WHY_SLACK_API_URL names."""

import os
import uuid
from http.client import HTTPException
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx
from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError
from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler

from dbt_why.apps.bot.slack.retrying import SlackDown, is_passing, retried
from dbt_why.base import limits
from dbt_why.errors import UnusableInput
from dbt_why.views.slack_blocks import SlackMessage

_RATE_RETRIES = 30
_QUIET: dict[str, Any] = {"unfurl_links": False, "unfurl_media": False}


class SlackRefused(UnusableInput):
    """Slack refused a call, and would refuse it again."""

    def __init__(self, message: str, reason: str | None) -> None:
        super().__init__(message)
        self.of_the_channel = "channel" in (reason or "")


class Slack:
    def __init__(self) -> None:
        if not (token := os.environ.get("SLACK_BOT_TOKEN", "").strip()):
            raise UnusableInput("set SLACK_BOT_TOKEN to the app's bot token, which starts with xoxb-")
        base = (os.environ.get("DBT_WHY_SLACK_API_URL") or WebClient.BASE_URL).rstrip("/") + "/"
        # No handler for dropped connections: the post may have gone through, and a blind repeat would double it.
        self.web = WebClient(token, base, retry_handlers=[RateLimitErrorRetryHandler(_RATE_RETRIES)])

    def call(self, method: str, **arguments: Any) -> Any:
        """Call a Web API method, with retries while Slack is down. Only for methods that are safe to repeat."""
        return retried(lambda: self._call_once(method, **arguments))

    def _call_once(self, method: str, **arguments: Any) -> Any:
        try:
            return getattr(self.web, method)(**arguments).data
        except SlackApiError as error:
            status, data = error.response.status_code, error.response.data
            reason = data.get("error") if isinstance(data, dict) else None
            said = f"Slack refused {method.replace('_', '.')}: {reason or f'HTTP {status}'}"
            if is_passing(status, reason):
                raise SlackDown(said) from None
            raise SlackRefused(said, reason) from None
        except (OSError, HTTPException) as error:
            raise SlackDown(f"cannot reach Slack ({error})") from None

    def post(self, channel: str, message: SlackMessage, thread: str | None = None, key: str = "") -> tuple[str, str]:
        """Post the message, and return the channel's id and its ts. `key` lets `posted` find it again."""
        key = key or str(uuid.uuid4())
        metadata = {"event_type": "dbt_why", "event_payload": {"key": key}}
        fields = {**message.fields(), **_QUIET, "mrkdwn": False}

        def send() -> tuple[str, str]:
            done = self._call_once("chat_postMessage", channel=channel, thread_ts=thread, metadata=metadata, **fields)
            return done.get("channel") or channel, done.get("ts") or ""

        def send_if_missing() -> tuple[str, str]:
            """Post the message unless it is there already."""
            # A post that ended in an error may still have gone through.
            ts = self._find(channel, thread, key)
            return (channel, ts) if ts else send()

        return retried(send, send_if_missing)

    def posted(self, channel: str, thread: str | None, key: str) -> str | None:
        """The ts of the message with that key, or None if there is none or Slack refuses the search."""
        # Where Slack refuses, a second answer is better than none.
        return retried(lambda: self._find(channel, thread, key))

    def _find(self, channel: str, thread: str | None, key: str) -> str | None:
        query = {"channel": channel, "include_all_metadata": True, "limit": 200}
        try:
            found = (
                self._call_once("conversations_replies", ts=thread, **query)
                if thread
                else self._call_once("conversations_history", **query)
            )
        except SlackRefused:
            return None
        marked = (
            m for m in found.get("messages") or [] if (m.get("metadata") or {}).get("event_payload") == {"key": key}
        )
        return next((str(message["ts"]) for message in marked), None)

    def update(self, channel: str, ts: str, message: SlackMessage) -> None:
        self.call("chat_update", channel=channel, ts=ts, **message.fields())

    def whisper(self, channel: str, user: str, message: SlackMessage, thread: str | None) -> None:
        self.call("chat_postEphemeral", channel=channel, user=user, thread_ts=thread, **message.fields())

    def first_of_thread(self, channel: str, thread: str) -> dict[str, Any]:
        messages = self.call("conversations_replies", channel=channel, ts=thread, limit=1).get("messages")
        return dict(messages[0]) if messages else {}

    def is_shared(self, channel: str) -> bool:
        """Whether the channel is shared with another organisation. Raises if Slack does not say."""
        found = self.call("conversations_info", channel=channel).get("channel") or {}
        return bool(found.get("is_ext_shared") or found.get("is_pending_ext_shared"))

    def respond(self, url: str, message: SlackMessage) -> None:
        """Answer a slash command through its response URL, which works in a channel that the bot is not in."""
        if self._is_slacks(url, "hooks"):
            to_webhook(url, message)

    def download(self, url: str, to: Path) -> None:
        if not self._is_slacks(url, "files"):
            raise UnusableInput(f"{to.name} is not kept by Slack, so I did not fetch it; upload the file itself")
        retried(lambda: self._download_once(url, to))

    def _download_once(self, url: str, to: Path) -> None:
        headers, size = {"Authorization": f"Bearer {self.web.token}"}, 0
        try:
            with (
                httpx.stream("GET", url, headers=headers, timeout=limits.SILENCE_SECONDS) as reply,
                to.open("wb") as out,
            ):
                if is_passing(reply.status_code):
                    raise SlackDown(f"Slack answered HTTP {reply.status_code} for {to.name}")
                if not reply.is_success or reply.headers.get("content-type", "").startswith("text/html"):
                    raise UnusableInput(f"Slack did not hand over {to.name}; the app needs the scope files:read")
                for block in reply.iter_bytes():
                    limits.refuse_above(size := size + out.write(block), limits.SLACK_FILE_BYTES, to.name)
        except httpx.HTTPError as error:
            raise SlackDown(f"{to.name} could not be fetched from Slack ({type(error).__name__})") from None

    def _is_slacks(self, url: str, subdomain: str) -> bool:
        named, base = urlsplit(url), urlsplit(self.web.base_url)
        return named.scheme == base.scheme and named.netloc in (base.netloc, f"{subdomain}.{base.netloc}")


def to_webhook(url: str, message: SlackMessage) -> None:
    """Post to an incoming webhook, with retries while Slack is down."""
    # A webhook cannot be asked what it has posted, so a reply that is lost gives a second message.
    retried(lambda: _to_webhook_once(url, message))


def _to_webhook_once(url: str, message: SlackMessage) -> None:
    """Post to an incoming webhook once."""
    # The URL is a secret, so no error names it.
    fields = message.fields()
    try:
        client = WebhookClient(url, retry_handlers=[RateLimitErrorRetryHandler(_RATE_RETRIES)])
        reply = client.send(text=fields["text"], blocks=fields["blocks"], **_QUIET)
    except Exception as error:  # urllib and the SDK raise many kinds
        kind = SlackDown if isinstance(error, OSError | HTTPException) else UnusableInput
        raise kind(f"cannot reach Slack's webhook ({type(error).__name__})") from None
    if reply.status_code != 200:
        kind = SlackDown if is_passing(reply.status_code) else UnusableInput
        raise kind(f"Slack's webhook answered HTTP {reply.status_code}: {reply.body[:80]}")
