"""A test with severity warn keeps firing, and nothing will ever make it fail."""

from collections.abc import Iterator
from itertools import takewhile

from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject, tested_column
from dbt_why.audit.series import in_job
from dbt_why.history.measures import Measure, Series
from dbt_why.project.sql.parse import parse
from dbt_why.runs.artifacts.node import Node


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    for test in project.tests(node.unique_id):
        if str(test.setting("severity")).lower() != "warn":
            continue
        series = max(reversed(project.series(test)), key=lambda each: len(_streak(each)))
        streak = _streak(series)
        counts = [measure.failing_rows or 0 for measure in streak]
        ignored_limit = str(test.setting("error_if") or "!= 0").replace(" ", "") != "!=0"
        if len(counts) < (1 if ignored_limit else 2):
            continue
        trend = f"from {counts[0]:,} to {counts[-1]:,} rows" if counts[0] != counts[-1] else f"on {counts[-1]:,} rows"
        never = "its error_if is ignored under severity warn" if ignored_limit else "severity warn never fails a run"
        runs = f"{len(counts)} runs in a row" if len(counts) > 1 else "the last run"
        days = (streak[-1].at - streak[0].at).days if series.job else 0
        runs += (f" over {days} days" if days > 1 else "") + in_job(series)
        column = tested_column(test)
        queries = parse(test.compiled, project.codebase.adapter)
        yield Lead(
            node,
            "certain" if len(counts) > 2 or ignored_limit else "likely",
            f"{test.name} warned in {runs}, {trend}, and {never}",
            project.yaml_spot(node, *filter(None, [column]), test.test_name, "severity")
            if test.test_name
            else project.setting_spot(test, "severity"),
            project.write.count(f"({project.write.sql(queries[0])}) as failures") if queries else None,
            "rows that fail the test now",
            f'# in the config of {test.name}\nconfig:\n  severity: error\n  warn_if: ">0"\n'
            f'  error_if: "{test.setting("error_if") if ignored_limit else f">{counts[-1]}"}"',
        )


def _streak(series: Series) -> list[Measure]:
    """The test's latest unbroken run of warnings, oldest first."""
    return list(takewhile(lambda m: m.status == "warned", (m for m in series.measures if m.passed)))[::-1]
