"""Judge a select's joins by grain, and count the rows that each one adds."""

from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from dbt_why.audit import naming
from dbt_why.audit.project import AuditedProject
from dbt_why.project.sql.columns import Columns, Input, inputs
from dbt_why.project.sql.grain import Key, conjuncts
from dbt_why.project.sql.models import Model
from dbt_why.project.sql.selects import conditions, own_parts
from dbt_why.runs.artifacts.node import Node

REPEATS = "count(probe_row) - count(distinct probe_row) as probed"
_MAX_HOPS = 20


@dataclass(frozen=True)
class Joined:
    """A select with joins."""

    project: AuditedProject
    model: Model
    scope: Scope

    @property
    def select(self) -> exp.Select:
        assert isinstance(self.scope.expression, exp.Select)
        return self.scope.expression

    @cached_property
    def inputs(self) -> dict[str, Input]:
        return inputs(self.scope)

    def join_of(self, alias: str) -> exp.Join | None:
        return next((j for j in self.select.args.get("joins") or [] if j.alias_or_name.lower() == alias), None)

    def joined_on(self, alias: str) -> Key:
        return self.project.grain.link(self.model, self.scope).columns_of(alias, set(self.inputs) - {alias})

    def behind(self, alias: str) -> list[Node]:
        return nodes_behind(self.project, self.model, self.inputs[alias])

    def name(self, alias: str) -> str:
        nodes = self.behind(alias)
        source = self.inputs[alias]
        if not nodes and isinstance(source, Scope) and source.is_derived_table and len(inputs(source)) == 1:
            # A subquery's alias is often one letter, so what it reads says more.
            nodes = nodes_behind(self.project, self.model, next(iter(inputs(source).values())))
            return f"the subquery on {nodes[0].name}" if nodes else alias
        return nodes[0].name if nodes else alias

    def is_keyed_by(self, alias: str, columns: Key) -> bool:
        """Whether the columns identify the input's rows, by a known key or by a name like `order_id` in orders."""
        if self.project.grain.is_unique(self.model, self.inputs[alias], columns):
            return True
        if self.project.grain.of_input(self.model, self.inputs[alias]):
            return False
        names = [node.name for node in self.behind(alias)] or [alias]
        return any(naming.is_id_of(column, name) for column in columns for name in names)

    def is_child(self, alias: str) -> bool:
        """Whether the input has several rows for each row that it is joined to, as order items do for orders."""
        if self.is_keyed_by(alias, self.joined_on(alias)):
            return False
        on, keys = self.joined_on(alias), self.project.grain.of_input(self.model, self.inputs[alias])
        stated = [naming.stated_grain(node.description) for node in self.behind(alias)[:1]]
        if on and (any(on < key for key in keys) or any(len(things) > len(on) for things in stated)):
            return True
        link = self.project.grain.link(self.model, self.scope)
        others = (other for other in self.inputs if other != alias)
        return any((shared := link.columns_of(other, {alias})) and self.is_keyed_by(other, shared) for other in others)

    def is_tested_once(self, alias: str, base: str) -> bool:
        """Whether the model's tested key is this input's join key or comes from `base`, so that no row came twice."""
        grain, on = self.project.grain, self.joined_on(alias)
        if self.select.args.get("group") or self.select.args.get("distinct") or self.model.query.args.get("group"):
            return False
        passed = (
            [grain.passed_on(self.model, self.scope, name) for name in key] for key in grain.declared(self.model.node)
        )
        return any(
            references and all(r and (r[0] == base or (r[0] == alias and r[1] in on)) for r in references)
            for references in passed
        )

    def conditions_on(self, alias: str) -> list[exp.Expr]:
        """The conditions of the joins and the `where` that read this input."""
        clauses = [join.args.get("on") for join in self.select.args.get("joins") or []]
        parts = [*(part for on in clauses if on for part in conjuncts(on)), *conditions(self.scope, "where")]
        return [part for part in parts if alias in self.read_by(part)]

    def read_by(self, expression: exp.Expr) -> set[str]:
        """The aliases of the inputs that an expression reads. An empty one stands for an unknown input."""
        columns = (part for part in own_parts(expression) if isinstance(part, exp.Column))
        return {self.alias_of(column) for column in columns}

    def alias_of(self, expression: exp.Expr) -> str:
        """The input that a plain column surely comes from, or an empty string."""
        found = self.project.grain.reference(self.model, self.scope, expression)
        column = expression.find(exp.Column)
        if not found or not column:
            return ""
        if column.table or found[1] in self.columns(found[0]).named:
            return found[0]
        return found[0] if sum(bool(self.columns(alias).open_at) for alias in self.inputs) == 1 else ""

    def columns(self, alias: str) -> Columns:
        return self.project.lineage.of_input(self.model, self.inputs[alias])

    def extra_rows(self, base: str, last: str, measure: exp.Expr | None = None) -> str:
        """A query that counts the repeats of `base`'s rows after the joins up to `last`, ignoring dropped rows.

        With a measure, only those repeats count that change its sum.
        """
        aliases = list(self.inputs)
        kept = set(aliases[: max(aliases.index(base), aliases.index(last)) + 1])
        body = self.numbered(self.cut_to(kept), base)
        if measure and self.read_by(measure) <= kept:
            body.where(exp.paren(measure).neq(0), copy=False)
        body.set("expressions", [exp.Var(this=REPEATS)])
        return self.project.write.standalone(self.select, body)

    def numbered(self, body: exp.Select, base: str) -> exp.Select:
        """`body`, with a column `probe_row` that numbers the rows of one input."""
        holders = (body.args["from_"], *(body.args.get("joins") or []))
        holder = next(h for h in holders if h.this.alias_or_name.lower() == base)
        alias = holder.this.args["alias"].this if holder.this.alias else holder.this.this
        number = exp.Var(this=f"{self.project.write.row_number()} as probe_row")
        items = [exp.Column(this=exp.Star(), table=alias.copy()), number]
        numbered = exp.Select(expressions=items, from_=exp.From(this=holder.this.copy()))
        holder.set("this", exp.Subquery(this=numbered, alias=exp.TableAlias(this=alias.copy())))
        return body

    def cut_to(self, aliases: set[str]) -> exp.Select:
        """A count over these inputs alone, under the filters that concern only them."""
        select, grain = self.select, self.project.grain
        joins = [join.copy() for join in select.args.get("joins") or [] if join.alias_or_name.lower() in aliases]
        body = exp.Select(expressions=[exp.Var(this="count(*) as probed")], joins=joins)
        body.set("from_", select.args["from_"].copy())
        for condition in conjuncts(select.args["where"].this) if select.args.get("where") else []:
            columns = (c for c in condition.find_all(exp.Column) if c.parent_select is select)
            read = {found[0] if (found := grain.reference(self.model, self.scope, c)) else "" for c in columns}
            if read <= aliases or aliases == set(self.inputs):
                body.where(condition.copy(), copy=False)
        return body


