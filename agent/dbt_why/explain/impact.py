"""What a root cause did to the data, and whom to tell."""

from collections.abc import Collection, Iterator

from dbt_why.explain.cause.explanation import Explanation
from dbt_why.project.code.codebase import RELATION_KINDS, Codebase
from dbt_why.report import Exposure, Impact
from dbt_why.runs.artifacts.manifest import Manifest
from dbt_why.runs.artifacts.node import Node
from dbt_why.runs.run import PASSED, Run, kind_of

_BUILT_KINDS = ("model", "snapshot")
_BEGUN = PASSED | {"skipped"}


def tested_models(codebase: Codebase, test: Node) -> list[Node]:
    ids = [test.attached_node] if test.attached_node else test.parents[-1:] if test.test_name else test.parents
    return [node for node in map(codebase.node, ids) if node and node.resource_type in RELATION_KINDS]


def impact_of(explanations: list[Explanation], run: Run, codebase: Codebase, alone: bool) -> Impact:
    """`alone` says that there is no other root cause, so that all that was skipped is this one's."""
    manifest, statuses = codebase.manifest, run.statuses
    nodes = [explanation.clues.node for explanation in explanations if explanation.clues.node]
    if not manifest or not nodes:
        return Impact(skipped=run.with_status("skipped") if alone else [])
    tests = [node for node in nodes if node.resource_type in ("test", "unit_test")]
    tested = [model.unique_id for test in tests for model in tested_models(codebase, test)]
    failed = [node.unique_id for node in nodes if node.resource_type in RELATION_KINDS]
    below = manifest.descendants(*failed, *tested)
    blocked = {i for i in (statuses if alone else (*below, *tested)) if statuses.get(i) == "skipped"}
    holding = _holding_bad_rows(explanations, codebase)
    # A test that merely could not run leaves the data as it was.
    reached = {*manifest.descendants(*failed, *holding), *manifest.descendants(*blocked)}
    harmed = [unique_id for unique_id in below if unique_id in reached]
    impact = _downstream(run, manifest, harmed, holding)
    impact.skipped, impact.owners = sorted(blocked), _owners(explanations, codebase, [*tested, *failed])
    return impact


def _holding_bad_rows(explanations: list[Explanation], codebase: Codebase) -> list[str]:
    failures = [explanation.clues for explanation in explanations]
    tests = [clues.node for clues in failures if clues.node and clues.failed.returned_rows]
    partial = [clues.id for clues in failures if clues.id and clues.failed.outcome.status == "partial success"]
    return [*(model.unique_id for test in tests for model in tested_models(codebase, test)), *partial]


def _downstream(run: Run, manifest: Manifest, harmed: list[str], holding: list[str]) -> Impact:
    statuses = run.statuses
    relations = manifest.without_ephemeral([i for i in harmed if kind_of(i) in _BUILT_KINDS])
    built = [unique_id for unique_id in relations if statuses.get(unique_id) in PASSED]
    began = bool(run.results_file) or not _BEGUN.isdisjoint(statuses.values())
    unselected = [unique_id for unique_id in relations if unique_id not in statuses and began]
    wrong = dict.fromkeys(holding)
    if holding:
        # A view shows its parent's rows at once, and `dbt test` runs after everything was built.
        readers = {child for unique_id in holding for child in manifest.children(unique_id)}
        views = [node.unique_id for node in manifest.materialized_as("view", filter(readers.__contains__, relations))]
        wrong |= dict.fromkeys([*views, *built, *(unselected if run.invocation.command == "test" else [])])
    return Impact(
        wrong=list(wrong),
        not_selected=[unique_id for unique_id in unselected if unique_id not in wrong],
        ran_on_old_data=[unique_id for unique_id in built if unique_id not in wrong],
        exposures=_exposures(manifest, harmed, wrong),
    )


def _exposures(manifest: Manifest, harmed: list[str], wrong: Collection[str]) -> list[Exposure]:
    return [
        Exposure(
            node=exposure.unique_id,
            name=exposure.label or exposure.name,
            type=str(exposure.type or "exposure"),
            owner=_owner(exposure.owner),
            wrong=any(parent in wrong for parent in exposure.parents),
        )
        for exposure in manifest.nodes(i for i in harmed if kind_of(i) == "exposure")
    ]


def _owners(explanations: list[Explanation], codebase: Codebase, hit: list[str]) -> list[str]:
    ids = dict.fromkeys([*(explanation.culprit for explanation in explanations), *hit])
    owned = list(filter(None, map(codebase.node, ids)))
    if explanations[0].clues.entry.group in ("data", "test") or not explanations[0].culprit:
        parents = [parent for node in owned for parent in codebase.parents(node.unique_id)]
        owned += [parent for parent in parents if parent.resource_type == "source"]
    return list(dict.fromkeys(owner for node in owned for owner in owners_of(codebase, node)))


def harm(impact: Impact) -> tuple[bool, int, int]:
    """Wrong data comes before stale data."""
    return bool(impact.wrong), len(impact.exposures), len(impact.skipped) + len(impact.not_selected)


def owners_of(codebase: Codebase, node: Node) -> Iterator[str]:
    group = codebase.node(f"group.{node.package_name}.{node.group or node.setting('group')}")
    metas = [meta for meta in (node.meta, node.setting("meta"), node.source_meta) if isinstance(meta, dict)]
    yield from filter(None, map(_owner, [node.owner, group and group.owner, *(meta.get("owner") for meta in metas)]))


def _owner(owner: object) -> str | None:
    if isinstance(owner, list):
        return ", ".join(map(str, owner))
    if not isinstance(owner, dict):
        return str(owner) if owner else None
    name, email = owner.get("name"), _owner(owner.get("email"))
    return f"{name} <{email}>" if name and email else str(name or email or "") or None
