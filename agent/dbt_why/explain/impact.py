"""What a root cause did to the data, and whom to tell."""

from collections.abc import Iterator

from dbt_why.explain.cause.explanation import Explanation
from dbt_why.project.code.codebase import RELATION_KINDS, Codebase
from dbt_why.report import Exposure, Impact
from dbt_why.runs.artifacts.node import Node
from dbt_why.runs.run import PASSED, Run, kind_of

_BUILT_KINDS = ("model", "snapshot")
_BEGUN = PASSED | {"skipped"}


def tested_models(codebase: Codebase, test: Node) -> list[Node]:
    ids = [test.attached_node] if test.attached_node else test.parents[-1:] if test.test_name else test.parents
    return [node for node in map(codebase.node, ids) if node and node.resource_type in RELATION_KINDS]


def impact_of(explanations: list[Explanation], run: Run, codebase: Codebase, alone: bool) -> Impact:
    manifest, statuses = codebase.manifest, run.statuses
    skipped = {unique_id for unique_id, status in statuses.items() if status == "skipped"} if alone else set()
    nodes = [explanation.clues.node for explanation in explanations if explanation.clues.node]
    if not manifest or not nodes:
        return Impact(skipped=sorted(skipped))
    tested = [
        model.unique_id
        for node in nodes
        if node.resource_type in ("test", "unit_test")
        for model in tested_models(codebase, node)
    ]
    wrong = [
        model.unique_id
        for explanation in explanations
        if explanation.clues.node and explanation.clues.failed.returned_rows
        for model in tested_models(codebase, explanation.clues.node)
    ]
    wrong += [t.clues.id for t in explanations if t.clues.id and t.clues.failed.outcome.status == "partial success"]
    failed = [node.unique_id for node in nodes if node.resource_type in RELATION_KINDS]
    below = manifest.descendants(*failed, *tested)
    blocked = skipped if alone else {i for i in (*below, *tested) if statuses.get(i) == "skipped"}
    # A test that merely could not run leaves the data as it was.
    harmed = {*manifest.descendants(*failed, *wrong), *manifest.descendants(*blocked)}
    relations = manifest.without_ephemeral([i for i in below if i in harmed and kind_of(i) in _BUILT_KINDS])
    built = [unique_id for unique_id in relations if statuses.get(unique_id) in PASSED]
    began = bool(run.results_file) or any(status in _BEGUN for status in statuses.values())
    only_tested = run.invocation.command == "test"
    unselected = [unique_id for unique_id in relations if unique_id not in statuses and began]
    if wrong:
        # A view shows its parent's rows at once, and `dbt test` runs after everything was built.
        readers = {child for unique_id in wrong for child in manifest.children(unique_id)}
        views = [node.unique_id for node in manifest.materialized_as("view", filter(readers.__contains__, relations))]
        wrong += [*views, *built, *(unselected if only_tested else [])]
    is_wrong = dict.fromkeys(wrong)
    exposures = manifest.nodes(i for i in below if i in harmed and kind_of(i) == "exposure")
    blamed = filter(None, (codebase.node(explanation.culprit) for explanation in explanations))
    owned = [*blamed, *manifest.nodes(dict.fromkeys([*tested, *failed]))]
    if explanations[0].clues.entry.group in ("data", "test") or not explanations[0].culprit:
        owned += [
            parent for node in owned for parent in codebase.parents(node.unique_id) if parent.resource_type == "source"
        ]
    return Impact(
        wrong=list(is_wrong),
        skipped=sorted(blocked),
        not_selected=[unique_id for unique_id in unselected if unique_id not in is_wrong],
        ran_on_old_data=[unique_id for unique_id in built if unique_id not in is_wrong],
        exposures=[
            Exposure(
                node=e.unique_id,
                name=e.label or e.name,
                type=str(e.type or "exposure"),
                owner=_owner(e.owner),
                wrong=any(parent in is_wrong for parent in e.parents),
            )
            for e in exposures
        ],
        owners=list(dict.fromkeys(owner for node in owned for owner in owners_of(codebase, node))),
    )


def harm(impact: Impact) -> tuple[bool, int, int]:
    """Wrong data comes before stale data."""
    return bool(impact.wrong), len(impact.exposures), len(impact.skipped) + len(impact.not_selected)


def owners_of(codebase: Codebase, node: Node) -> Iterator[str]:
    group = codebase.node(f"group.{node.package_name}.{node.group or node.setting('group')}")
    metas = [meta for meta in (node.meta, node.setting("meta"), node.source_meta) if isinstance(meta, dict)]
    yield from filter(None, map(_owner, [node.owner, group and group.owner, *(meta.get("owner") for meta in metas)]))


def _owner(owner: object) -> str | None:
    if not isinstance(owner, dict):
        return ", ".join(map(str, owner)) if isinstance(owner, list) else str(owner) if owner else None
    name, email = owner.get("name"), _owner(owner.get("email"))
    return f"{name} <{email}>" if name and email else str(name or email or "") or None
