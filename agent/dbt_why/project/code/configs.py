"""The strings that configure a node, wherever they are written: config(), its YAML, or dbt_project.yml."""

from collections.abc import Iterator

from dbt_why.project.code import jinja, yaml_places
from dbt_why.project.code.codebase import Codebase
from dbt_why.project.code.source import Source
from dbt_why.runs.artifacts.node import Node

_NOT_CONFIG = ("description", "tags", "meta", "data_tests", "tests", "docs", "vars")


def configured(codebase: Codebase, node: Node | None, own: Source | None) -> Iterator[tuple[str, Source]]:
    """Each config string with its key, spelt with underscores. A place comes before those that it overrides."""
    for call in jinja.calls(own, "config") if own else []:
        yield from ((key, string) for key, string in call.strings if key and key not in _NOT_CONFIG)
    patch = (
        codebase.file(node.yaml_file or (node.file if (node.file or "").endswith((".yml", ".yaml")) else None))
        if node
        else None
    )
    if node and patch:
        yield from _strings(item for item in yaml_places.items(patch) if item.under(node.name, "config"))
    if project := codebase.file("dbt_project.yml"):
        found = [item for item in yaml_places.items(project) if _applies(item, node)]
        yield from _strings(iter(sorted(found, key=lambda item: -len(item.path))))


def is_hook(key: str) -> bool:
    return key in ("pre_hook", "post_hook", "on_run_start", "on_run_end", "sql", "sql_header")


def _strings(found: Iterator[yaml_places.Item]) -> Iterator[tuple[str, Source]]:
    for item in found:
        keys = [part.lstrip("+").replace("-", "_") for part in item.path if not part.isdigit()]
        if keys and not item.is_key and not any(key in _NOT_CONFIG for key in keys[1:]):
            yield keys[-1], item.source


def _applies(item: yaml_places.Item, node: Node | None) -> bool:
    """Whether an item of dbt_project.yml can configure this node."""
    # Under `models:`, the keys before the first `+key` are the folders that a setting is for.
    if not item.path or item.path[0].startswith("on-run-"):
        return bool(item.path)
    if item.path[0] not in ("models", "seeds", "snapshots", "tests", "data_tests"):
        return False
    plus = next((index for index, part in enumerate(item.path) if part.startswith("+")), None)
    if node is None or plus is None:
        return True
    places = {node.package_name, node.name, *(node.file or "").split("/")}
    return item.path[0].startswith(node.resource_type) and set(item.path[1:plus]) <= places
