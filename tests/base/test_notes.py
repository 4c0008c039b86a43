import json

import pytest

from dbt_why.base.notes import NoteTag, dump_with_tags, load_with_tags, tag_of, tagged
from dbt_why.base.sharing import shareable
from dbt_why.report import Report, RunInfo

TAG = NoteTag("standing-failure", "0a1b2c3d-4e5f", ("orders",))


def report_with(*notes):
    report = Report(status="passed", run=RunInfo(), standing_failures=["orders"])
    report.notes += notes
    return report


def test_a_note_keeps_its_tag_through_masking_and_storage_whatever_it_says():
    report = shareable(report_with(tagged("any words", TAG), "other tasks failed, says a model's name"))
    assert [tag_of(note) for note in load_with_tags(dump_with_tags(report)).notes] == [TAG, None]


def test_a_note_is_a_string_in_the_public_json():
    assert json.loads(report_with(tagged("any words", TAG)).model_dump_json())["notes"] == ["any words"]


def test_a_report_stored_without_tags_gets_them_from_its_wording():
    stored = report_with(
        "a dbt run before this one failed on orders, or is still running; "
        "see `dbt-why explain --invocation 0a1b2c3d-4e5f`",
        "other tasks failed in this run: load",
        "dbt ls ran afterwards and built nothing",
    ).model_dump_json()
    assert [tag_of(note) for note in load_with_tags(stored).notes] == [TAG, NoteTag("other-tasks-failed"), None]


def test_damaged_tags_make_a_damaged_report():
    with pytest.raises(ValueError, match="note_tags"):
        load_with_tags(dump_with_tags(report_with("a")).replace('"note_tags":[null]', '"note_tags":3'))
