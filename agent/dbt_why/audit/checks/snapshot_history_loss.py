"""The log shows that a snapshot's table was made anew, moved or rekeyed, so its history is gone or has a seam."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from sqlglot import exp

from dbt_why.audit import snippets
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.audit.snapshots import meta_name, snapshot_of
from dbt_why.base.text import listed
from dbt_why.project.sql.parse import parse
from dbt_why.runs.artifacts.node import Node
from dbt_why.runs.run import Outcome


@dataclass(frozen=True)
class _Written:
    """What one run's statements say of the snapshot."""

    table: exp.Table
    created: bool
    identity: frozenset[str]
    """The columns that dbt_scd_id is made from: the key, and under the timestamp strategy the change time."""


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    snapshot = snapshot_of(project, node)
    runs = (
        [run for _, outcome in project.history(node) if (run := _written(project, node, outcome))] if snapshot else []
    )
    for later, earlier in pairwise(runs) if snapshot else ():
        assert snapshot
        write = project.write
        old, new = (".".join(part.name for part in run.table.parts[-2:]) for run in (earlier, later))
        proof = write.count(
            f"(select {write.columns(snapshot.key)} from {snapshot.relation} group "
            f"by {write.columns(snapshot.key)} having count(*) = 1) as once"
        )
        counts, fix = "keys with a single version", ""
        if later.created and old.lower() != new.lower():
            summary = f"{node.name} moved from {old} to {new}, so it started anew and its history stayed behind"
            version = meta_name(node, "dbt_scd_id")
            moved = f"select 1 from {snapshot.relation} as kept where {write.same([version], 'kept', 'behind')}"
            proof, counts = (
                write.count(f"{write.sql(earlier.table)} as behind", f"not exists ({moved})"),
                "versions only in the old table",
            )
            fix = f"point the snapshot back at {old}, or copy its rows into {new}; do not drop {old}"
        elif later.created:
            summary = f"{node.name} was created again after it had been built, so its earlier versions are gone"
        elif later.identity and earlier.identity and later.identity != earlier.identity:
            changed = listed(sorted(later.identity ^ earlier.identity))
            summary = (
                f"{node.name}'s key or strategy changed ({changed}), "
                "so versions before and after the change do not line up"
            )
        else:
            continue
        closed = (
            f"sum(case when {snapshot.meta('dbt_valid_from')} < {snapshot.meta('dbt_valid_to')} "
            f"and not ({snapshot.is_open()}) then 1 else 0 end)"
        )
        test = f"select 1 as failure from {snippets.ref(node)} having {closed} = 0"
        spot = project.setting_spot(node, "schema", "target_schema", "alias", "unique_key")
        yield Lead(
            node,
            "certain" if later.created else "likely",
            summary,
            spot,
            proof,
            counts,
            snippets.singular(project, node, "keeps_its_history", test) if later.created else _keeps_its_settings(node),
            fix,
            decisive=False,
        )
        return


def _keeps_its_settings(node: Node) -> str:
    """A test that fails when the snapshot's strategy or unique_key next changes. No single row would show that."""
    changed = (f"node.config.{name} != {node.setting(name)!r}" for name in ("strategy", "unique_key"))
    return snippets.config_rule(node, "keeps_its_settings", " or ".join(changed))


def _written(project: AuditedProject, node: Node, outcome: Outcome) -> _Written | None:
    statements = [tree for query in outcome.queries for tree in parse(query.sql, project.codebase.adapter)]
    writes = [
        s for s in statements if isinstance(s, exp.Create | exp.Insert | exp.Merge) and s.args.get("kind") != "INDEX"
    ]
    tables = [(s, t) for s in writes if (t := s.this.find(exp.Table)) and t.db and "__dbt_tmp" not in t.name.lower()]
    if not tables:
        return None
    version = meta_name(node, "dbt_scd_id")
    formula = next(
        (a for s in statements for a in s.find_all(exp.Alias) if a.alias.lower() == version and a.find(exp.Coalesce)),
        None,
    )
    identity = frozenset(column.name.lower() for column in formula.find_all(exp.Column)) if formula else frozenset()
    statement, table = tables[0]
    return _Written(
        exp.Table(
            this=table.this.copy(),
            db=table.args["db"].copy(),
            catalog=table.args.get("catalog") and table.args["catalog"].copy(),
        ),
        isinstance(statement, exp.Create),
        identity,
    )
