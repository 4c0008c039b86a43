"""The code of the last good run, from --state, the history or else git, and how today's differs."""

from collections.abc import Callable
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path

from dbt_why.artifacts.decoding import Damaged
from dbt_why.artifacts.manifest import Manifest
from dbt_why.code.codebase import Codebase
from dbt_why.code.source import Source, Spot
from dbt_why.errors import UnusableInput
from dbt_why.history.last_good import LastGood
from dbt_why.sources.files import RunFiles
from dbt_why.sql.columns import Lineage
from dbt_why.sql.project import ProjectSql
from dbt_why.trace.git import Git

_COSMETIC = ("meta", "tags", "docs", "persist_docs", "description", "schema", "database")
_MAX_DIFF_LINES = 20_000


@dataclass(frozen=True)
class Hunk:
    source: Source
    line: int
    """Where the added lines start today, or where the removed ones stood."""
    removed: list[str]
    added: list[str]

    def covers(self, spot: Spot, slack: int = 0) -> bool:
        return spot.file == self.source.file and self.line - slack <= spot.line < self.line + len(self.added) + slack


class Baseline:
    def __init__(self, now: Codebase, then: Codebase, since: str, is_last_good_run: bool) -> None:
        self._now, self.then, self.since = now, then, since
        self.is_last_good_run = is_last_good_run
        """Only then does the absence of a change show anything. A commit may never have run."""
        self.lineage = Lineage(ProjectSql(then))
        self.hunks = cache(self._hunks)

    def of_source(self, source: Source) -> list[Hunk]:
        if source.owner and (self._now.source(source.owner) or self.then.source(source.owner)):
            return self.hunks(source.owner)
        old = self.then.file(source.file)
        return _differences(old, Source(source.file, source.text)) if old else []

    def is_new(self, spot: Spot) -> bool:
        return any(hunk.covers(spot) for hunk in self.of_source(spot.source))

    def changed(self, unique_id: str) -> bool:
        return bool(self.hunks(unique_id) or self.config_changes(unique_id)) or self._seed_changed(unique_id)

    def config_changes(self, unique_id: str) -> dict[str, tuple[object, object]]:
        """As written, so that a setting that depends on the target is no change."""
        old, new = self.then.node(unique_id), self._now.node(unique_id)
        if not old or not new or not self._now.manifest_is_own:
            return {}
        before, after = old.unrendered_config or {}, new.unrendered_config or {}
        keys = [key for key in {**before, **after} if key not in _COSMETIC and before.get(key) != after.get(key)]
        return {key: (before.get(key), after.get(key)) for key in keys}

    def _seed_changed(self, unique_id: str) -> bool:
        old, new = self.then.node(unique_id), self._now.node(unique_id)
        return unique_id.startswith("seed.") and new is not None and (not old or old.checksum != new.checksum)

    def _hunks(self, unique_id: str) -> list[Hunk]:
        old, new = self._text(self.then, unique_id), self._text(self._now, unique_id)
        if old and not new and not self._now.node(unique_id) and (file := self._now.own_text(None, old.file)):
            new = file if not unique_id.startswith("macro.") else None
        if not new or (not old and (self.then.node(unique_id) or not self.then.manifest)):
            return []
        return _differences(old or Source(new.file, ""), new)

    @staticmethod
    def _text(codebase: Codebase, unique_id: str) -> Source | None:
        is_macro = unique_id.startswith(f"macro.{codebase.project}.")
        return codebase.macro(unique_id.rpartition(".")[2]) if is_macro else codebase.source(unique_id)


def find_baselines(
    now: Codebase,
    state: Path | None,
    last_good: LastGood | None,
    git: Git | None,
    invocation_id: str | None,
    notes: list[str],
) -> Callable[[str | None], Baseline | None]:
    """The baseline of a node, or with None that of the whole run. Only the history tells nodes apart."""
    stated = _state_manifest(state, invocation_id, notes) if state else None

    @cache
    def against(manifest: Manifest | None) -> Baseline | None:
        if not manifest:
            return _from_git(now, git)
        then = Codebase(RunFiles(), manifest, True, now.project, now.adapter)
        return Baseline(now, then, "since the last good run", True)

    return cache(lambda node: against(stated or (last_good.manifest(node, now) if last_good else None)))


def _from_git(now: Codebase, git: Git | None) -> Baseline | None:
    if not git or not git.base:
        return None
    commit, since = git.base
    changed = git.changed_since(commit)

    @cache
    def read(file: str) -> str | None:
        current = now.files.read(file)
        return git.text_at(commit, file) if file in changed and current is not None else current

    return Baseline(now, Codebase(now.files, now.manifest, False, now.project, now.adapter, read), since, False)


def _state_manifest(state: Path, invocation_id: str | None, notes: list[str]) -> Manifest | None:
    path = state / "manifest.json" if state.is_dir() else state
    if not path.is_file():
        raise UnusableInput(f"{path} does not exist; give --state the folder with the last good run's manifest.json")
    try:
        manifest = Manifest.read(path)
    except Damaged as error:
        notes.append(f"{path} is damaged and was not used ({error})")
        return None
    if invocation_id and manifest.metadata.invocation_id == invocation_id:
        notes.append("--state holds this very run, so it was not used; name a copy from the last good run")
        return None
    return manifest


def _differences(old: Source, new: Source) -> list[Hunk]:
    before, after = ([line.rstrip() for line in source.body.strip().split("\n")] for source in (old, new))
    if before == after:
        return []
    first = new.spot(new.start + len(new.body) - len(new.body.lstrip()), 0).line
    if max(len(before), len(after)) > _MAX_DIFF_LINES:
        return [Hunk(new, first, [], [])]
    # Indentation alone is no change.
    matcher = SequenceMatcher(None, [line.strip() for line in before], [line.strip() for line in after])
    hunks = [Hunk(new, first + j, before[i:k], after[j:m]) for op, i, k, j, m in matcher.get_opcodes() if op != "equal"]
    return [hunk for hunk in hunks if any(line.strip() for line in (*hunk.removed, *hunk.added))]
