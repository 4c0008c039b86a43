"""A join gives one row several partners, so its measures count several times or its grain is not the stated one."""

from collections.abc import Iterator

from sqlglot import exp
from sqlglot.optimizer.scope import Scope

from dbt_why.audit import naming
from dbt_why.audit.checks.fanout import partners, sums, unnests
from dbt_why.audit.checks.fanout.repeats import Repeats
from dbt_why.audit.checks.fanout.sums import Summed
from dbt_why.audit.joins import Joined, has_plain_joins, joined_selects
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.project.sql.unread import hides_clauses
from dbt_why.runs.artifacts.node import Node


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    model = project.model(node) if node.resource_type == "model" else None
    if not model:
        return
    judged: dict[Scope, Lead] = {}
    for total in project.own_parts(model, exp.Sum, exp.Avg):
        if _only_asks_for_any(total):
            continue
        for summed in sums.on_the_way_to(project, model, total):
            earlier = judged.get(summed.joined.scope)
            if earlier and earlier.standing != "possible":
                continue
            lead = unnests.lead(node, summed) or _overstated_sum(node, summed, isinstance(total, exp.Avg))
            if lead and (not earlier or lead.standing != "possible"):
                judged[summed.joined.scope] = lead
    yield from judged.values()
    # A passing test of the model's key shows that its rows did not multiply. A model that merges rows may expect it.
    merges_rows = model.find_all(exp.Group, exp.Distinct, exp.Qualify, exp.RowNumber)
    if not any(project.grain.declared(node)) and not merges_rows:
        for joined in joined_selects(project, model):
            if not hides_clauses(model, joined.select) and (lead := _broken_grain(node, joined)):
                yield lead


def _only_asks_for_any(total: exp.Expr) -> bool:
    """Whether the total is only compared with zero, as in `sum(flag) > 0`, which repeats do not change."""
    test = total.parent
    return isinstance(test, exp.GT | exp.EQ | exp.NEQ) and test.right == exp.Literal.number(0)


def _overstated_sum(node: Node, summed: Summed, is_average: bool) -> Lead | None:
    joined = summed.joined
    read = joined.read_by(summed.expression) if has_plain_joins(joined.scope) else set()
    if not read or "" in read:
        return None
    harm = f"{summed.name} {'counts several times in its average' if is_average else 'is summed several times'}"
    # Quantity times price is at the grain of whichever side is the finer.
    base = min(sorted(read), key=lambda a: len(joined.project.grain.unsettled(joined.model, joined.scope, a)))
    if partners.forgotten_columns(joined, base) and not _is_told_apart(summed, base):
        return Repeats(joined, partners.linked_to(joined, base)[0], [base], harm, summed.value).lead(node, base)
    counts_once = _counts_once(summed, base)
    # A looked-up value, such as a price, rightly counts once for each row that asks for it.
    while not counts_once and partners.is_lookup(joined, base) and (asker := _asker(joined, base)):
        base = asker
    suspects = [a for a in partners.suspects(joined, base) if a not in read and not _is_told_apart(summed, a)]
    if not suspects:
        return None
    may_be_looked_up = not counts_once and bool(_asker(joined, base)) and not partners.has_several(joined, base)
    aliases = list(joined.inputs)
    others = aliases[aliases.index(_asker(joined, base) or base) + 1 :] if may_be_looked_up else aliases
    guilty = next((a for a in suspects if a in others and partners.has_several(joined, a)), None)
    # Repeats move an average only where they are uneven within a group, or bring in the values of other rows.
    if is_average and guilty and not partners.forgotten_columns(joined, guilty):
        guilty = None
    return Repeats(joined, base, suspects, harm, summed.value, may_be_looked_up).lead(node, guilty)


def _asker(joined: Joined, alias: str) -> str | None:
    """The earlier input that this one is joined to."""
    aliases = list(joined.inputs)
    return next(
        (other for other in partners.linked_to(joined, alias) if other in aliases[: aliases.index(alias)]), None
    )


def _counts_once(summed: Summed, alias: str) -> bool:
    """Whether the project elsewhere sums this input's measure without a join."""
    joined, measure = summed.joined, summed.value
    if not isinstance(measure, exp.Column) or not _asker(joined, alias):
        return False
    return sums.is_summed_alone(joined.project, joined.behind(alias), measure.name.lower())


def _is_told_apart(summed: Summed, alias: str) -> bool:
    """Whether each partner in this input gets a sum of its own, or a later filter chooses among them."""
    joined, grain = summed.joined, summed.joined.project.grain
    if any(alias in joined.read_by(column) for column in summed.filters):
        return True
    references = (grain.reference(joined.model, joined.scope, key) for key in summed.groups)
    columns = frozenset(found[1] for found in references if found and found[0] == alias)
    return bool(columns) and grain.is_unique(joined.model, joined.inputs[alias], columns | joined.joined_on(alias))


def _broken_grain(node: Node, joined: Joined) -> Lead | None:
    """A lead for a join that repeats the first table's rows, where the model means to keep them single."""
    base = next(iter(joined.inputs))
    suspects = partners.suspects(joined, base)
    things = naming.stated_grain(node.description)
    if suspects and len(things) == 1 and _is_a_row_of(joined, base, things[0]):
        guilty = next((alias for alias in suspects if partners.has_several(joined, alias)), None)
        return Repeats(joined, base, suspects, f"it no longer has one row for each {things[0]}").lead(node, guilty)
    for alias in suspects:
        # A select that returns the rest of the key means to have a row for each partner.
        if (forgotten := partners.forgotten_columns(joined, alias)) and not _returns(joined, alias, forgotten):
            harm = "it gets the values of other rows as well as its own"
            return Repeats(joined, partners.linked_to(joined, alias)[0], [alias], harm).lead(node, alias)
    return None


def _is_a_row_of(joined: Joined, alias: str, thing: str) -> bool:
    keys = joined.project.grain.of_input(joined.model, joined.inputs[alias])
    return frozenset({f"{thing}_id"}) in keys or naming.is_id_of(f"{thing}_id", joined.name(alias))


def _returns(joined: Joined, alias: str, names: frozenset[str]) -> bool:
    for item in joined.select.expressions:
        if item.is_star and item.text("table").lower() in ("", alias):
            return True
        if any(c.name.lower() in names and joined.alias_of(c) == alias for c in item.find_all(exp.Column)):
            return True
    return False
