"""The failures of earlier invocations that no later one has put right. A green step must not hide them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile

from dbt_why.base.limits import MB
from dbt_why.base.notes import NoteTag, tagged
from dbt_why.base.text import listed
from dbt_why.runs import verdict
from dbt_why.runs.artifacts.options import WORKING_COMMANDS
from dbt_why.runs.log import logfile
from dbt_why.runs.log.events import read_events
from dbt_why.runs.log.facts import TARGET_IN_COMMENT
from dbt_why.runs.log.logfile import Slice
from dbt_why.runs.log.logged import failures_of, has_id
from dbt_why.runs.log.overlap import FINISHED, opening, with_overlaps
from dbt_why.runs.log.skim import Skimmer
from dbt_why.runs.log.transcript import Transcript, read_transcript
from dbt_why.runs.run import FAILED, PASSED, Invocation, Outcome, Run, name_of

_SUCCEEDED = re.compile(rb"Command `[\w -]+` succeeded at ")
_NARROWING = ("select", "exclude", "selector", "resource_types", "exclude_resource_types", "macro")
_PART_OF_BUILD = ("run", "test", "seed", "snapshot", "retry")
_LOOK_BACK_MB = 100
"""dbt itself keeps 60 MB."""
_SKIM_FROM = 256 * 1024
_NAMES_IN_A_NOTE = 10


@dataclass(frozen=True)
class Unrepaired:
    invocation: Invocation
    nodes: list[str]
    """Empty where the command failed as a whole."""
    has_no_end: bool

    @property
    def names(self) -> list[str]:
        return self.nodes or [f"dbt {self.invocation.command}"]

    @property
    def note(self) -> str:
        then = self.invocation
        nodes = f" on {listed(self.nodes, _NAMES_IN_A_NOTE)}" if self.nodes else ""
        target = f" in target {then.target}" if then.target else ""
        since = "or is still running" if self.has_no_end else "and no later run has put that right"
        short_id = (then.id or "")[:13]
        text = (
            f"a dbt {then.command} before this one failed{nodes}{target}, {since}; "
            f"see `dbt-why explain --invocation {short_id}`"
        )
        return tagged(text, NoteTag("standing-failure", short_id, tuple(self.names[:_NAMES_IN_A_NOTE])))


class _LoggedRun:
    """One invocation in the log, which is parsed only if it failed or may have repaired a failure."""

    def __init__(self, slices: list[Slice], overlapped: bool) -> None:
        self._slices, self._overlapped = slices, overlapped
        last = slices[-1]
        self.succeeded = not overlapped and bool(_SUCCEEDED.search(logfile.tail(last.path, last.end, last.start)))

    @cached_property
    def invocation(self) -> Invocation:
        return opening(self._slices) if self._overlapped else self._summary.invocation

    @cached_property
    def failures(self) -> list[Outcome]:
        if self.succeeded:
            return []
        if self._overlapped:  # the nodes' own records are all that can be trusted
            return [outcome for outcome in self._whole.outcomes if outcome.status in FAILED]
        if self.invocation.command not in WORKING_COMMANDS:
            return []
        return [failure for failure in failures_of(self._summary) if not verdict.is_empty_selection(failure)]

    def target_of(self, outcome: Outcome) -> str | None:
        if not self._overlapped:
            return self.invocation.target
        return next((match[1] for query in outcome.queries if (match := TARGET_IN_COMMENT.search(query.sql))), None)

    def passes(self, failure: Outcome) -> list[Outcome]:
        """Return this invocation's outcomes in which the failed node passed."""
        same = [outcome for outcome in self._passed.get(failure.name, ()) if _is_same_node(outcome, failure)]
        return same if same and (self._overlapped or self.invocation.command in WORKING_COMMANDS) else []

    def repeats(self, then: Invocation) -> bool:
        """True if it ran all that an earlier command was to run."""
        now = self.invocation
        wider = now.command == then.command or (now.command == "build" and then.command in _PART_OF_BUILD)
        return wider and _narrowing(now) in ({}, _narrowing(then)) and not self._overlapped

    @cached_property
    def _passed(self) -> dict[str | None, list[Outcome]]:
        """The outcomes that passed, by node name."""
        # By name. Where the command succeeded, every node that finished has passed.
        finished = [node for part in self._slices for node in FINISHED.findall(part.read())] if self.succeeded else []
        ids = [node.decode(errors="replace") for node in finished]
        passed = [Outcome(node, name_of(node)) for node in ids]
        by_name: dict[str | None, list[Outcome]] = {}
        for outcome in passed or (outcome for outcome in self._whole.outcomes if outcome.status in PASSED):
            by_name.setdefault(outcome.name, []).append(outcome)
        return by_name

    @cached_property
    def _whole(self) -> Transcript:
        return read_transcript(read_events(b"".join(part.read() for part in self._slices), ""))

    @cached_property
    def _summary(self) -> Transcript:
        """The transcript, which for a large invocation leaves out what stands between its first and last node."""
        if logfile.size_of(self._slices) >= _SKIM_FROM:
            data = b"".join(part.read() for part in self._slices)
            spans = Skimmer(data).frame() or []
            frame = read_transcript([event for start, end in spans for event in read_events(data[start:end], "")])
            if frame.ending.error_count is not None:
                return frame
        return self._whole


