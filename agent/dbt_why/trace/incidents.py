"""From a run's failures and their causes to its incidents, the most harmful first, and the way back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path

from dbt_why.artifacts.past import Before
from dbt_why.artifacts.run import Run, kind_of
from dbt_why.code.codebase import Codebase
from dbt_why.extract.failure import Extracted
from dbt_why.history.last_good import LastGood
from dbt_why.locate.scene import Scene
from dbt_why.playbook.classify import Cause
from dbt_why.playbook.entry import Entry
from dbt_why.playbook.load import Playbook
from dbt_why.report import Diagnosis
from dbt_why.sql.columns import Lineage
from dbt_why.sql.grain import Grain
from dbt_why.sql.project import ProjectSql
from dbt_why.trace.baseline import find_baselines
from dbt_why.trace.changes import what_changed
from dbt_why.trace.diagnose import diagnose
from dbt_why.trace.follow import follow
from dbt_why.trace.git import Git
from dbt_why.trace.grouping import group, wording
from dbt_why.trace.impact import harm, impact_of
from dbt_why.trace.rerun import Planner, Rerun
from dbt_why.trace.standing import Standing
from dbt_why.trace.trail import Context, Trail

FOLLOWED_ALIKE = 50
"""Of failures with one message, this many are followed. If they lead to one place, the rest below it are too."""


@dataclass
class Incident:
    diagnosis: Diagnosis
    entries: list[Entry]
    """The playbook entries that were retrieved for it, best first."""
    scene: Scene


def trace(
    run: Run,
    failures: list[tuple[Extracted, Cause]],
    playbook: Playbook,
    state: Path | None,
    last_good: LastGood | None = None,
) -> tuple[list[Incident], Rerun]:
    invocation = run.invocation
    codebase = Codebase(run.files, run.manifest, run.manifest_is_own, invocation.project, invocation.adapter)
    git = Git.of(run.files)
    lineage = Lineage(ProjectSql(codebase))
    grain, baseline_of = Grain(lineage), find_baselines(codebase, state, last_good, git, invocation.id, run.notes)
    scenes = [Scene(failure, replace(cause), lineage) for failure, cause in failures]
    before = Before(run)
    trails = _follow_all(scenes, lambda scene: Context(run, playbook, grain, before, baseline_of(scene.id)))
    statuses = {outcome.id or outcome.name or "": outcome.status for outcome in run.outcomes}
    groups = group(trails)
    impacts = [impact_of(members, run, codebase, statuses, alone=len(groups) == 1) for members in groups]
    incidents = []
    for members, impact in sorted(zip(groups, impacts, strict=True), key=lambda pair: harm(pair[1]), reverse=True):
        cause = members[0].scene.cause
        diagnosis = diagnose(members, impact, what_changed(members[0], baseline_of(members[0].scene.id), git))
        incidents.append(Incident(diagnosis, [cause.entry, *cause.runners_up], members[0].scene))
    return incidents, Planner(run, codebase, trails, statuses, Standing(codebase, before)).plan()


def _follow_all(scenes: list[Scene], context_of: Callable[[Scene], Context]) -> list[Trail]:
    alike: dict[str, dict[str | None, list[Trail]]] = {}
    manifest = scenes[0].codebase.manifest

    @cache
    def reached_by(culprit: str) -> set[str]:
        ids = [scene.id for scene in scenes if scene.id]
        if not manifest:
            return set(ids)
        return set(manifest.calling(culprit, ids) if kind_of(culprit) == "macro" else manifest.descendants(culprit))

    trails = []
    for scene in scenes:
        by_culprit = alike.setdefault(wording(scene), {})
        known = [
            c for c in islice(by_culprit, FOLLOWED_ALIKE) if c is None or not scene.id or scene.id in reached_by(c)
        ]
        followed = by_culprit[known[0]] if len(known) == 1 and known[0] else []
        if len(followed) == FOLLOWED_ALIKE and len(group(followed)) == 1:
            like = followed[0]
            scene.cause = like.scene.cause
            if like.scene.spot and like.scene.spot.source.owner == like.culprit:
                scene.spot = replace(like.scene.spot, called_from=None)
            trails.append(replace(like, scene=scene, edits=[]))
            continue
        trails.append(trail := _follow(scene, context_of(scene)))
        if len(same := by_culprit.setdefault(trail.culprit, [])) < FOLLOWED_ALIKE:
            same.append(trail)
    return trails


def _follow(scene: Scene, context: Context) -> Trail:
    try:
        return follow(scene, context)
    except RecursionError:  # SQL or a DAG nested deeper than Python's stack
        return Trail(scene)
