"""The history as one channel may see it, for the audit and the LLM's tools."""

from dbt_why.apps.bot.slack.routes import Audience
from dbt_why.history.measures import Series
from dbt_why.history.store import History


class VisibleHistory(History):
    """A history that shares the connection of `history`, and leaves out the jobs that the audience may not hear of."""

    # Of the look-ups that the audit and the tools use, only `series` reaches across jobs.

    def __init__(self, history: History, audience: Audience) -> None:
        vars(self).update(vars(history))
        self._audience = audience

    def series(self, project: str, node: str) -> list[Series]:
        return [series for series in super().series(project, node) if self._audience.may_hear_of_job(series.job)]
