"""Of all that changed, the one hunk that bears on a failure."""

import re

from dbt_why.artifacts.run import name_of
from dbt_why.code import jinja
from dbt_why.code.codebase import Codebase
from dbt_why.code.source import Spot
from dbt_why.redact import redact
from dbt_why.report import Blame, Change, Changes
from dbt_why.text import listed, shorten
from dbt_why.trace.baseline import Baseline, Hunk
from dbt_why.trace.git import Git
from dbt_why.trace.trail import Trail

_HUNK_LINES = 6
_MAX_UPSTREAM = 2000


def what_changed(trail: Trail, baseline: Baseline | None, git: Git | None) -> Changes | None:
    scene = trail.scene
    if not baseline or not (scene.id or scene.spot) or scene.cause.entry.id == "cancelled":
        return None
    involved = _involved(scene.codebase, scene.id) if scene.id else []
    changed = [unique_id for unique_id in involved if baseline.changed(unique_id)]
    change = _bearing(trail, baseline, git)
    if change:
        summary = f"changed {baseline.since}"
    elif changed:
        hunks = baseline.hunks(changed[0])
        names = listed([name_of(unique_id) for unique_id in changed])
        if len(changed) == len(hunks) == 1 and hunks[0].source.first_line:
            names += f" ({hunks[0].source.file}:{hunks[0].line})"
        summary = f"{names} changed {baseline.since}, but no changed line is tied to this failure"
    elif baseline.is_last_good_run and (var := _var_in_play(trail, baseline, involved)):
        summary = f"no model or macro changed {baseline.since}, but {var} compiles differently: check its vars"
    elif baseline.is_last_good_run and scene.node and scene.codebase.manifest_is_own and _is_comparable(trail):
        summary = (
            f"no code changed {baseline.since} in {trail.name} or upstream, which points at the data or the warehouse"
        )
    else:
        summary = ""
    verdict = _pull_request_verdict(trail, change, involved, git)
    return Changes(summary=summary, nodes=changed, bearing=change, pull_request=verdict) if summary or verdict else None


def _is_comparable(trail: Trail) -> bool:
    """A manifest does not hold the project's YAML, its vars or its flags, which can be what changed."""
    spot = trail.scene.spot
    in_yaml = spot is not None and spot.file.endswith((".yml", ".yaml")) and not trail.scene.failure.returned_rows
    blamed = trail.culprit and trail.scene.cause.entry.group != "data"
    return trail.scene.cause.entry.group != "project" and not in_yaml and not trail.unbuilt and not blamed


def _vars_of(codebase: Codebase, unique_id: str) -> list[str]:
    sources = filter(None, map(codebase.source, [unique_id, *codebase.macros_used(unique_id)]))
    return [name for source in sources for call in jinja.calls(source, "var", "env_var") for name in call.arguments[:1]]


def _var_in_play(trail: Trail, baseline: Baseline, involved: list[str]) -> str | None:
    """The name of a node that reads a var and whose SQL is not what it was."""
    codebase = trail.scene.codebase
    for unique_id in involved if codebase.manifest_is_own else ():
        old, new = baseline.then.node(unique_id), codebase.node(unique_id)
        if not old or not new or not (old.compiled and new.compiled) or old.compiled == new.compiled:
            continue
        # Another target, and an incremental model's first build, also compile differently.
        if (
            old.relation_name == new.relation_name
            and new.materialized != "incremental"
            and _vars_of(codebase, unique_id)
        ):
            return new.name
    return None


def _involved(codebase: Codebase, unique_id: str) -> list[str]:
    nodes = [unique_id, *(codebase.manifest.ancestors(unique_id)[:_MAX_UPSTREAM] if codebase.manifest else [])]
    return list(dict.fromkeys([*nodes, *(macro for node in nodes for macro in codebase.macros_used(node))]))


