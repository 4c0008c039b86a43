"""What the stages work from: a failed node, its cause, its code, and where in that code the message points."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from sqlglot import exp

from dbt_why.base.text import plural
from dbt_why.playbook.classify import Cause
from dbt_why.playbook.entry import Entry
from dbt_why.project.code.codebase import Codebase
from dbt_why.project.code.source import Source, Spot
from dbt_why.project.code.source_map import SourceMap
from dbt_why.project.project import Project
from dbt_why.project.sql.columns import Lineage
from dbt_why.project.sql.models import Model
from dbt_why.report import Confidence
from dbt_why.runs.artifacts.node import Node
from dbt_why.runs.failure.extract import FailedNode
from dbt_why.runs.run import name_of

_SOUGHT: dict[str | None, str] = {
    **dict.fromkeys(("column", "ambiguous-column", "ungrouped-column", "unit-test"), "column"),
    **dict.fromkeys(("jinja-name", "macro-call"), "macro"),
    **dict.fromkeys(("config", "seed", "cast"), "value"),
    "table": "relation",
    "function": "function",
    "token": "token",
    "ref": "ref",
    "var": "var",
}
"""For each way to locate, the group that it looks for. An entry's `about` can name a group of its own for that."""
_KNOWN_GROUPS = {*_SOUGHT.values(), "qualifier", "table", "schema", "database"}


@dataclass(frozen=True)
class Location:
    spot: Spot | None = None
    file: str | None = None
    """Set where the file is known and the line is not."""
    suspects: Sequence[Spot] = ()
    """Expressions that could each have raised an error that has no position."""
    raisers: Sequence[exp.Expr] = ()
    """The expressions at the spot, or at the suspects."""
    part: exp.Expr | None = None
    """The failing expression, in the failed statement."""


class FailedCode:
    """A failed node's text and statement, each read once."""

    def __init__(self, failed: FailedNode, project: Project) -> None:
        self.failed, self.project = failed, project

    @cached_property
    def own(self) -> Source | None:
        return self.project.codebase.own_text(self.failed.outcome.id, self.failed.outcome.path)

    @cached_property
    def source_map(self) -> SourceMap | None:
        query = self.failed.statement or self.failed.compiled
        return SourceMap(self.project.codebase, self.failed.outcome.id, self.own, query.sql) if query else None

    @cached_property
    def model(self) -> Model | None:
        outcome, sql = self.failed.outcome, self.project.sql
        node = self.failed.node or Node(outcome.id or "", outcome.name or "")
        return sql.from_statement(node, self.source_map) if self.source_map else sql.model(node.unique_id)


@dataclass(frozen=True, eq=False)
class Clues:
    code: FailedCode
    cause: Cause
    location: Location = field(default_factory=Location)

    def at(self, spot: Spot | None) -> "Clues":
        return replace(self, location=replace(self.location, spot=spot))

    def recast(self, entry: Entry, confidence: Confidence) -> "Clues":
        return replace(self, cause=self.cause.recast(entry, confidence))

    def only_likely(self) -> "Clues":
        return replace(self, cause=replace(self.cause, confidence="likely"))

    def value(self, *names: str) -> str:
        """The first of these groups that the signature captured, without its quotes."""
        if _SOUGHT.get(self.entry.locate) in names:
            names = (*names, *(name for name in self.entry.about if name not in _KNOWN_GROUPS))
        return next((self.cause.values[name].strip("\"'`[]") for name in names if name in self.cause.values), "")

    def last_name(self, *names: str) -> str:
        """As `value`, without the qualifiers in front."""
        return self.value(*names).replace(":", ".").rpartition(".")[2].strip("\"'`[]")

    @property
    def failed(self) -> FailedNode:
        return self.code.failed

    @property
    def entry(self) -> Entry:
        return self.cause.entry

    @property
    def id(self) -> str | None:
        return self.failed.outcome.id

    @property
    def name(self) -> str:
        return self.failed.outcome.name or "dbt"

    @property
    def node(self) -> Node | None:
        return self.failed.node

    @property
    def raw_message(self) -> str:
        return self.failed.outcome.message or self.failed.message.text

    @property
    def codebase(self) -> Codebase:
        return self.code.project.codebase

    @property
    def lineage(self) -> Lineage:
        return self.code.project.lineage

    @property
    def own(self) -> Source | None:
        return self.code.own

    @property
    def source_map(self) -> SourceMap | None:
        return self.code.source_map

    @property
    def model(self) -> Model | None:
        """The failed statement as a tree, or else the node's own query."""
        return self.code.model

    @property
    def spot(self) -> Spot | None:
        return self.location.spot

    @property
    def part(self) -> exp.Expr | None:
        return self.location.part

    @property
    def label(self) -> str:
        """The node in plain words. dbt generates a generic test's name, and nobody should have to read that."""
        test = self.node
        if not test or not test.test_name:
            return self.name
        tested = name_of(test.attached_node or next(reversed(test.parents), ""))
        on = ".".join(filter(None, (tested, test.column_name)))
        return f"the {test.test_name.rpartition('.')[2]} test" + (f" on {on}" if on else "")

    @property
    def symptom(self) -> str:
        """What the message alone says."""
        summary, failed = self.cause.summary(self.label if self.failed.outcome.name else None), self.failed
        if failed.returned_rows and self.label not in summary:
            summary = f"{self.label} failed: {summary}"
        return f"{summary} ({plural(failed.rows, 'row')} returned)" if failed.returned_rows and failed.rows else summary

    @property
    def reader(self) -> str:
        """The name of the node or macro whose text failed."""
        owner = self.spot.source.owner if self.spot else None
        if not owner or owner.startswith("operation.") or owner == self.id:
            return self.label
        return f"the macro {name_of(owner)}" if owner.startswith("macro.") else name_of(owner)
