"""What a command has to select so that it rebuilds from some nodes down, within what the user selected."""

from functools import cached_property
from pathlib import PurePosixPath

from dbt_why.explain.relations import Relations
from dbt_why.explain.rerun.command import original_verb, selector
from dbt_why.explain.rerun.stages import keeps_state
from dbt_why.explain.rerun.starts import RUNNABLE
from dbt_why.runs.artifacts.manifest import Manifest
from dbt_why.runs.run import FAILED, Run, kind_of

KINDS_OF = {"run": {"model"}, "test": {"test", "unit_test"}, "seed": {"seed"}, "snapshot": {"snapshot"}}
UNDONE = FAILED | {"skipped"}
_CHANGED_BY_THE_FIX = ("state:", "result:", "source_status:")


def selector_in(manifest: Manifest | None, unique_id: str) -> str:
    """A node that is named like a folder or package is selected by its file."""
    name = selector(unique_id)
    node = manifest.get(unique_id) if manifest and name in manifest.folder_names else None
    return f"file:{PurePosixPath(node.file).name}" if node and node.file else name


class Selection:
    def __init__(self, starts: list[str], run: Run, manifest: Manifest, relations: Relations) -> None:
        self._run, self._manifest, self._relations = run, manifest, relations
        self._options, self._statuses = run.invocation.options, run.statuses
        self._original_verb = original_verb(run.invocation)
        self.undone = [i for i, status in run.statuses.items() if status in UNDONE and kind_of(i) in RUNNABLE]
        below = set(manifest.descendants(*starts))
        self.starts = list(dict.fromkeys([*starts, *(i for i in self.undone if i not in below)]))
        if len(self.starts) > len(starts):
            below = set(manifest.descendants(*self.starts))
        self.roots = [start for start in self.starts if start not in below]
        self.everything = manifest.without_ephemeral(i for i in (*self.roots, *sorted(below)) if kind_of(i) in RUNNABLE)
        """The roots and all below them, selected or not."""

    @cached_property
    def verb(self) -> str:
        verb = self._original_verb
        return verb if verb in KINDS_OF and set(map(kind_of, self.starts)) <= KINDS_OF[verb] else "build"

    @cached_property
    def selected(self) -> list[str]:
        return [unique_id for unique_id in self.everything if unique_id in self._statuses]

    @cached_property
    def added(self) -> list[str]:
        """The nodes that the original command left out and that the selected ones need rebuilt."""
        needed = {*self.roots, *self._manifest.ancestors(*self.selected)}
        added = [i for i in self.everything if i not in self._statuses and i in needed]
        views = [i for i in self._relations.views_on(added) if i not in self._statuses] if added else []
        return list(dict.fromkeys([*added, *views]))

    @property
    def depends_on_the_fix(self) -> bool:
        """Whether the original terms select other nodes once the code is mended."""
        return any(word in term for term in self._options.get("select", []) for word in _CHANGED_BY_THE_FIX)

    @property
    def would_refresh_more(self) -> bool:
        """Whether one command could fully refresh a node that the original command did not."""
        if "full_refresh" not in self._options:
            return False
        narrowed = "select" in self._options or "selector" in self._options or self._manifest.has_default_selector
        same_scope = not narrowed and self.verb == self._original_verb and self._run.invocation.command != "retry"
        # In the same scope, what the run lacks was excluded, and stays so unless the fix needs it.
        if same_scope and not ("exclude" in self._options and self.added):
            return False
        return any(keeps_state(self._manifest, i) for i in self.everything if i not in self._statuses)

    def terms(self) -> tuple[list[str], list[str]]:
        """What to select and to exclude: `root+`, kept within what the original command selected."""
        plus = [self._name(root) + ("+" if self._manifest.children(root) else "") for root in self.roots]
        excluded, kinds = self._options.get("exclude", []), KINDS_OF.get(self._original_verb or "", RUNNABLE)
        reaches_further = any(i not in self._statuses and kind_of(i) in kinds for i in self.everything)
        if not reaches_further or (self._original_verb == "test" and self.verb == "build"):
            return plus, excluded
        added = list(map(self._name, self.added))
        if excluded and added:  # the original --exclude may cover the very node that needs the rebuild
            return [*added, *self._by_name()], []
        if "select" not in self._options and "selector" not in self._options:
            return plus, excluded
        by_term, by_name = self._by_term(plus), self._by_name()
        return [*added, *(by_term if 0 < len(by_term) < len(by_name) else by_name)], excluded

    def _by_name(self) -> list[str]:
        roots = set(self.roots)
        return [self._name(i) for i in self.selected if self.verb != "build" or "test" not in kind_of(i) or i in roots]

    def _by_term(self, plus: list[str]) -> list[str]:
        # A retry's terms are those of the command before it, which selected more.
        if self._run.invocation.command == "retry" or self.depends_on_the_fix:
            return []
        return [f"{root},{term}" for root in plus for term in self._options.get("select", [])]

    def _name(self, unique_id: str) -> str:
        return selector_in(self._manifest, unique_id)
