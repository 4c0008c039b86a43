"""A model names one of the project's relations directly, so the DAG lacks an edge."""

from collections.abc import Iterator

from sqlglot import exp

from dbt_why.audit import snippets
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.project.code.sketch import UNKNOWN
from dbt_why.runs.artifacts.node import Node


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    model = project.model(node)
    if not model:
        return
    ctes = {cte.alias.lower() for cte in model.find_all(exp.CTE)}
    seen = {node.unique_id, *node.parents}
    for table in project.own_parts(model, exp.Table):
        named = project.relations.get(table.name.lower(), [])
        if (not table.db and table.name.lower() in ctes) or not named:
            continue
        exact = [other for other in named if table.db.lower() in ("", UNKNOWN, (other.schema or "").lower())]
        other = exact[0] if exact else _in_another_schema(named)
        if not other or any(candidate.unique_id in seen for candidate in exact or named):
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
        )


def _in_another_schema(named: list[Node]) -> Node | None:
    """The first of these nodes whose name is distinctive enough to be recognised in any schema."""
    # In development, a name from production stands in another schema than the model's own.
    return next((node for node in named if node.resource_type != "source" and "_" in node.name), None)
