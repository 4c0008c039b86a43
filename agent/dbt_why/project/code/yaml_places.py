"""Places in a YAML file, from PyYAML's node tree."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from dbt_why.base import limits
from dbt_why.project.code.source import Source, Spot

_Place = tuple[Any, tuple[str, ...], bool]
"""A node, its path, and whether it is a key."""


@dataclass(frozen=True)
class Item:
    """A key, or a scalar value. In `path`, a list's element goes by its `name` where it has one."""

    path: tuple[str, ...]
    value: str
    is_key: bool
    source: Source

    @property
    def spot(self) -> Spot:
        return self.source.whole

    def under(self, *names: str) -> bool:
        """Whether these names all stand in the path, in this order."""
        remaining = (part.lower().lstrip("+") for part in self.path)
        return all(name.lower() in remaining for name in names)


@lru_cache(maxsize=256)
def items(source: Source) -> list[Item]:
    """The file's keys and scalar values. Empty for a file that is not valid or is past the limits."""
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        # libyaml composes by recursion in C, which deep nesting turns into a crash. Its parser does not recurse.
        depth = nodes = 0
        for event in yaml.parse(source.text, loader):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if isinstance(event, yaml.NodeEvent):
                nodes += 1
            if depth > limits.NESTING or nodes > limits.YAML_NODES:
                return []
        root = yaml.compose(source.text, loader)
    except (yaml.YAMLError, UnicodeError):
        return []
    # Aliases can make a small file into an endless tree.
    nodes_seen = islice(_walk(root), min(limits.YAML_NODES, limits.YAML_ALIAS_GROWTH * nodes)) if root else ()
    return [_item(source, node, path, is_key) for node, path, is_key in nodes_seen if node.id == "scalar"]


def _walk(root: Any) -> Iterator[_Place]:
    pending: list[Iterator[_Place]] = [iter([(root, (), False)])]
    while pending:
        if (place := next(pending[-1], None)) is None:
            pending.pop()
            continue
        yield place
        node, path, is_key = place
        if node.id != "scalar" and not is_key and len(pending) <= limits.NESTING:
            pending.append(_children(node, path))


def _children(node: Any, path: tuple[str, ...]) -> Iterator[_Place]:
    for index, child in enumerate(node.value):
        if node.id == "mapping":
            key, value = child
            yield key, path, True
            if key.id == "scalar":
                yield value, (*path, key.value), False
        else:
            yield child, (*path, _name(child) or str(index)), False


@lru_cache(maxsize=1024)
def _name(element: Any) -> str | None:
    """The `name` of a list's element."""
    # Cached, because aliases can repeat one large element.
    pairs = element.value if element.id == "mapping" else []
    return next((value.value for key, value in pairs if key.value == "name" and value.id == "scalar"), None)


def _item(source: Source, node: Any, path: tuple[str, ...], is_key: bool) -> Item:
    start, end = node.start_mark.index, node.end_mark.index
    if node.style in ("'", '"'):
        start, end = start + 1, end - 1
    elif node.style in ("|", ">"):
        start = min(source.text.find("\n", start) + 1 or end, end)
    return Item(path, node.value, is_key, source.part(start, end))
