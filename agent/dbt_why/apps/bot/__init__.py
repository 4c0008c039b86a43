"""The Slack bot and the webhook receiver."""
