"""The branch whose code a run had."""

from datetime import datetime
from pathlib import Path

from dbt_why.runs.sources.files import RunFiles

_DEFAULT = ("main", "master")
_DETACHED = "HEAD"


def branch_of(files: RunFiles, at: datetime) -> str | None:
    """The run's git branch: empty for the default one, None if it is unknown or already part of the job's name."""
    job = files.job
    if job and job.branch:
        return None
    if files.is_hosted:
        branch = files.branch or ""
    elif files.root and files.in_place:
        found = _checked_out(files.root, max(at, job.finished_at) if job and job.finished_at else at)
        if found is None:
            return None
        branch = found
    else:
        return None
    branch = branch.removeprefix("refs/heads/")
    return "" if branch in _DEFAULT else branch


def _checked_out(root: Path, at: datetime) -> str | None:
    """The ref that was checked out at that time, or None if that is not known."""
    # Git rewrites HEAD at each checkout, so one that is newer than the run says nothing about it.
    try:
        head = _head(root)
        if not head or not head.is_file() or head.stat().st_mtime > at.timestamp():
            return None
        text = head.read_text(encoding="utf-8").strip()
    except (OSError, ValueError):
        return None
    return text.removeprefix("ref: ") if text.startswith("ref: ") else _DETACHED


def _head(root: Path) -> Path | None:
    for folder in (root, *root.parents):
        git = folder / ".git"
        if git.is_dir():
            return git / "HEAD"
        if git.is_file():  # a worktree or a submodule
            return folder / git.read_text(encoding="utf-8").strip().removeprefix("gitdir: ") / "HEAD"
    return None
