"""Follow all of a run's failures, without following thousands that fail alike one by one."""

import traceback
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

from dbt_why.explain.cause.explanation import Context, Explanation
from dbt_why.explain.cause.follow import follow
from dbt_why.explain.clues import Clues
from dbt_why.explain.grouping import group, wording
from dbt_why.runs.run import kind_of

FOLLOWED_ALIKE = 50
"""Of failures with one message, this many are followed. If they lead to one place, the rest below it are too."""


def follow_all(failures: list[Clues], context_of: Callable[[Clues], Context]) -> list[Explanation]:
    alike: dict[str, dict[str | None, list[Explanation]]] = {}
    manifest = failures[0].codebase.manifest

    @cache
    def reached_by(culprit: str) -> set[str]:
        ids = [clues.id for clues in failures if clues.id]
        if not manifest:
            return set(ids)
        return set(manifest.calling(culprit, ids) if kind_of(culprit) == "macro" else manifest.descendants(culprit))

    explanations = []
    for clues in failures:
        by_culprit = alike.setdefault(wording(clues), {})
        culprits = islice(by_culprit, FOLLOWED_ALIKE)
        known = [culprit for culprit in culprits if culprit is None or not clues.id or clues.id in reached_by(culprit)]
        followed = by_culprit[known[0]] if len(known) == 1 and known[0] else []
        if len(followed) == FOLLOWED_ALIKE and len(group(followed)) == 1:
            explanations.append(_like(followed[0], clues))
            continue
        explanations.append(found := _follow(clues, context_of(clues)))
        if len(same := by_culprit.setdefault(found.culprit, [])) < FOLLOWED_ALIKE:
            same.append(found)
    return explanations


def _like(other: Explanation, clues: Clues) -> Explanation:
    clues, spot = replace(clues, cause=other.clues.cause), other.clues.spot
    if spot and spot.source.owner == other.culprit:
        clues = clues.at(replace(spot, called_from=None))
    return replace(other, clues=clues, replacements=(), rebuilt=())


def _follow(clues: Clues, context: Context) -> Explanation:
    try:
        return follow(clues, context)
    except RecursionError:
        clues.code.project.sql.unreadable.add(clues.name)  # SQL or a DAG nested deeper than Python's stack
        return Explanation(clues)
    except MemoryError:
        raise
    except Exception as error:  # the message is still diagnosed, and the report names the fault
        frame = traceback.extract_tb(error.__traceback__)[-1]
        clues.code.project.faults.setdefault(f"{error!r} at {Path(frame.filename).name}:{frame.lineno}", clues.name)
        return Explanation(clues)
