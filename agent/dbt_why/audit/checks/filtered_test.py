"""A test's `where` hides most of the table from it."""

import json
import re
from collections.abc import Iterator
from datetime import date
from functools import partial

from sqlglot import exp

from dbt_why.audit import incremental, naming
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject, tested_column
from dbt_why.project.sql.grain import conjuncts
from dbt_why.project.sql.parse import parse
from dbt_why.project.warehouse.session import Probe, number
from dbt_why.runs.artifacts.node import Node

_PERIOD = re.compile(r"term|period|year|season|quarter|batch|partition")
# A filter on one of these states when the rule applies, as in "a shipped order has a date".
_CONDITION = re.compile(
    r"status|state|type|kind|^is_|^has_|active|current|deleted|valid_to|flag|method|channel|category"
)
_YEAR = re.compile(r"(?:19|20)\d\d")
_JINJA_FILTER = re.compile(r"\bwhere:[^:]{0,300}\{\{")
_SEEN = 0.5


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    tests = project.tests(node.unique_id)
    whole = {(test.test_name, tested_column(test)) for test in tests if not test.setting("where")}
    for test in tests:
        where = str(test.setting("where") or "")
        trees = parse(f"select 1 from t where {where}", project.codebase.adapter) if where else []
        if not trees or (test.test_name, tested_column(test)) in whole:
            continue
        conditions = conjuncts(trees[0].args["where"].this) if trees[0].args.get("where") else []
        slices = [condition for condition in conditions if _slices(condition, tested_column(test))]
        if not slices:
            continue
        about = f"{test.test_name} test of {tested_column(test) or node.name}"
        yield Lead(
            node,
            "likely" if any(map(_is_sliver, slices)) else "possible",
            f"the {about} sees only rows where {where}, so bad rows anywhere else in {node.name} pass",
            project.yaml_spot(node, *filter(None, [tested_column(test)]), test.test_name or "", "where"),
            _unfiltered(project, test),
            "failures hidden by the filter",
            f"# in the YAML of {node.name}, beside the filtered test; run it on a schedule\n"
            f"- {test.test_name}:\n    name: {test.name}_on_all_rows\n"
            + _arguments(test)
            + "    config:\n      tags: [all_rows]",
            harmless=not any(map(_is_fixed_period, slices)) or _is_set_by_jinja(project, test),
            investigate=partial(_measure, project, project.write.sql(trees[0].args["where"].this)),
        )


def _arguments(test: Node) -> str:
    arguments = {k: v for k, v in test.test_arguments.items() if k not in ("model", "column_name")}
    return f"    arguments: {json.dumps(arguments)}\n" if arguments else ""


def _slices(condition: exp.Expr, tested: str) -> bool:
    """Whether the condition picks some rows of a table whose rows should all obey the rule."""
    names = [column.name.lower() for column in condition.find_all(exp.Column)]
    picks = isinstance(condition, exp.EQ | exp.In | exp.GT | exp.GTE | exp.LT | exp.LTE | exp.Between)
    return picks and bool(names) and tested not in names and not any(map(_CONDITION.search, names))


def _is_sliver(condition: exp.Expr) -> bool:
    """Whether the condition keeps only one period, a recent window or a sample."""
    if condition.find(exp.Mod):
        return True
    names = [column.name.lower() for column in condition.find_all(exp.Column)]
    if not any(naming.is_instant(n) or naming.is_date(n) or _PERIOD.search(n) for n in names):
        return False
    if isinstance(condition, exp.LT | exp.LTE):
        return False
    return (
        isinstance(condition, exp.EQ)
        or incremental.is_clocked(condition)
        or _last_year(condition) >= date.today().year - 1
    )


def _last_year(condition: exp.Expr) -> int:
    matches = (_YEAR.match(literal.name) for literal in condition.find_all(exp.Literal))
    return max((int(match[0]) for match in matches if match), default=0)


def _is_set_by_jinja(project: AuditedProject, test: Node) -> bool:
    """Whether the test's YAML spells the filter with Jinja, so that its period is a setting which somebody moves on."""
    source, where = project.codebase.file(test.file or ""), " ".join(str(test.setting("where")).split())
    written = " ".join(source.text.split()) if source else ""
    return where not in written and bool(_JINJA_FILTER.search(written))


def _is_fixed_period(condition: exp.Expr) -> bool:
    """Whether the condition names a period that ends, after which the test sees no new row.

    A window that moves with the clock or ends in a later year, a start date and a sample all go on testing new rows.
    """
    is_closed = isinstance(condition, exp.EQ | exp.Between) and _last_year(condition) <= date.today().year
    is_dated = _is_sliver(condition) and any(re.search(r"\d", value.name) for value in condition.find_all(exp.Literal))
    return is_closed and is_dated and not condition.find(exp.Mod, exp.Select) and not incremental.is_clocked(condition)


def _unfiltered(project: AuditedProject, test: Node) -> str | None:
    """A query that counts the test's failures without its filter."""
    # dbt wraps the table in a subquery named dbt_subquery to apply the filter.
    for tree in parse(test.compiled, project.codebase.adapter)[:1]:
        query = tree.copy()
        for subquery in query.find_all(exp.Subquery):
            if subquery.alias == "dbt_subquery":
                subquery.this.set("where", None)
        return project.write.count(f"({project.write.sql(query)}) as failures")
    return None


def _measure(project: AuditedProject, where: str, lead: Lead) -> Probe:
    if lead.proof:
        relation = project.write.relation(lead.node)
        hidden, seen, total = map(
            number, (yield [lead.proof, project.write.count(relation, where), project.write.count(relation)])
        )
        lead.summary += f" (it sees {seen:,} of {total:,} rows)"
        lead.settle(hidden if seen < _SEEN * total else 0)
