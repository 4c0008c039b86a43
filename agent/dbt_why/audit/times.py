"""Whether a column holds a date or an instant. Its type, formula and description count before its name."""

import re
from typing import Literal

from sqlglot import exp

from dbt_why.audit import catalog, hidden, naming
from dbt_why.audit.project import AuditedProject
from dbt_why.project.sql.columns import Column, inputs
from dbt_why.project.sql.models import Model
from dbt_why.runs.artifacts.node import Node

Kind = Literal["date", "instant", "other"]

_DATES = (exp.Date, exp.TsOrDsToDate, exp.CurrentDate, exp.LastDay, exp.StrToDate, exp.DateFromParts)
_INSTANTS = (exp.CurrentTimestamp, exp.Timestamp, exp.AtTimeZone, exp.ConvertTimezone, exp.StrToTime, exp.UnixToTime)
_DIFFERENCES = (exp.DateDiff, exp.TimestampDiff, exp.DatetimeDiff)
_SAID_DURATION = re.compile(r"\b(?:duration|elapsed|how long|(?:in|number of) (?:\w*seconds|minutes|hours|ms))\b", re.I)
_SAID_INSTANT = re.compile(r"\b(?:timestamp|date and time|moment|instant|utc)\b|^(?:the time (?:at|when)|when)\b", re.I)
# `_dt` stands for datetime as often as for date, and many systems call their stamps `created_on` or `modified_date`.
_OFTEN_AN_INSTANT = re.compile(r"_dt$|(?:creat|updat|modifi|load|insert)\w*_(?:on|date)$", re.I)
_CLOCK_UNIT = re.compile(r"(?:hour|minute|second)s?", re.I)
_MAX_STEPS = 30


def kind(project: AuditedProject, model: Model, reference: exp.Column) -> Kind | None:
    """What a reference holds. None if nothing says."""
    if found := _of_reference(project, model, reference, 0):
        return found
    named = _of_name(reference.name)
    return None if named == "date" and _is_timed(model, reference) else named


def kind_of_column(project: AuditedProject, column: Column) -> Kind | None:
    return _of_column(project, column, 0) or _of_name(column.name)


def _is_timed(model: Model, reference: exp.Column) -> bool:
    """Whether the model takes a difference from the column in hours, minutes or seconds."""
    # Dialects disagree on the unit's place among the arguments.
    arguments = (list(difference.iter_expressions()) for difference in model.find_all(*_DIFFERENCES))
    return any(reference in each and any(_CLOCK_UNIT.fullmatch(part.name) for part in each) for each in arguments)


def _of_name(name: str) -> Kind | None:
    # `load_time` is as often a duration as an instant, so that name alone settles nothing.
    if naming.is_instant(name):
        return None if name.lower().endswith("_time") else "instant"
    return "date" if naming.is_date(name) and not _OFTEN_AN_INSTANT.search(name) else None


def _of_reference(project: AuditedProject, model: Model, reference: exp.Column, steps: int) -> Kind | None:
    if column := project.lineage.resolve(model, reference):
        return _of_column(project, column, steps + 1)
    scope = model.scope_of(reference)
    read = [i for alias, i in inputs(scope).items() if reference.table.lower() in ("", alias)] if scope else []
    unlisted = (name for source in read for name in project.lineage.of_input(model, source).open_at)
    stated = (_stated(project, node, reference.name.lower()) for node in project.manifest.nodes(unlisted))
    return next(filter(None, stated), None)


def _of_column(project: AuditedProject, column: Column, steps: int) -> Kind | None:
    if steps > _MAX_STEPS:
        return None
    if not column.model or not column.expression:
        return _stated(project, column.node, column.name)
    formula = column.expression.unalias()
    # A CTE's column can differ from the model's column of the same name.
    output = project.lineage.of_node(column.node).named.get(column.name)
    stated = _stated(project, column.node, column.name) if output and output.key == column.key else None
    if found := _of_formula(formula) or stated:
        return found
    passed = formula.this if isinstance(formula, exp.Min | exp.Max | exp.Coalesce) else formula
    return _of_reference(project, column.model, passed, steps) if isinstance(passed, exp.Column) else None


def _of_formula(formula: exp.Expr) -> Kind | None:
    if isinstance(formula, exp.Cast) and not hidden.has_hidden(formula.to):
        return _of_type(formula.to.sql().lower())
    if isinstance(formula, _DATES):
        return "date"
    if isinstance(formula, _INSTANTS):
        return "instant"
    return "other" if isinstance(formula, _DIFFERENCES) else None


def _stated(project: AuditedProject, node: Node, name: str) -> Kind | None:
    if found := _of_type(catalog.column_type(project, node, name)):
        return found
    description = project.description(node, name)
    if _SAID_DURATION.search(description):
        return "other"
    is_freshness_field = (node.loaded_at_field or "").lower() == name
    return "instant" if not naming.is_date(name) and (is_freshness_field or _SAID_INSTANT.search(description)) else None


def _of_type(name: str) -> Kind | None:
    if "timestamp" in name or "datetime" in name:
        return "instant"
    if name == "date":
        return "date"
    # Text can hold either.
    return None if not name or re.search("char|text|string|variant", name) else "other"
