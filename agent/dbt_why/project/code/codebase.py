"""The project's code as it was when it ran: from the run's own manifest, or else from the files."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property
from pathlib import PurePosixPath

from dbt_why.project.code import jinja, yaml_places
from dbt_why.project.code.source import Source
from dbt_why.runs.artifacts.manifest import Manifest
from dbt_why.runs.artifacts.node import Node
from dbt_why.runs.run import kind_of, name_of
from dbt_why.runs.sources.files import RunFiles

RELATION_KINDS = ("model", "seed", "snapshot", "source")
_BUILT_ON = {"redshift": ("postgres",), "databricks": ("spark",)}


class Codebase:
    def __init__(
        self,
        files: RunFiles,
        manifest: Manifest | None,
        manifest_is_own: bool,
        project: str | None,
        adapter: str | None,
        read: Callable[[str], str | None] | None = None,
    ) -> None:
        self.files, self.manifest, self.manifest_is_own = files, manifest, manifest_is_own
        self.project, self.adapter = project, adapter
        self._read = read or files.read
        self.source = cache(self._source)
        self.macro = cache(self._macro)

    def node(self, unique_id: str | None) -> Node | None:
        return self.manifest.get(unique_id) if self.manifest else None

    def parents(self, unique_id: str) -> list[Node]:
        """The relations that a node's SQL reads, through any ephemeral parents, and those parents."""
        found: dict[str, Node] = {}
        pending = [unique_id]
        while self.manifest and pending:
            for parent in self.manifest.nodes(self.manifest.parents(pending.pop())):
                if parent.unique_id not in found and parent.materialized == "ephemeral":
                    pending.append(parent.unique_id)
                found[parent.unique_id] = parent
        return list(found.values())

    def macros_used(self, unique_id: str) -> list[str]:
        """The project's own macros that a node calls, directly or not."""
        reached = self.manifest.macros_reached(unique_id) if self.manifest else []
        return [macro for macro in reached if macro.startswith(self._macro_id(""))]

    def macros_called(self, unique_id: str) -> list[str]:
        """As `macros_used`, with those of packages. dbt's and the adapters' own are left out."""
        reached = self.manifest.macros_reached(unique_id) if self.manifest else []
        return [macro for macro in reached if not macro.startswith(self._built_in)]

    def path_of(self, node: Node) -> str | None:
        """A node's file, from the project's folder. dbt gives that of a package's node from the package's folder."""
        if not node.file or self.is_own(node) or node.file.startswith(f"{self._packages_folder}/"):
            return node.file
        return f"{self._packages_folder}/{node.package_name}/{node.file}"

    def package_version(self, package: str) -> str | None:
        """As package-lock.yml pins it, or else as the package gives it."""
        lock = self.file("package-lock.yml")
        items = [item for item in yaml_places.items(lock) if not item.is_key] if lock else []
        entries = {item.path[:2] for item in items if item.value.removesuffix(".git").rpartition("/")[2] == package}
        pinned = (i.value for i in items if i.path[:2] in entries and i.path[-1] in ("version", "revision"))
        own = self.file(f"{self._packages_folder}/{package}/dbt_project.yml")
        stated = (i.value for i in (yaml_places.items(own) if own else []) if i.path == ("version",))
        return next(pinned, None) or next(stated, None)

    @cached_property
    def _packages_folder(self) -> str:
        project = self.file("dbt_project.yml")
        items = yaml_places.items(project) if project and "packages-install-path" in project.text else []
        return next((i.value.rstrip("/") for i in items if i.path == ("packages-install-path",)), "dbt_packages")

    @cached_property
    def _built_in(self) -> tuple[str, ...]:
        adapters = (self.adapter, *_BUILT_ON.get(self.adapter or "", ()))
        return "macro.dbt.", *(f"macro.dbt_{adapter}." for adapter in adapters)

    def is_own(self, node: Node) -> bool:
        """False for a node of an installed package or of another dbt Mesh project."""
        return self.project in (None, node.package_name)

    def file(self, path: str | None, owner: str | None = None) -> Source | None:
        text = self._read(path) if path else None
        return Source(path, text, owner=owner) if path and text is not None else None

    def find_file(self, path: str) -> Source | None:
        """The project's file that has this path, or that ends like it."""
        # dbt gives some paths from the models folder, and others from the root of the disk.
        absolute = path.startswith("/")
        if not absolute and (source := self.file(path)):
            return source
        names = [name for name in self.files.source_files(PurePosixPath(path).suffix) if _same_tail(name, path)]
        return self.file(max(names, key=len)) if len(names) == 1 or (absolute and names) else None

    def all_files(self, *suffixes: str, holding: str = "") -> Iterator[Source]:
        for name in self.files.source_files(*suffixes):
            if (source := self.file(name)) and holding in source.text:
                yield source

    def own_text(self, unique_id: str | None, path: str | None) -> Source | None:
        """The text of a node that the manifest may not know."""
        if unique_id and (source := self.source(unique_id)):
            return source
        whole = self.file(path, unique_id) if path and path.endswith((".sql", ".py", ".csv")) else None
        return _snapshot_block(whole, name_of(unique_id)) if whole and unique_id else whole

    def inline(self, name: str) -> list[Source]:
        """The bodies that a call of this name could print."""
        package, _, short = name.rpartition(".")
        if package not in ("", self.project) or not (macro := self.macro(short)):
            return []
        dispatched = [self.macro(f"{prefix}__{short}") for prefix in (self.adapter, "default")]
        chosen = [other for other in dispatched if other][:1] if "dispatch" in macro.body else []
        return [body for source in chosen or [macro] for _, body in jinja.bodies(source, "macro", "test")]

    @cached_property
    def macros_on_disk(self) -> dict[str, Source]:
        found: dict[str, Source] = {}
        for source in self.all_files(".sql"):
            found |= {name: replace(macro, owner=self._macro_id(name)) for name, macro in _macros_in(source).items()}
        return found

    def _macro_id(self, name: str) -> str:
        return f"macro.{self.project}.{name}"

    def _macro(self, name: str) -> Source | None:
        if self.manifest_is_own or not self.macros_on_disk:
            return self._recorded(node) if (node := self.node(self._macro_id(name))) else None
        return self.macros_on_disk.get(name)

    def _source(self, unique_id: str) -> Source | None:
        node = self.node(unique_id)
        if not node or not node.file or unique_id.startswith(self._built_in):
            return None
        if kind_of(unique_id) == "macro" and self.is_own(node):
            return self.macro(node.name)
        whole = self.file(self.path_of(node), unique_id)
        if kind_of(unique_id) == "macro":
            return self._recorded(node) if self.manifest_is_own or not whole else _macros_in(whole).get(node.name)
        if node.file.endswith(".csv"):
            return whole
        if not node.file.endswith((".sql", ".py")):
            return None
        return _snapshot_block(whole, node.name) if whole and not self.manifest_is_own else self._recorded(node)

    def _recorded(self, node: Node) -> Source | None:
        """The node's text as the manifest holds it, placed in its file."""
        # The manifest's text is stripped, and a macro's is part of a file, so the file says where it starts.
        code, file, owner = node.code, self.path_of(node), node.unique_id
        if not code or not file:
            return None
        whole = self.file(file)
        text = whole.text if whole else ""
        is_whole_file = kind_of(owner) not in ("macro", "snapshot")
        if (start := text.find(code)) >= 0 and (not is_whole_file or text.strip() == code.strip()):
            return Source(file, text, start, start + len(code), owner=owner)
        if is_whole_file:
            start = len(text) - len(text.lstrip()) if code == code.lstrip() else 0
        elif opening := re.search(
            rf"\{{%-?\s*(?:macro|snapshot|test)\s+{re.escape(node.name.removeprefix('test_'))}\b[^\n]*", text
        ):
            start = opening.end() if kind_of(owner) == "snapshot" else opening.start()
        else:
            return Source(file, code, first_line=0, owner=owner, outdated=bool(whole), recorded_only=True)
        return Source(
            file, code, first_line=1 + text.count("\n", 0, start), owner=owner, outdated=bool(whole), recorded_only=True
        )


def _macros_in(file: Source) -> dict[str, Source]:
    found = {}
    for block in jinja.blocks(file) if re.search(r"\{%-?\s*(?:macro|test)\s", file.text) else ():
        opening = block.opening
        if opening.name in ("macro", "test") and len(opening.tokens) > 1:
            name = ("test_" if opening.name == "test" else "") + opening.tokens[1].value
            found[name] = replace(file, start=opening.start, end=block.closing.end if block.closing else None)
    return found


def _snapshot_block(whole: Source, name: str) -> Source:
    return next((body for found, body in jinja.bodies(whole, "snapshot") if found == name), whole)


def _same_tail(name: str, path: str) -> bool:
    return f"/{name}".endswith(f"/{path}") or path.endswith(f"/{name}")
