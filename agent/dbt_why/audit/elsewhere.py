"""Where else a team may have dealt with what looks like a fault: upstream, in a hook, or in how the table is stored."""

import re

from sqlglot import exp

from dbt_why.audit import hidden, incremental
from dbt_why.audit.project import AuditedProject
from dbt_why.project.sql.models import Model
from dbt_why.project.sql.selects import conditions, optional_inputs
from dbt_why.runs.artifacts.node import Node

_HOOKS = ("pre-hook", "pre_hook", "post-hook", "post_hook", "sql_header")
_REMOVES_ROWS = re.compile(r"delet|truncat|dedup|duplicat|purge|overwrite|drop[ _]\w*\s*partition", re.IGNORECASE)
_PLAIN_STRATEGIES = (None, "default", "append", "merge", "delete+insert", "insert_overwrite", "replace_where")
_MERGING_ENGINE = re.compile(r"replacing|collapsing|summing|aggregating", re.IGNORECASE)


def removes_rows(node: Node) -> bool:
    """Whether a hook, a strategy of the team's own or the table's engine may remove stored rows."""
    return (
        any(_REMOVES_ROWS.search(str(node.setting(hook) or "")) for hook in _HOOKS)
        or node.setting("incremental_strategy") not in _PLAIN_STRATEGIES
        or bool(_MERGING_ENGINE.search(str(node.setting("engine") or "")))
    )


def hides_a_filter(project: AuditedProject, node: Node) -> bool:
    """Whether a model's SQL is unread, or has a filter that uncompiled Jinja may print."""
    if node.resource_type != "model":
        return False
    model = project.model(node)
    return not model or hidden.may_filter(model)


def is_fed_a_batch(project: AuditedProject, node: Node) -> bool:
    """Whether a parent that is rebuilt on each run may hold only new or recent rows."""
    return any(project.once(_holds_a_batch, parent) for parent in project.manifest.nodes(node.parents))


def is_thinned_by_readers(project: AuditedProject, node: Node) -> bool:
    """Whether every model that reads the node ranks its rows or keeps distinct ones, and so expects repeats."""
    children = project.manifest.nodes(project.manifest.children(node.unique_id))
    readers = list(filter(None, map(project.model, children)))
    return bool(readers) and all(map(_thins, readers))


def _thins(model: Model) -> bool:
    return bool(model.find_all(exp.RowNumber)) or any(s.args.get("distinct") for s in model.find_all(exp.Select))


def _holds_a_batch(project: AuditedProject, node: Node) -> bool:
    waiting, seen = [node], {node.unique_id}
    while waiting:
        each = waiting.pop()
        if each.resource_type != "model" or each.materialized == "incremental":
            continue
        if project.once(_picks_a_batch, each):
            return True
        waiting += project.manifest.nodes(parent for parent in each.parents if parent not in seen)
        seen.update(each.parents)
    return False


def _picks_a_batch(project: AuditedProject, node: Node) -> bool:
    model = project.model(node)
    if not model or hidden.may_filter(model):
        return True
    filters = model.find_all(exp.Where)
    is_moving = any(incremental.is_clocked(w) or w.find(exp.Select) or hidden.has_hidden(w) for w in filters)
    return is_moving or bool(model.find_all(exp.Except)) or _has_anti_join(model)


def _has_anti_join(model: Model) -> bool:
    for scope in model.scope.traverse() if model.find_all(exp.Join) else ():
        tests = (c for c in conditions(scope, "where") if isinstance(c, exp.Is) and not c.args.get("negate"))
        if any(test.this.text("table").lower() in optional_inputs(scope) for test in tests):
            return True
    return any(join.kind == "ANTI" for join in model.find_all(exp.Join))
