"""Where else a team may have dealt with what looks like a fault: upstream, in a hook, or in how the table is stored."""

import re

from sqlglot import exp

from dbt_why.audit import hidden, incremental
from dbt_why.audit.project import AuditedProject
from dbt_why.project.sql.grain import conjuncts
from dbt_why.project.sql.models import Model
from dbt_why.project.sql.selects import conditions, inequalities, optional_inputs, where_conditions
from dbt_why.runs.artifacts.node import Node

_BEFORE = ("pre-hook", "pre_hook", "sql_header")
_AFTER = ("post-hook", "post_hook")
_REMOVES_ROWS = re.compile(r"delet|truncat|dedup|duplicat|purge|overwrite|drop[ _]\w*\s*partition", re.IGNORECASE)
_PLAIN_STRATEGIES = (None, "default", "append", "merge", "delete+insert", "insert_overwrite", "replace_where")
_MERGING_ENGINE = re.compile(r"replacing|collapsing|summing|aggregating", re.IGNORECASE)


def removes_rows(node: Node) -> bool:
    """Whether a hook, a strategy of the team's own or the table's engine may remove stored rows."""
    is_merged = bool(_MERGING_ENGINE.search(str(node.setting("engine") or "")))
    return is_merged or may_load_again(node) or _has_removing_hook(node, _AFTER)


def may_load_again(node: Node) -> bool:
    """Whether stored rows may be removed before the select runs, which moves a watermark back."""
    return _has_removing_hook(node, _BEFORE) or node.setting("incremental_strategy") not in _PLAIN_STRATEGIES


def _has_removing_hook(node: Node, hooks: tuple[str, ...]) -> bool:
    return any(_REMOVES_ROWS.search(str(node.setting(hook) or "")) for hook in hooks)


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
    filters = where_conditions(model)
    return any(map(_lets_old_rows_go, filters)) or bool(model.find_all(exp.Except)) or _has_anti_join(model)


def _lets_old_rows_go(condition: exp.Expr) -> bool:
    """Whether a row that passes the condition on one run may fail it on the next."""
    if hidden.has_hidden(condition):
        return True
    for lower, upper in inequalities([condition]):
        if isinstance(lower, exp.Column) and not upper.find(exp.Column, exp.Select):
            return False  # as in `paid_at <= now()`
    subquery = condition.find(exp.Select)
    return incremental.is_clocked(condition) or bool(subquery and not _lists_a_kind_of_row(subquery))


def _lists_a_kind_of_row(subquery: exp.Select) -> bool:
    """Whether it picks ids by a flag or a constant, as a list of test accounts does and one of loaded rows does not."""
    where = subquery.args.get("where")
    if not where or subquery.find(exp.AggFunc) or incremental.is_clocked(where):
        return False
    return any(isinstance(each, exp.Column) or each.find(exp.Literal, exp.Boolean) for each in conjuncts(where.this))


def _has_anti_join(model: Model) -> bool:
    for scope in model.scope.traverse() if model.find_all(exp.Join) else ():
        tests = (c for c in conditions(scope, "where") if isinstance(c, exp.Is) and not c.args.get("negate"))
        if any(test.this.text("table").lower() in optional_inputs(scope) for test in tests):
            return True
    return any(join.kind == "ANTI" for join in model.find_all(exp.Join))
