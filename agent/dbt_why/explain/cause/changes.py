"""Of all that changed, the one hunk that bears on a failure."""

import re

from dbt_why.base.redact import redact
from dbt_why.base.text import listed, shorten
from dbt_why.explain.cause.explanation import Explanation
from dbt_why.project.changes.baseline import Baseline, Hunk
from dbt_why.project.changes.git import Git
from dbt_why.project.code import jinja
from dbt_why.project.code.codebase import Codebase
from dbt_why.project.code.source import Spot
from dbt_why.report import Blame, Change, Changes
from dbt_why.runs.run import name_of

_HUNK_LINES = 6
_MAX_UPSTREAM = 2000


def what_changed(explanation: Explanation, baseline: Baseline | None, git: Git | None) -> Changes | None:
    clues = explanation.clues
    if not baseline or not (clues.id or clues.spot) or clues.entry.trace == "stop":
        return None
    involved = _involved(clues.codebase, clues.id) if clues.id else []
    changed = [unique_id for unique_id in involved if baseline.changed(unique_id)]
    change = _bearing(explanation, baseline, git)
    summary = f"changed {baseline.since}" if change else _untied(explanation, baseline, involved, changed)
    verdict = _pull_request_verdict(explanation, change, involved, git)
    return Changes(summary=summary, nodes=changed, bearing=change, pull_request=verdict) if summary or verdict else None


def _untied(explanation: Explanation, baseline: Baseline, involved: list[str], changed: list[str]) -> str:
    """What to say where no hunk bears on the failure."""
    clues = explanation.clues
    if changed:
        hunks = baseline.hunks(changed[0])
        names = listed([name_of(unique_id) for unique_id in changed])
        if len(changed) == len(hunks) == 1 and hunks[0].source.first_line:
            names += f" ({hunks[0].source.file}:{hunks[0].line})"
        summary = f"{names} changed {baseline.since}, but no changed line is tied to this failure"
    elif baseline.is_last_good_run and (var := _var_in_play(explanation, baseline, involved)):
        summary = f"no model or macro changed {baseline.since}, but {var} compiles differently: check its vars"
    elif baseline.is_last_good_run and clues.node and clues.codebase.manifest_is_own and _is_comparable(explanation):
        summary = f"no code changed {baseline.since} in {clues.name} or upstream"
        summary += ", which points at the data or the warehouse"
    else:
        summary = ""
    return summary


def _is_comparable(explanation: Explanation) -> bool:
    """A manifest does not hold the project's YAML, its vars or its flags, which can be what changed."""
    spot = explanation.clues.spot
    in_yaml = spot is not None and spot.file.endswith((".yml", ".yaml")) and not explanation.clues.failed.returned_rows
    blamed = explanation.culprit and explanation.clues.entry.group != "data"
    return explanation.clues.entry.group != "project" and not in_yaml and not explanation.unbuilt and not blamed


def _vars_of(codebase: Codebase, unique_id: str) -> list[str]:
    sources = filter(None, map(codebase.source, [unique_id, *codebase.macros_used(unique_id)]))
    return [name for source in sources for call in jinja.calls(source, "var", "env_var") for name in call.arguments[:1]]


def _var_in_play(explanation: Explanation, baseline: Baseline, involved: list[str]) -> str | None:
    """The name of a node that reads a var and whose SQL is not what it was."""
    codebase = explanation.clues.codebase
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


def _bearing(explanation: Explanation, baseline: Baseline, git: Git | None) -> Change | None:
    clues = explanation.clues
    of_culprit = baseline.hunks(explanation.culprit) if explanation.culprit else []
    own = baseline.hunks(clues.id) if clues.id else []
    spots = [spot for spot in (explanation.culprit_spot, clues.spot, clues.spot and clues.spot.called_from) if spot]
    is_syntax = clues.entry.locate in ("token", "jinja-line", "ungrouped-column")
    choices = [
        *(
            (hunk, spot)
            for spot in spots
            for hunk in baseline.of_source(spot.source)
            if hunk.covers(spot, slack=is_syntax)
        ),
        *((hunk, None) for hunk in (*of_culprit, *own) if _mentions(hunk, explanation.subject)),
        *((hunk, None) for hunk in of_culprit if len(of_culprit) == 1),
        *((hunk, None) for hunk in own if len(own) == 1 and is_syntax),
        *((hunk, None) for hunk in _changed_vars(explanation, baseline)),
    ]
    if choices:
        return _change(*choices[0], explanation.subject, git)
    return _config_or_seed(explanation, baseline)


def _config_or_seed(explanation: Explanation, baseline: Baseline) -> Change | None:
    clues = explanation.clues
    for unique_id in filter(None, (explanation.culprit, clues.id)):
        settings = baseline.config_changes(unique_id)
        keys = [
            k
            for k, pair in settings.items()
            if unique_id == explanation.culprit or (explanation.subject and explanation.subject in str(pair).lower())
        ]
        node = clues.codebase.node(unique_id)
        if keys and node:
            diff = [
                f"{sign} {key}: {value}"
                for key in keys
                for sign, value in zip("-+", settings[key], strict=True)
                if value is not None
            ]
            return Change(
                file=clues.spot.file if clues.spot and unique_id == clues.id else node.file, diff="\n".join(diff)
            )
        spot = explanation.culprit_spot if unique_id == explanation.culprit else clues.spot
        if (
            node
            and node.resource_type == "seed"
            and (spot or unique_id == explanation.culprit)
            and baseline.changed(unique_id)
        ):
            return Change(file=node.file, line=spot.line if spot else None, diff="")
    return None


def _changed_vars(explanation: Explanation, baseline: Baseline) -> list[Hunk]:
    """Edits in dbt_project.yml to a var that the culprit, or the failing line, reads."""
    clues = explanation.clues
    project = clues.codebase.file("dbt_project.yml")
    names = _vars_of(clues.codebase, explanation.culprit) if explanation.culprit else []
    if clues.id and clues.spot and "var(" in clues.spot.line_text:
        names += [name for name in _vars_of(clues.codebase, clues.id) if name in clues.spot.line_text]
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


def _pull_request_verdict(
    explanation: Explanation, change: Change | None, involved: list[str], git: Git | None
) -> Blame | None:
    if not git or not git.pull_request_base:
        return None
    clues, under_review = explanation.clues, git.changed_since(git.pull_request_base)
    if change and change.file in under_review and not _on_base_branch(change, git, git.pull_request_base):
        return "to-blame"
    nodes = filter(None, map(clues.codebase.node, involved))
    files = {file for node in nodes for file in (node.file, node.yaml_file)} | {
        "dbt_project.yml",
        clues.spot and clues.spot.file,
    }
    untouched = clues.node and clues.entry.group != "project" and not files & under_review
    return "not-to-blame" if untouched or (change and change.diff) else "unclear"


def _on_base_branch(change: Change, git: Git, base: str) -> bool:
    """The pull request touches the file, but this hunk was merged before it."""
    before = {line.strip() for line in git.text_at(base, change.file or "").split("\n")}
    lines = [(line[0], line[1:].strip()) for line in change.diff.split("\n") if line]
    return bool(lines and change.line) and all((text in before) == (sign == "+") for sign, text in lines)
