"""Days are cut in the wrong time zone, or a range ends at the midnight that starts its last day."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from zoneinfo import ZoneInfo, available_timezones

from sqlglot import exp

from dbt_why.audit import hidden, incremental, snippets, times
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.project.sql.columns import Column
from dbt_why.project.sql.models import Model
from dbt_why.project.sql.selects import inequalities
from dbt_why.runs.artifacts.node import Node

_UTC = re.compile(r"(?<![a-z])(?:utc|gmt)(?![a-z])", re.IGNORECASE)
_LOCAL = re.compile(
    r"\blocal\b|(?:business|trading|service|store|office|opening|operating|billing) (?:day|date|month)|time ?zone"
    r"|\b(?:[ECMP][SD]T|CES?T|BST|AE[SD]T|JST|IST)\b|(?:eastern|central|pacific|mountain) time",
    re.IGNORECASE,
)
_ZONE = re.compile(r"\b(?:Africa|America|Asia|Atlantic|Australia|Europe|Pacific|US)/[A-Z][\w/-]+")
_OF_TIME = re.compile(r"(?<![a-z])(?:time|days?|daily|dates?|midnight|(?:week|month)(?:s|ly)?)\b", re.IGNORECASE)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_CALENDAR_UNITS = ("DAY", "WEEK", "MONTH", "QUARTER", "YEAR")
_TRUNCATIONS = (exp.DateTrunc, exp.TimestampTrunc, exp.DatetimeTrunc)
_DATES = (exp.Date, exp.TsOrDsToDate)


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    model = project.model(node) if node.resource_type == "model" else None
    if not model:
        return
    cuts = filter(_cuts_days, project.own_parts(model, exp.Cast, *_TRUNCATIONS, *_DATES))
    leads = (
        _wrong_zone(project, model, cut)
        for cut in cuts
        if cut.find_ancestor(exp.Alias, exp.Group) and not cut.find_ancestor(exp.Where)
    )
    yield from islice(filter(None, leads), 1)
    yield from islice(_short_ranges(project, model), 1)


def _cuts_days(part: exp.Expr) -> bool:
    if isinstance(part, _TRUNCATIONS):
        return part.text("unit").upper() in _CALENDAR_UNITS
    return isinstance(part, _DATES) or incremental.is_cast_to_date(part)


def _wrong_zone(project: AuditedProject, model: Model, cut: exp.Expr) -> Lead | None:
    node, reference = model.node, cut.find(exp.Column)
    if not reference:
        return None
    alias = cut.find_ancestor(exp.Alias)
    output = alias.alias if alias else ""
    meant = f"{node.name} {node.description} {output} {project.description(node, output)}"
    zone = _zone_meant(node, meant)
    local = zone or _LOCAL.search(meant)
    zone = zone or _converted_elsewhere(project, node, reference)
    if not local and not zone:
        return None
    above = project.lineage.gather(model, reference, _of_column)
    facts = above | set(_of_formula(cut))
    if facts & {"converted", "hidden"} or "cut" in above or times.kind(project, model, reference) == "date":
        return None
    shifted = "shifted" in facts
    names = project.lineage.gather(model, reference, _names_read) | {c.name for c in cut.find_all(exp.Column)}
    is_utc = "utc" in facts or any(map(_UTC.search, _source_notes(project, node, names)))
    if not (shifted and local) and (not is_utc or _UTC.search(meant)):
        return None
    lead = _zone_lead(project, model, cut, reference, zone, shifted)
    if not local:  # only a sibling converts, and this model may want UTC days
        lead.standing = "possible"
    return lead


def _zone_lead(
    project: AuditedProject, model: Model, cut: exp.Expr, reference: exp.Column, zone: str | None, shifted: bool
) -> Lead:
    """The lead for days that are cut in UTC or, if `shifted`, after a fixed offset."""
    node = model.node
    how = "after a fixed offset, which ignores daylight saving" if shifted else "in UTC"
    proof = _rows_on_another_day(project, model, cut, reference, zone)
    return Lead(
        node,
        "likely",
        f"{node.name} cuts {reference.name} into days {how}, "
        f"though its days are {f'those of {zone}' if zone else 'local'}",
        model.spot(cut),
        proof,
        "rows on another local day" if zone else "rows within six hours of midnight UTC",
        _unit_test(project, model, cut, reference, zone)
        or snippets.failing_above_zero(project, node, "uses_local_days", proof),
        f"convert {reference.name} to {zone or 'the named local zone'} before taking its date, once, in staging",
    )


def _unit_test(
    project: AuditedProject, model: Model, cut: exp.Expr, reference: exp.Column, zone: str | None
) -> str | None:
    """A unit test with one row near the turn of a month. None for a model that needs more rows than that."""
    node, alias, parents = model.node, cut.find_ancestor(exp.Alias), project.sql.parents(model.node.unique_id)
    plain = (
        len(parents) == 1 and not model.find_all(exp.Where, exp.Join, exp.With) and node.materialized != "incremental"
    )
    if not zone or zone not in _cities().values() or not alias or not plain:
        return None
    instants = (datetime(2025, 6, 30, 23, 30, tzinfo=UTC), datetime(2025, 7, 1, 0, 30, tzinfo=UTC))
    instant = next((i for i in instants if i.astimezone(ZoneInfo(zone)).date() != i.date()), None)
    units = {part.text("unit").upper() for part in alias.find_all(exp.DateTrunc, exp.TimestampTrunc)} - {"DAY"}
    if not instant or units - {"MONTH"}:
        return None
    day = instant.astimezone(ZoneInfo(zone)).date()
    return (
        f"# in a YAML file under models/\nunit_tests:\n  - name: {node.name}_uses_local_days\n    model: {node.name}\n"
        f"    given:\n      - input: {snippets.ref(parents[0]).strip('{} ')}\n"
        f"        rows: [{{{reference.name}: '{instant:%Y-%m-%d %H:%M:%S}'}}]\n"
        f"    expect:\n      rows: [{{{alias.alias}: '{day.replace(day=1) if units else day}'}}]"
    )


def _converts_by_column(expression: exp.Expr) -> bool:
    """Whether the expression converts to a zone that a column or a var names."""
    calls = [
        call
        for call in expression.find_all(exp.Anonymous)
        if re.search("timezone|_tz|utc_timestamp", call.name.lower())
    ]
    conversions = [*expression.find_all(exp.AtTimeZone, exp.ConvertTimezone, exp.FromTimeZone), *calls]
    return any(
        len(list(c.find_all(exp.Column))) > 1 or any(not _UTC.search(t.name) for t in c.find_all(exp.Literal))
        for c in conversions
    )


def _cuts_in_a_zone(part: exp.Expr) -> bool:
    """Whether the part is like BigQuery's `date(instant, zone)`, with a zone other than UTC."""
    zone = part.args.get("zone") if isinstance(part, (*_DATES, *_TRUNCATIONS)) else None
    return zone is not None and not _UTC.search(zone.name)


