"""A node takes longer and longer, and is on its way to a time limit."""

import re
from collections.abc import Iterator
from statistics import median

from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.audit.series import in_job
from dbt_why.history.measures import Series
from dbt_why.runs.artifacts.node import Node

_RUNS = 6
_NEAR = 0.7
_GROWTH = 1.3
_GROWTH_WITH_NO_LIMIT = 2
_LONG_SECONDS = 600
_SETTING = re.compile(
    r"(?P<name>statement_timeout(?:_in_seconds)?|job_execution_timeout_seconds)"
    r"""[\\'"]*\s*(?:=|:|to)\s*[\\'"]*(?P<count>\d{1,9}) ?(?P<unit>ms|min|s|h)?""",
    re.IGNORECASE,
)
_SECONDS = {"ms": 0.001, "s": 1, "min": 60, "h": 3600}


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    for series in project.series(node):
        times = [m.seconds for m in series.measures if m.passed and m.seconds][::-1]
        if len(times) < _RUNS:
            continue
        # Medians, so that one slow night or one full refresh is no trend.
        first, last = median(times[:3]), median(times[-3:])
        limit, origin = _configured(project, node), "its limit of"
        if not limit:
            limit, origin = _last_timeout(series), "its last timeout, at"
        if limit and limit >= max(times[-3:]):
            creeping = last >= _NEAR * limit and last >= _GROWTH * first
            ending = f", close to {origin} {_duration(limit)}"
        else:
            creeping, ending = last >= _LONG_SECONDS and last >= _GROWTH_WITH_NO_LIMIT * first, ""
        if creeping:
            yield Lead(
                node,
                "likely",
                f"{node.name}'s run time grew from {_duration(first)} to {_duration(last)} "
                f"over {len(times)} runs{in_job(series)}{ending}",
                project.start(node),
                fix="cut the work that grows, with an incremental model or an earlier filter, "
                "before it meets a time limit",
            )
            return


def _configured(project: AuditedProject, node: Node) -> float | None:
    """The time limit in the node's config, in seconds."""
    # With no unit, PostgreSQL and Redshift count milliseconds.
    if not (match := _SETTING.search(str(node.config))):
        return None
    in_ms = match["name"].lower() == "statement_timeout" and project.codebase.adapter in ("postgres", "redshift")
    return int(match["count"]) * _SECONDS[(match["unit"] or ("ms" if in_ms else "s")).lower()]


def _last_timeout(series: Series) -> float | None:
    return next((measure.seconds for measure in series.measures if measure.status == "timed-out"), None)


def _duration(seconds: float) -> str:
    return f"{seconds / 60:,.0f} min" if seconds >= 120 else f"{seconds:.3g} s"
