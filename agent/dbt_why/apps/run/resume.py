"""Start a retry from its own attempt's results, and check that it built what that attempt left."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from dbt_why.apps.run.command import Command
from dbt_why.errors import UnusableInput
from dbt_why.runs.run import PASSED, Run, name_of

_BUILT_KINDS = ("model", "seed", "snapshot", "test", "unit_test", "function", "source")


@dataclass(frozen=True)
class SavedResults:
    """A copy of an attempt's run_results.json, which any dbt command in the pause would replace."""

    content: bytes
    root: Path
    target: Path


@dataclass(frozen=True)
class Retry:
    command: Command
    owed: frozenset[str] = frozenset()
    """The nodes that have failed or been skipped, and have not passed since."""
    results: SavedResults | None = None

    @contextmanager
    def prepared(self) -> Iterator[Command]:
        """Yield the command to run, with --state pointing at a temporary copy of the saved results, if any."""
        # The copy goes into the target folder, since a dbt in a container may see nothing else.
        if not self.results:
            yield self.command
            return
        self.results.target.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix="dbt-why-", dir=self.results.target, ignore_cleanup_errors=True) as folder:
            Path(folder).chmod(self.results.target.stat().st_mode)
            Path(folder, "run_results.json").write_bytes(self.results.content)
            state = os.path.relpath(folder, self.results.root)  # dbt counts --state from the project
            yield Command(self.command.launcher, (*self.command.arguments, "--state", state))


def saved_results(run: Run, state: str | None = None) -> SavedResults:
    """The run's own results. Where it wrote none, those that it started from, in `state` or the target folder."""
    root, target = run.files.root, run.files.target
    assert root and target
    folder = root / state if state and not run.results_file else target
    content = (folder / "run_results.json").read_bytes()
    if run.results_file and str(run.invocation.id).encode() not in content:
        raise UnusableInput("another dbt command has replaced this attempt's results")
    return SavedResults(content, root, target)


def unfinished(run: Run) -> frozenset[str]:
    ids = [o.id for o in run.outcomes if o.id and o.kind in _BUILT_KINDS and o.status not in PASSED]
    ephemeral = run.manifest.materialized_as("ephemeral", ids) if run.manifest else []
    return frozenset(ids) - {node.unique_id for node in ephemeral}


def still_owed(owed: frozenset[str], run: Run | None) -> frozenset[str]:
    return owed - {outcome.id for outcome in (run.outcomes if run else []) if outcome.status in PASSED}


def selectors(run: Run, ids: frozenset[str]) -> list[str]:
    """A dbt selector for each node that selects only that node."""
    # A name alone would also select a folder, a package or another version of that name.
    found = []
    for unique_id in sorted(ids):
        kind, package = unique_id.split(".")[:2]
        node = run.manifest.get(unique_id) if run.manifest else None
        parts = [f"fqn:{node.name if node else name_of(unique_id)}", f"resource_type:{kind}", f"package:{package}"]
        if node and node.file and kind in ("model", "seed") and not set(" ,") & set(file := Path(node.file).name):
            parts.append(f"file:{file}")
        found.append(",".join(parts))
    return found
