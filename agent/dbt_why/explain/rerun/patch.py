"""A unified diff for a mechanical fix. It is shown, and never applied."""

import re
from collections.abc import Iterator
from difflib import unified_diff

from dbt_why.base.redact import redact
from dbt_why.base.text import BOM, LINE_END, printable, unix_lines
from dbt_why.project.code.codebase import Codebase
from dbt_why.project.code.source import Spot

_LINE = re.compile(r"[^\n]*\n|[^\n]+")
"""As patch and git count lines. `str.splitlines` also breaks at U+2028 and at a form feed."""

Replacements = dict[tuple[int, int], str]


def patch_of(edits: list[tuple[Spot, str]], codebase: Codebase) -> str | None:
    """None where a file has changed since the run, or holds a secret that masking would put into the patch."""
    by_file: dict[str, Replacements] = {}
    for spot, text in edits:
        current = codebase.file(spot.file)
        if not current or current.text != spot.source.text:
            return None
        by_file.setdefault(spot.file, {})[spot.start, spot.end] = text
    lines: list[str] = []
    for file, replacements in by_file.items():
        saved = _as_saved(codebase, file)
        if saved is None:
            return None
        lines += _diff(file, saved, _replaced(saved, replacements))
    patch = "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
    shown = patch.replace("\r\n", "\n")
    return patch if patch and printable(redact(shown)) == shown else None


def _as_saved(codebase: Codebase, file: str) -> str | None:
    """The file with its own line ends and byte order mark. None unless it is in UTF-8, as a patch is."""
    path, read = codebase.files.inside(file), codebase.file(file)
    if not path or not read:
        return None
    saved = path.read_bytes().decode(errors="replace")
    return saved if unix_lines(saved).removeprefix(BOM) == read.text else None


def _replaced(saved: str, replacements: Replacements) -> str:
    """Apply replacements whose offsets count each line end as one character, and no byte order mark."""
    line_end = "\r\n" if "\r\n" in saved else "\n"
    result = saved
    for (start, end), text in sorted(replacements.items(), reverse=True):
        result = result[: _offset(saved, start)] + text.replace("\n", line_end) + result[_offset(saved, end) :]
    return result


def _offset(saved: str, plain: int) -> int:
    offset = plain + 1 if saved.startswith(BOM) else plain
    for line_end in LINE_END.finditer(saved):
        if line_end.start() >= offset:
            break
        offset += len(line_end[0]) - 1
    return offset


def _diff(file: str, old: str, new: str) -> Iterator[str]:
    # Without a tab after it, patch takes a name to end at its first space.
    name = f"{file}\t" if " " in file else file
    return unified_diff(_LINE.findall(old), _LINE.findall(new), f"a/{name}", f"b/{name}", n=1)
