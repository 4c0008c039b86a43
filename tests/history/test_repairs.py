"""Which later run repairs a failure."""

import json
import os
from datetime import timedelta
from itertools import count

import pytest

from dbt_why.explain.pipeline import explain
from dbt_why.history.open import scratch_history
from dbt_why.history.scope import Scope
from dbt_why.report import Job
from dbt_why.runs.sources.open import open_source
from tests.history.nights import MISSING, START
from tests.made_up import invocation, model, project, results

SECRET = "hunter2hunter2"


@pytest.fixture
def history():
    with scratch_history() as opened:
        yield opened


@pytest.fixture
def nightly(history, library, tmp_path):
    return Nightly(history, library, tmp_path / "shop")


class Nightly:
    """Runs of one job with one model. Keywords are dbt's arguments."""

    def __init__(self, history, library, folder):
        self.history, self.library, self.folder, self.numbers = history, library, folder, count(1)

    def fails(self, **how):
        self.report = self._run({"status": "error", "message": MISSING}, **how)

    def passes(self, **how):
        self._run({"status": "success"}, **how)

    @property
    def state(self):
        return self.history.trend("nightly", self.report.diagnoses[0].fingerprint).state

    def _run(self, row, loaded=(), lost=(), service="local", branch=None, log=None, **arguments):
        number = next(self.numbers)
        row |= {"unique_id": "model.shop.orders", "batch_results": {"successful": days(loaded), "failed": days(lost)}}
        at = START + timedelta(hours=number)
        written = results(number, row, at=at.isoformat(), **{"target": "prod", **arguments})
        project(self.folder, log, written)
        (self.folder / ("target/run_results.json" if log else "logs/dbt.log")).unlink(missing_ok=True)
        with open_source(str(self.folder if log else self.folder / "target/run_results.json")) as files:
            files.job, files.branch = Job(name="nightly", service=service, finished_at=at), branch
            return explain(files, self.library, history=self.history, record=True)

    def check_out(self, head, at=START):
        (path := self.folder / ".git/HEAD").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{head}\n")
        os.utime(path, (at.timestamp(),) * 2)


def days(numbers):
    return [[f"2026-03-{n:02}T00:00:00+00:00", f"2026-03-{n + 1:02}T00:00:00+00:00"] for n in numbers]


def sample(window):
    return {"sample": {"start": "2026-03-01"}, "invocation_command": f"dbt build --sample {window}"}


@pytest.mark.parametrize(
    ("failed", "other"),
    [
        ({}, {"target": "dev"}),
        ({}, {"target": None}),
        ({"target": None}, {"target": "dev"}),
        ({}, {"vars": {"region": "eu"}}),
        ({"vars": {"region": "eu"}}, {}),
        ({"vars": {"region": "eu"}}, {"vars": {"region": "us"}}),
        ({}, {"empty": True}),
        ({}, sample("3 days")),
        (sample("3 days"), sample("1 day")),
        ({"empty": True}, {"which": "compile"}),
        ({"which": "compile"}, {"which": "compile", "target": "dev"}),
        ({}, {"which": "compile"}),
        ({}, {"which": "show"}),
        ({}, {"which": "clone"}),
        ({"service": "dbt-cloud"}, {"service": "dbt-cloud", "branch": "fix"}),
        ({"service": "databricks", "branch": "fix"}, {"service": "databricks", "branch": "main"}),
    ],
    ids=str,
)
def test_a_pass_of_other_work_repairs_nothing_and_one_of_the_same_does(nightly, failed, other):
    nightly.fails(**failed)
    nightly.passes(**other)
    assert nightly.state == "new"
    nightly.passes(**failed)
    assert nightly.state == "fixed"


def test_a_real_run_repairs_a_rehearsal(nightly):
    nightly.fails(empty=True)
    nightly.passes()
    assert nightly.state == "fixed"


