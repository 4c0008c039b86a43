"""Whether a run that selected nothing was meant to: it asked for what changed, failed or is fresher, and none was."""

import re
from collections.abc import Iterator
from typing import Any

from dbt_why.base import limits
from dbt_why.runs import project_files
from dbt_why.runs.artifacts.manifest import Manifest
from dbt_why.runs.log.facts import Ending
from dbt_why.runs.run import Invocation
from dbt_why.runs.sources.files import RunFiles

NOTHING_TO_DO = "the run selected by state, result or source status, and no node needed to run"
_BY_CHANGE = re.compile(
    r"(?:^|[\s,'\"])@?\d*\+?(?:state|result|source_status):|'method': '(?:state|result|source_status)'"
)
_SELECTOR = re.compile(r"(?:^|[\s,])@?\d*\+?selector:([\w.-]+)")


def may_be_empty(invocation: Invocation, ending: Ending | None, files: RunFiles, manifest: Manifest | None) -> bool:
    if ending and ending.failed:  # as under --warn-error
        return False
    options = invocation.options
    criteria = [str(word) for word in options.get("select", ())]
    if "selector" in options:
        criteria.append(f"selector:{options['selector']}")
    if not criteria or any(map(_SELECTOR.search, criteria)):
        criteria += _of_selectors(criteria, _selectors(files, manifest), by_default="exclude" not in options)
    if "select" not in options and ending:  # a paste, or a selection by an environment variable
        criteria += ending.unmatched
    return any(map(_BY_CHANGE.search, criteria))


def _selectors(files: RunFiles, manifest: Manifest | None) -> list[dict[str, Any]]:
    """Return the project's YAML selectors."""
    # The project's file comes first, because a partial parse leaves the manifest's selectors as they were.
    content = project_files.content(files, "selectors.yml")
    found = content.get("selectors") if isinstance(content, dict) else manifest and manifest.selectors
    return [selector for selector in found if isinstance(selector, dict)] if isinstance(found, list) else []


def _of_selectors(criteria: list[str], selectors: list[dict[str, Any]], by_default: bool) -> list[str]:
    """Return the criteria of the selectors that are named, or else of the default one, and of those that they name."""
    definitions = {str(selector.get("name")): selector.get("definition") for selector in selectors}
    names = [name for criterion in criteria for name in _SELECTOR.findall(criterion)]
    if not criteria and by_default:
        names = [str(selector.get("name")) for selector in selectors if selector.get("default") is True]
    found: list[str] = []
    while names:
        own = list(_criteria(definitions.pop(names.pop(), None), set()))
        names += [name for criterion in own for name in _SELECTOR.findall(criterion)]
        found += own
    return found


def _criteria(definition: Any, seen: set[int], depth: int = 0) -> Iterator[str]:
    """Yield the criteria of a selector's definition."""
    # As they would be typed after --select. `seen` keeps YAML aliases from repeating a part without end.
    if id(definition) in seen or depth > limits.NESTING:
        return
    seen.add(id(definition))
    if isinstance(definition, str):
        yield definition
    elif isinstance(definition, list):
        for part in definition:
            yield from _criteria(part, seen, depth + 1)
    elif isinstance(definition, dict) and "method" in definition:
        if isinstance(definition["method"], str) and isinstance(definition.get("value"), str):
            yield f"{definition['method']}:{definition['value']}"
    elif isinstance(definition, dict):
        for key, value in definition.items():
            if key in ("union", "intersection"):
                yield from _criteria(value, seen, depth + 1)
            elif isinstance(value, str):
                yield f"{key}:{value}"
