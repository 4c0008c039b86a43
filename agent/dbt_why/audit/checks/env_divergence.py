"""The same model gives other results in another target: its logic branches, or its table holds rows from old logic."""

import re
from collections.abc import Iterator
from difflib import ndiff

from sqlglot import exp

from dbt_why.audit import incremental, naming, snippets
from dbt_why.audit.lead import Certainty, Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.base.text import listed, shorten
from dbt_why.project.code import jinja
from dbt_why.project.code.sketch import UNKNOWN, asks_target
from dbt_why.project.code.source import Spot
from dbt_why.project.sql.grain import conjuncts
from dbt_why.project.sql.models import Model
from dbt_why.project.sql.parse import parse, query_of
from dbt_why.runs.artifacts.node import Node
from dbt_why.runs.run import PASSED, Outcome

_PER_RUN = re.compile(r"\d{4}-\d\d-\d\d|[0-9a-f]{8}-[0-9a-f]{4}-")
_SAMPLE = re.compile(r"^sampled?_|_sampled?(?=_|$)", re.IGNORECASE)
_ABOUT_TARGETS = re.compile(r"(?:--|/\*|\{#).*\b(?:dev|prod|ci\b|local|staging|test|target|environment)", re.IGNORECASE)
_MASKING = re.compile(r"md5|sha\d|hash|mask|redact|\*\*\*", re.IGNORECASE)
_SAMPLING = (exp.Mod, exp.Rand)


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    model = project.model(node)
    if not model:
        return
    branches = list(_branches(project, node))
    other = (
        project.other.model(twin) if project.other and (twin := project.other.codebase.node(node.unique_id)) else None
    )
    if other and other.node.compiled and node.compiled and other.node.code == node.code:
        # Whether the incremental branch was taken is a matter of the table, and not of the target.
        same_branch = bool(incremental.own_tables(model)) == bool(incremental.own_tables(other))
        if same_branch and (difference := _difference(project, model, other)):
            yield _lead(
                project,
                model,
                other,
                "certain",
                f"{node.name} compiles to other logic in the other target: {difference}",
                branches,
            )
    elif branches:
        first, second = project.sql.sketch(node), project.sql.sketch(node, other_target=True)
        if first and second and (difference := _difference(project, first, second)):
            lead = _lead(
                project,
                first,
                second,
                "likely",
                f"a branch on the target changes {node.name}'s logic, not just its volume: {difference}",
                branches,
            )
            lead.harmless = any(map(_is_explained, branches)) or _swaps_data(first, second, difference)
            yield lead
    yield from _old_logic(project, model)


def _is_explained(branch: Spot) -> bool:
    """Whether a comment beside the branch speaks of the targets."""
    lines = branch.source.text.splitlines()
    return any(map(_ABOUT_TARGETS.search, lines[max(branch.line - 3, 0) : branch.line + 2]))


def _swaps_data(one: Model, other: Model, difference: str) -> bool:
    """Whether one target reads other tables or masks values, which nobody does by accident."""
    first, second = ({table.name for table in _logic(model.query).find_all(exp.Table)} for model in (one, other))
    return first != second or bool(_MASKING.search(difference))


def _branches(project: AuditedProject, node: Node) -> Iterator[Spot]:
    for source in project.texts(node.unique_id):
        for piece in jinja.pieces(source):
            if (
                piece.name != "config"
                and asks_target(piece.tokens)
                and any(t.value in ("if", "elif") for t in piece.tokens)
            ):
                yield source.spot(piece.start, piece.end)


def _lead(
    project: AuditedProject, one: Model, other: Model, standing: Certainty, summary: str, branches: list[Spot]
) -> Lead:
    write = project.write
    proof = write.differing(f"({write.sql(one.query)})", f"({write.sql(other.query)})")
    holder = branches[0].source.owner if branches else None
    in_macro = holder and holder != one.node.unique_id
    rule = "'target.' in node.raw_code" if not in_macro else f"'{holder}' in node.depends_on.macros"
    test = snippets.config_rule(one.node, "has_one_logic", rule)
    return Lead(
        one.node,
        standing,
        summary,
        branches[0] if branches else project.start(one.node),
        proof,
        "rows that differ",
        test,
        decisive=False,
    )


