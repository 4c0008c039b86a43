"""A model that is not incremental reads its own table, so each run depends on the one before."""

from collections.abc import Iterator

from sqlglot import exp

from dbt_why.audit import incremental, snippets
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.project.code import jinja
from dbt_why.runs.artifacts.node import Node


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    if node.resource_type != "model" or node.materialized not in ("table", "view"):
        return
    model = project.model(node)
    uses = [spot for source in project.texts(node.unique_id) for spot in jinja.names(source, "this")]
    # A first run compiles without the branch that reads the table.
    if model and uses and not incremental.own_tables(model):
        model = project.sql.sketch(node)
    tables = incremental.own_tables(model) if model else []
    if (
        not model
        or not tables
        or any((p.schema, p.table) == (node.schema, node.table) for p in project.sql.parents(node.unique_id))
    ):
        return
    write = project.write
    proof = write.differing(f"({write.sql(model.query)})", write.relation(node))
    yield Lead(
        node,
        "certain",
        f"{node.name} is a {node.materialized} that reads its own last output, "
        "so each run replaces it with another result",
        incremental.own_spot(model, tables[0].this) or next(iter(uses), None),
        proof,
        "rows that would differ if it ran again",
        snippets.failing_above_zero(project, node, "is_repeatable", proof),
        decisive=False,
        harmless=all(map(_is_looked_up, tables)),
    )


def _is_looked_up(table: exp.Table) -> bool:
    """Whether a left join only fetches the last run's values, so that the old table decides on no row."""
    join, select = table.parent, table.parent_select
    if not isinstance(join, exp.Join) or join.side != "LEFT" or not select:
        return False
    filtered = select.args["where"].find_all(exp.Column) if select.args.get("where") else ()
    return not any(column.table.lower() in ("", table.alias_or_name.lower()) for column in filtered)
