"""An incremental model selects a column that its table lacks, because on_schema_change is ignore."""

import re
from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from dbt_why.audit import snippets
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.base.text import listed
from dbt_why.project.sql.parse import parse
from dbt_why.project.warehouse.session import Probe, lower_names
from dbt_why.runs.artifacts.node import Node

_PROMISES_ALL = re.compile(
    r"\b(?:all|every)\b(?: \w+){0,3} (?:fields?|columns?|attributes?)"
    r"|\b(?:exact|straight|full|complete) (?:copy|mirror|replica)\b",
    re.IGNORECASE,
)


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    if (
        node.materialized != "incremental"
        or node.setting("on_schema_change") not in (None, "ignore")
        or node.setting("full_refresh")
    ):
        return
    model, selected = project.model(node), project.lineage.of_node(node)
    if not model:
        return
    written = _written_columns(project, node)
    missing = [name for name in selected.named if written and name not in written]
    passes_all = [n for n in map(project.codebase.node, selected.open_at) if n]
    if passes_all and project.at_or_above(node, _excludes):
        passes_all = []
    lead = Lead(
        node,
        "likely" if passes_all and _PROMISES_ALL.search(node.description or "") else "possible",
        f"{node.name} selects * under on_schema_change ignore, "
        "so a column that its source gains never reaches its table",
        partial(project.setting_spot, node, "on_schema_change", "materialized"),
        lambda: str(project.write.columns_of(node)),
        "columns that the table lacks",
        f"# in the YAML of {node.name}: stop the run when the columns change\nconfig:\n  on_schema_change: fail",
        investigate=partial(_compare, project, list(selected.named), passes_all),
    )
    if missing:
        lead.standing = "certain"
        _describe(project, lead, missing)
    if missing or passes_all or not written:
        yield lead


def _describe(project: AuditedProject, lead: Lead, missing: list[str]) -> None:
    node = lead.node
    lead.summary = f"{node.name} selects {listed(missing)}, but on_schema_change is ignore, so its table never got it"
    lead.test = snippets.singular(
        project,
        node,
        "has_its_columns",
        f"select {project.write.columns(missing)} from {snippets.ref(node)} where 1 = 0",
    )
    column = project.lineage.of_node(node).named.get(missing[0])
    if column and column.node is node and column.model and column.expression:
        lead.spot = column.model.spot(column.expression) or lead.spot


def _written_columns(project: AuditedProject, node: Node) -> set[str]:
    """The table's columns, as dbt's last insert or merge named them. Empty if other code ran then."""
    for _, outcome in project.history(node)[:1]:
        code = " ".join(node.compiled.split())
        if not code or not any(code in " ".join(query.sql.split()) for query in outcome.queries):
            break
        statements = (
            tree
            for query in outcome.queries
            if "insert" in query.sql.lower()
            for tree in parse(query.sql, project.codebase.adapter)
        )
        for insert in (found for statement in statements for found in statement.find_all(exp.Insert)):
            is_own = not isinstance(insert.this, exp.Schema) or insert.this.this.name.lower() == node.table.lower()
            if is_own and isinstance(insert.this, exp.Schema | exp.Tuple):
                return {column.name.lower() for column in insert.this.expressions}
    return set()


def _excludes(project: AuditedProject, node: Node) -> bool:
    """Whether the model has a `*` with `except` or `rename`."""
    # After `* except`, a source's columns no longer say what the model selects.
    model = project.model(node)
    return any(s.args.get("except_") or s.args.get("rename") for s in (model.find_all(exp.Star) if model else ()))


def _compare(project: AuditedProject, named: list[str], passes_all: list[Node], lead: Lead) -> Probe:
    own, *others = yield [project.write.columns_of(node) for node in (lead.node, *passes_all)]
    has = set(lower_names(own))
    selected = [*named, *(name for values in others for name in lower_names(values))]
    missing = [name for name in dict.fromkeys(selected) if has and name not in has]
    lead.settle(len(missing))
    if missing:
        _describe(project, lead, missing)