def _bearing(trail: Trail, baseline: Baseline, git: Git | None) -> Change | None:
    scene = trail.scene
    of_culprit = baseline.hunks(trail.culprit) if trail.culprit else []
    own = baseline.hunks(scene.id) if scene.id else []
    spots = [spot for spot in (trail.culprit_spot, scene.spot, scene.spot and scene.spot.called_from) if spot]
    is_syntax = scene.cause.entry.id in ("sql-syntax", "jinja-syntax", "bad-aggregation")
    choices = [
        *(
            (hunk, spot)
            for spot in spots
            for hunk in baseline.of_source(spot.source)
            if hunk.covers(spot, slack=is_syntax)
        ),
        *((hunk, None) for hunk in (*of_culprit, *own) if _mentions(hunk, trail.subject)),
        *((hunk, None) for hunk in of_culprit if len(of_culprit) == 1),
        *((hunk, None) for hunk in own if len(own) == 1 and is_syntax),
        *((hunk, None) for hunk in _changed_vars(trail, baseline)),
    ]
    if choices:
        return _change(*choices[0], trail.subject, git)
    for unique_id in filter(None, (trail.culprit, scene.id)):
        settings = baseline.config_changes(unique_id)
        keys = [
            k
            for k, pair in settings.items()
            if unique_id == trail.culprit or (trail.subject and trail.subject in str(pair).lower())
        ]
        node = scene.codebase.node(unique_id)
        if keys and node:
            diff = [
                f"{sign} {key}: {value}"
                for key in keys
                for sign, value in zip("-+", settings[key], strict=True)
                if value is not None
            ]
            return Change(
                file=scene.spot.file if scene.spot and unique_id == scene.id else node.file, diff="\n".join(diff)
            )
        spot = trail.culprit_spot if unique_id == trail.culprit else scene.spot
        if (
            node
            and node.resource_type == "seed"
            and (spot or unique_id == trail.culprit)
            and baseline.changed(unique_id)
        ):
            return Change(file=node.file, line=spot.line if spot else None, diff="")
    return None


def _changed_vars(trail: Trail, baseline: Baseline) -> list[Hunk]:
    """Edits in dbt_project.yml to a var that the culprit, or the failing line, reads."""
    scene = trail.scene
    project = scene.codebase.file("dbt_project.yml")
    names = _vars_of(scene.codebase, trail.culprit) if trail.culprit else []
    if scene.id and scene.spot and "var(" in scene.spot.line_text:
        names += [name for name in _vars_of(scene.codebase, scene.id) if name in scene.spot.line_text]
    hunks = baseline.of_source(project) if project and names else []
    return [hunk for hunk in hunks if any(_mentions(hunk, name) for name in names)]


def _mentions(hunk: Hunk, name: str) -> bool:
    return bool(
        name and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", "\n".join(hunk.removed + hunk.added), re.IGNORECASE)
    )


def _change(hunk: Hunk, spot: Spot | None, subject: str, git: Git | None) -> Change:
    """A long hunk is cut to the lines around the place, or around the name."""
    focus = (
        spot.line - hunk.line if spot else next((i for i, text in enumerate(hunk.added) if subject in text.lower()), 0)
    )
    start = max(min(focus - 1, len(hunk.added) - _HUNK_LINES), 0)
    gone = max(
        min(
            next((i for i, text in enumerate(hunk.removed) if subject in text.lower()), 0),
            len(hunk.removed) - _HUNK_LINES,
        ),
        0,
    )
    removed, added = hunk.removed[gone : gone + _HUNK_LINES], hunk.added[start : start + _HUNK_LINES]
    lines = [
        f"{sign} {shorten(redact(text), 300)}"
        for sign, texts in (("-", removed), ("+", added))
        for text in texts
        if text.strip()
    ]
    line, source = hunk.line + start, hunk.source
    commit = None
    if git and not source.outdated and lines:
        written = line + max(min(focus - start, len(added) - 1), 0) if added else None
        commit = git.commit_of(source.file, written, max(removed, key=len, default="").strip())
    return Change(file=source.file, line=line if source.first_line else None, diff="\n".join(lines), commit=commit)


def _pull_request_verdict(trail: Trail, change: Change | None, involved: list[str], git: Git | None) -> Blame | None:
    if not git or not git.pull_request_base:
        return None
    scene, under_review = trail.scene, git.changed_since(git.pull_request_base)
    if change and change.file in under_review and not _on_base_branch(change, git, git.pull_request_base):
        return "to-blame"
    nodes = filter(None, map(scene.codebase.node, involved))
    files = {file for node in nodes for file in (node.file, node.yaml_file)} | {
        "dbt_project.yml",
        scene.spot and scene.spot.file,
    }
    untouched = scene.node and scene.cause.entry.group != "project" and not files & under_review
    return "not-to-blame" if untouched or (change and change.diff) else "unclear"


def _on_base_branch(change: Change, git: Git, base: str) -> bool:
    """The pull request touches the file, but this hunk was merged before it."""
    before = {line.strip() for line in git.text_at(base, change.file or "").split("\n")}
    lines = [(line[0], line[1:].strip()) for line in change.diff.split("\n") if line]
    return bool(lines and change.line) and all((text in before) == (sign == "+") for sign, text in lines)