def _of_column(column: Column) -> Iterator[str]:
    node = column.node
    if _UTC.search(f"{column.name} {node.column(column.name).get('description')} {node.description}"):
        yield "utc"
    if column.expression:
        yield from _of_formula(column.expression)


def _of_formula(formula: exp.Expr) -> Iterator[str]:
    sql, shifts = formula.sql(), formula.find_all(exp.Interval, exp.DateAdd)
    if _UTC.search(sql):
        yield "utc"
    if _ZONE.search(sql) or _converts_by_column(formula) or any(map(_cuts_in_a_zone, formula.walk())):
        yield "converted"
    if hidden.has_hidden(formula):
        yield "hidden"
    if any(map(_cuts_days, formula.walk())):
        yield "cut"
    if any(shift.text("unit").upper().startswith("HOUR") for shift in shifts):
        yield "shifted"


def _names_read(column: Column) -> list[str]:
    return [read.name for read in column.expression.find_all(exp.Column)] if column.expression else []


def _source_notes(project: AuditedProject, node: Node, names: frozenset[str]) -> Iterator[str]:
    for source in project.at_or_above(node, _is_source).values():
        yield from (source.description or "", source.source_description or "")
        yield from (project.description(source, name) for name in names)


def _is_source(project: AuditedProject, node: Node) -> bool:
    return node.resource_type == "source"


def _converted_elsewhere(project: AuditedProject, node: Node, reference: exp.Column) -> str | None:
    """The zone that a sibling model converts the same column to."""
    by_parent = (project.once(_zones_in_children, parent) for parent in project.manifest.nodes(node.parents))
    return next(filter(None, (zones.get(reference.name.lower()) for zones in by_parent)), None)


def _zones_in_children(project: AuditedProject, parent: Node) -> dict[str, str]:
    """The zone that the node's children convert each column to, by the column's name."""
    found: dict[str, str] = {}
    for child in filter(None, map(project.model, project.manifest.nodes(project.manifest.children(parent.unique_id)))):
        for item in child.find_all(exp.Alias) if _ZONE.search(child.source_map.sql) else ():
            if zone := _ZONE.search(item.sql()):
                found = {column.name.lower(): zone[0] for column in item.find_all(exp.Column)} | found
    return found


