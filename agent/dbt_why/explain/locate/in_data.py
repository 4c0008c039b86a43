"""Locate an error in a Python model or in a seed's rows."""

from dbt_why.base import wordings
from dbt_why.explain.clues import Clues
from dbt_why.project.code.source import Spot
from dbt_why.project.sql.models import read_seed


def python_frame(clues: Clues) -> Spot | None:
    """The traceback names a temporary file, so the model's frames are known by their text."""
    lines = clues.own.lines() if clues.own else []
    for frame in reversed(list(wordings.find_all("locate.python_frame", clues.raw_message))):
        if same := [line for line in lines if line.text and line.text == (frame["text"] or "").strip()]:
            return min(same, key=lambda line: abs(line.line - int(frame["line"])))
    return None


def seed_row(clues: Clues) -> Spot | None:
    source = clues.own
    seed = read_seed(source.text, str((clues.node and clues.node.setting("delimiter")) or ",")) if source else None
    if not source or not seed:
        return None
    stated = wordings.find("locate.seed_row", clues.raw_message)
    if stated and stated["line"]:
        return source.line(int(stated["line"]))
    if stated:
        ragged = [line for line, row in seed.rows[int(stated["row"]) :][:1] if len(row) != len(seed.columns)]
        return source.line(ragged[0]) if ragged else None
    value = clues.value("value")
    lines = [line for line, row in seed.rows if value and value in row]
    line = source.line(lines[0]) if lines else None
    return next(iter(source.part(line.start, line.end).words(value)), line) if line else None
