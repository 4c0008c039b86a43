"""The project under audit: its nodes, their SQL and tests, and what the log remembers of them."""

import gc
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import Any, TypeVar, cast

from dbt_why.audit.past import Past
from dbt_why.audit.series import Remembered, merged
from dbt_why.history.lazy import Lazy
from dbt_why.history.measures import Series
from dbt_why.project.code import jinja, yaml_places
from dbt_why.project.code.codebase import Codebase
from dbt_why.project.code.configs import configured
from dbt_why.project.code.source import Source, Spot
from dbt_why.project.project import Project
from dbt_why.project.sql.grain import Key
from dbt_why.project.sql.memo import Memo
from dbt_why.project.sql.models import E, Model
from dbt_why.project.warehouse.writer import Writer
from dbt_why.runs.artifacts.manifest import Manifest
from dbt_why.runs.artifacts.node import RELATIONS, Node
from dbt_why.runs.log.transcript import Transcript
from dbt_why.runs.run import Invocation, Outcome

T = TypeVar("T")
_FEW = 0.1
_SHOWS_A_CONVENTION = 20


class AuditedProject(Project):
    def __init__(
        self,
        codebase: Codebase,
        manifest: Manifest,
        past: Past | None = None,
        other: "AuditedProject | None" = None,
        remembered: Remembered | None = None,
    ) -> None:
        super().__init__(codebase, compiled_files=True)
        self.manifest = manifest
        self.other = other
        """The same project as another target compiled it."""
        self.write = Writer(codebase.adapter)
        self.past, self.remembered = past or Past(lambda _: []), remembered
        self.focused = self.past
        """The past of at least the nodes that are being asked about."""
        self.texts = cache(self._texts)
        self.tests = cache(self._tests)
        self._above = Memo[dict[str, Node]]()
        self._answers: dict[tuple[Callable[..., Any], str], Any] = {}

    @property
    def runs(self) -> list[Transcript]:
        return self.past.runs

    def focus_on(self, nodes: list[Node]) -> None:
        """Read only these nodes and their tests from a large log. The rest is still read if it is asked for."""
        ids = {each.unique_id for node in nodes for each in (node, *self.tests(node.unique_id))}
        if len(ids) < _FEW * len(self._ids_that_run):
            self.focused = Past(self.past.read, self._ids_that_run - ids)
        else:
            self.focused = self.past

    def forget_trees(self) -> None:
        """Free the SQL trees, and keep what was learnt from them. The caller must hold no part of one."""
        if self.other:
            self.other.forget_trees()
        self.sql.forget_trees()
        self.lineage.forget_trees()
        self.grain.forget_trees()
        self._answers = {key: answer for key, answer in self._answers.items() if _is_plain(answer)}
        # Trees are full of cycles. They are young, and a full collection would also walk the whole manifest.
        gc.collect(1)

    def model(self, node: Node) -> Model | None:
        return self.sql.model(node.unique_id) if node.resource_type in ("model", "snapshot") else None

    def own_parts(self, model: Model, *kinds: type[E]) -> Iterator[E]:
        """The query's parts of these kinds, outside inlined ephemeral parents, which are audited as themselves."""
        return (part for part in model.find_all(*kinds) if self.sql.owner(model, part) is model.node)

    def once(self, question: "Callable[[AuditedProject, Node], T]", node: Node) -> T:
        """Call `question` for a node and cache the answer, since many of the node's children may ask."""
        if (key := (question, node.unique_id)) not in self._answers:
            self._answers[key] = question(self, node)
        return cast("T", self._answers[key])

    def at_or_above(self, node: Node, wanted: "Callable[[AuditedProject, Node], bool]") -> dict[str, Node]:
        """The wanted ones among a node and its ancestors, built from its parents' so that long chains stay cheap."""

        def collect() -> dict[str, Node]:
            found = {node.unique_id: node} if wanted(self, node) else {}
            for parent in self.manifest.nodes(node.parents):
                found |= self.at_or_above(parent, wanted)
            return found

        return self._above.get((wanted, node.unique_id), collect, {})

    def history(self, node: Node) -> list[tuple[Invocation, Outcome]]:
        """The node's successful runs against the latest target, newest first."""
        return self._past_of(node.unique_id).passes.get(node.unique_id, [])

    def series(self, node: Node) -> list[Series]:
        """The node's results in the log, and then in each job that the history knows."""
        remembered = self.remembered(node.unique_id) if self.remembered else []
        return merged(self.history(node), remembered, self.codebase.files.log)

    def keys(self, node: Node) -> list[Key]:
        """What should identify the node's rows: what it declares, or else what one run of its select guarantees."""
        model = self.model(node)
        found = [*self.grain.declared(node), *(self.grain.of_input(model, model.scope) if model else [])]
        return [key for key in found if key]

    def column_tests(self, node: Node, column: str, name: str) -> list[Node]:
        tests = self.tests(node.unique_id)
        return [t for t in tests if t.test_name == name and tested_column(t) == column and not t.setting("where")]

    def description(self, node: Node, column: str | None = None) -> str:
        if column is None:
            return node.description or ""
        return str(node.column(column).get("description") or "")

    def setting_spot(self, node: Node, *keys: str) -> Spot | None:
        """Where the first of these settings is written, or else where the node starts."""
        own = self.codebase.source(node.unique_id)
        for key in keys:
            if own and (spots := jinja.names(own, key) or _dict_keys(own, key)):
                return spots[0]
            if spot := next((s.whole for k, s in configured(self.codebase, node, own) if k == key), None):
                return spot
        return self.start(node)

    def start(self, node: Node) -> Spot | None:
        own = self.codebase.source(node.unique_id)
        if not own:
            return self.yaml_spot(node)
        return own.line(own.spot(own.start + len(own.body) - len(own.body.lstrip()), 0).line)

    def yaml_spot(self, node: Node, *path: str) -> Spot | None:
        """The last of these names in the node's YAML, or the node's own name there."""
        source = self.codebase.file(node.yaml_file or node.file)
        items = yaml_places.items(source) if source and source.file.endswith((".yml", ".yaml")) else []
        *above, last = [name.lower() for name in (node.name, *path)]
        return next((item.spot for item in items if item.value.lower() == last and item.under(*above)), None)

    @cached_property
    def relations(self) -> Mapping[str, list[Node]]:
        """Every relation of the project, by its table's name in lower case."""
        ids: dict[str, list[str]] = {}
        for names in self.manifest.names("model", "seed", "snapshot", "source"):
            ids.setdefault(names.table.lower(), []).append(names.unique_id)
        return Lazy(ids, lambda table: [n for n in self.manifest.nodes(ids[table]) if n.materialized != "ephemeral"])

    @cached_property
    def incremental_in_yaml(self) -> dict[str, list[tuple[str, ...]]]:
        """For each YAML file, the paths of the keys whose value is `incremental`."""
        return {
            file.file: [
                item.path for item in yaml_places.items(file) if item.value == "incremental" and not item.is_key
            ]
            for file in self.codebase.all_files(".yml", ".yaml", holding="incremental")
        }

    @cached_property
    def does_without_ref(self) -> bool:
        """Whether the project is of some size, and hardly any of its models has a parent."""
        models = set(self.manifest.ids("model"))
        parents = self.manifest.ids(*RELATIONS, "source")
        linked = {child for parent in parents for child in self.manifest.children(parent)}
        return len(models) >= _SHOWS_A_CONVENTION and len(linked & models) < _FEW * len(models)

    @property
    def latest(self) -> dict[str | None, Outcome]:
        """Each node's last outcome, in any target and whether or not it passed."""
        return self.past.latest

    def last_outcome(self, node: Node) -> Outcome | None:
        """As `latest`, without reading the whole log for a node in focus."""
        return self._past_of(node.unique_id).latest.get(node.unique_id)

    @cached_property
    def _ids_that_run(self) -> set[str]:
        return set(self.manifest.ids("model", "seed", "snapshot", "source", "test", "unit_test"))

    def _past_of(self, unique_id: str) -> Past:
        return self.past if unique_id in self.focused.left_out else self.focused

    def _texts(self, unique_id: str) -> list[Source]:
        """A node's own text, then that of each of the project's macros that it uses."""
        ids = [unique_id, *self.codebase.macros_used(unique_id)]
        return [source for source in map(self.codebase.source, ids) if source]

    def _tests(self, unique_id: str) -> list[Node]:
        tests = self.manifest.nodes(child for child in self.manifest.children(unique_id) if child.startswith("test."))
        return [
            test for test in tests if unique_id in ([test.attached_node] if test.attached_node else test.parents[-1:])
        ]


def _dict_keys(source: Source, key: str) -> list[Spot]:
    """Where `config({"key": …})` has this key."""
    tokens = (token for piece in jinja.pieces(source) if piece.name == "config" for token in piece.tokens)
    return [source.spot(t.start, t.end) for t in tokens if t.kind == "string" and t.value[1:-1] == key]


def _is_plain(value: object) -> bool:
    """Whether a value surely holds no tree."""
    if isinstance(value, dict):
        return all(map(_is_plain, value.items()))
    if isinstance(value, list | tuple | set | frozenset):
        return all(map(_is_plain, value))
    return isinstance(value, str | int | float | Node | None)


def tested_column(test: Node) -> str:
    return str(test.column_name or test.test_arguments.get("column_name") or "").strip('"`').lower()
