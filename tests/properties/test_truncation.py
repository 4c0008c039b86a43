import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.made_up import outline
from tests.properties.recorded import RECORD, offsets, seeded

GREEN_RESULTS = [
    "ctrl-c",
    "ephemeral-does-not-compile",
    "json-after-text",
    "misspelt-ref",
    "on-run-end-fails-old-dbt",
    "selects-nothing",
    "sigkill",
]
"""Failures beside results with no error in them, where a cut most easily passes for a success."""


def names(failed_names):
    return st.sampled_from(GREEN_RESULTS) | st.sampled_from(failed_names)


def cut(draw, data):
    if data is None:
        return None
    at = draw(offsets(0, len(data)))
    return draw(st.sampled_from([data[:at], data[at:]]))


def good_cut_or_absent(draw, data):
    return draw(st.sampled_from([data, cut(draw, data), None]))


def passed(report):
    return report is not None and report.status == "passed"


@seeded(50)
@given(st.data())
def test_any_cuts_give_a_report_or_a_refusal(recorded, failed_names, data):
    run = recorded(data.draw(names(failed_names)))
    files = {kind: good_cut_or_absent(data.draw, content) for kind, content in run.data.items()}
    for report in (run.report(data.draw(st.booleans()), **files), run.pasted(cut(data.draw, run.console))):
        assert report is None or (report.status == "failed") == bool(report.diagnoses)


@seeded(70)
@given(st.data())
def test_a_log_that_stops_inside_a_failed_run_is_no_pass(recorded, failed_names, data):
    run = recorded(data.draw(names(failed_names)))
    log = run.data["log"][: data.draw(offsets(run.start + 1, run.end))]
    results = good_cut_or_absent(data.draw, run.data["results"])
    assert not passed(run.report(data.draw(st.booleans()), log=log, results=results))


@seeded(40)
@given(st.data())
def test_a_log_that_starts_inside_a_failed_run_is_no_pass(recorded, failed_names, data):
    run = recorded(data.draw(names(failed_names)))
    last_record = max(record.start() for record in RECORD.finditer(run.data["log"], 0, run.end))
    log = run.data["log"][data.draw(offsets(run.start, last_record)) :]
    results = good_cut_or_absent(data.draw, run.data["results"])
    assert not passed(run.report(data.draw(st.booleans()), log=log, results=results))


@pytest.mark.parametrize("name", ["upstream-rename", "ctrl-c", "on-run-end-fails-old-dbt", "selects-nothing"])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_log_that_stops_before_a_failed_run_is_no_pass_beside_its_manifest(recorded, name, share):
    run = recorded(name)
    results = run.data["results"][: int(len(run.data["results"]) * share)]
    assert not passed(run.report(log=run.data["log"][: run.start], results=results))


@seeded(100)
@given(st.data())
def test_console_output_of_a_failed_run_is_no_pass_however_it_is_cut(recorded, failed_names, data):
    run = recorded(data.draw(names(failed_names)))
    failed_step = b"Running with dbt".join(run.console.split(b"Running with dbt")[:2])
    assert not passed(run.pasted(cut(data.draw, failed_step)))


@seeded(80)
@given(st.data())
def test_a_cut_file_takes_away_nothing_that_the_others_hold(recorded, failed_names, data):
    run = recorded(data.draw(names(failed_names)))
    kind, skim = data.draw(st.sampled_from(["log", "results", "manifest"])), data.draw(st.booleans())
    content = run.data[kind] or b""
    at = data.draw(offsets(run.start + 1, run.end) if kind == "log" else offsets(0, len(content)))
    damaged = data.draw(st.sampled_from([content[:at], content[at:], b""]))
    without = run.report(**{kind: None})
    assert without or kind == "log"
    if without and outline(without) == outline(run.whole):
        assert outline(run.report(skim, **{kind: damaged})) == outline(run.whole)


@pytest.mark.parametrize("stop", [b"Failure in model fct_ord", b"column orders.shipping_fee does n", b"Flushing"])
@pytest.mark.parametrize("skim", [False, True])
def test_half_a_record_neither_invents_a_node_nor_hides_the_cause(recorded, stop, skim):
    run = recorded("upstream-rename")
    log = run.data["log"]
    at = log.index(stop, run.start)
    for part in (log[: at + len(stop)], log[log.rindex(b"\n", 0, at) + 1 :]):
        assert outline(run.report(skim, log=part)) == [("fct_orders", "missing-column")]


@pytest.mark.parametrize("name", ["green-with-warning", "green-duckdb"])
def test_a_green_run_with_its_results_still_passes_when_its_log_is_cut(recorded, name):
    run = recorded(name)
    for at in (run.start + 400, (run.start + run.end) // 2, run.end - 5):
        assert passed(run.report(log=run.data["log"][:at]))
