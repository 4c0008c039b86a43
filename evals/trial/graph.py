"""What a trial needs to know of a project's manifest."""

from collections.abc import Iterable
from graphlib import TopologicalSorter
from typing import Any

Node = dict[str, Any]


class Graph:
    """Built from a manifest in which every model is compiled as for a full refresh."""

    def __init__(self, manifest: dict[str, Any]) -> None:
        self.project: str = manifest["metadata"]["project_name"]
        self.nodes: dict[str, Node] = dict(sorted(manifest["nodes"].items()))
        self.sources: dict[str, Node] = dict(sorted(manifest["sources"].items()))
        self.macros: dict[str, Node] = manifest["macros"]
        self._children = {node: set(children) for node, children in manifest["child_map"].items()}
        for seed in self.of_type("seed"):
            self._children[seed] |= set(self.sources_at(self.nodes[seed]["relation_name"]))
        parents = {node: sorted(found) for node, found in sorted(manifest["parent_map"].items())}
        self.order = [node for node in TopologicalSorter(parents).static_order() if node in self.nodes]
        self.callers: dict[str, list[str]] = {}
        for node in self.of_type("model"):
            for macro in sorted(self._macros_called(self.nodes[node])):
                self.callers.setdefault(macro, []).append(node)

    def of_type(self, *types: str) -> list[str]:
        return [name for name, node in self.nodes.items() if node["resource_type"] in types]

    def sources_at(self, relation: str) -> list[str]:
        return [name for name, source in self.sources.items() if source["relation_name"] == relation]

    def below(self, starts: Iterable[str]) -> set[str]:
        """These nodes and all that depend on them."""
        found, waiting = set(), list(starts)
        while waiting:
            if (node := waiting.pop()) not in found:
                found.add(node)
                waiting += self._children.get(node, ())
        return found

    def file(self, node: Node) -> str:
        """The path of a node's or macro's file, from the project's folder."""
        return self.package_folder(node["package_name"]) + str(node["original_file_path"])

    def package_folder(self, package: str) -> str:
        return "" if package == self.project else f"dbt_packages/{package}/"

    def materialized(self, node: str) -> str | None:
        return self.nodes[node]["config"].get("materialized") if node in self.nodes else None

    def keeps_rows(self, node: str) -> bool:
        """Whether the node's table holds rows of earlier runs."""
        return self.materialized(node) in ("incremental", "snapshot")

    def built(self) -> list[str]:
        """The nodes that have a table or a view."""
        return [node for node in self.of_type("model", "seed", "snapshot") if self.materialized(node) != "ephemeral"]

    def marts(self) -> list[str]:
        """The built models that no other model reads."""
        read = {node for node in self.nodes if any(child.startswith("model.") for child in self._children[node])}
        return [node for node in self.built() if node.startswith("model.") and node not in read]

    def _macros_called(self, node: Node) -> set[str]:
        found, waiting = set(), list(node["depends_on"]["macros"])
        while waiting:
            if (macro := waiting.pop()) not in found and macro in self.macros:
                found.add(macro)
                waiting += self.macros[macro]["depends_on"]["macros"]
        return found