def standing_failures(run: Run) -> list[Unrepaired]:
    """Return the earlier failures that still stand, newest first, as far back as the log's files reach."""
    found: list[Unrepaired] = []
    later: list[_LoggedRun] = []
    seen: set[tuple[str | None, str | None]] = set()
    for step in _steps_back_from(run):
        left: dict[str | None, list[str]] = {}
        for failure in step.failures if later and step.failures and step.invocation.id else ():
            target = step.target_of(failure)
            key = failure.id or failure.name or f"{step.invocation.command} {_narrowing(step.invocation)}", target
            if key not in seen and not _is_gone(failure, run) and not _is_repaired(failure, step, later, run):
                left.setdefault(target, []).extend(filter(None, [failure.name]))
            seen.add(key)
        for target, nodes in left.items():
            has_no_end = all(failure.reading_kind == "killed" for failure in step.failures)
            found.append(Unrepaired(replace(step.invocation, target=target), nodes, has_no_end))
        later.append(step)
    return found


def _steps_back_from(run: Run) -> Iterator[_LoggedRun]:
    every = logfile.within_the_limit(logfile.invocations(run.files.log)) if run.files.log else iter(())
    size = 0
    for slices, overlap in dropwhile(lambda pair: not has_id(pair[0], run.invocation.id or ""), with_overlaps(every)):
        if not overlap or not overlap.only_looked:
            yield _LoggedRun(slices, bool(overlap))
        if (size := size + logfile.size_of(slices)) > _LOOK_BACK_MB * MB:
            run.notes.append(f"only the last {_LOOK_BACK_MB} MB of the log were searched for failures that still stand")
            return


def _is_repaired(failure: Outcome, step: _LoggedRun, later: list[_LoggedRun], run: Run) -> bool:
    """Whether one of the later invocations put the failure right in the same target."""
    # `later` begins with the run itself, whose outcomes are at hand.
    then, target = step.invocation, step.target_of(failure)

    def in_same_target(now: Invocation, now_target: str | None) -> bool:
        if target and now_target:
            return target == now_target
        return then.options.get("target") == now.options.get("target")

    if not failure.name or failure.kind == "operation":  # before dbt 1.9, a hook that passes says nothing
        covering = (other for other in later if other.repeats(then) or (failure.name and _ran_hooks(other)))
        return any(in_same_target(other.invocation, other.invocation.target) for other in covering)
    passed_now = any(outcome.status in PASSED and _is_same_node(outcome, failure) for outcome in run.outcomes)
    if passed_now and in_same_target(run.invocation, run.invocation.target):
        return True
    passes = ((other, outcome) for other in later[1:] for outcome in other.passes(failure))
    return any(in_same_target(other.invocation, other.target_of(outcome)) for other, outcome in passes)


def _ran_hooks(step: _LoggedRun) -> bool:
    return not step.failures and step.invocation.command in ("build", *_PART_OF_BUILD)


def _is_gone(failure: Outcome, run: Run) -> bool:
    """Whether the failed node has left the manifest."""
    # A node that was deleted, renamed or disabled can never pass.
    return bool(failure.id and run.manifest and run.manifest_is_own and not run.manifest.get(failure.id))


def _is_same_node(one: Outcome, other: Outcome) -> bool:
    return one.id == other.id if one.id and other.id else one.name == other.name


def _narrowing(invocation: Invocation) -> dict[str, object]:
    return {key: invocation.options[key] for key in _NARROWING if key in invocation.options}
