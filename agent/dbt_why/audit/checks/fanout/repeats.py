"""The lead for joins that may repeat an input's rows, and the probe that finds the guilty one."""

from dataclasses import dataclass
from functools import partial

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from dbt_why.audit import snippets
from dbt_why.audit.checks.fanout import partners
from dbt_why.audit.joins import Joined
from dbt_why.audit.lead import Lead
from dbt_why.base.text import listed
from dbt_why.project.warehouse.session import Probe, number
from dbt_why.runs.artifacts.node import Node


@dataclass(eq=False)
class JoinLead(Lead):
    """Several sums and the stated grain can all lead to one join, which is reported once."""

    rows: tuple[Scope, str] | None = None
    """The select, and the input whose rows it repeats."""

    def repeats(self, other: Lead) -> bool:
        same = isinstance(other, JoinLead) and other.rows == self.rows
        return same and (self.standing == "possible" or other.standing != "possible")


@dataclass(frozen=True)
class Repeats:
    joined: Joined
    base: str
    """The input whose rows should come out once each."""
    suspects: list[str]
    harm: str
    measure: exp.Expr | None = None
    may_be_looked_up: bool = False
    """Whether `base` may be a price list or the like, whose rows are rightly used many times."""

    def lead(self, node: Node, guilty: str | None) -> Lead:
        """A finding where the guilty input is known, and a suspicion otherwise."""
        lead = JoinLead(at_fault(node, self.joined), "likely" if guilty else "possible", "")
        lead.rows = self.joined.scope, self.base
        self._describe(lead, self.base, guilty or self.suspects[0])
        lead.investigate = self._add_joins_one_at_a_time
        return lead

    def _describe(self, lead: Lead, base: str, alias: str) -> None:
        joined, project = self.joined, self.joined.project
        name, key = joined.name(alias), partners.matched_on(joined, alias)
        on, forgotten = listed(sorted(key)), listed(sorted(partners.forgotten_columns(joined, alias)))
        join = joined.join_of(alias) or joined.join_of(base)
        in_this_node = lead.node is project.sql.owner(joined.model, joined.select)
        where = "" if in_this_node else f" in {joined.model.node.name}"
        lacks = f" lacks {forgotten}, the rest of its key, and" if forgotten else ""
        lead.summary = (
            f"the join{where} to {name} on {on}{lacks} gives a row of {joined.name(base)} several partners, "
            f"so {self.harm}"
        )
        lead.habit = f"{joined.model.node.unique_id} {alias} {on}" if where else ""
        lead.fix = (
            f"join {name} on {forgotten} as well"
            if forgotten
            else f"reduce {name} to one row for each {on} before the join, or use exists if the join only filters"
        )
        lead.spot = (
            partial(joined.model.spot, join.this.args.get("alias") or join.this)
            if join and in_this_node
            else partial(project.start, lead.node)
        )
        lead.proof = partial(joined.extra_rows, base, alias, self.measure)
        lead.counts = f"repeated rows of {joined.name(base)}"
        other = next(iter(joined.behind(alias)), None)
        columns = project.lineage.of_node(other) if other and not partners.has_several(joined, alias) else None
        if other and columns and not joined.is_child(alias) and (key <= columns.named.keys() or columns.open_at):
            lead.test = snippets.unique(project, other, key)
        else:
            lead.test = lambda: snippets.failing_above_zero(
                project, joined.model.node, "joins_keep_the_grain", lead.proof
            )

    def _add_joins_one_at_a_time(self, lead: Lead) -> Probe:
        joined, base, suspects, allowed = self.joined, self.base, self.suspects, 0
        if self.may_be_looked_up:
            aliases = list(joined.inputs)
            place, asker = aliases.index(base), partners.linked_to(joined, base)[0]
            before, after = map(number, (yield [joined.extra_rows(asker, aliases[n]) for n in (place - 1, place)]))
            if after <= before:  # its join adds no rows, so only a later join can overstate the sum
                base, suspects, allowed = asker, [alias for alias in suspects if aliases.index(alias) > place], after
        queries = [joined.extra_rows(base, alias, self.measure) for alias in suspects]
        counts = dict(zip(suspects, map(number, (yield queries) if queries else []), strict=True))
        count = next((count for count in counts.values() if count > allowed), 0)
        if count:
            # Inputs written before the measure's own all arrive in one step. Among them, the keyed ones are innocent.
            tied = [alias for alias in suspects if counts[alias] == count]
            self._describe(lead, base, next(filter(joined.is_child, tied), tied[0]))
        lead.settle(count)


def at_fault(node: Node, joined: Joined) -> Node:
    """The model with the join, unless it has a tested grain of its own. Then it is the one that sums across it."""
    owner = joined.project.sql.owner(joined.model, joined.select)
    return node if owner is not node and any(joined.project.grain.declared(owner)) else owner
