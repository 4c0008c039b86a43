"""What is kept of a request until it is answered."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel

from dbt_why.apps.bot.slack.records import Attachment
from dbt_why.base.limits import SLACK_FILES, SLACK_TEXT_CHARS

_MARKUP = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_NOT_TEXT = ("type", "block_id", "action_id", "color", "style", "id", "image_url", "footer_icon", "fallback")


class SlackEvent(BaseModel):
    kind: Literal["question", "button", "job-run"]
    user: str = ""
    channel: str = ""
    thread: str | None = None
    """Where the answer goes. None for a slash command, whose answer starts a thread."""
    in_thread: bool = False
    addressed: bool = True
    """False for a question in one of our threads that may be meant for someone else."""
    shared: bool | None = None
    """Whether the channel is shared with another organisation, where the request says."""
    text: str = ""
    """The question, the button's value, or the job run's URL."""
    files: list[Attachment] = []
    action: str = ""
    respond_to: str = ""
    """A slash command's response URL, which expires in half an hour."""


def unwrapped(text: str) -> str:
    """The text as it was typed, without Slack's markup."""
    # Slack makes links of URLs and of names such as `orders.id`, and writes mentions as ids.

    def typed(match: re.Match[str]) -> str:
        target, label = match[1], match[2]
        if target.startswith(("@", "#", "!")):
            return ""
        if not label or label == target:
            return target
        return label if target in (f"http://{label}", f"mailto:{label}", f"tel:{label}") else f"{label} {target}"

    text = _MARKUP.sub(typed, text[:SLACK_TEXT_CHARS])
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()


def attachments(message: dict[str, Any]) -> list[Attachment]:
    files = [file for file in message.get("files") or [] if not str(file.get("mimetype")).startswith("image/")]
    return [
        Attachment(name=str(file.get("name") or "log.txt"), url=url)
        for file in files[:SLACK_FILES]
        if (url := file.get("url_private_download") or file.get("url_private"))
    ]


def all_text(message: dict[str, Any]) -> str:
    """All the text of a message, with that of its blocks and attachments."""
    # An alert may keep its words and its link anywhere in blocks or attachments.
    return unwrapped("\n".join(_strings([message.get(part) for part in ("text", "blocks", "attachments")])))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings([item for name, item in value.items() if name not in _NOT_TEXT])
    elif isinstance(value, list):
        yield from (text for item in value for text in _strings(item))
