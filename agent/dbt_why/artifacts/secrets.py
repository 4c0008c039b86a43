"""Find what secret-named variables rendered to. dbt ran with them set, and this process may not."""

import re

from dbt_why.redact import is_secret_name, remember

_VARIABLE = re.compile(r"""\{\{-?\s*(?:env_)?var\(\s*['"]([\w.-]+)['"][^{}]{0,200}\}\}""")
_TAG_START = re.compile(r"\{[{%#]")
_TAG_END = re.compile(r"[}%#]\}")
_AROUND = 30


def remember_rendered(template: str, sql: str) -> None:
    """The value is what stands in the SQL between the text on either side of the call."""
    for call in _VARIABLE.finditer(template):
        if is_secret_name(call[1]):
            before = _TAG_END.split(template[max(call.start() - _AROUND - 1, 0) : call.start()])[-1][-_AROUND:].lstrip()
            after = _TAG_START.split(template[call.end() : call.end() + _AROUND + 1])[0][:_AROUND].rstrip()
            pattern = f"{_loosely(before)}([^'\n]{{1,4000}}?){_loosely(after)}"
            for found in re.finditer(pattern, sql) if before and after else ():
                if found[1] not in template:
                    remember(found[1])


def _loosely(text: str) -> str:
    return r"\s+".join(map(re.escape, re.split(r"\s+", text)))
