"""A digest as one HTML page with no script and nothing to fetch. Jinja escapes every value."""

from collections import defaultdict
from datetime import datetime, timedelta
from importlib.resources import files

from jinja2 import Environment, StrictUndefined

from dbt_why.apps.digest import wording as digest_wording
from dbt_why.apps.digest.model import Digest, Moment
from dbt_why.base.text import shorten
from dbt_why.report import Diagnosis
from dbt_why.runs.run import kind_of, name_of
from dbt_why.views import wording

_BOXES = 3
_TICKS = 3
_SHORTEST = timedelta(minutes=10)


def render(digest: Digest) -> str:
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string((files("dbt_why.apps.digest") / "digest.html").read_text(encoding="utf-8"))
    lanes, ticks = _timeline(digest)
    return template.render(
        digest=digest, words=digest_wording, wording=wording, shorten=shorten, lineage=lineage, lanes=lanes, ticks=ticks
    )


def lineage(diagnosis: Diagnosis) -> list[tuple[str, list[str]]]:
    """The stages from the cause to the dashboards, each with a few names."""
    impact, failed = diagnosis.impact, [failure.name or "the run" for failure in diagnosis.failures]
    culprit = [name_of(diagnosis.culprit)] if diagnosis.culprit else []
    stale = [n for n in (*impact.skipped, *impact.not_selected, *impact.ran_on_old_data) if n not in impact.wrong]
    stages = {
        "cause": [name for name in culprit if name not in failed],
        "failed": failed,
        "wrong": list(map(name_of, impact.wrong)),
        "stale": list(dict.fromkeys(name_of(node) for node in stale if kind_of(node) in ("model", "snapshot"))),
        "seen in": [exposure.name for exposure in impact.exposures],
    }
    return [
        (label, names if len(names) <= _BOXES else [*names[: _BOXES - 1], f"{len(names) - _BOXES + 1:,} more"])
        for label, names in stages.items()
        if names
    ]


def _timeline(digest: Digest) -> tuple[dict[str, list[tuple[float, Moment]]], list[str]]:
    """Each job's runs at their place from 0 to 100, failing jobs first, and the labels of the axis."""
    dated = [(moment.finished_at, moment) for moment in digest.timeline if moment.finished_at]
    if not dated:
        return {}, []
    start = min(dated[0][0], digest.since or dated[0][0])
    span = max(dated[-1][0] - start, _SHORTEST)
    lanes: dict[str, list[tuple[float, Moment]]] = defaultdict(list)
    for at, moment in sorted(dated, key=lambda pair: pair[1].status != "failed"):
        # Failures are drawn last, so that no green mark covers one.
        lanes[moment.job].insert(0, (round(100 * (at - start) / span, 1), moment))
    return lanes, [_tick(start + span * n / (_TICKS - 1), span) for n in range(_TICKS)]


def _tick(moment: datetime, span: timedelta) -> str:
    return f"{moment.astimezone():{'%d %b' if span > timedelta(days=3) else '%a %H:%M'}}"
