import json

from dbt_why.apps.bot.events import unwrapped
from dbt_why.views import slack as view

HOSTILE = "division by zero <!channel> <@U1> *bold* ``` <http://example.com|click> & ```"


def texts(value):
    if isinstance(value, dict):
        yield from [value] * (value.get("type") in ("plain_text", "mrkdwn"))
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from texts(item)


def test_text_from_a_log_cannot_ping_link_or_format(paste):
    report = paste(f"Database Error in model a (models/a.sql)\n  {HOSTILE}")
    for message in (view.of_report(report, "k"), view.of_evidence(report)):
        fields = message.fields()
        assert "<" not in json.dumps(fields) and "&lt;!channel&gt;" in json.dumps(fields)
        for text in (text for text in texts(fields) if text["type"] == "mrkdwn"):
            assert text["verbatim"] and text["text"].split("```")[::2] == ["", ""]


def test_a_huge_failure_fits_and_keeps_its_command_and_buttons(explain, recordings):
    report = explain(recordings / "upstream-rename/project")
    first = report.diagnoses[0]
    first.summary = first.fix = first.failures[0].message = "&" * 50_000
    report.diagnoses *= 500
    for message in (view.of_evidence(report), view.of_report(report, "k")):
        fields = message.fields()
        assert len(fields["blocks"]) <= 50 and max(len(text["text"]) for text in texts(fields)) <= 3000
    assert report.rerun in json.dumps(fields) and fields["blocks"][-1]["type"] == "actions"


def test_incoming_text_is_read_as_it_was_typed():
    sent = "<@U1> is <http://orders.id|orders.id> &lt; 3 &amp;&amp; <https://example.com/a?b=1&amp;c=2>"
    assert unwrapped(sent) == "is orders.id < 3 && https://example.com/a?b=1&c=2"
