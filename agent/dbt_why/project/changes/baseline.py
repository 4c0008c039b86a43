"""How today's code differs from an earlier run's, line by line."""

from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache

from dbt_why.project.code.codebase import Codebase
from dbt_why.project.code.source import Source, Spot
from dbt_why.project.sql.columns import Lineage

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
    def __init__(self, now: Codebase, then: Codebase, lineage: Lineage, since: str, is_last_good_run: bool) -> None:
        self._now, self.then, self.since = now, then, since
        self.is_last_good_run = is_last_good_run
        """Only then does the absence of a change show anything. A commit may never have run."""
        self.lineage = lineage
        """Of the code as it was."""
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