def joined_selects(project: AuditedProject, model: Model) -> list[Joined]:
    scopes = filter(has_plain_joins, model.scope.traverse() if model.find_all(exp.Join) else ())
    return [Joined(project, model, s) for s in scopes if project.sql.owner(model, s.expression) is model.node]


def has_plain_joins(scope: Scope) -> bool:
    """Whether the scope is a select that can run alone and joins only tables and subqueries."""
    # Unnests and laterals multiply rows on purpose, and a subquery in an expression cannot be run alone.
    select = scope.expression
    joins = select.args.get("joins") if isinstance(select, exp.Select) and not scope.is_subquery else None
    plain = bool(joins) and all(isinstance(join.this, exp.Table | exp.Subquery) for join in joins or [])
    return plain and len(inputs(scope)) == len(joins or []) + 1 and "" not in inputs(scope)


def nodes_behind(project: AuditedProject, model: Model, source: Input) -> list[Node]:
    """The relations whose rows an input passes on one for one, nearest first."""
    found: list[Node] = []
    for _ in range(_MAX_HOPS):
        if isinstance(source, exp.Table):
            node = project.sql.relation(model, source)
            if not node or node is model.node:
                break
            found.append(node)
            if node.resource_type != "model" or not (parent := project.model(node)):
                break
            model, source = parent, parent.scope
        elif len(inputs(source)) == 1 and not any(
            source.expression.args.get(k) for k in ("group", "distinct", "qualify")
        ):
            source = next(iter(inputs(source).values()))
        else:
            break
    return found
