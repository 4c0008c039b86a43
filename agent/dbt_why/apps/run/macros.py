"""The macros of a manifest, by the names that Jinja calls them."""

import re
from functools import lru_cache

import jinja2
from jinja2 import nodes

from dbt_why.runs.artifacts.manifest import Manifest
from dbt_why.runs.artifacts.node import Node

_PARENT_ADAPTERS = {"redshift": "postgres", "databricks": "spark", "synapse": "fabric", "sqlserver": "fabric"}
_ENVIRONMENT = jinja2.Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])
_SNAPSHOT_TAG = re.compile(r"\{%[-+]?\s*(?:end)?snapshot\b[^%]*%\}")
_TEST = re.compile(r"(\{%[-+]?\s*)(?:data_)?test\s+")
_END_OF_TEST = re.compile(r"(\{%[-+]?\s*)end(?:data_)?test\b")


class Macros:
    def __init__(self, manifest: Manifest, adapter: str | None) -> None:
        self._adapters = [name for name in (adapter, _PARENT_ADAPTERS.get(adapter or "")) if name]
        self._of_dbt = {"dbt", *(f"dbt_{name}" for name in self._adapters)}
        self._project = manifest.metadata.project_name
        self._all = list(manifest.nodes(manifest.ids("macro")))
        self.packages = {macro.package_name for macro in self._all}
        self._by_name: dict[str, list[Node]] = {}
        for macro in self._all:
            self._by_name.setdefault(macro.name, []).append(macro)

    def named(self, name: str, package: str | None = None) -> list[Node]:
        """The macros of that name in the package, or in every package if none is given."""
        packages = self._of_dbt if package == "dbt" else {package}
        return [macro for macro in self._by_name.get(name, []) if not package or macro.package_name in packages]

    def dispatched(self, name: str) -> list[Node]:
        return [macro for prefix in (*self._adapters, "default") for macro in self.named(f"{prefix}__{name}")]

    def is_dbts_materialization(self, name: str) -> bool:
        suffixes = (*self._adapters, "default")
        found = [macro for suffix in suffixes for macro in self.named(f"materialization_{name}_{suffix}")]
        return all(macro.package_name in self._of_dbt for macro in found)

    def overrides(self) -> list[Node]:
        """The project's own versions of dbt's macros, which dbt calls although no node names them."""
        builtin = {macro.name.rpartition("__")[2] for macro in self._all if macro.package_name in self._of_dbt}
        prefixes = ("", "default", *self._adapters)
        found = []
        for macro in self._all:
            prefix, _, name = macro.name.rpartition("__")
            is_own = macro.package_name == self._project if self._project else macro.package_name not in self._of_dbt
            if is_own and prefix in prefixes and name in builtin and not name.startswith(("test_", "materialization_")):
                found.append(macro)
        return found


@lru_cache(maxsize=1024)
def syntax_tree(text: str) -> nodes.Template:
    """Parse dbt's Jinja, with its snapshot and test tags. Raises jinja2.TemplateSyntaxError."""
    # To dbt, a generic test is a macro whose name starts with test_.
    text = _SNAPSHOT_TAG.sub("", text)
    return _ENVIRONMENT.parse(_END_OF_TEST.sub(r"\1endmacro", _TEST.sub(r"\1macro test_", text)))
