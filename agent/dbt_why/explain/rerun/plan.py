"""The smallest command that rebuilds everything that is needed after the fix."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import PurePosixPath

from dbt_why.base import wordings
from dbt_why.base.text import listed
from dbt_why.explain.cause.explanation import Explanation
from dbt_why.explain.impact import tested_models
from dbt_why.explain.relations import Relations
from dbt_why.explain.rerun.appends import loaded_already, possibly_loaded
from dbt_why.explain.rerun.command import SUPPLIED, original_verb, selector, spell, spell_without_refresh
from dbt_why.explain.rerun.stages import keeps_state, stages
from dbt_why.project.code.codebase import Codebase
from dbt_why.report import Restart
from dbt_why.runs.artifacts.batches import event_time
from dbt_why.runs.artifacts.manifest import Manifest, reach
from dbt_why.runs.artifacts.options import WORKING_COMMANDS
from dbt_why.runs.log.past import Before
from dbt_why.runs.run import FAILED, PASSED, Outcome, Run, kind_of, name_of

_KINDS_OF = {"run": {"model"}, "test": {"test", "unit_test"}, "seed": {"seed"}, "snapshot": {"snapshot"}}
_RUNNABLE = ("model", "seed", "snapshot", "test", "unit_test", "function")
_UNDONE = FAILED | {"skipped"}
_MAX_SELECTORS = 25
_CHANGED_BY_THE_FIX = ("state:", "result:", "source_status:")
_REFRESH = "drops and rebuilds the table, so rows that its sources no longer hold are lost"


@dataclass
class Rerun:
    command: str | None = None
    notes: list[str] = field(default_factory=list)
    restart: Restart = field(default_factory=Restart)


def plan_rerun(run: Run, codebase: Codebase, explanations: list[Explanation], before: Before) -> Rerun:
    return _Planner(run, codebase, explanations, Relations(codebase, before)).plan()


class _Planner:
    def __init__(self, run: Run, codebase: Codebase, explanations: list[Explanation], relations: Relations) -> None:
        self._relations = relations
        self._run, self._codebase, self._explanations, self._statuses = run, codebase, explanations, run.statuses
        self._invocation, self._options, self._manifest = run.invocation, run.invocation.options, codebase.manifest
        self._verb = original_verb(run.invocation)
        self._unbuilt = [unique_id for explanation in explanations for unique_id in explanation.unbuilt]
        self._macros_seen: set[str] = set()
        self._notes: list[str] = []
        self._restart = Restart()

    def plan(self) -> Rerun:
        traits = {trait for explanation in self._explanations for trait in explanation.clues.entry.traits}
        if "command" in traits or wordings.find("cause.wrong_command", self._explanations[0].clues.raw_message):
            return Rerun()
        if (command := self._command()) is None:
            return Rerun(None, self._notes, self._restart)
        notes = [*self._notes, *self._caveats(command)]
        needs_packages = "packages" in traits and self._verb != "deps"
        return Rerun(f"dbt deps && {command}" if needs_packages else command, notes, self._restart)

    def _command(self) -> str | None:
        outcomes = [explanation.clues.failed.outcome for explanation in self._explanations]
        if self._verb == "source freshness" or all(outcome.kind == "source" for outcome in outcomes):
            select = [f"source:{o.name}" for o in outcomes if o.name and "." in o.name][:_MAX_SELECTORS]
            return spell(self._invocation, "source freshness", select if len(select) == len(outcomes) else [], [])
        if self._only_nodes_failed(outcomes) and self._verb in (None, "build", *_KINDS_OF):
            return self._from_nodes()
        if not self._verb:
            return None
        command = self._whole()
        if not self._run.results_file and self._verb in WORKING_COMMANDS and not self._run.files.console:
            self._restart.has_no_results = True
            self._notes.append("not dbt retry: this run recorded no results, so it would act on an older run or none")
        return command

    def _only_nodes_failed(self, outcomes: list[Outcome]) -> bool:
        """False where dbt itself stopped: before it ran a node, in a hook, or by a kill."""
        began = not PASSED.isdisjoint(self._statuses.values()) or any(o.context or o.queries for o in outcomes)
        stopped_early = not self._run.results_file and not began and self._verb is not None
        return not stopped_early and all(o.name and o.kind != "operation" and not o.reading for o in outcomes)

    def _caveats(self, command: str) -> Iterator[str]:
        if secrets := list(dict.fromkeys(SUPPLIED.findall(command))):
            yield f"secrets are left out, and the command stops until you set {listed(secrets, 10)}"
        if not self._options and self._run.files.console:
            yield "the output does not show the original command: add its --vars and other flags"
        if not self._invocation.target and "invocation_command" not in self._options:
            yield "the run does not name its target: add --target"
        if "--full-refresh" in command:
            yield f"--full-refresh is kept from the original command; for an incremental model it {_REFRESH}"

    def _selector(self, unique_id: str) -> str:
        """A node that is named like a folder or package is selected by its file."""
        name, manifest = selector(unique_id), self._manifest
        node = manifest.get(unique_id) if manifest and name in manifest.folder_names else None
        return f"file:{PurePosixPath(node.file).name}" if node and node.file else name

    def _whole(self) -> str | None:
        """The original command again, without the models that it would load twice."""
        assert self._verb
        appenders = self._appenders(list(self._statuses))
        exclude = [*self._options.get("exclude", []), *map(self._selector, appenders)]
        extra = ["--selector", str(self._options["selector"])] if "selector" in self._options else []
        if extra and appenders:
            self._notes.append(
                "dbt ignores --exclude beside --selector: exclude them in the selector, and run it again"
            )
            return None
        return spell(self._invocation, self._verb, self._options.get("select", []), exclude, extra)

    def _from_nodes(self) -> str | None:
        manifest = self._manifest
        if not manifest or not all(explanation.clues.node for explanation in self._explanations):
            return self._without_graph()
        starts = list(
            dict.fromkeys(start for explanation in self._explanations for start in self._starts(explanation, manifest))
        )
        below = set(manifest.descendants(*starts))
        left = [i for i, s in self._statuses.items() if s in _UNDONE and kind_of(i) in _RUNNABLE]
        if apart := [unique_id for unique_id in left if unique_id not in below]:
            starts = list(dict.fromkeys([*starts, *apart]))
            below = set(manifest.descendants(*starts))
        roots = [start for start in starts if start not in below]
        everything = manifest.without_ephemeral([i for i in (*roots, *sorted(below)) if kind_of(i) in _RUNNABLE])
        verb = (
            self._verb if self._verb in _KINDS_OF and {kind_of(i) for i in starts} <= _KINDS_OF[self._verb] else "build"
        )
        if self._would_refresh_more(roots, everything, verb, manifest):
            self._advise(starts, manifest)
            return self._in_stages(roots, everything, verb, manifest)
        select, exclude = self._selection(roots, everything, verb, manifest)
        if (
            len(select) > _MAX_SELECTORS
            and self._verb == verb
            and not self._unbuilt
            and "selector" not in self._options
            and not any(word in str(self._options.get("select")) for word in _CHANGED_BY_THE_FIX)
        ):
            return self._whole()
        appenders = self._appenders(everything) if verb in ("build", "run") else []
        exclude = [*exclude, *map(self._selector, appenders)]
        self._advise(starts, manifest)
        command = spell(self._invocation, verb, select, exclude, self._batch_range(everything))
        tests = [i for i in left if kind_of(i) == "test" and (p := set(manifest.parents(i))) and p <= set(appenders)]
        return self._after_its_tests(command, list(map(self._selector, tests)))

    def _would_refresh_more(self, roots: list[str], everything: list[str], verb: str, manifest: Manifest) -> bool:
        """Whether one command could fully refresh a node that the original command did not."""
        if "full_refresh" not in self._options:
            return False
        narrowed = any(name in self._options for name in ("select", "selector")) or manifest.has_default_selector
        if narrowed or verb != self._verb or self._invocation.command == "retry":
            built = everything
        else:  # what else is missing from the run was excluded, and stays so unless the fix needs it
            built = everything if self._added(roots, everything, manifest) and "exclude" in self._options else []
        return any(keeps_state(manifest, i) for i in built if i not in self._statuses)

    def _in_stages(self, roots: list[str], everything: list[str], verb: str, manifest: Manifest) -> str:
        """Name each node, and give --full-refresh only to those that the original command gave it to."""
        wanted = {*self._added(roots, everything, manifest), *(i for i in everything if i in self._statuses)}
        ids = [i for i in dict.fromkeys([*everything, *sorted(wanted)]) if i in wanted]
        loaded = set(self._appenders(ids))
        steps = stages(manifest, [i for i in ids if i not in loaded], self._statuses)
        commands = []
        for stage in steps:
            # Every test is named where there are several stages, so that none runs before all its parents have.
            nodes = [i for i in stage.nodes if len(steps) > 1 or "test" not in kind_of(i) or i in roots]
            select = list(map(self._selector, nodes))
            has_tests = verb == "build" and any("test" in kind_of(i) for i in everything)
            extra = ["--indirect-selection", "cautious"] if has_tests and stage is not steps[-1] else []
            if stage.refreshes:
                commands.append(spell(self._invocation, verb, select, [], extra))
            else:
                commands.append(spell_without_refresh(self._invocation, verb, select, extra))
        return " && ".join(commands)

    def _added(self, roots: list[str], everything: list[str], manifest: Manifest) -> list[str]:
        """The nodes that the original command left out and that the selected ones need rebuilt."""
        needed = {*roots, *manifest.ancestors(*(i for i in everything if i in self._statuses))}
        added = [i for i in everything if i not in self._statuses and i in needed]
        views = [i for i in self._relations.views_on(added) if i not in self._statuses] if added else []
        return list(dict.fromkeys([*added, *views]))

    def _starts(self, explanation: Explanation, manifest: Manifest) -> list[str]:
        """The nodes that the fix can change."""
        clues = explanation.clues
        assert clues.node
        starts = [clues.node.unique_id, *explanation.unbuilt]
        # A generic test's name is made from its YAML, so a fix there renames it. Its model still selects it.
        renamed = clues.node.test_name and clues.entry.group != "warehouse"
        if clues.failed.returned_rows or renamed or clues.entry.trace == "test":
            starts += [model.unique_id for model in tested_models(self._codebase, clues.node)]
        if clues.entry.breaks == "membership" and not explanation.culprit:  # the fix can be on either side
            starts += clues.node.parents
        if "unbuilt" in clues.entry.traits:
            starts += reach(explanation.unbuilt, self._missing_parents) if "defer" not in self._options else []
        if explanation.culprit and kind_of(explanation.culprit) == "macro":
            starts += self._users_of(explanation.culprit)
        elif explanation.culprit and manifest.get(explanation.culprit):
            starts.append(explanation.culprit)
        return [start for start in starts if kind_of(start) in _RUNNABLE]

    def _missing_parents(self, unique_id: str) -> list[str]:
        parents = self._manifest.parents(unique_id) if self._manifest else []
        # If what the log shows as built is gone, something else dropped it, and may have dropped more.
        trusted = not any(map(self._relations.exists, self._unbuilt[:1]))
        return [
            i for i in parents if self._statuses.get(i) not in PASSED and not (trusted and self._relations.exists(i))
        ]

    def _users_of(self, macro: str) -> list[str]:
        """Given once, however many failures lead to the macro."""
        if macro in self._macros_seen:
            return []
        self._macros_seen.add(macro)
        return self._manifest.calling(macro, self._statuses) if self._manifest else []

    def _selection(
        self, roots: list[str], everything: list[str], verb: str, manifest: Manifest
    ) -> tuple[list[str], list[str]]:
        """What to select and to exclude: `root+`, kept within what the original command selected."""
        plus = [self._selector(root) + "+" * bool(manifest.children(root)) for root in roots]
        kinds = _KINDS_OF.get(self._verb or "", set(_RUNNABLE))
        outside = [i for i in everything if i not in self._statuses and kind_of(i) in kinds]
        terms, excluded = self._options.get("select", []), self._options.get("exclude", [])
        if not outside or (self._verb == "test" and verb == "build"):
            return plus, excluded
        wanted, rooted = [unique_id for unique_id in everything if unique_id in self._statuses], set(roots)
        between = list(map(self._selector, self._added(roots, everything, manifest)))
        lifted = bool(excluded and between)  # the original --exclude may cover the very node that needs the rebuild
        if not (terms or "selector" in self._options or lifted):
            return plus, excluded
        by_name = [self._selector(i) for i in wanted if verb != "build" or "test" not in kind_of(i) or i in rooted]
        # A retry's terms are those of the command before it, which selected more.
        stable = self._invocation.command != "retry" and not any(
            word in term for term in terms for word in _CHANGED_BY_THE_FIX
        )
        by_term = [f"{root},{term}" for root in plus for term in terms if stable and not lifted]
        return [*between, *(by_term if 0 < len(by_term) < len(by_name) else by_name)], [] if lifted else excluded

    def _appenders(self, ids: list[str]) -> list[str]:
        """Incremental models with no key that have their rows already."""
        if self._manifest:
            absent = [t for t in self._explanations if "unbuilt" in t.clues.entry.traits]
            found = loaded_already(
                self._run, self._manifest, ids, {i for explanation in absent for i in explanation.unbuilt}
            )
        else:
            found = [] if "full_refresh" in self._options else possibly_loaded(self._run)
        if found:
            self._restart.appended_again = list(map(name_of, found))
            self._notes.append(
                f"{listed(self._restart.appended_again)}: excluded, because without a unique_key "
                "a second run can append the same rows again"
            )
        return found

    def _batch_range(self, everything: list[str]) -> list[str]:
        """A plain rerun of a microbatch model loads only the latest batches, passes, and leaves the failed ones out."""
        moments = [
            m
            for explanation in self._explanations
            for batch in explanation.clues.failed.outcome.failed_batches
            for m in batch
        ]
        nodes = self._manifest.materialized_as("incremental", everything) if self._manifest and moments else ()
        others = [
            n
            for n in nodes
            if n.setting("incremental_strategy") == "microbatch" and self._statuses.get(n.unique_id) not in FAILED
        ]
        if not moments or "full_refresh" in self._options or (others and "event_time_start" in self._options):
            return []
        if others and self._invocation.finished_at:  # skipped microbatch children need the batches up to this run's
            moments.append(self._invocation.finished_at + timedelta(seconds=1))
        self._notes.append(
            "the event-time range covers the failed batches, which a plain rerun would pass without loading"
        )
        return ["--event-time-start", event_time(min(moments)), "--event-time-end", event_time(max(moments))]

    def _advise(self, starts: list[str], manifest: Manifest) -> None:
        rebuilt = [name_of(i) for i in starts if self._statuses.get(i) not in _UNDONE]
        self._restart.left_unbuilt, self._restart.has_no_results = rebuilt, not self._run.results_file
        if rebuilt:
            self._notes.append(f"not dbt retry: it would not rebuild {listed(rebuilt)}")
        elif not self._run.results_file:
            self._notes.append("not dbt retry: run_results.json is not this run's")
        for explanation in self._explanations[:20]:
            clues = explanation.clues
            assert clues.node
            holders = (
                [*filter(None, [self._codebase.node(explanation.culprit)]), *tested_models(self._codebase, clues.node)]
                if clues.failed.returned_rows
                else []
            )
            # An orphan's own row is usually sound: it is its parent that is missing.
            bad = [
                node for node in holders if clues.entry.breaks != "membership" or node.unique_id == explanation.culprit
            ]
            if kept := list(dict.fromkeys(node.name for node in bad if node.materialized == "incremental")):
                self._notes.append(
                    f"bad rows stay in the incremental {listed(kept)} until you delete them "
                    f"or run a full refresh, which {_REFRESH}"
                )
            if clues.entry.group in ("data", "test") and not explanation.culprit:
                above = manifest.nodes(manifest.ancestors(*(m.unique_id for m in holders or [clues.node])))
                if tables := [node.name for node in above if node.materialized in ("table", "incremental", "seed")]:
                    self._notes.append(
                        f"if you repair rows upstream, first rebuild the tables that hold them, among {listed(tables)}"
                    )
        self._notes = list(dict.fromkeys(self._notes))

    def _without_graph(self) -> str | None:
        tests = [explanation.clues.name for explanation in self._explanations if explanation.clues.failed.returned_rows]
        if tests:
            self._notes.append(f"with no manifest, the model that {listed(tests)} tests is not known: rebuild it first")
        if not any(status in PASSED for status in self._statuses.values()):
            self._notes.append("with no manifest, check that this runs no keyless incremental model a second time")
        narrowed = any(name in self._options for name in ("select", "selector", "full_refresh"))
        if self._verb and (narrowed or tests or len(self._explanations) > _MAX_SELECTORS):
            return self._after_its_tests(self._whole(), tests)
        select = [
            ("1+" if explanation.clues.name in tests else "")
            + f"{self._selector(explanation.clues.id or explanation.clues.name)}+"
            for explanation in self._explanations
        ]
        if len(select) > _MAX_SELECTORS:
            self._notes.append("too many nodes failed to name them: add the original command's --select, if it had one")
            select = []
        exclude = self._options.get("exclude", [])
        if tests or not select:  # the command reaches models that passed
            done = [unique_id for unique_id, status in self._statuses.items() if status in PASSED]
            exclude = [*exclude, *map(self._selector, self._appenders(done))]
        command = spell(self._invocation, self._verb or "build", select, exclude, self._batch_range([]))
        return self._after_its_tests(command, tests)

    def _after_its_tests(self, command: str | None, tests: list[str]) -> str | None:
        """Excluding a model also excludes its tests, and a failed one must pass before its children are built."""
        if not command or not tests or not self._restart.appended_again:
            return command
        return f"{spell(self._invocation, 'test', tests, [])} && {command}"
