"""Slack's blocks, within its limits. Text from logs goes only into plain text or a code fence, and is escaped."""

import re
from dataclasses import dataclass
from typing import Any

from dbt_why.base.redact import redact

SlackBlock = dict[str, Any]
MAX_BLOCKS = 50
_TEXT = 2900
_LABEL = 75
_URL = 3000
# Slack refuses a message whose blocks are long in sum, though each is within its own limit.
_MESSAGE = 12_000


@dataclass(frozen=True)
class SlackMessage:
    text: str
    """The text that notifications show."""
    blocks: list[SlackBlock]

    def fields(self) -> dict[str, Any]:
        buttons = [block for block in self.blocks if block["type"] == "actions"][:2]
        kept: list[SlackBlock] = []
        room = _MESSAGE - sum(len(str(block)) for block in buttons)
        for block in (block for block in self.blocks if block["type"] != "actions"):
            room -= len(str(block))
            if room < 0 or len(kept) >= MAX_BLOCKS - 3:
                kept.append(aside("Cut to fit Slack."))
                break
            kept.append(block)
        return {"text": escaped(self.text, _TEXT), "blocks": [*kept, *buttons], "parse": "none"}


def said(text: str) -> SlackMessage:
    return SlackMessage(text, [plain(text)])


def escaped(text: str, limit: int) -> str:
    text = redact(text[: 2 * limit]).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;").strip("\n")
    return (text if len(text) <= limit else re.sub(r"&\w*$", "", text[: limit - 1]) + "…") or " "


def plain(text: str, limit: int = _TEXT) -> SlackBlock:
    return {"type": "section", "text": _plain(text, limit)}


def heading(text: str) -> SlackBlock:
    return {"type": "header", "text": _plain(text, 150)}


def aside(text: str) -> SlackBlock:
    return {"type": "context", "elements": [_plain(text, 1000)]}


def code(text: str, limit: int = _TEXT) -> SlackBlock:
    """A block that shows the text in a code fence."""
    # A zero-width space after a backtick keeps it from closing the fence.
    inside = escaped(re.sub(r"`(?=`|$)|^(?=`)", "\\g<0>\u200b", text), limit)
    return {"type": "section", "text": {"type": "mrkdwn", "text": f"```\n{inside}\n```", "verbatim": True}}


def button(label: str, action: str, value: str, url: str | None = None) -> SlackBlock:
    found = {"type": "button", "text": _plain(label, _LABEL), "action_id": action, "value": value}
    return found | ({"url": url} if url else {})


def link(label: str, url: str | None) -> list[SlackBlock]:
    usable = url and len(url) <= _URL and re.fullmatch(r"https?://\S+", url)
    return [button(label, "open", "-", url)] if usable else []


def actions(*buttons: SlackBlock) -> list[SlackBlock]:
    return [{"type": "actions", "elements": list(buttons)}] if buttons else []


def _plain(text: str, limit: int) -> SlackBlock:
    return {"type": "plain_text", "text": escaped(text, limit), "emoji": False}