def _zone_meant(node: Node, text: str) -> str | None:
    """The zone that the text gives to days. A city's name may as well be that of a product, a client or a team."""
    if _ZONE.search(text) or _LOCAL.search(text):
        return _zone_named(text)
    for sentence in filter(_OF_TIME.search, re.split(r"[.;]\s", text.removeprefix(node.name))):
        if zone := _zone_named(sentence):
            city = zone.rpartition("/")[2].lower()
            if city not in node.name.lower() or f"{city.replace('_', ' ')} time" in sentence.lower():
                return zone
    return None


def _zone_named(text: str) -> str | None:
    if zone := _ZONE.search(text):
        return zone[0]
    places = re.findall(r"(?=\b([A-Z][a-z]{3,})\b)|(?=\b([A-Z][a-z]+ [A-Z][a-z]+)\b)", text)
    places += [("", place) for place in re.findall(r"(?=\b([A-Z][a-z]+ [A-Z][a-z]+)\b)", text)]
    return next((_cities()[one or two] for one, two in places if (one or two) in _cities()), None)


@cache
def _cities() -> dict[str, str]:
    # These are also everyday words.
    zones = (
        zone
        for zone in available_timezones()
        if _ZONE.fullmatch(zone) and not re.search("Center|Christmas|Easter|Wake|North|South|West|Central$", zone)
    )
    return {zone.rpartition("/")[2].replace("_", " "): zone for zone in sorted(zones)}


def _rows_on_another_day(
    project: AuditedProject, model: Model, cut: exp.Expr, reference: exp.Column, zone: str | None
) -> str | None:
    write = project.write
    if not zone:
        return _count_where(project, cut, write.portable("extract(hour from :at) not between 6 and 17", at=reference))
    instant = exp.ConvertTimezone(
        source_tz=exp.Literal.string("UTC"), target_tz=exp.Literal.string(zone), timestamp=reference.copy()
    )
    return _count_where(
        project,
        cut,
        f"cast({write.sql(instant)} as date) <> cast({write.sql(cut.this)} as date)"
        if cut.this is reference or not _cuts_days(cut.this)
        else f"cast({write.sql(instant)} as date) <> cast({write.sql(reference)} as date)",
    )


def _count_where(project: AuditedProject, part: exp.Expr, condition: str) -> str | None:
    select = part.parent_select
    return (
        project.write.over_inputs(select, "count(*) as probed", condition)
        if select and select.args.get("from_")
        else None
    )


def _ends_a_month(day: str) -> bool:
    """Whether a range up to this day is meant to cover a whole period. Any other day may be a rough cut-off."""
    return day[5:] in ("02-28", "02-29", "04-30", "06-30", "09-30", "11-30") or day.endswith("-31")


def _has_a_start(end: exp.Expr) -> bool:
    """Whether the column has a lower bound too. With none, `<=` a date may mean "as of that midnight"."""
    clause = end.find_ancestor(exp.Where, exp.Join, exp.Alias) or end
    ranges = inequalities(clause.walk())
    # `> due` beside `<= due` is the other side of one deadline.
    return isinstance(end, exp.Between) or any(value == end.this and low != end.expression for low, value in ranges)


def _short_ranges(project: AuditedProject, model: Model) -> Iterator[Lead]:
    for comparison in project.own_parts(model, exp.Between, exp.LTE):
        column, end = comparison.this, comparison.args.get("high") or comparison.expression
        value = end.this if isinstance(end, exp.Cast) else end
        is_day = (
            _DAY.fullmatch(value.name)
            or isinstance(value, exp.LastDay)
            or (isinstance(value, exp.Column) and times.kind(project, model, value) == "date")
        )
        if not isinstance(column, exp.Column) or not is_day or value.name.startswith(("9999", "2999")):
            continue
        if times.kind(project, model, column) != "instant":
            continue
        if project.lineage.gather(model, column, _of_column) & {"cut", "hidden"}:
            continue
        write = project.write
        name, last = write.sql(column), write.sql(end)
        proof = (
            None
            if comparison.find_ancestor(exp.Join)
            else _count_where(project, comparison, f"{name} > {last} and cast({name} as date) = cast({last} as date)")
        )
        yield Lead(
            model.node,
            "possible" if isinstance(value, exp.Column) and not _has_a_start(comparison) else "likely",
            f"the range ends at the midnight that starts {value.name or 'its last day'}, "
            f"so the rest of that day's {column.name} is left out",
            model.spot(comparison),
            proof,
            "rows left out of the last day",
            snippets.failing_above_zero(project, model.node, "keeps_the_last_day", proof),
            f"use a half-open range: {column.name} below the start of the next day",
            harmless=value.is_string and not _ends_a_month(value.name),
        )
