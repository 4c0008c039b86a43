"""Which channel an alert goes to, and which channels may be told about a job."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from dbt_why.base.settings import Settings
from dbt_why.errors import UnusableInput
from dbt_why.history.identity import job_name, without_branch
from dbt_why.report import Diagnosis, Report

EVERY_JOB = "*"
LEFT_OUT = "Jobs that belong to other channels are left out here."
_ELSEWHERE = (
    "that job has a channel of its own, and I speak of it only there. "
    "Whoever runs me can add this channel to slack_readers."
)


def channel_of_job(job: str, settings: Settings) -> str | None:
    pattern = _route(job, settings)
    return None if pattern is None else settings.slack_channels[pattern]


def channel_of_alert(job: str, diagnosis: Diagnosis, settings: Settings) -> str | None:
    by_owner = {name.lower(): channel for name, channel in settings.slack_owners.items()}
    owners = (owner.partition(" <")[0].lower() for owner in diagnosis.impact.owners)
    return next((by_owner[owner] for owner in owners if owner in by_owner), channel_of_job(job, settings))


@dataclass(frozen=True)
class Audience:
    """The people in one channel or direct message."""

    settings: Settings
    channel: str | None
    """None where it is not known, as for an incoming webhook."""

    @property
    def is_restricted(self) -> bool:
        """Whether the settings send some job to another channel, so that this one may not hear of every job."""
        routes = self.settings.slack_channels.items()
        return any(pattern != EVERY_JOB and channel != self.channel for pattern, channel in routes)

    def may_hear_of_job(self, job: str) -> bool:
        if _route(job, self.settings) in (None, EVERY_JOB) or channel_of_job(job, self.settings) == self.channel:
            return True
        readers = self.settings.slack_readers.items()
        return any(self.channel in channels and _fits(job, pattern) for pattern, channels in readers)

    def may_hear_of(self, report: Report) -> bool:
        """Whether it may hear of the run's job, or is the owner's channel to which one of the run's alerts goes."""
        job = job_name(report)
        alerted = (channel_of_alert(job, diagnosis, self.settings) for diagnosis in report.diagnoses)
        return self.may_hear_of_job(job) or self.channel in alerted

    def check(self, report: Report) -> None:
        if not self.may_hear_of(report):
            raise UnusableInput(_ELSEWHERE)


def _route(job: str, settings: Settings) -> str | None:
    """The first pattern of slack_channels that fits."""
    return next((pattern for pattern in settings.slack_channels if _fits(job, pattern)), None)


def _fits(job: str, pattern: str) -> bool:
    """Whether the pattern matches the job's name, with or without the id or target that follows it."""
    name = without_branch(job).lower()
    return any(fnmatchcase(each, pattern.lower()) for each in (name, name.rpartition(" (")[0] or name))
