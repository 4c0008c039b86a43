"""The files that dbt reads before it opens its log. A fault in one stops every command, and leaves no trace."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from dbt_why.base import limits
from dbt_why.runs.sources.files import RunFiles

PROJECT = "dbt_project.yml"
_NAMES = (PROJECT, "packages.yml", "dependencies.yml", "selectors.yml")
_LISTS = ("source-paths", "model-paths", "macro-paths", "data-paths", "seed-paths", "test-paths", "analysis-paths")
_LISTS_TOO = ("docs-paths", "asset-paths", "function-paths", "snapshot-paths", "clean-targets", "dispatch", "packages")
_NODES = ("models", "seeds", "snapshots", "analyses", "sources", "tests", "data_tests", "unit_tests", "metrics")
_MAPPINGS = (*_NODES, "semantic-models", "saved-queries", "exposures", "functions", "vars", "flags", "quoting")
_STRINGS = ("name", "profile", "target-path", "log-path", "packages-install-path", "project-root")
_OTHERS = ("version", "config-version", "on-run-start", "on-run-end", "require-dbt-version", "query-comment")
_TYPES: dict[str, type] = {
    **dict.fromkeys((*_LISTS, *_LISTS_TOO), list),
    **dict.fromkeys(_MAPPINGS, dict),
    **dict.fromkeys(_STRINGS, str),
    **dict.fromkeys((*_OTHERS, "restrict-access", "dbt-cloud"), object),
}
"""The keys that dbt accepts at the top of dbt_project.yml."""
_TYPE_NAMES: dict[type, str] = {list: "array", dict: "object", str: "string"}
_IDENTIFIER = re.compile(r"[^\d\W]\w*")


@dataclass(frozen=True)
class FileFault:
    file: str
    message: str
    """In dbt's own words where it has any, ending in the place."""
    saved_at: datetime


def first_fault(files: RunFiles, accepted_until: float, edited_only: bool) -> FileFault | None:
    """Return the first fault in the project files that would stop dbt before it logs."""
    # `accepted_until` is when dbt last logged. The keys of an older file suited that version of dbt.
    if not files.root or not (files.root / PROJECT).is_file():
        return None
    for name in _NAMES:
        if not (path := files.inside(name)) or not path.is_file():
            continue
        saved = path.stat().st_mtime
        edited = saved > accepted_until
        text = files.read(name) if edited or not edited_only else None
        if text is not None and (found := next(_faults(name, text, edited), None)):
            problem, line, column = found
            message = f"Runtime Error\n  {problem}\n  --> {name}:{line}:{column}"
            return FileFault(name, message, datetime.fromtimestamp(saved, UTC))
    return None


def content(files: RunFiles, name: str) -> Any:
    """Return a YAML file's data, or None if it is absent, not valid or past the limits."""
    import yaml

    text = files.read(name)
    try:
        return yaml.load(text, _loader()) if text and _within_limits(text) else None
    except (yaml.YAMLError, ValueError):
        return None


def _faults(name: str, text: str, edited: bool) -> Iterator[tuple[str, int, int]]:
    import yaml

    try:
        if not _within_limits(text):
            return
        root, data = yaml.compose(text, _loader()), yaml.load(text, _loader())
    except yaml.MarkedYAMLError as error:
        line, column = _position(error.problem_mark)
        line = min(line, text.rstrip().count("\n") + 1)
        yield f"Syntax error near line {line} of {name}: {error.problem} {error.context or ''}".strip(), line, column
        return
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        yield f"Syntax error near line {line} of {name}: {error.reason}", line, 1
        return
    except ValueError as error:  # such as a date that does not exist
        yield f"Syntax error near line 1 or later of {name}: {error}", 1, 1
        return
    start = _position(root.start_mark) if root else (1, 1)
    if not isinstance(data, dict):
        if data or name == PROJECT:
            yield f"{name} does not parse to a dictionary", *start
    elif name == PROJECT and "name" not in data:
        yield f'Required "name" field not present in project {name}', *start
    elif name == PROJECT and edited and root:
        for key, _ in root.value:
            if key.value in data and (problem := _problem_of_setting(key.value, data[key.value])):
                yield problem, *_position(key.start_mark)


def _problem_of_setting(key: str, value: Any) -> str | None:
    if key not in _TYPES:
        return f"at path []: Additional properties are not allowed ('{key}' was unexpected)"
    if isinstance(value, str) and "{" in value:  # Jinja, which only dbt can render
        return None
    if (value is not None or key == "name") and not isinstance(value, _TYPES[key]):
        return f"at path ['{key}']: the value is not of type '{_TYPE_NAMES[_TYPES[key]]}'"
    if key == "name" and not _IDENTIFIER.fullmatch(str(value)):
        return f"at path ['name']: '{value}' may hold only letters, digits and underscores"
    if key == "config-version" and value not in (2, None):
        return "at path ['config-version']: the value is not 2"
    return None


def _position(mark: Any) -> tuple[int, int]:
    return (mark.line + 1, mark.column + 1) if mark else (1, 1)


def _within_limits(text: str) -> bool:
    """Whether the YAML is small and shallow enough to load."""
    # libyaml composes by recursion in C, which deep nesting turns into a crash. Its parser does not recurse.
    import yaml

    depth = 0
    for count, event in enumerate(yaml.parse(text, _loader())):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > limits.NESTING or count > limits.YAML_NODES:
            return False
    return True


def _loader() -> Any:
    import yaml

    return getattr(yaml, "CSafeLoader", yaml.SafeLoader)
