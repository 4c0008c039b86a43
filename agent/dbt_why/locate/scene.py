"""One failure, with the code that it happened in."""

from dataclasses import dataclass, field
from functools import cached_property

from sqlglot import exp

from dbt_why.artifacts.node import Node
from dbt_why.code.codebase import Codebase
from dbt_why.code.origin import Origin
from dbt_why.code.source import Source, Spot
from dbt_why.extract.failure import Extracted
from dbt_why.playbook.classify import Cause
from dbt_why.sql.columns import Lineage
from dbt_why.sql.project import Model


@dataclass(eq=False)
class Scene:
    failure: Extracted
    cause: Cause
    lineage: Lineage
    spot: Spot | None = None
    file: str | None = None
    """Set where the file is known and the line is not."""
    suspects: list[Spot] = field(default_factory=list)
    """Expressions that could each have raised an error that has no position."""
    raisers: list[exp.Expr] = field(default_factory=list)
    """The expressions at the spot, or at the suspects."""
    part: exp.Expr | None = None
    """The failing expression, in `model`."""

    @property
    def codebase(self) -> Codebase:
        return self.lineage.sql.codebase

    @property
    def id(self) -> str | None:
        return self.failure.outcome.id

    @property
    def node(self) -> Node | None:
        return self.failure.node

    @property
    def raw_message(self) -> str:
        return self.failure.outcome.message or self.failure.message.text

    def value(self, *names: str) -> str:
        """The first of these that the signature captured, without its quotes."""
        return next((self.cause.values[name].strip("\"'`[]") for name in names if name in self.cause.values), "")

    def last_name(self, *names: str) -> str:
        return self.value(*names).replace(":", ".").rpartition(".")[2].strip("\"'`[]")

    @cached_property
    def own(self) -> Source | None:
        return self.codebase.own_text(self.id, self.failure.outcome.path)

    @cached_property
    def origin(self) -> Origin | None:
        query = self.failure.statement or self.failure.compiled
        return Origin(self.codebase, self.id, self.own, query.sql) if query else None

    @cached_property
    def model(self) -> Model | None:
        """The failed statement as a tree, or else the node's own query."""
        sql = self.lineage.sql
        node = self.node or Node(self.id or "", self.failure.outcome.name or "")
        return sql.from_statement(node, self.origin) if self.origin else sql.model(node.unique_id)
