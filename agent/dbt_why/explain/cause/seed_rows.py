"""A seed's rows are in the project, so what would have to be wrong with them can be looked up."""

from dbt_why.project.code.source import Spot
from dbt_why.project.sql.models import ProjectSql, Seed
from dbt_why.project.sql.needs import Need

_NOT_THERE = 0.15


def seed_fault(sql: ProjectSql, unique_id: str, need: Need, column: str, value: str) -> tuple[float, Spot | None]:
    """How far the rows bear the need out, from 0 to 1, and the line that does. `value` is one that a message quotes."""
    seed, source = sql.seed(unique_id), sql.codebase.source(unique_id)
    if not seed or not source:
        return 1, None
    if need is Need.EXISTS:
        return (1, source.line(1)) if column not in seed.columns else (0.5, source.line(1))
    if column not in seed.columns:
        return 1, None
    lines = _lines(seed, need, seed.columns.index(column), value)
    if lines:
        return 1, source.line(lines[0])
    return (_NOT_THERE if need in (Need.REPEATED, Need.NULL) else 1), None


def _lines(seed: Seed, need: Need, position: int, value: str) -> list[int]:
    cells = [(line, row[position] if position < len(row) else "") for line, row in seed.rows]
    if need is Need.REPEATED:
        first: dict[str, int] = {}
        return [line for line, cell in cells if first.setdefault(cell, line) != line]
    if need is Need.NULL:
        return [line for line, cell in cells if cell.strip().lower() in ("", "null")]
    if need is Need.TYPE:
        words = [line for line, cell in cells if cell and not cell.replace(".", "", 1).lstrip("-").isdigit()]
        return words if 2 * len(words) < len(cells) else []
    return [line for line, cell in cells if value and cell == value]
