"""Rows that arrive late, or tie with the table's maximum, fall below an incremental filter and never load."""

import re
from collections.abc import Iterable, Iterator
from functools import cache, partial

from sqlglot import exp

from dbt_why.audit import elsewhere, hidden, incremental, naming, snippets, times
from dbt_why.audit.incremental import Watermark
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.base.text import plural
from dbt_why.project.sql.columns import Column, inputs
from dbt_why.project.warehouse.session import Probe, number
from dbt_why.runs.artifacts.node import Node

_SAID_STAMP = re.compile(r"\b(?:loaded|ingested|synced|inserted|written|version|load time)\b", re.IGNORECASE)
_SAID_LATE = re.compile(r"\b(?:later?|delay\w*|lag\w*|out of order)\b", re.IGNORECASE)
# An application also processes, builds and refreshes things.
_MAY_BE_AN_EVENT = re.compile(r"^(?!_).*(?:process|built|refresh|batch)")


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    if node.materialized != "incremental" or node.setting("full_refresh"):
        return
    model = incremental.incremental_query(project, node)
    mark = incremental.watermark(model) if model else None
    if mark:
        yield _lead(project, node, mark)


def _lead(project: AuditedProject, node: Node, mark: Watermark) -> Lead:
    model = mark.model
    name, kind = mark.column.name, times.kind(project, model, mark.column)
    upstream = project.lineage.names_behind(model, mark.column) or {name}
    by_arrival = any(naming.is_load_time(n) or naming.is_change_time(n) for n in upstream)
    arrival = None if by_arrival else _load_time(project, mark)
    is_a_day = _is_cut_to_a_day(mark.rows) or (kind == "date" and not naming.is_instant(mark.stored.name))
    ties = mark.strict and not mark.looks_back and is_a_day
    late = not mark.looks_back and not by_arrival and _is_an_instant(name, kind) and _lags(project, mark, arrival)
    is_whole = ties and _has_whole_days(project, mark, {*upstream, mark.stored.name})
    lost = "arrives later with the same" if ties else "arrives late with an older"
    bound = "lookback" if mark.looks_back else "watermark"
    proof = cache(partial(_missing_rows, project, mark))
    return Lead(
        node,
        "likely"
        if (late or (ties and (is_whole or _days_fill_up(project, mark, kind))))
        and not _may_load_otherwise(mark)
        and not elsewhere.may_load_again(node)
        else "possible",
        f"a row that {lost} {name} falls below {node.name}'s {bound} and never loads",
        partial(incremental.own_spot, model, mark.comparison),
        proof,
        "rows missing below the watermark",
        lambda: snippets.failing_above_zero(project, node, "misses_no_rows", proof()),
        f"filter on {arrival}, or look back further and set a unique_key; then backfill once" if arrival else "",
        investigate=partial(_measure, project, mark, arrival),
        harmless=is_whole and not late,
    )


def _has_whole_days(project: AuditedProject, mark: Watermark, names: Iterable[str]) -> bool:
    """Whether something shows that a day is complete when it is first read."""
    return (
        _loads_whole_days(project, mark)
        or _filters_a_calendar(mark)
        or _is_delivered_whole(project, mark.model.node, names)
    )


def _days_fill_up(project: AuditedProject, mark: Watermark, kind: str | None) -> bool:
    """Whether a day's rows come one by one, as those with a time of day or an id do, and not as one file."""
    node, name = mark.model.node, mark.column.name.lower()
    if kind == "instant" or node.setting("unique_key"):
        return True
    beside = project.lineage.visible(mark.model, mark.column).named.keys() | project.lineage.of_node(node).named.keys()
    tables = [table.name for table in mark.model.find_all(exp.Table)]
    if any(naming.is_instant(other) or any(naming.is_id_of(other, table) for table in tables) for other in beside):
        return True
    keyed = (node, *project.manifest.nodes(node.parents))
    return any(len(key) == 1 and name not in key for each in keyed for key in project.grain.declared(each))


def _lags(project: AuditedProject, mark: Watermark, arrival: str | None) -> bool:
    """Whether the code shows that rows load some time after the watermark's time, which is no stamp of a system."""
    if not arrival:
        return False
    if naming.is_load_time(mark.stored.name):
        return True  # one clock is compared with another
    name, lineage = mark.column.name.lower(), project.lineage
    column, loaded = lineage.resolve(mark.model, mark.column), lineage.visible(mark.model, mark.column).named[arrival]
    steps = list(lineage.upstream(column)) if column else []
    said = " ".join(project.description(step.node, step.name) for step in steps)
    is_said_stamp = _SAID_STAMP.search(said) and not _SAID_LATE.search(said)
    if is_said_stamp or any(naming.is_version_time(step.name) for step in steps):
        return False
    # Columns with one prefix, such as `sys_from` and `sys_loaded_at`, are written by one system.
    same_writer = name.count("_") > 2 and name.partition("_")[0] == arrival.partition("_")[0]
    is_build_time = any(map(_run_stamps, lineage.upstream(loaded)))
    return not (same_writer or is_build_time or naming.is_version_time(name) or _MAY_BE_AN_EVENT.search(arrival))


def _is_delivered_whole(project: AuditedProject, node: Node, names: Iterable[str]) -> bool:
    """Whether the date is that of a whole file or copy, or a parent may hold back the open day."""
    return any(map(naming.is_delivery_date, names)) or elsewhere.is_fed_a_batch(project, node)


