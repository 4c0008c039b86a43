"""An incremental model is rebuilt whole on every run."""

import re
from collections.abc import Iterator
from itertools import takewhile

from dbt_why.audit import snippets
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.runs.artifacts.node import Node

_RUNS_IN_A_ROW = 3
_AT_A_DESK = re.compile(r"dev|local|ci\b|test|sandbox|\bpr", re.IGNORECASE)


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    if node.materialized != "incremental" or node.setting("full_refresh") is False:
        return
    runs = [invocation for invocation, _ in project.history(node)]
    streak = len(list(takewhile(lambda run: "full_refresh" in run.options, runs)))
    target = runs[0].target or "" if runs else ""
    scheduled = "prod" in target.lower() or not _AT_A_DESK.search(target)
    by_config = node.setting("full_refresh") is True and "{" not in str(
        (node.unrendered_config or {}).get("full_refresh")
    )
    # Two in a row can be one repair and its second try, unless they are all that follows the table's first build.
    by_flag = scheduled and (streak >= _RUNS_IN_A_ROW or (streak == 2 and len(runs) <= 3))
    if by_config or by_flag:
        why = "its config sets full_refresh" if by_config else f"its last {streak} runs passed --full-refresh"
        yield Lead(
            node,
            "certain" if by_config else "likely",
            f"{node.name} is incremental, but {why}, "
            "so it is rebuilt whole and loses rows that its sources have purged",
            project.setting_spot(node, "full_refresh", "materialized"),
            project.write.count(project.write.relation(node)),
            "rows rewritten on each run",
            snippets.config_rule(node, "is_not_refreshed", "node.config.full_refresh or flags.FULL_REFRESH"),
            "remove full_refresh: true from its config" if by_config else "",
            decisive=False,
        )
