"""Rank the edits in a failure's slice by how well each explains it."""

import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.resources import files

from dbt_why.explain.cause.seed_rows import seed_fault
from dbt_why.explain.clues import Clues
from dbt_why.explain.impact import tested_models
from dbt_why.project.changes.edits import Edit, Edits, Written
from dbt_why.project.changes.hunks import words_of
from dbt_why.project.code import jinja
from dbt_why.project.code.printers import printers_of
from dbt_why.project.code.source import Spot
from dbt_why.project.sql.models import WHOLE
from dbt_why.project.sql.needs import ANY, Need
from dbt_why.project.sql.slice import Slice

STANDS = 0.3
"""A weaker hypothesis is only a suspect."""
_OF_A_COLUMN = (Need.EXISTS, Need.TYPE, Need.VALUE, Need.NULL, Need.REPEATED)
_SOME_COLUMN = 0.7
UNTIED = 0.05
"""An edit that no rule ties to the failure is still not cleared."""


@dataclass(frozen=True)
class Kind:
    """A row of knowledge/ranking.toml."""

    says: str
    explains: dict[str, float] = field(default_factory=dict)
    of_a_column: bool = False
    fans_out: bool = False


@dataclass(frozen=True)
class Hypothesis:
    edit: Edit
    strength: float
    """From 0 to 1."""
    need: Need | None = None
    """What it would have broken at its place."""

    @property
    def written(self) -> Written:
        return self.edit.written


@cache
def kinds() -> dict[str, Kind]:
    table = tomllib.loads((files("dbt_why_knowledge") / "ranking.toml").read_text(encoding="utf-8"))
    return {name: Kind(**row) for name, row in table.items()}


def hypotheses(clues: Clues, found: Slice, edits: Edits) -> list[Hypothesis]:
    """Strongest first, and one for each changed text."""
    ranked = [
        *(
            each
            for node in (*found.nodes, *found.unread)
            for e in edits.of(node)
            for each in _in_slice(clues, found, e)
        ),
        *(Hypothesis(edit, _in_failing_text(clues, edit)) for node in _failing_texts(clues) for edit in edits.of(node)),
        *(Hypothesis(edit, _on_a_parent(clues, edit)) for node in _parents(clues) for edit in edits.of(node)),
    ]
    best: dict[object, Hypothesis] = {}
    for each in sorted(ranked, key=lambda each: -each.strength):
        if each.strength:
            best.setdefault(each.written.hunk or (each.written.owner, each.written.name), each)
    return list(best.values())


def _in_slice(clues: Clues, found: Slice, edit: Edit) -> Iterator[Hypothesis]:
    difference = edit.difference
    kind, parts = kinds()[difference.kind], found.nodes.get(edit.node, {})
    yield Hypothesis(edit, UNTIED)
    for (need, name), weight in parts.get(difference.part, {}).items():
        strength = weight * kind.explains.get(Need.EXTRA if need is Need.FAILS else need, 0)
        if name not in difference.names and (kind.of_a_column or (need is Need.UNMATCHED and difference.names)):
            strength *= _SOME_COLUMN if name == ANY else 0
        if strength and difference.kind == "seed" and difference.part == WHOLE and need in _OF_A_COLUMN:
            share, spot = seed_fault(clues.lineage.sql, edit.node, need, name, clues.value("value"))
            written = replace(edit.written, spot=spot) if spot and not edit.written.hunk else edit.written
            yield Hypothesis(replace(edit, written=written), strength * share, need)
        elif strength:
            yield Hypothesis(edit, strength, need)


def _failing_texts(clues: Clues) -> list[str]:
    """The nodes whose text dbt rendered or sent. A test that found rows ran as it should."""
    if not clues.id:
        return [clues.spot.source.owner] if clues.spot and clues.spot.source.owner else []
    ephemeral = [node for node in clues.codebase.parents(clues.id) if node.materialized == "ephemeral"]
    is_unit_test = clues.node is not None and clues.node.resource_type == "unit_test"
    tested = tested_models(clues.codebase, clues.node) if clues.node and is_unit_test else []
    holder = [clues.spot.source.owner] if clues.spot and clues.spot.source.owner and not clues.spot.called_from else []
    return list(dict.fromkeys([clues.id, *(node.unique_id for node in (*ephemeral, *tested)), *holder]))


def _in_failing_text(clues: Clues, edit: Edit) -> float:
    """By how near an edit is to where the message points, and whether it touches what the message names."""
    written, spot = edit.written, clues.spot
    if clues.failed.returned_rows:
        return 0.8
    hunk, places = written.hunk, [place for place in (spot, spot and spot.called_from) if place]
    touches = _touches(written, clues)
    if hunk and any(map(hunk.covers, places)):
        return 1.2 if touches or not clues.entry.breaks else 0.7
    if any(frame.kind == "macro" and frame.name == written.name for frame in clues.failed.message.frames):
        return 0.9
    # Where a property broke, the fault may as well lie upstream. A text that cannot run has only itself to blame.
    if not clues.entry.breaks and (beside := _beside(clues, edit, places)):
        return beside
    floor = 0.15 if clues.entry.breaks and edit.difference.kind != "text" else 0.45
    return floor + 0.3 if touches else floor


def _beside(clues: Clues, edit: Edit, places: list[Spot]) -> float:
    """A parser can read on for a line or two past a fault."""
    hunk = edit.written.hunk
    if _prints(clues, edit, places):
        return 1.1
    return 0.9 if hunk and any(hunk.covers(place, slack=2) for place in places) else 0


def _touches(written: Written, clues: Clues) -> bool:
    """Whether an edit adds or removes a name that the message is about."""
    texts = [*clues.cause.values.values(), clues.spot.text if clues.spot else ""]
    named = {word for text in texts for word in words_of(text) if word.isidentifier()}
    return written.name.lower() in named or bool(written.hunk and written.hunk.words & named)


def _prints(clues: Clues, edit: Edit, places: list[Spot]) -> bool:
    """Whether the edited macro or var is used on the line where the message points."""
    lines = filter(None, (place.source.line(place.line) for place in places))
    outputs = [
        line.source.spot(piece.start, piece.end)
        for line in lines
        for piece in jinja.pieces(clues.codebase.source(line.source.owner or "") or line.source)
        if piece.tokens and line.start < piece.end and piece.start < line.end
    ]
    return edit.written.is_among(printers_of(clues.codebase, edit.node, outputs))


def _parents(clues: Clues) -> list[str]:
    return clues.node.parents if clues.node and clues.entry.group == "project" else []


def _on_a_parent(clues: Clues, edit: Edit) -> float:
    """Jinja sees how a parent is configured, and never its rows."""
    return 0.6 if edit.written.what == "config" else 0