def _difference(project: AuditedProject, one: Model, other: Model) -> str:
    left, right = (
        _logic(model.query).sql(project.write.dialect, pretty=True, comments=False).split("\n")
        for model in (one, other)
    )
    changed = [line for line in ndiff([s.strip(" ,") for s in left], [s.strip(" ,") for s in right]) if line[0] in "-+"]
    sides = [" ".join(line[2:] for line in changed if line[0] == sign).replace(UNKNOWN, "…") for sign in "-+"]
    return " against ".join(f"`{shorten(side, 70)}`" if side else "nothing" for side in sides) if changed else ""


def _logic(query: exp.Expr) -> exp.Expr:
    """A copy of the query without limits, samples, recent windows and schema names."""
    query = query.copy()
    for part in list(query.find_all(exp.Limit, exp.TableSample, exp.Fetch)):
        part.pop()
    for table in query.find_all(exp.Table):
        table.set("db", None)
        table.set("catalog", None)
        if isinstance(table.this, exp.Identifier):
            table.set("this", exp.to_identifier(_SAMPLE.sub("", table.name).lower()))
    for where in list(query.find_all(exp.Where)):
        kept = [condition for condition in conjuncts(where.this) if not _is_volume(condition)]
        where.replace(exp.Where(this=exp.and_(*kept)) if kept else None)
    for literal in query.find_all(exp.Literal):
        if _PER_RUN.match(literal.name) or (
            isinstance(literal.parent, exp.Alias) and re.search("target|env", literal.parent.alias)
        ):
            literal.set("this", "")
    return query


def _is_volume(condition: exp.Expr) -> bool:
    names = [column.name for column in condition.find_all(exp.Column)]
    ranged = isinstance(condition, exp.GT | exp.GTE | exp.LT | exp.LTE | exp.Between)
    on_time_or_id = any(naming.is_instant(n) or naming.is_date(n) or n.lower().endswith("id") for n in names)
    return (
        not names
        or condition.find(*_SAMPLING) is not None
        or (ranged and (on_time_or_id or incremental.is_clocked(condition)))
    )


def _old_logic(project: AuditedProject, model: Model) -> Iterator[Lead]:
    """A lead where the log shows that a column's formula changed and the table has not been rebuilt since."""
    node = model.node
    if node.materialized != "incremental" or node.setting("full_refresh") or not incremental.guards(project, node):
        return
    latest = project.last_outcome(node)
    if not latest or latest.status not in PASSED:  # the new formula has written no rows
        return
    now, changed = _formulas(model.query), list[str]()
    for invocation, outcome in project.history(node):
        then = _formulas_in(project, outcome)
        changed += [name for name in now if name in then and now[name] != then[name] and name not in changed]
        if "full_refresh" in invocation.options:
            break
    if changed:
        keys, write = project.keys(node), project.write
        mark = incremental.watermark(model)
        fresh = write.sql(model.with_replaced(mark.comparison, "1 = 1") if mark else model.query)
        differs = " or ".join(
            f"{write.column(c, 'stored')} is distinct from {write.column(c, 'fresh')}" for c in changed
        )
        joined = (
            f"{write.relation(node)} as stored join ({fresh}) as fresh on {write.same(keys[0], 'stored', 'fresh')}"
            if keys
            else ""
        )
        proof = write.count(joined, differs) if joined else None
        column = project.lineage.of_node(node).named.get(changed[0])
        yield Lead(
            node,
            "likely",
            f"the formula of {listed(changed)} changed and {node.name} was not rebuilt, "
            "so its older rows differ from a fresh build's",
            model.spot(column.expression)
            if column and column.expression and column.model is model
            else project.start(node),
            proof,
            "rows with a value from the old logic",
            snippets.failing_above_zero(project, node, "matches_its_logic", proof),
            "update the older rows, or run a full refresh, which loses rows that the sources no longer hold",
        )


def _formulas_in(project: AuditedProject, outcome: Outcome) -> dict[str, str]:
    creating = (query.sql for query in outcome.queries if "create" in query.sql.lower())
    statements = (tree for sql in creating for tree in parse(sql, project.codebase.adapter))
    select = next(filter(None, (query_of(tree) for tree in statements if isinstance(tree, exp.Create))), None)
    return _formulas(select) if select else {}


def _formulas(query: exp.Expr) -> dict[str, str]:
    """Each computed column's formula, but for those that differ on every run or read the table itself."""
    found: dict[str, str] = {}
    for alias in _logic(query).find_all(exp.Alias):
        if alias.find(exp.Column) and not alias.find(exp.Select):
            bare = alias.this.transform(
                lambda part: exp.column(part.name.lower()) if isinstance(part, exp.Column) else part
            )
            found[alias.alias.lower()] = found.get(alias.alias.lower(), "") + bare.sql(comments=False)
    return found
