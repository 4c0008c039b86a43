"""Speak first: one message for each incident, which counts its repeats and ends as resolved."""

from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from hashlib import sha256

from dbt_why.history.identity import job_name, without_branch
from dbt_why.history.store import History
from dbt_why.report import Diagnosis, Report
from dbt_why.settings import Settings
from dbt_why.slack.client import Refused, Slack
from dbt_why.slack.records import Card, Incident, Thread
from dbt_why.text import plural
from dbt_why.views import slack as view
from dbt_why.views import wording
from dbt_why.views.digest_wording import when
from dbt_why.views.slack_blocks import Message, said

MAX_INCIDENTS = 5
_RUNS_KEPT = 50
SHARED = (
    "This channel is shared with another organisation, so I show no project details here. Ask me in a direct message."
)


def channel_of_job(job: str, settings: Settings) -> str | None:
    """The first pattern that fits the job's name, with or without the id or target that follows it."""
    name = without_branch(job).lower()
    names = (name, name.rpartition(" (")[0] or name)
    fits = (
        channel
        for pattern, channel in settings.slack_channels.items()
        if any(fnmatchcase(n, pattern.lower()) for n in names)
    )
    return next(fits, None)


@dataclass
class Alerts:
    slack: Slack
    history: History
    settings: Settings

    def announce(self, report: Report) -> None:
        """For a run that the history holds. Announcing it again changes nothing."""
        job = job_name(report)
        prefix = sha256(job.encode()).hexdigest()[:16]
        for key, incident in self.history.memory.starting_with(Incident, prefix).items():
            if (trend := self.history.trend(job, incident.fingerprint)) and trend.fixed_at:
                self._resolve(key, incident, f"Resolved: it passed {when(trend.fixed_at)}")
        standing = [d for d in report.diagnoses if not ((t := self.history.trend(job, d.fingerprint)) and t.fixed_at)]
        if report.job and report.job.service == "dbt-cloud":  # a person pressed Cancel, or a newer commit replaced it
            standing = [diagnosis for diagnosis in standing if diagnosis.cause != "cancelled"]
        others, refusals = [f"this run failed for {plural(len(standing), 'cause')}"] * (len(standing) > 1), []
        for diagnosis in standing[:MAX_INCIDENTS]:
            alone = report.model_copy(
                update={"diagnoses": [diagnosis], "skipped": [], "notes": [*others, *report.notes]}
            )
            try:
                if channel := self._channel(job, diagnosis):
                    self._raise(f"{prefix}-{diagnosis.fingerprint}", channel, alone)
            except Refused as refusal:  # one closed channel must not cost the other causes their alerts
                refusals.append(refusal)
        if refusals:
            raise refusals[0]

    def _channel(self, job: str, diagnosis: Diagnosis) -> str | None:
        by_owner = {name.lower(): channel for name, channel in self.settings.slack_owners.items()}
        owners = (owner.partition(" <")[0].lower() for owner in diagnosis.impact.owners)
        return next((by_owner[owner] for owner in owners if owner in by_owner), channel_of_job(job, self.settings))

    def _raise(self, key: str, channel: str, report: Report) -> None:
        memory, run = self.history.memory, (report.job and report.job.run) or report.run.key
        card, before = f"{key}-{report.run.key}", list[Incident | None]()

        def count(old: Incident | None) -> Incident:
            before.append(old)
            fingerprint = report.diagnoses[0].fingerprint
            incident = old or Incident(fingerprint=fingerprint, card=card, opened_by=report.run.key, channel=channel)
            if run in incident.runs:
                return incident
            runs = [*incident.runs, run][-_RUNS_KEPT:]
            return incident.model_copy(update={"runs": runs, "count": incident.count + 1, "card": card})

        memory.put(card, Card.of_recorded(report))
        incident = memory.change(Incident, key, count)
        assert incident
        if not incident.ts and incident.opened_by == report.run.key:
            incident = self._open(key, incident, again=before[0] is not None)
        elif incident.ts:
            try:
                self._show(incident)
            except Refused:  # the message was deleted
                incident = self._open(key, incident, again=False)
        if incident.ts:
            thread = f"{incident.channel}:{incident.ts}"
            memory.change(Thread, thread, lambda old: (old or Thread()).model_copy(update={"card": card}))

    def _open(self, key: str, incident: Incident, again: bool) -> Incident:
        memory, channel, mark = self.history.memory, incident.channel, f"{key}-{incident.opened_by}"
        try:
            ts = self.slack.posted(channel, None, mark) if again else None
            if not ts:
                channel, ts = self.slack.post(channel, self._message(incident), key=mark)
        except Exception:
            memory.change(Incident, key, lambda _: None)  # so that the next failure tries anew
            raise
        placed = {"channel": channel, "ts": ts}
        now = memory.change(Incident, key, lambda old: (old or incident).model_copy(update=placed))
        assert now
        if now.count != incident.count:  # another replica counted a repeat meanwhile
            self._show(now)
        return now

    def _resolve(self, key: str, incident: Incident, lead: str) -> None:
        with suppress(Refused):  # the message was deleted
            self._show(incident, f"{lead}, after {plural(incident.count, 'failed run')}.")
        self.history.memory.change(Incident, key, lambda _: None)

    def _show(self, incident: Incident, lead: str = "") -> None:
        if incident.ts:
            self.slack.update(incident.channel, incident.ts, self._message(incident, lead))

    def _message(self, incident: Incident, lead: str = "") -> Message:
        card = self.history.memory.get(Card, incident.card)
        if not card or self.slack.is_shared(incident.channel):
            return said(lead or f"A dbt job failed. {SHARED}")
        if lead:
            summary = card.report.diagnoses[0].summary
            return said(f"{lead}\n{wording.headline(card.report, absolute=True)}\n{summary}")
        repeats = f"Failed {incident.count:,} times. This is the latest." if incident.count > 1 else ""
        return view.of_report(card.report, incident.card, repeats)
