"""An incremental model selects everything on every run."""

import re
from collections.abc import Iterator

from sqlglot import exp

from dbt_why.audit import elsewhere, hidden, incremental, naming, snippets
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.project.sql.grain import as_key, conjuncts
from dbt_why.project.sql.models import Model
from dbt_why.runs.artifacts.node import Node

_STAMP = re.compile(r"snapshot|as_of|run_date|captured|report_date")
_KEEPS_COPIES = re.compile(r"\b(?:append|accumulat|archiv|purge|truncat|retention|(?:each|every) run)", re.IGNORECASE)


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    if node.materialized != "incremental" or node.setting("incremental_strategy") == "microbatch":
        return
    # A package's macro can hold the guard too.
    macros = project.manifest.macros_reached(node.unique_id)
    model = project.model(node)
    if not model or "macro.dbt.is_incremental" in macros or incremental.guards(project, node):
        return
    if incremental.own_tables(model) or incremental.fixed_window(model) or _keeps_daily_copies(node, model):
        return
    if _selects_nothing(model):
        return
    write, keys = project.write, project.keys(node)
    if node.appends_without_key:
        effect, counts = "and adds them all again", "rows beyond what its select returns"
        proof = (
            f"select (select count(*) from {write.relation(node)}) - (select count(*) "
            f"from ({write.sql(model.query)}) as fresh) as probed"
        )
    else:
        effect, counts = "at the cost of a full rebuild", "rows rewritten on each run"
        proof = write.count(f"({write.sql(model.query)}) as fresh")
    yield Lead(
        node,
        "possible" if _may_be_guarded_elsewhere(project, node, model) else "likely",
        f"{node.name} is incremental but has no is_incremental() filter, so each run selects every row, {effect}",
        project.setting_spot(node, "materialized"),
        proof,
        counts,
        snippets.unique(project, node, keys[0])
        if keys and node.appends_without_key
        else snippets.config_rule(node, "is_guarded", "'macro.dbt.is_incremental' not in node.depends_on.macros"),
        decisive=False,
        harmless=not _does_harm(project, node, model),
    )


def _selects_nothing(model: Model) -> bool:
    """Whether the query only declares a table that something else fills, by `limit 0` or a filter that never holds."""
    limit, where = model.query.args.get("limit"), model.query.args.get("where")
    if limit and limit.text("expression") == "0":
        return True
    conditions = conjuncts(where.this) if where else []
    return any(condition.sql().upper() in ("FALSE", "1 = 0", "0 = 1", "1 = 2") for condition in conditions)


def _may_be_guarded_elsewhere(project: AuditedProject, node: Node, model: Model) -> bool:
    """Whether Jinja, a hook or a parent may pick the new rows, or the readers expect copies."""
    if hidden.may_filter(model) or elsewhere.removes_rows(node) or elsewhere.is_fed_a_batch(project, node):
        return True
    # A subquery or a value from Jinja may pick the batch, as `(select max(day) from runs)` does.
    if any(where.find(exp.Select) or hidden.has_hidden(where) for where in model.find_all(exp.Where)):
        return True
    if not node.appends_without_key:
        return False
    return elsewhere.is_thinned_by_readers(project, node) or bool(_KEEPS_COPIES.search(node.description or ""))


def _does_harm(project: AuditedProject, node: Node, model: Model) -> bool:
    """Whether the model piles up copies, or merges every row though it has a load time to filter on."""
    if node.appends_without_key:
        # A select that reads no table writes one entry of a log on each run.
        return bool(model.find_all(exp.Table))
    # A total needs all of its history.
    if node.replaces_partitions or model.find_all(exp.Group, exp.AggFunc):
        return False
    columns = project.lineage.of_node(node).named
    # A constant or the clock says nothing of when a row arrived.
    stamps = {name for name, c in columns.items() if c.expression and not c.expression.find(exp.Column)}
    arrivals = [name for name in columns.keys() - stamps if naming.is_load_time(name) or naming.is_change_time(name)]
    # An old row of a join or a ranking changes with its other inputs, so merging them all may be the only right way.
    mixes_rows = model.find_all(exp.Join, exp.Window, exp.Union)
    return any(name.startswith("_") or not mixes_rows for name in arrivals) and not _KEEPS_COPIES.search(
        node.description or ""
    )


def _keeps_daily_copies(node: Node, model: Model) -> bool:
    """Whether the model stamps each run's rows with the day, and so means to keep them all."""
    key = as_key(node.setting("unique_key"))
    stamps = (item for scope in model.scope.traverse() for item in scope.expression.expressions if item.alias)
    return any(incremental.is_clocked(s) and (s.alias.lower() in key or _STAMP.search(s.alias.lower())) for s in stamps)
