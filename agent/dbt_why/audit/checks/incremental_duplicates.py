"""An incremental model selects rows that it already has, and nothing replaces them."""

from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from dbt_why.audit import elsewhere, hidden, incremental, nulls, snippets
from dbt_why.audit.lead import Certainty, Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.base.text import listed
from dbt_why.project.sql.grain import as_key
from dbt_why.project.sql.models import Model
from dbt_why.runs.artifacts.node import Node


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    if node.materialized != "incremental" or node.setting("full_refresh") or node.replaces_partitions:
        return
    model = incremental.incremental_query(project, node)
    if not model or _deletes_first(node) or _leaves_out_what_it_has(model):
        return
    mark, window = incremental.watermark(model), incremental.fixed_window(model)
    condition = mark.comparison if mark else window
    # A model that reads its own table in some other way may well leave out what it has.
    overlaps = mark.overlaps if mark else _moves_with_the_clock(window) and not incremental.own_tables(model)
    if not node.appends_without_key:
        yield from _keyed(project, node, model, again=overlaps or not condition, is_shown=overlaps or _reads_all(model))
    elif condition or incremental.guards(project, node):
        yield _appended(project, node, model, condition, overlaps)


def _reads_all(model: Model) -> bool:
    """Whether no filter or join could pick the new rows."""
    bounds = model.find_all(exp.GT, exp.GTE, exp.Between)
    is_bounded = any(bound.find_ancestor(exp.Where) and hidden.has_hidden(bound) for bound in bounds)
    return not is_bounded and not incremental.own_tables(model) and not incremental.fixed_window(model)


def _moves_with_the_clock(window: exp.Expr | None) -> bool:
    """Whether the filter is a range that counts from now, so that two runs can select the same rows."""
    return window is not None and not isinstance(window, exp.EQ) and incremental.is_clocked(window)


def _may_not_repeat(project: AuditedProject, node: Node, model: Model) -> bool:
    """Whether something else may keep rows from coming twice, or may remove the copies."""
    # A window with an end, such as yesterday, overlaps only if the job runs twice in it.
    ends = (limit for limit in model.find_all(exp.LT, exp.LTE, exp.Between) if limit.find_ancestor(exp.Where))
    return (
        (not incremental.watermark(model) and any(map(_is_one_period, ends)))
        or hidden.may_filter(model)
        or elsewhere.removes_rows(node)
        or elsewhere.is_fed_a_batch(project, node)
        or elsewhere.is_thinned_by_readers(project, node)
    )


def _is_one_period(limit: exp.Expr) -> bool:
    """Whether the filter with this end counts back from the clock by no more than one unit."""
    where = limit.find_ancestor(exp.Where) or limit
    steps = {part.name.split()[0] for part in where.find_all(exp.Literal) if part.name[:1].isdigit()}
    return incremental.is_clocked(limit) and steps <= {"1"}


def _appended(project: AuditedProject, node: Node, model: Model, condition: exp.Expr | None, overlaps: bool) -> Lead:
    keys, relation = project.keys(node), project.write.relation(node)
    proof = project.write.repeats(relation, keys[0]) if keys else _identical_rows(relation)
    tested = any(t.test_name == "unique" and len(project.history(t)) > 1 for t in project.tests(node.unique_id))
    why = "its strategy, append, ignores unique_key" if node.setting("unique_key") else "it has no unique_key"
    return Lead(
        node,
        "likely" if overlaps and not tested and not _may_not_repeat(project, node, model) else "possible",
        f"{node.name} selects some rows on more than one run, and {why}, so they are added again",
        partial(incremental.own_spot, model, condition)
        if condition
        else partial(project.setting_spot, node, "unique_key", "materialized"),
        proof,
        "duplicate rows",
        snippets.unique(project, node, keys[0])
        if keys
        else snippets.failing_above_zero(project, node, "has_no_duplicates", proof),
    )


def _keyed(project: AuditedProject, node: Node, model: Model, again: bool, is_shown: bool) -> Iterator[Lead]:
    """`again`: it may select a row on several runs. `is_shown`: its code says that it does."""
    key, write = as_key(node.setting("unique_key")), project.write
    relation, names = write.relation(node), listed(sorted(key))
    risks = [nulls.risk(project, node, column) for column in key]
    if again and any(risk != "none" for risk in risks):
        is_null = is_shown and _has_a_null_key(project, node)
        standing: Certainty = "likely" if is_null and not _may_not_repeat(project, node, model) else "possible"
        yield Lead(
            node,
            standing,
            f"{node.name}'s unique_key, {names}, can be null, and a null matches nothing, "
            "so those rows are added on every run",
            partial(project.setting_spot, node, "unique_key"),
            write.repeats(relation, key, " or ".join(f"{write.column(column)} is null" for column in sorted(key))),
            "repeated rows with a null key",
            snippets.column_tests(node, min(key), "not_null"),
            f"build {names} so that it is never null, with coalesce on each part, and delete the extra rows",
        )
    tested = any(project.column_tests(node, column, "unique") for column in key)
    if not tested and not project.grain.is_unique(model, model.scope, key):
        yield Lead(
            node,
            "possible",
            f"one run of {node.name} selects several rows for one {names}, and unique_key does not thin them",
            partial(project.setting_spot, node, "unique_key"),
            write.repeats(relation, key, " and ".join(f"{write.column(column)} is not null" for column in sorted(key))),
            "rows that repeat a key",
            snippets.unique(project, node, key),
            f"keep one row for each {names} in the select, and delete the extra rows",
        )


def _has_a_null_key(project: AuditedProject, node: Node) -> bool:
    """Whether a column of the key is shown to have nulls, and no test would have caught their copies."""
    if "(" in str(node.setting("unique_key")):
        return False  # a formula, which may absorb them
    key = as_key(node.setting("unique_key"))
    # Unlike `unique`, a test of a combination counts nulls as equal.
    tested = (test.test_arguments.get("combination_of_columns") for test in project.tests(node.unique_id))
    if any(columns and as_key(columns) <= key for columns in tested):
        return False
    return any(nulls.is_shown_null(project, node, column) for column in key)


def _identical_rows(relation: str) -> str:
    distinct = f"select count(*) from (select distinct * from {relation}) as each_once"
    return f"select (select count(*) from {relation}) - ({distinct}) as probed"


def _deletes_first(node: Node) -> bool:
    return any(
        word in str(node.setting("pre-hook") or node.setting("pre_hook") or "").lower()
        for word in ("delete", "truncate")
    )


def _leaves_out_what_it_has(model: Model) -> bool:
    """Whether the model skips stored rows, by `not in`, `not exists` or a join to its own table."""
    tables = incremental.own_tables(model)
    # Snowflake's `not in (select …)` is read as `<> all (select …)`.
    tests = (exp.In, exp.All, exp.Exists, exp.Except)
    return any(isinstance(table.parent, exp.Join) or table.find_ancestor(*tests) for table in tables)
