"""What changed since the last good run: the root's own hunk, and all else that may bear on the failure."""

from dbt_why.base.redact import redact
from dbt_why.base.text import shorten
from dbt_why.explain.cause.explanation import Explanation
from dbt_why.project.changes.baseline import Baseline
from dbt_why.project.changes.edits import Written
from dbt_why.project.changes.git import Git
from dbt_why.project.changes.hunks import Hunk, words_of
from dbt_why.project.code.codebase import Codebase
from dbt_why.report import Blame, Change, Changes

_HUNK_LINES = 6
MAX_UPSTREAM = 2000
_SETTINGS = ("dbt_project.yml", "packages.yml", "package-lock.yml", "dependencies.yml")


def what_changed(found: Explanation, baseline: Baseline | None, git: Git | None) -> Changes | None:
    clues = found.clues
    if not baseline or not (clues.id or clues.spot) or clues.entry.trace == "stop":
        return None
    involved = _involved(clues.codebase, clues.id) if clues.id else []
    changed = [unique_id for unique_id in involved if baseline.changed(unique_id)]
    change = _of_root(found.written, found, git) if found.written else _at_the_failure(found, baseline, git)
    verdict = _pull_request_verdict(found, change, involved, git)
    if not (change or changed or verdict):
        return None
    summary = f"changed {baseline.since}" if change else ""
    return Changes(summary=summary, nodes=changed, bearing=change, pull_request=verdict)


def _involved(codebase: Codebase, unique_id: str) -> list[str]:
    nodes = [unique_id, *(codebase.manifest.ancestors(unique_id)[:MAX_UPSTREAM] if codebase.manifest else [])]
    return list(dict.fromkeys([*nodes, *(macro for node in nodes for macro in codebase.macros_called(node))]))


def _of_root(written: Written, found: Explanation, git: Git | None) -> Change | None:
    if written.hunk:
        return _change(written.hunk, written.spot.line if written.spot else written.hunk.line, found.subject, git)
    if not found.root or written.what == "var":  # no manifest holds its earlier value
        return None
    return Change(file=found.root.file, line=found.root.line, diff=redact(written.diff))


def _at_the_failure(found: Explanation, baseline: Baseline, git: Git | None) -> Change | None:
    """The hunk at a root that no edit of SQL made, such as one in YAML."""
    is_root = found.root is not None and found.root.standing != "unknown"
    for spot in filter(None, (found.culprit_spot, found.clues.spot) if is_root else ()):
        if hunk := next((hunk for hunk in baseline.of_source(spot.source) if hunk.covers(spot, slack=1)), None):
            return _change(hunk, spot.line, found.subject, git)
    return None


def _change(hunk: Hunk, focus: int, subject: str, git: Git | None) -> Change:
    """A long hunk is cut to the lines around the guilty one, and around the name."""
    start = _window(focus - hunk.line - 1, hunk.added)
    named = next((index for index, text in enumerate(hunk.removed) if subject in words_of(text)), 0)
    gone = _window(named, hunk.removed)
    removed, added = hunk.removed[gone : gone + _HUNK_LINES], hunk.added[start : start + _HUNK_LINES]
    signed = [*(("-", text) for text in removed), *(("+", text) for text in added)]
    lines = [f"{sign} {shorten(redact(text), 300)}" for sign, text in signed if text.strip()]
    source, commit = hunk.source, None
    if git and not source.outdated and lines:
        commit = git.commit_of(source.file, focus if added else None, max(removed, key=len, default="").strip())
    line = hunk.line + start if source.first_line else None
    return Change(file=source.file, line=line, diff="\n".join(lines), commit=commit)


def _window(first: int, lines: list[str]) -> int:
    return max(min(first, len(lines) - _HUNK_LINES), 0)


def _pull_request_verdict(
    found: Explanation, change: Change | None, involved: list[str], git: Git | None
) -> Blame | None:
    if not git or not git.pull_request_base:
        return None
    clues, under_review = found.clues, git.changed_since(git.pull_request_base)
    if git.problems:
        return "unclear"
    if change and change.file in under_review and not _on_base_branch(change, git, git.pull_request_base):
        return "to-blame"
    nodes = filter(None, map(clues.codebase.node, involved))
    files = {file for node in nodes for file in (node.file, node.yaml_file)} | {
        *_SETTINGS,
        clues.spot and clues.spot.file,
    }
    untouched = clues.node and clues.entry.group != "project" and not files & under_review
    return "not-to-blame" if untouched or (change and change.diff) else "unclear"


def _on_base_branch(change: Change, git: Git, base: str) -> bool:
    """Whether the hunk was merged before the pull request, which touches its file too."""
    before = {line.strip() for line in git.text_at(base, change.file or "").split("\n")}
    lines = [(line[0], line[1:].strip()) for line in change.diff.split("\n") if line]
    return bool(lines and change.line) and all((text in before) == (sign == "+") for sign, text in lines)