def test_vars_are_the_same_however_they_are_spelt_and_only_their_hash_is_kept(nightly, history):
    typed = f"build --target prod --vars {{pin: {SECRET}, day: 2026-03-01, n: 2}}"
    nightly.fails(log=invocation(1, typed, *model("orders", "deadlock detected")))
    nightly.passes(vars={"n": 2, "day": "2026-03-01", "pin": SECRET})
    assert nightly.state == "fixed"
    scopes = history.memory.starting_with(Scope, "")
    assert len(scopes) == 2
    assert SECRET not in json.dumps([scope.model_dump(mode="json") for scope in scopes.values()])


def test_each_target_that_failed_needs_its_own_pass(nightly):
    nightly.fails()
    nightly.fails(target="dev")
    nightly.passes(target="dev")
    assert nightly.state == "recurring"
    nightly.passes()
    assert nightly.state == "fixed"


def test_a_pass_elsewhere_does_not_make_a_failure_flaky_or_news(nightly, history):
    nightly.fails()
    nightly.passes(target="dev")
    nightly.fails()
    assert nightly.state == "recurring"
    assert not history.breaks_anew("nightly", nightly.report.diagnoses[0].fingerprint, nightly.report.run.key)


def test_a_failure_of_new_work_after_a_pass_is_news(nightly, history):
    nightly.fails(vars={"day": 1})
    nightly.passes(vars={"day": 2})
    nightly.fails(vars={"day": 3})
    assert history.breaks_anew("nightly", nightly.report.diagnoses[0].fingerprint, nightly.report.run.key)


@pytest.mark.parametrize("head", ["ref: refs/heads/fix", "0" * 40])
def test_a_pass_on_another_checkout_repairs_nothing(nightly, head):
    nightly.check_out("ref: refs/heads/main")
    nightly.fails()
    nightly.check_out(head)
    nightly.passes()
    assert nightly.state == "new"
    nightly.check_out("ref: refs/heads/main")
    nightly.passes()
    assert nightly.state == "fixed"


def test_a_checkout_after_the_run_is_not_the_runs_branch(nightly):
    nightly.check_out("ref: refs/heads/fix", at=START + timedelta(days=1))
    nightly.fails()
    nightly.check_out("ref: refs/heads/main")
    nightly.passes()
    assert nightly.state == "fixed"


def test_backfills_repair_failed_batches_once_they_cover_them_all(nightly):
    nightly.fails(loaded=[1, 4], lost=[2, 3, 5])
    for loaded in ([8, 9], [2], [4, 5]):
        nightly.passes(loaded=loaded)
        assert nightly.state == "new"
    nightly.passes(loaded=[3])
    assert nightly.state == "fixed"


def test_a_backfill_that_fails_on_one_batch_has_loaded_the_others(nightly):
    nightly.fails(lost=[2, 3])
    nightly.fails(loaded=[2], lost=[3])
    nightly.passes(loaded=[3])
    assert nightly.state == "fixed"


def test_the_backfill_of_a_later_failure_leaves_the_earlier_one(nightly):
    nightly.fails(lost=[2])
    nightly.fails(lost=[7])
    nightly.passes(loaded=[7])
    assert nightly.state == "recurring"


@pytest.mark.parametrize(
    ("flags", "state"),
    [
        ({}, "new"),
        ({"full_refresh": True}, "fixed"),
        ({"full_refresh": True, "empty": True}, "new"),
        ({"event_time_start": "2026-03-02T00:00:00", "event_time_end": "2026-03-03T00:00:00"}, "fixed"),
        ({"event_time_start": "2026-03-03T00:00:00", "event_time_end": "2026-03-04T00:00:00"}, "new"),
    ],
    ids=str,
)
def test_where_dbt_names_no_batches_the_flags_say_what_was_loaded(nightly, flags, state):
    nightly.fails(lost=[2])
    nightly.passes(**flags)
    assert nightly.state == state
