"""Turn the position in a warehouse's message into an offset in the statement, checked against the message."""

import re
from itertools import accumulate

_EXCERPT = re.compile(r"^(?P<lead>.*?LINE (?P<line>\d{1,7}): )(?P<text>.*)(?:\n(?P<caret>[ \t]*)\^)?", re.MULTILINE)
# Each with the number that the warehouse gives to a line's first column.
_POSITIONS = [
    (re.compile(r"line (\d{1,7}) at position (\d{1,7})"), 0),  # Snowflake
    (re.compile(r"\[(\d{1,7}):(\d{1,7})\]"), 1),  # BigQuery
    (re.compile(r"line (\d{1,7}),? pos (\d{1,7})"), 0),  # Databricks, Spark
    (re.compile(r"line (\d{1,7}), (?:position|col) (\d{1,7})"), 1),  # Databricks' query context, ClickHouse
    (re.compile(r"line (\d{1,7}):(\d{1,7})"), 1),  # Trino, Athena
]
_REACH = 5000
"""Generated SQL can be one line of megabytes."""


def offset_in(sql: str, message: str, subject: str, as_sent: bool) -> int | None:
    """`subject` is the name that the message is about. `as_sent` is false for compiled code, whose lines differ."""
    lines = sql.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    if match := _EXCERPT.search(message):
        found = _by_excerpt(lines, match, subject, as_sent)
    else:
        found = _by_numbers(lines, message, subject) if as_sent else None
    return starts[found[0]] + found[1] if found else None


def _by_excerpt(lines: list[str], match: re.Match[str], subject: str, as_sent: bool) -> tuple[int, int] | None:
    cut = 3 if match["text"].startswith("...") else 0
    excerpt = match["text"][cut:].removesuffix("...").rstrip()
    holding = [index for index, line in enumerate(lines) if excerpt.strip() and excerpt in line.replace("\t", " ")]
    stated = int(match["line"]) - 1
    if as_sent and stated in holding:
        index = stated
    elif len(holding) == 1:
        index = holding[0]
    else:
        return None
    begins = lines[index].replace("\t", " ").find(excerpt)
    caret = len(match["caret"] or "") - len(match["lead"]) - cut
    if 0 <= caret < len(excerpt):
        return index, begins + caret
    return index, _near(lines[index], subject, begins) or begins + len(excerpt) - len(excerpt.lstrip())


def _by_numbers(lines: list[str], message: str, subject: str) -> tuple[int, int] | None:
    found = next(((match, base) for pattern, base in _POSITIONS if (match := pattern.search(message))), None)
    if not found:
        return None
    stated, column = int(found[0][1]) - 1, int(found[0][2]) - found[1]
    # Some drivers trim the statement before they send it.
    blank = next((index for index, line in enumerate(lines) if line.strip()), 0)
    for index in dict.fromkeys((stated, stated + blank)):
        line = lines[index] if 0 <= index < len(lines) else ""
        if subject and (near := _near(line, subject, column)) is not None:
            return index, near
        if (
            not subject
            and line[column : column + 1].strip()
            and not re.fullmatch(r"\w\w", line[max(column - 1, 0) :][:2] * (column > 0))
        ):
            return index, column
    return None


def _near(line: str, subject: str, column: int) -> int | None:
    """Where the subject starts, with its qualifiers, nearest to the column."""
    edge = r"(?<![\w$])" if subject[:1].isalnum() else ""
    tail = r"(?![\w$])" if subject[-1:].isalnum() else ""
    pattern = rf"""{edge}(?:[\w$"`-]{{1,200}}+\.){{0,3}}["`]?{re.escape(subject)}{tail}"""
    found = re.compile(pattern, re.IGNORECASE).finditer(line, max(column - _REACH, 0), column + _REACH)
    starts = [match.start() for match in found] if subject else []
    return min(starts, key=lambda start: abs(start - column), default=None)
