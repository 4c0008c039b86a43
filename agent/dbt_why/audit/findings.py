"""From leads to the findings that are reported."""

from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.audit.registry import ALL_CHECKS
from dbt_why.playbook.entry import fill
from dbt_why.playbook.load import Playbook
from dbt_why.project.warehouse.guard import Refused, read_only
from dbt_why.report import Finding, Proof
from dbt_why.runs.artifacts.node import Node

_RANK = {cause: rank for rank, cause in enumerate(ALL_CHECKS)}


def leads_of(project: AuditedProject, nodes: list[Node], unchecked: list[str], probing: bool = False) -> list[Lead]:
    """Run every check on every node. A node whose SQL a check could not follow is added to `unchecked`."""
    found: list[Lead] = []
    alike: dict[tuple[str, str], list[Lead]] = {}
    for node in nodes:
        for cause, check in ALL_CHECKS.items():
            try:
                for lead in check(project, node):
                    lead.cause = cause
                    earlier = alike.setdefault((lead.node.unique_id, cause), [])
                    if any(map(lead.repeats, earlier)):
                        continue
                    if probing or lead.standing != "possible":
                        lead.work_out()
                    earlier.append(lead)
                    found.append(lead)
            except Exception:  # sqlglot's trees have endless shapes, and one odd model must not cost the whole audit
                unchecked.append(node.unique_id)
    return found


def reason_to_ignore(lead: Lead) -> str | None:
    """The reason in `meta: {dbt_why: {ignore: {CAUSE: REASON}}}`. Empty if it gives none; None if not ignored."""
    return _ignored(lead.node).get(lead.cause)


def unknown_ignores(node: Node) -> list[str]:
    return [cause for cause in _ignored(node) if cause not in ALL_CHECKS]


def _ignored(node: Node) -> dict[str, str]:
    found = {}
    for meta in (node.meta, node.setting("meta")):
        settings = meta.get("dbt_why") if isinstance(meta, dict) else None
        ignored = settings.get("ignore") if isinstance(settings, dict) else None
        for cause in ignored if isinstance(ignored, dict | list) else ():
            reason = ignored[cause] if isinstance(ignored, dict) else None
            found[str(cause)] = reason.strip() if isinstance(reason, str) else ""
    return found


def findings_of(leads: list[Lead], project: AuditedProject, playbook: Playbook) -> list[Finding]:
    """The certain and likely leads as findings: proven ones first, then by harm, and harmless ones last."""
    standing = [lead for lead in leads if lead.is_finding]
    standing.sort(
        key=lambda lead: (lead.harmless, not lead.count, _RANK[lead.cause], lead.standing, lead.node.unique_id)
    )
    return [_finding(lead, project, playbook) for lead in standing]


def _finding(lead: Lead, project: AuditedProject, playbook: Playbook) -> Finding:
    spot = lead.spot
    placed = spot is not None and spot.source.first_line > 0
    return Finding(
        node=lead.node.unique_id,
        cause=lead.cause,
        confidence="certain" if lead.standing == "certain" else "likely",
        harmless=lead.harmless,
        summary=lead.summary,
        file=spot.file if spot else lead.node.file,
        line=spot.line if spot and placed else None,
        source_line=spot.line_text[:1000] if spot and placed else None,
        fix=lead.fix or fill(playbook.entries[lead.cause].fix, {"node": lead.node.name}) or "",
        proof=Proof(sql=_runnable(lead.proof, project), count=lead.count, counts=lead.counts),
        test=lead.test
        if lead.test and (not lead.proof or lead.proof not in lead.test or _runnable(lead.proof, project))
        else None,
        alike=lead.alike,
    )


def _runnable(sql: str | None, project: AuditedProject) -> str | None:
    """The query, or None if it could write."""
    # People paste proofs into a console, so they pass the same guard as probes.
    try:
        return read_only(sql, project.codebase.adapter) if sql else None
    except Refused:
        return None
