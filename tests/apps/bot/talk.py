import json

from evals.slack_stand_in import TEAM, until

PASTE = "```Database Error in model orders (models/orders.sql)\n  division by zero```"


def words(message):
    return json.dumps(message["blocks"], ensure_ascii=False)


def press(bot, message, action, channel="C1"):
    """What the bot then posts, or shows to that person alone."""
    buttons = (button for block in message["blocks"] for button in block.get("elements", []))
    button = next(button for button in buttons if button.get("action_id") == action)
    before = len(bot.slack.calls)
    payload = {
        "type": "block_actions",
        "team": {"id": TEAM},
        "user": {"id": "U1", "team_id": TEAM},
        "container": {"channel_id": channel, "message_ts": message.get("ts"), "thread_ts": message.get("thread_ts")},
        "actions": [button | {"action_ts": bot.slack.next_ts()}],
    }
    bot.deliver("interactive", payload)
    return until(lambda: [sent for method, sent in bot.slack.calls[before:] if method.startswith("chat.post")])[0]


def command(bot, text, channel="C1"):
    payload = {"command": "/dbt-why", "text": text, "team_id": TEAM, "user_id": "U1", "channel_id": channel}
    bot.deliver(
        "slash_commands", payload | {"trigger_id": bot.slack.next_ts(), "response_url": f"{bot.slack.base}/hook"}
    )
    bot.settle()
