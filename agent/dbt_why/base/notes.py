"""Notes that the program acts on. Each carries its kind, so that nothing depends on how it is worded."""

import re
from dataclasses import dataclass
from typing import Literal

import msgspec

from dbt_why.report import Report

NoteKind = Literal["standing-failure", "other-tasks-failed", "llm-not-used"]

# Version 0.1.0 stored no tags. These are its wordings, and they do not follow today's.
_UNTAGGED_STANDING = re.compile(r"before this one failed.*--invocation ([\w-]+)")
_UNTAGGED_TASKS = "other tasks failed"


@dataclass(frozen=True)
class NoteTag:
    kind: NoteKind
    invocation: str | None = None
    """The start of the id of the invocation that the note is about."""
    names: tuple[str, ...] = ()
    """The nodes or commands that the note names."""


class TaggedNote(str):
    """A note's text with its tag. In a report's JSON it is a plain string."""

    tag: NoteTag


class _StoredTags(msgspec.Struct):
    note_tags: list[NoteTag | None] | None = None


def tagged(text: str, tag: NoteTag | None) -> str:
    if tag is None:
        return text
    note = TaggedNote(text)
    note.tag = tag
    return note


def tag_of(note: str) -> NoteTag | None:
    return note.tag if isinstance(note, TaggedNote) else None


def has_kind(note: str, kind: NoteKind) -> bool:
    return isinstance(note, TaggedNote) and note.tag.kind == kind


def dump_with_tags(report: Report) -> str:
    """Return the report's JSON for the history, with the notes' tags under a key of their own."""
    tags = msgspec.json.encode([tag_of(note) for note in report.notes]).decode()
    return f'{report.model_dump_json().removesuffix("}")},"note_tags":{tags}}}'


def load_with_tags(stored: str) -> Report:
    """Read a stored report and give its notes their tags again. Raises ValueError for a damaged one."""
    report = Report.model_validate_json(stored)
    tags = msgspec.json.decode(stored, type=_StoredTags).note_tags
    if tags is None:
        tags = [_tag_by_wording(note, report) for note in report.notes]
    report.notes = [tagged(note, tag) for note, tag in zip(report.notes, tags, strict=True)]
    return report


def _tag_by_wording(note: str, report: Report) -> NoteTag | None:
    if match := _UNTAGGED_STANDING.search(note):
        return NoteTag("standing-failure", match[1], tuple(name for name in report.standing_failures if name in note))
    return NoteTag("other-tasks-failed") if _UNTAGGED_TASKS in note else None
