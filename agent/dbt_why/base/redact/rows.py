"""Mask the whole rows that a warehouse quotes in an error. Their wordings are in knowledge/rows.toml."""

import re
import tomllib
from functools import cache
from importlib.resources import files

from dbt_why.base.redact.mask import MASK

# A row can hold line breaks, and can have lost its end. It never runs into dbt's next words or its next log record.
_LAST_END = r"…$|\s(?:compiled code at |compiled SQL at )|\n(?:\x1b\[0m)?\d\d:\d\d:\d\d(?:\.\d{6} \[|  )|\Z"


def mask_rows(text: str) -> str:
    """Mask the rows that an error quotes. The text keeps its number of lines."""
    for pattern in _patterns():
        text = pattern.sub(lambda row: row["before"] + MASK + "\n" * row["row"].count("\n"), text)
    return text


@cache
def _patterns() -> list[re.Pattern[str]]:
    wordings = tomllib.loads((files("dbt_why_knowledge") / "rows.toml").read_text(encoding="utf-8"))["row"]
    return [
        re.compile(rf"(?P<before>{each['before']})(?P<row>(?s:.*?))(?={each['after']}|{_LAST_END})", re.MULTILINE)
        for each in wordings
    ]
