"""Post alerts: one message for each incident, edited to count its repeats and to say when it is resolved."""

from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256

from dbt_why.apps.bot.slack.client import Slack, SlackRefused
from dbt_why.apps.bot.slack.records import Card, Incident, Thread
from dbt_why.apps.bot.slack.routes import Audience, channel_of_alert
from dbt_why.apps.bot.slack.turns import turn_to_post
from dbt_why.apps.digest.wording import when
from dbt_why.base.settings import Settings
from dbt_why.base.text import plural
from dbt_why.history.identity import job_name
from dbt_why.history.store import History
from dbt_why.report import Report
from dbt_why.views import slack as view
from dbt_why.views import wording
from dbt_why.views.slack_blocks import SlackMessage, said

MAX_INCIDENTS = 5
_RUNS_KEPT = 50
SHARED = (
    "This channel is shared with another organisation, so I show no project details here. Ask me in a direct message."
)


@dataclass
class Alerts:
    slack: Slack
    history: History
    settings: Settings

    def announce(self, report: Report) -> None:
        """Post, update or resolve the alerts for a run that the history holds. A second call changes nothing."""
        job = job_name(report)
        prefix = sha256(job.encode()).hexdigest()[:16]
        for key, incident in self.history.memory.starting_with(Incident, prefix).items():
            if (trend := self.history.trend(job, incident.fingerprint)) and trend.fixed_at:
                self._resolve(key, incident, f"Resolved: it passed {when(trend.fixed_at)}")
            elif incident.opened_by != report.run.key and self.history.breaks_anew(
                job, incident.fingerprint, report.run.key
            ):
                self.history.memory.change(
                    Incident, key, lambda _: None
                )  # an edit of the old message would wake nobody
        standing = [d for d in report.diagnoses if not ((t := self.history.trend(job, d.fingerprint)) and t.fixed_at)]
        if report.job and report.job.service == "dbt-cloud":  # a person pressed Cancel, or a newer commit replaced it
            standing = [diagnosis for diagnosis in standing if diagnosis.cause != "cancelled"]
        others = [f"this run failed for {plural(len(standing), 'cause')}"] if len(standing) > 1 else []
        refusals = []
        for diagnosis in standing[:MAX_INCIDENTS]:
            alone = report.model_copy(
                update={"diagnoses": [diagnosis], "skipped": [], "notes": [*others, *report.notes]}
            )
            try:
                if channel := channel_of_alert(job, diagnosis, self.settings):
                    self._raise(f"{prefix}-{diagnosis.fingerprint}", channel, alone)
            except SlackRefused as refusal:  # one closed channel must not cost the other causes their alerts
                refusals.append(refusal)
        if refusals:
            raise refusals[0]

    def _raise(self, key: str, channel: str, report: Report) -> None:
        memory, card = self.history.memory, f"{key}-{report.run.key}"
        memory.put(card, Card.of_recorded(report))
        incident = memory.change(Incident, key, lambda old: self._counted(old, channel, card, report))
        if incident and incident.ts:
            incident = self._update(key, incident, report.run.key)
        if incident and not incident.ts:
            incident = self._open(key)
        if incident and incident.ts:
            thread, latest = f"{incident.channel}:{incident.ts}", {"card": incident.card}
            memory.change(Thread, thread, lambda old: (old or Thread()).model_copy(update=latest))

    def _counted(self, old: Incident | None, channel: str, card: str, report: Report) -> Incident:
        """The incident with this run counted.

        It moves to `channel` unless its message is in a channel allowed to see it.
        """
        fingerprint, run = report.diagnoses[0].fingerprint, (report.job and report.job.run) or report.run.key
        incident = old or Incident(fingerprint=fingerprint, card=card, opened_by=report.run.key, channel=channel)
        if not incident.ts or not Audience(self.settings, incident.channel).may_hear_of(report):
            incident = incident.model_copy(update={"channel": channel, "ts": None})
        if run in incident.runs:
            return incident
        runs = [*incident.runs, run][-_RUNS_KEPT:]
        return incident.model_copy(update={"runs": runs, "count": incident.count + 1, "card": card})

    def _update(self, key: str, incident: Incident, run: str) -> Incident | None:
        """Edit the message to show the new count. If it was deleted, return the incident without a message."""
        try:
            self._show(incident)
        except SlackRefused:
            anew = {"ts": None, "opened_by": run}
            return self.history.memory.change(
                Incident, key, lambda old: old.model_copy(update=anew) if old and old.ts == incident.ts else old
            )
        return incident

    def _open(self, key: str) -> Incident | None:
        """Post the incident's message, unless another sender has posted it.

        Returns the incident as it is now stored.
        """
        memory = self.history.memory
        with turn_to_post(memory, key) as incident:
            if not incident:
                return memory.get(Incident, key)
            channel, mark = incident.channel, _mark(key, incident)
            # An earlier sender may have been killed after Slack took its message.
            was_tried = incident.held_until > 0 or incident.count > 1
            found = self.slack.posted(channel, None, mark) if was_tried else None
            channel, ts = (channel, found) if found else self.slack.post(channel, self._message(incident), key=mark)
            placed = {"channel": channel, "ts": ts}
            now = memory.change(Incident, key, lambda old: (old or incident).model_copy(update=placed))
        if now and (found or now.count != incident.count):  # the message lacks the latest repeat
            self._show(now)
        return now

    def _resolve(self, key: str, incident: Incident, lead: str) -> None:
        incident.ts = incident.ts or self.slack.posted(incident.channel, None, _mark(key, incident))
        with suppress(SlackRefused):  # the message was deleted
            self._show(incident, f"{lead}, after {plural(incident.count, 'failed run')}.")
        self.history.memory.change(Incident, key, lambda _: None)

    def _show(self, incident: Incident, lead: str = "") -> None:
        if incident.ts:
            self.slack.update(incident.channel, incident.ts, self._message(incident, lead))

    def _message(self, incident: Incident, lead: str = "") -> SlackMessage:
        card = self.history.memory.get(Card, incident.card)
        if not card or self.slack.is_shared(incident.channel):
            return said(lead or f"A dbt job failed. {SHARED}")
        if lead:
            summary = card.report.diagnoses[0].summary
            return said(f"{lead}\n{wording.headline(card.report, absolute=True)}\n{summary}")
        repeats = f"Failed {incident.count:,} times. This is the latest." if incident.count > 1 else ""
        return view.of_report(card.report, incident.card, repeats)


def _mark(key: str, incident: Incident) -> str:
    """The key by which the incident's message can be found in its channel."""
    return f"{key}-{incident.opened_by}"
