"""A model names one of the project's relations directly, so the DAG lacks an edge."""

import re
from collections.abc import Iterator
from posixpath import dirname

from sqlglot import exp

from dbt_why.audit import hidden, snippets
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.project.code import jinja
from dbt_why.project.sql.models import Model
from dbt_why.runs.artifacts.node import Node

_OWN_SCHEMA = re.compile(r"\b(?:target|this)\.(?:schema|dataset)\b")


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    model = project.model(node)
    if not model:
        return
    ctes = {cte.alias.lower() for cte in model.find_all(exp.CTE)}
    seen = {node.unique_id, *node.parents}
    # Until it is compiled, a ref() to an ephemeral model reads as that model's alias, which a table may share.
    inlined = {p.table.lower() for p in project.sql.parents(node.unique_id) if p.materialized == "ephemeral"}
    for table in project.own_parts(model, exp.Table):
        named = project.relations.get(table.name.lower(), [])
        if (not table.db and table.name.lower() in ctes | inlined) or not named:
            continue
        exact = [
            other for other in named if _may_be_in(model, table, other.schema or "") and _shares_database(table, other)
        ]
        other = exact[0] if exact else _in_another_schema(table, named)
        if not other or any(candidate.unique_id in seen for candidate in exact or named):
            continue
        if _may_be_from_jinja(project, model, table) or (not exact and _is_an_input_of(project, other, table)):
            continue
        seen.add(other.unique_id)
        write, is_source = project.write, other.resource_type == "source"
        effect = (
            "lineage and freshness miss it"
            if is_source
            else f"dbt may build {node.name} first, from the rows of the run before"
        )
        yield Lead(
            node,
            "certain" if exact else "likely",
            f"{node.name} names {other.name} directly, so the DAG has no edge between them and {effect}",
            model.spot(table.this),
            write.differing(f"({write.sql(model.query)})", write.relation(node))
            if node.materialized == "table"
            else None,
            "rows that differ from a fresh build",
            snippets.config_rule(node, f"depends_on_{other.name}", f"'{other.unique_id}' not in node.depends_on.nodes"),
            f"write {snippets.ref(other)}",
            decisive=False,
            harmless=is_source or not _is_written(project, node, table.name),
            habit="no ref()" if project.does_without_ref else other.unique_id,
            harmless_as_habit=not _order_matters(project, node, other),
        )


def _order_matters(project: AuditedProject, node: Node, other: Node) -> bool:
    """Whether the relation's rows change in the runs that build the node."""
    if other.resource_type == "seed":
        return False
    if not project.does_without_ref:
        return True
    # With no DAG, a team runs its folders apart, and a plain table in another one is a published lookup.
    return other.materialized in ("incremental", "snapshot") or dirname(other.file or "") == dirname(node.file or "")


def _is_an_input_of(project: AuditedProject, namesake: Node, table: exp.Table) -> bool:
    """Whether the model of the same name reads this very table, which is then its raw data and not its output."""
    model = project.model(namesake)
    read = (
        (each for each in model.find_all(exp.Table) if each.db.lower() != (namesake.schema or "").lower())
        if model
        else ()
    )
    return (table.db.lower(), table.name.lower()) in {(each.db.lower(), each.name.lower()) for each in read}


def _may_be_in(model: Model, table: exp.Table, schema: str) -> bool:
    """Whether the table has this schema, none, or the target's. Any other that Jinja prints could be anywhere."""
    if not hidden.is_hidden(exp.to_identifier(table.db)):
        return table.db.lower() in ("", schema.lower())
    spot = model.spot(table.this)
    return spot is not None and bool(_OWN_SCHEMA.search(spot.line_text))


def _shares_database(table: exp.Table, other: Node) -> bool:
    """Whether the table may be in the node's database. A model's differs by target, unless its config spells it out."""
    written = str((other.unrendered_config or {}).get("database") or "")
    is_fixed = other.resource_type == "source" or written.lower() == (other.database or "").lower() != ""
    if not is_fixed or not table.catalog or hidden.is_hidden(exp.to_identifier(table.catalog)):
        return True
    return table.catalog.lower() == (other.database or table.catalog).lower()


def _may_be_from_jinja(project: AuditedProject, model: Model, table: exp.Table) -> bool:
    """Whether a bare name in uncompiled code may be a CTE that a macro prints, or a ref() in a branch not taken."""
    if table.db or model.node.compiled:
        return False
    pieces = (piece for text in project.texts(model.node.unique_id) for piece in jinja.pieces(text))
    strings = {token.value[1:-1].lower() for piece in pieces for token in piece.tokens if token.kind == "string"}
    return table.name.lower() in strings


def _is_written(project: AuditedProject, node: Node, name: str) -> bool:
    """Whether the model or a macro of the project spells the name. If not, a var or a package looked it up."""
    written = re.compile(rf"\b{re.escape(name)}\b", re.IGNORECASE)
    return any(map(written.search, (node.code, *(source.body for source in project.texts(node.unique_id)))))


def _in_another_schema(table: exp.Table, named: list[Node]) -> Node | None:
    """The one node with this name, if the name is distinctive and the schema could be its own in another target."""
    built = [node for node in named if node.resource_type != "source" and _shares_database(table, node)]
    if len(built) != 1 or "_" not in (node := built[0]).name:
        return None
    # A custom schema stays at the end of the name in every target.
    return node if table.db.lower().endswith(str(node.setting("schema") or "").lower()) else None
