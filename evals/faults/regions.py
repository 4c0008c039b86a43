"""The stretches of a project's files that hold SQL, and the nodes that run each of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Manifest = dict[str, Any]
FileLine = Literal["model", "ephemeral", "macro", "hook"]


@dataclass(frozen=True)
class Region:
    """`text[start:end]` of `file`. `owner` is the model or macro that it defines; a hook has none."""

    place: FileLine
    file: str
    text: str
    start: int
    end: int
    owner: str | None
    users: tuple[str, ...]

    def line(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1


def find_regions(project: Path, manifest: Manifest) -> list[Region]:
    package = manifest["metadata"]["project_name"]
    nodes = {key: node for key, node in sorted(manifest["nodes"].items()) if node["package_name"] == package}
    models = {key: node for key, node in nodes.items() if node["resource_type"] == "model"}
    run_hooks = {key: node for key, node in nodes.items() if node["resource_type"] == "operation"}

    def region(place: FileLine, file: str, code: str, owner: str | None, users: list[str]) -> Iterator[Region]:
        text = (project / file).read_text()
        if users and text.count(code) == 1:
            yield Region(place, file, text, text.index(code), text.index(code) + len(code), owner, tuple(users))

    regions: list[Region] = []
    hooks: dict[tuple[str, str], list[str]] = {}
    for key, model in models.items():
        file = model["original_file_path"]
        if model["language"] == "sql":
            place: FileLine = "ephemeral" if is_ephemeral(model) else "model"
            regions += region(place, file, model["raw_code"], key, [key])
        for hook in model["config"]["pre-hook"] + model["config"]["post-hook"]:
            home = file if hook["sql"] in model["raw_code"] else "dbt_project.yml"
            hooks.setdefault((home, hook["sql"]), []).append(key)
    for key, hook in run_hooks.items():
        hooks.setdefault(("dbt_project.yml", hook["raw_code"]), []).append(key)
    for (file, code), users in hooks.items():
        regions += region("hook", file, code, None, users)
    for key, macro in sorted(manifest["macros"].items()):
        if macro["package_name"] == package:
            users = [user for user, node in (models | run_hooks).items() if key in _macros_used(node, manifest)]
            regions += region("macro", macro["original_file_path"], macro["macro_sql"], key, users)
    return regions


def is_ephemeral(node: dict[str, Any]) -> bool:
    return bool(node["config"].get("materialized") == "ephemeral")


def inlined_into(key: str, manifest: Manifest) -> set[str]:
    """The node, and the ephemeral ancestors whose SQL becomes part of its query."""
    parents = [parent for parent in manifest["parent_map"].get(key, []) if parent in manifest["nodes"]]
    ephemeral = [parent for parent in parents if is_ephemeral(manifest["nodes"][parent])]
    return {key}.union(*(inlined_into(parent, manifest) for parent in ephemeral))


def _macros_used(node: dict[str, Any], manifest: Manifest) -> set[str]:
    used: set[str] = set()
    waiting = list(node["depends_on"]["macros"])
    while waiting:
        if (key := waiting.pop()) not in used:
            used.add(key)
            waiting += manifest["macros"][key]["depends_on"]["macros"]
    return used
