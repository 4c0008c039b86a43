"""Check a webhook's secret, then say which job run it is about. Only numbers are taken from its body."""

import base64
import hmac
import json
import os
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dbt_why.runs.sources import services


@dataclass(frozen=True)
class Webhook:
    service: str
    variable: str
    is_authentic: Callable[[bytes, bytes, bytes], bool]
    """Checks a request, given the secret, the Authorization header and the body."""
    read: Callable[[Any], tuple[str, str] | None]
    """A key for the event and the path of the run's page, or None for an event that needs nothing."""

    @property
    def secret(self) -> bytes:
        return os.environ.get(self.variable, "").strip().encode()

    def job_run(self, body: bytes) -> tuple[str, str] | None:
        """The event's key and the run's URL, or None if it needs nothing.

        Raises ValueError for a body of another shape.
        """
        try:
            found = self.read(json.loads(body))
        except (KeyError, TypeError, AttributeError, RecursionError, OverflowError) as error:
            raise ValueError from error
        return (f"{self.service}:{found[0]}", services.base_url(self.service) + found[1]) if found else None


def _signed(secret: bytes, header: bytes, body: bytes) -> bool:
    return hmac.compare_digest(hmac.digest(secret, body, "sha256").hex().encode(), header)


def _basic(secret: bytes, header: bytes, _: bytes) -> bool:
    try:
        password = base64.b64decode(header.removeprefix(b"Basic "), validate=True).partition(b":")[2]
    except ValueError:
        return False
    return hmac.compare_digest(password, secret)


def _dbt_cloud(body: Any) -> tuple[str, str] | None:
    """The key and the path of a dbt Cloud run that has completed."""
    # `job.run.errored` can come before the logs do, and `completed` follows it.
    if body["eventType"] != "job.run.completed":
        return None
    account, project, run = int(body["accountId"]), int(body["data"]["projectId"]), int(body["data"]["runId"])
    return str(run), f"/deploy/{account}/projects/{project}/runs/{run}"


def _databricks(body: Any) -> tuple[str, str] | None:
    """The key and the path of a Databricks run that has ended."""
    # A repair ends under the same run id, so the key holds the minute. Alerts make a repeat harmless.
    if body["event_type"] not in ("jobs.on_failure", "jobs.on_success"):
        return None
    job, run = int(body["job"]["job_id"]), int(body["run"]["run_id"])
    return f"{run}:{body['event_type']}:{int(time.time() // 60)}", f"/jobs/{job}/runs/{run}"


WEBHOOKS = {
    "dbt-cloud": Webhook("dbt Cloud", "DBT_CLOUD_WEBHOOK_SECRET", _signed, _dbt_cloud),
    "databricks": Webhook("Databricks", "DATABRICKS_WEBHOOK_PASSWORD", _basic, _databricks),
}
