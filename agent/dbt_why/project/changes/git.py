"""What git knows about the project's last change. Every command only reads."""

import os
import re
import subprocess
from functools import cached_property
from pathlib import Path

from dbt_why.base.text import decode
from dbt_why.runs.sources.files import RunFiles

_BASE_VARIABLES = (
    "GITHUB_BASE_REF",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
    "SYSTEM_PULLREQUEST_TARGETBRANCH",
    "BITBUCKET_PR_DESTINATION_BRANCH",
)
_CODE = (".sql", ".yml", ".yaml", ".py", ".csv")
_SECONDS = 5
_ALWAYS_ANSWER = ("diff", "ls-files", "rev-parse")
"""The other commands also exit with an error for a file, branch or commit that does not exist."""


class Git:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.problems: list[str] = []
        """Why git could not be asked. Once there is one, its answers are empty and show nothing."""

    @classmethod
    def of(cls, files: RunFiles) -> "Git | None":
        """Only a repository that tracks this project."""
        if not files.root or not files.in_place:
            return None
        git, root = cls(files.root), files.root
        inside = any((folder / ".git").exists() for folder in (root, *root.parents))
        if not inside:
            return None
        git._run("rev-parse", "--git-dir")
        return git if git._run("ls-tree", "--name-only", "HEAD", "dbt_project.yml") or git.problems else None

    @cached_property
    def pull_request_base(self) -> str | None:
        branch = next(filter(None, map(os.environ.get, _BASE_VARIABLES)), "").removeprefix("refs/heads/")
        return self._fork_from(f"origin/{branch}", branch) if branch else None

    @cached_property
    def base(self) -> tuple[str, str] | None:
        """The commit that best stands for the last good run, and words for it."""
        if self.pull_request_base:
            return self.pull_request_base, "in this pull request"
        head = self._run("rev-parse", "HEAD").strip()
        if self.changed_since(head):
            return head, "since the last commit"
        fork = self._fork_from("origin/HEAD", "origin/main", "origin/master", "main", "master")
        if fork and fork != head:
            return fork, "on this branch"
        # Other projects can share the repository, so the last commit is the last one that touched this folder.
        commits = self._run("log", "-2", "--first-parent", "--format=%H", "--", ".").split()
        return (commits[1], "in the last commit") if len(commits) == 2 else None

    def changed_since(self, commit: str) -> set[str]:
        tracked = self._run(
            "diff", "--no-ext-diff", "--no-renames", "--name-only", "--relative", "-z", commit, "--", "."
        )
        untracked = self._run(
            "ls-files",
            "--others",
            "--exclude-standard",
            "--exclude=target",
            "--exclude=.*",
            "--exclude=dbt_packages",
            "-z",
        )
        return {name for name in f"{tracked}\n{untracked}".split("\n") if name.endswith(_CODE)}

    def text_at(self, commit: str, file: str) -> str:
        """Empty for a file that did not exist yet."""
        return self._run("cat-file", "blob", f"{commit}:./{file}")

    def commit_of(self, file: str, line: int | None, removed: str = "") -> str | None:
        """The commit that wrote a line, or that took out a text. None for an edit that is not committed."""
        if line:
            blamed = self._run("blame", "--no-textconv", "--porcelain", f"-L{line},{line}", "--", file)
            summary = re.search(r"^summary (.*)", blamed, re.MULTILINE)
            return f"{blamed[:7]} {summary[1]}" if summary and blamed[:7].strip("0") else None
        if removed in self.text_at("HEAD", file):
            return None
        return self._run("log", "-1", "--no-textconv", "--format=%h %s", f"-S{removed}", "--", file).strip() or None

    def _fork_from(self, *branches: str) -> str | None:
        return next(filter(None, (self._run("merge-base", "HEAD", "--", name).strip() for name in branches)), None)

    def _run(self, *arguments: str) -> str:
        """What the command prints. Empty where git says no, as for a file that a commit lacks."""
        if self.problems:
            return ""
        command = ["git", "--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false", *arguments]
        # In a partial clone, git would otherwise fetch what it lacks.
        environment = os.environ | {"GIT_NO_LAZY_FETCH": "1", "GIT_TERMINAL_PROMPT": "0"}
        try:
            done = subprocess.run(
                command,
                cwd=self._root,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return self._could_not_look(f"git {arguments[0]} took over {_SECONDS} seconds")
        except (OSError, ValueError) as error:
            return self._could_not_look(f"git did not start ({error})")
        if done.returncode and arguments[0] in _ALWAYS_ANSWER:
            return self._could_not_look(decode(done.stderr).strip().partition("\n")[0] or "git failed")
        if done.returncode:
            return ""
        return decode(done.stdout.replace(b"\0", b"\n") if "-z" in arguments else done.stdout)

    def _could_not_look(self, reason: str) -> str:
        self.problems.append(f"could not look at what changed in git: {reason}; pass --state")
        return ""