def _is_an_instant(name: str, kind: str | None) -> bool:
    """Whether a column holds a time of day. Its name decides where its kind is unknown."""
    return kind == "instant" or (not kind and naming.is_instant(name))


def _load_time(project: AuditedProject, mark: Watermark) -> str | None:
    """A column beside the watermark's that says when a row was loaded."""
    columns = project.lineage.visible(mark.model, mark.column).named
    for name, column in sorted(columns.items(), key=lambda item: bool(_MAY_BE_AN_EVENT.search(item[0]))):
        if naming.is_load_time(name):
            kind = times.kind_of_column(project, column)
            if kind in ("date", "instant") or (not kind and name.endswith("ed")):
                return name
    return None


def _may_load_otherwise(mark: Watermark) -> bool:
    """Whether an `or` lets other rows in, or uncompiled Jinja may move the bound back."""
    around = mark.comparison.find_ancestor(exp.Or, exp.Select)
    others = [side for side in around.flatten() if side.find(exp.GT, exp.GTE)] if isinstance(around, exp.Or) else []
    return len(others) > 1 or hidden.has_hidden(mark.comparison)


def _loads_whole_days(project: AuditedProject, mark: Watermark) -> bool:
    """Whether the filter stops before today, or the date is that of the run which stamped the rows."""
    select = mark.comparison.parent_select
    for limit in mark.model.find_all(exp.LT, exp.LTE):
        is_on_column = limit.parent_select is select and mark.column in limit.left.find_all(exp.Column)
        excludes_today = isinstance(limit, exp.LT) or limit.right.find(exp.Sub, exp.DateSub, exp.Neg)
        if is_on_column and excludes_today and incremental.is_clocked(limit.right):
            return True
    return bool(project.lineage.gather(mark.model, mark.column, _run_stamps))


def _filters_a_calendar(mark: Watermark) -> bool:
    """Whether the filter picks days from a table of dates, in which no row arrives late."""
    scope = mark.model.scope_of(mark.comparison)
    read = list(inputs(scope).values()) if scope else []
    return len(read) == 1 and isinstance(read[0], exp.Table) and naming.is_calendar(read[0].name)


def _run_stamps(column: Column) -> list[str]:
    formula = column.expression
    if not formula or not all(map(hidden.is_hidden, formula.find_all(exp.Column))):
        return []
    # Jinja prints the run's date inside quotes.
    is_printed = any(map(hidden.is_hidden, formula.find_all(exp.Literal))) or incremental.has_date(formula)
    return [column.name] if is_printed or incremental.is_clocked(formula) else []


def _is_cut_to_a_day(rows: exp.Expr) -> bool:
    return isinstance(rows, exp.Date | exp.TsOrDsToDate | exp.DateTrunc) or incremental.is_cast_to_date(rows)


def _missing_rows(project: AuditedProject, mark: Watermark) -> str:
    """A query that counts the rows which the incremental filter skips and the table does not have."""
    write, node = project.write, mark.model.node
    relation, keys = write.relation(node), project.keys(node)
    stored = write.sql(mark.stored.transform(lambda p: exp.column(p.this) if isinstance(p, exp.Column) else p))
    # A first load may have left out old history on purpose.
    below = f"(not ({write.sql(mark.comparison)}) and {write.sql(mark.rows)} >= (select min({stored}) from {relation}))"
    passed_over = write.sql(mark.model.with_replaced(mark.comparison, below))
    if not keys:
        everything = write.sql(mark.model.with_replaced(mark.comparison, f"({below} or {write.sql(mark.comparison)})"))
        new = write.sql(mark.model.query)
        total, waiting = (f"(select count(*) from ({query}) as fresh)" for query in (everything, new))
        return f"select {total} - {waiting} - (select count(*) from {relation}) as probed"
    totals = [item.alias for item in mark.model.query.selects if item.alias and isinstance(item.unalias(), exp.Count)]
    whole = "".join(f" and {write.column(total, 'stored')} >= {write.column(total, 'fresh')}" for total in totals)
    has_key = " and ".join(f"{write.column(column, 'fresh')} is not null" for column in sorted(keys[0]))
    return write.count(
        f"({passed_over}) as fresh",
        f"{has_key} and not exists (select 1 from {relation} as stored "
        f"where {write.same(keys[0], 'stored', 'fresh')}{whole})",
    )


def _measure(project: AuditedProject, mark: Watermark, arrival: str | None, lead: Lead) -> Probe:
    assert lead.proof
    lead.settle(number((yield [lead.proof])[0]))
    scope = mark.model.scope_of(mark.comparison)
    if lead.standing != "certain" or not arrival or not scope or not scope.expression.args.get("from_"):
        return
    write, loaded = project.write, exp.column(arrival, mark.column.table or None)
    delay = write.portable(
        "date_diff('hour', cast(:event as timestamp), cast(:loaded as timestamp))", event=mark.column, loaded=loaded
    )
    # The first load brings all of history, which is not late.
    items = f"{delay} as delay, {write.sql(loaded)} as loaded, min({write.sql(loaded)}) over () as first_load"
    rows = write.over_inputs(scope.expression, items)
    hours = number((yield [f"select max(delay) as probed from ({rows}) as arrivals where loaded > first_load"])[0])
    if hours > 0:
        days = plural(hours // 24 + 1, "day")
        lead.fix = (
            f"rows arrived up to {plural(hours, 'hour')} late: filter on {arrival}, "
            f"or look back {days} with a unique_key; then backfill once"
        )
