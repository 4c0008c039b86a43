"""Choose the invocation that the user means, and the results that belong to it."""

from functools import cache
from pathlib import Path, PurePosixPath

from dbt_why.errors import UnusableInput
from dbt_why.runs import verdict
from dbt_why.runs.artifacts.decoding import tolerant
from dbt_why.runs.artifacts.node import project_path
from dbt_why.runs.artifacts.options import WORKING_COMMANDS
from dbt_why.runs.artifacts.results import Results, read_results
from dbt_why.runs.log import logged as log_reader
from dbt_why.runs.log.logged import Logged
from dbt_why.runs.log.transcript import Transcript
from dbt_why.runs.run import FAILED, Invocation
from dbt_why.runs.sources.files import RunFiles
from dbt_why.runs.sources.folder import RESULT_FILES

_CLOSING_SECONDS = 120
"""How long dbt may log on after it has stamped its results."""


class Chooser:
    def __init__(self, files: RunFiles, notes: list[str]) -> None:
        self._files, self._notes = files, notes
        self._read = cache(lambda path: read_results(path, files.name(path)))

    def choose(self, wanted: str | None) -> tuple[Logged | None, Results | None]:
        files, notes = self._files, self._notes
        if files.results and not wanted and (named := self._results([files.results], notes)):
            return self._for_named(files.results, named[0])
        logged = self._with_id(wanted) if wanted else self._last()
        if logged and logged.overlap and not wanted:
            return logged, None
        if files.log and not logged and not wanted and not notes:
            notes.append(f"{files.name(files.log)} holds no dbt run")
        return self._with_results(logged, wanted)

    def _with_results(self, logged: Logged | None, wanted: str | None) -> tuple[Logged | None, Results | None]:
        """Pair the log's invocation with a results file from its target folder."""
        files, notes = self._files, self._notes
        if logged:
            files.target = self._target_of(logged.transcript.invocation)
        paths = [files.target / name for name in RESULT_FILES] if files.target else []
        found = self._results([path for path in paths if path != files.results or wanted], notes)
        transcript = logged.transcript if logged else None
        own = next((results for results in found if _belong(results, transcript, wanted)), None)
        if wanted and not (logged or own):
            raise UnusableInput(f"no invocation starts with {wanted}; ids stand in the lines of === in dbt.log")
        newest = max(found, key=lambda results: str(results.invocation.finished_at or ""), default=None)
        return self._reconciled(logged, own, newest, wanted)

    def _reconciled(
        self, logged: Logged | None, own: Results | None, newest: Results | None, wanted: str | None
    ) -> tuple[Logged | None, Results | None]:
        """Choose between the log's invocation, with its `own` results, and the `newest` results."""
        if logged and not self._files.is_hosted:
            if logged.transcript.is_terse and not logged.transcript.invocation.id:
                return self._for_terse(logged, newest)
            if logged.transcript.is_scrap and not own:
                return self._for_scrap(logged, newest)
        if wanted or not newest:
            return logged, own
        return self._later_of(logged, own, newest)

    def _later_of(
        self, logged: Logged | None, own: Results | None, newest: Results
    ) -> tuple[Logged | None, Results | None]:
        """Return the later of the log's invocation and that of the newest results, and note the file left out."""
        files, notes = self._files, self._notes
        if logged and not logged.transcript.invocation.id and self._is_same_step(logged, newest):
            return logged, newest
        if logged and (own is newest or not self._log_is_behind(logged, newest)):
            if not own:
                notes.append(f"{newest.name} is from another invocation and was not used")
            return logged, own
        if logged:
            notes.append(f"{logged.files[-1]} does not hold this invocation and was not used")
        if (folder := self._named_folder(newest.invocation, "log_path")) and (folder / "dbt.log").is_file():
            files.log = folder / "dbt.log"
        return self._with_id(newest.invocation.id), newest

    def results_with_id(self, invocation_id: str | None) -> Results | None:
        target = self._files.target
        found = self._results([target / name for name in RESULT_FILES] if target else [], [])
        return next((results for results in found if _belong(results, None, invocation_id)), None)

    def _for_named(self, path: Path, results: Results) -> tuple[Logged | None, Results | None]:
        """Return the run of a results file that the user named, or a later failure that the log holds."""
        # Green results in the live target folder are what a later run leaves behind when it stops early.
        green = not any(outcome.status in FAILED for outcome in results.outcomes)
        last = self._last() if green and path.parent.name == "target" else None
        if last and last.overlap:
            return self._with_id(results.invocation.id), results
        if last and _belong(results, last.transcript):
            return last, results
        if last and not last.transcript.ending.passed:
            self._notes.append(f"{results.name} is green, but is not of the last run, which the log holds")
            return last, self._results_of(last.transcript) if last.unread else None
        return self._with_id(results.invocation.id), results

    def _for_terse(self, logged: Logged, results: Results | None) -> tuple[Logged | None, Results | None]:
        """Choose between the results and a log written at the level warn or error."""
        # Such a log can hold the errors of many runs and nothing of a green one, so results that are as new win.
        transcript = logged.transcript
        erred = bool(transcript.errors) or any(outcome.status in FAILED for outcome in transcript.outcomes)
        if not results and not erred:
            raise UnusableInput(f"{logged.files[-1]} holds only warnings; pass run_results.json or the console output")
        if not results or (erred and self._is_before(results, transcript)):
            return logged, None
        return None, results

    def _is_before(self, results: Results, terse: Transcript) -> bool:
        """Whether the results are older than the errors in a terse log."""
        # With no date to go by, a pass is never preferred to a failure.
        if results.invocation.id and log_reader.slices_with_id(self._files, results.invocation.id):
            return True
        failed, logged_at, stamped = (
            verdict.of_results(results),
            terse.invocation.finished_at,
            results.invocation.finished_at,
        )
        if not logged_at or not stamped:
            return not failed
        return (logged_at - stamped).total_seconds() > (_CLOSING_SECONDS if failed else 0)

    def _for_scrap(self, logged: Logged, results: Results | None) -> tuple[Logged | None, Results | None]:
        """Choose between the results and a log that holds only a few lines of the last run."""
        # What is left of the run in the log may support a failure, but a pass needs green results too.
        ending, said = logged.transcript.ending, f"{logged.files[-1]} is cut and holds almost nothing of the last run"
        if results and verdict.of_results(results):
            self._notes.append(f"{said}, so {results.name} was taken to be that run's")
            return None, results
        if ending.failed or (ending.passed and results):
            return logged, None
        raise UnusableInput(f"{said}; pass the whole log or the console output")

    def _last(self) -> Logged | None:
        files = self._files
        return tolerant(files, files.log, lambda _: log_reader.last_working(files, self._results_of), self._notes)

    def _with_id(self, invocation_id: str | None) -> Logged | None:
        return log_reader.with_id(self._files, invocation_id, self._results_of) if invocation_id else None

    def _results(self, paths: list[Path], notes: list[str]) -> list[Results]:
        return [results for path in paths if (results := tolerant(self._files, path, self._read, notes))]

    def _results_of(self, transcript: Transcript) -> Results | None:
        target = self._target_of(transcript.invocation)
        found = self._results([target / name for name in RESULT_FILES] if target else [], [])
        return next((results for results in found if _belong(results, transcript)), None)

    def _is_same_step(self, logged: Logged, results: Results) -> bool:
        """Whether these results belong to a hosted step's log."""
        # A service's log may name no invocation. The step's results are its own if the two agree on how it ended.
        if not self._files.is_hosted:
            return False
        seen = logged.transcript.outcomes
        in_log, in_results = (any(o.status in FAILED for o in outcomes) for outcomes in (seen, results.outcomes))
        return bool(seen and logged.transcript.ending.closed) and in_log == in_results

    def _log_is_behind(self, logged: Logged, results: Results) -> bool:
        """True where the results are of a later run that logged elsewhere, as under --log-path."""
        mine, theirs = logged.transcript.invocation, results.invocation
        if theirs.id in (other.id for other in logged.later) or theirs.command not in WORKING_COMMANDS:
            return False
        only_looked = mine.command and mine.command not in WORKING_COMMANDS
        if only_looked and verdict.of_results(results) and not log_reader.failures_of(logged.transcript):
            later = True  # commands that only look have rotated the failed run out of the log
        elif mine.finished_at and theirs.finished_at:
            later = mine.id is not None and mine.finished_at < theirs.finished_at
        else:  # with no date to go by, never prefer a pass to a failure
            log_passed = logged.transcript.ending.passed and not logged.transcript.ending.failed
            later = log_passed and bool(verdict.of_results(results))
        return later and not (theirs.id and log_reader.slices_with_id(self._files, theirs.id))

    def _target_of(self, invocation: Invocation) -> Path | None:
        path = self._named_folder(invocation, "target_path")
        return path if path and path.is_dir() else self._files.target

    def _named_folder(self, invocation: Invocation, option: str) -> Path | None:
        """Return the folder that a flag such as --log-path named, if it lies inside the run."""
        # The project may have moved since the flag named it, so an absolute path counts from its old root.
        if not isinstance(value := invocation.options.get(option), str):
            return None
        path = PurePosixPath(project_path(value))
        old_root = project_path(str(invocation.options.get("project_dir") or self._files.root))
        return self._files.inside(str(path.relative_to(old_root) if path.is_relative_to(old_root) else path))


def _belong(results: Results, transcript: Transcript | None, wanted: str | None = None) -> bool:
    if transcript and not transcript.invocation.id:
        return _end_alike(results, transcript)
    prefix = transcript.invocation.id if transcript else wanted
    return bool(prefix and (results.invocation.id or "").startswith(prefix))


def _end_alike(results: Results, transcript: Transcript) -> bool:
    """Whether results and a log with no id end at the same time with the same number of errors."""
    # dbt keeps 60 MB of log, so a large run loses its own start, and with it its id. Its totals and time remain.
    clock, stamped = transcript.invocation.clock, results.invocation.finished_at
    failed = sum(outcome.status in FAILED for outcome in results.outcomes)
    if not clock or not stamped or transcript.ending.error_count != failed:
        return False
    return -log_reader.seconds_past(clock, stamped.timestamp() // 1) % log_reader.ZONE_STEP < _CLOSING_SECONDS
