"""Speaking in Slack: the Web API client, and alerts."""
