"""Audit a project: its nodes, then each check's leads, then probes where allowed, then the findings."""

from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from dbt_why.audit import habits
from dbt_why.audit.batches import in_batches
from dbt_why.audit.cache import AuditCache
from dbt_why.audit.coverage import note_gaps, package_nodes
from dbt_why.audit.findings import findings_of, leads_of, reason_to_ignore, unknown_ignores
from dbt_why.audit.fingerprint import fingerprint
from dbt_why.audit.lead import Lead
from dbt_why.audit.load import from_artifacts, last_invocation, open_project
from dbt_why.audit.project import AuditedProject
from dbt_why.audit.selection import selected
from dbt_why.base.progress import working
from dbt_why.base.redact import sanitised
from dbt_why.base.settings import Probing
from dbt_why.base.text import listed, plural
from dbt_why.playbook.load import Playbook
from dbt_why.project.warehouse.dbt_show import CannotProbe
from dbt_why.project.warehouse.session import Session, first_queries, open_session
from dbt_why.report import Audit, Silenced
from dbt_why.runs.artifacts.node import Node
from dbt_why.runs.run import name_of
from dbt_why.runs.sources.files import RunFiles

if TYPE_CHECKING:
    from dbt_why.history.store import History

_KINDS = ("model", "snapshot", "seed", "source")


@dataclass(frozen=True)
class AuditOptions:
    select: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    state: Path | None = None
    compare: Path | None = None
    probing: Probing | None = None
    history: "History | None" = None
    session: Session | None = None
    """One that is open already, for the probes to use."""
    harmless: bool = False
    """Report harmless findings too."""
    packages: bool = False
    cache_dir: Path | None = None
    """Where an audit without probes is kept, for as long as nothing that it depends on changes."""


def audit(files: RunFiles, playbook: Playbook, options: AuditOptions) -> Audit:
    notes: list[str] = []
    project = open_project(files, notes, options.compare, options.history)
    _ = project.runs  # their notes come first
    before = from_artifacts(options.state, "--state", project.past, project.remembered) if options.state else None
    if not options.cache_dir or options.probing:
        return _audit_project(project, before, playbook, options, notes)
    asked = [replace(options, history=None, state=None, compare=None), playbook.digest, notes, _stored(files, options)]
    cache = AuditCache(options.cache_dir, fingerprint(project, (project.other, before), repr(asked)), files)
    if not (result := cache.get()):
        result = _audit_project(project, before, playbook, options, notes)
        if not (options.history and options.history.notes):  # a look-up that failed found nothing
            cache.put(result)
    return result


def _stored(files: RunFiles, options: AuditOptions) -> object:
    """The history's part of the cache key: its version, and the log's time, which orders logged and stored runs."""
    if not options.history or not (version := options.history.version()):
        return None
    return version, files.log.stat().st_mtime if files.log and files.log.is_file() else None


def _audit_project(
    project: AuditedProject, before: AuditedProject | None, playbook: Playbook, options: AuditOptions, notes: list[str]
) -> Audit:
    files = project.codebase.files
    own, installed = own_nodes(project), package_nodes(project) if options.packages else []
    nodes = selected(project.manifest, own + installed, options.select, options.exclude)
    known = (
        {node.name for node in own}
        | set(map(name_of, project.manifest.disabled))
        | {Path(n.file or "").stem for n in own}
    )
    folders = tuple({f"{node.file.partition('/')[0]}/" for node in own if node.file and node.resource_type == "model"})
    if new := [
        file for file in files.source_files(".sql") if file.startswith(folders) and Path(file).stem not in known
    ]:
        notes.append(f"{listed(new)}: not in the manifest, so not checked; run dbt compile")
    if damaged := [name_of(i) for i in project.manifest.ids(*_KINDS, "test") if not project.manifest.get(i)]:
        notes.append(f"{listed(damaged)}: damaged in the manifest, so not checked; run dbt compile")
    result = audit_nodes(project, nodes, playbook, options, notes, before)
    note_gaps(project, nodes, options.packages, result)
    return result


def own_nodes(project: AuditedProject) -> list[Node]:
    """The project's models, snapshots, seeds and sources, without those of packages."""
    # A fault in an installed package is not the user's to fix.
    return [node for node in project.manifest.nodes(project.manifest.ids(*_KINDS)) if project.codebase.is_own(node)]


def audit_nodes(
    project: AuditedProject,
    nodes: list[Node],
    playbook: Playbook,
    options: AuditOptions,
    notes: list[str],
    before: AuditedProject | None = None,
) -> Audit:
    """With `before`, only what is new against that project is reported."""
    unparsed: list[str] = []

    def check(some: list[Node]) -> list[Lead]:
        unparsed.extend(n.unique_id for n in some if n.resource_type in ("model", "snapshot") and not project.model(n))
        return leads_of(project, some, unparsed, probing=options.probing is not None)

    with working(f"auditing {plural(len(nodes), 'node')}"):
        leads = check(nodes) if options.probing else in_batches(project, nodes, check)
        if before:
            leads = _new_against(before, project, leads)
    reasons = {lead: reason for lead in leads if (reason := reason_to_ignore(lead)) is not None}
    notes += _faulty_ignores(nodes, reasons)
    leads = [lead for lead in leads if not reasons.get(lead)]
    notes += _outdated(project, nodes)

    result = Audit(nodes=len(nodes), target=last_invocation(project).target, notes=notes)
    if options.probing and options.probing.preview:
        result.probes = list(dict.fromkeys(query for lead in leads for query in first_queries(lead.probe())))
    elif options.probing:
        _probe(project, leads, options.probing, options.session, result)
    habits.excuse(leads)
    shown = leads if options.harmless else habits.folded([lead for lead in leads if not lead.harmless])
    result.findings = findings_of(shown, project, playbook)
    result.harmless_left_out = 0 if options.harmless else sum(lead.is_finding and lead.harmless for lead in leads)
    result.suspicions = sum(lead.standing == "possible" for lead in leads)
    result.cleared = sum(lead.standing == "cleared" for lead in leads)
    result.unparsed = sorted(set(unparsed))
    result.silenced = _silenced(reasons)
    return sanitised(result)


def _faulty_ignores(nodes: list[Node], reasons: dict[Lead, str]) -> list[str]:
    """A note for each `ignore` that gives no reason or names no known cause."""
    no_reason = [
        f"{lead.node.name} ignores {lead.cause} with no reason, so it is still reported"
        for lead, reason in reasons.items()
        if not reason
    ]
    unknown = [
        f"{node.name} ignores {cause}, which is no cause that the audit knows"
        for node in nodes
        for cause in unknown_ignores(node)
    ]
    return no_reason + unknown


def _outdated(project: AuditedProject, nodes: list[Node]) -> list[str]:
    """A note on the nodes whose files changed after the manifest was written, if any did."""
    if names := [n.name for n in nodes if (s := project.codebase.source(n.unique_id)) and s.outdated]:
        return [f"{listed(names)} changed after the manifest was written; run dbt compile to audit today's code"]
    return []


def _silenced(reasons: dict[Lead, str]) -> list[Silenced]:
    return [
        Silenced(node=lead.node.unique_id, cause=lead.cause, reason=reason)
        for lead, reason in reasons.items()
        if reason and lead.standing != "possible"
    ]


def _new_against(before: AuditedProject, project: AuditedProject, leads: list[Lead]) -> list[Lead]:
    """The leads that the earlier project does not have."""
    # A suspicion about a node that changed is new too: the change may be what makes it true.
    old_nodes = list(before.manifest.nodes({lead.node.unique_id for lead in leads}))
    old_leads = in_batches(before, old_nodes, lambda some: leads_of(before, some, []))
    known = {(lead.node.unique_id, lead.cause, lead.standing, lead.summary) for lead in old_leads}
    same = {n.unique_id for n in old_nodes if (now := project.codebase.node(n.unique_id)) and now.code == n.code}
    possible = [lead for lead in leads if lead.standing == "possible" and lead.node.unique_id not in same]
    standing = (lead for lead in leads if lead.standing != "possible")
    return [*(s for s in standing if (s.node.unique_id, s.cause, s.standing, s.summary) not in known), *possible]


def _probe(project: AuditedProject, leads: list[Lead], probing: Probing, opened: Session | None, result: Audit) -> None:
    """Run the leads' probes, and note in the result those that did not finish."""
    # Findings go before suspicions, so that the cap on probes cuts the least promising.
    ordered = sorted(leads, key=lambda lead: lead.standing == "possible")
    try:
        files = project.codebase.files
        with nullcontext(opened) if opened else open_session(files, last_invocation(project), probing) as session:
            problems = session.run([lead.probe() for lead in ordered])
            result.probes_run = session.answered
    except CannotProbe as reason:
        result.notes.append(f"no probes ran, because {reason}; these are the findings from the files alone")
        return
    by_problem: dict[str, list[str]] = {}
    for lead, problem in zip(ordered, problems, strict=True):
        if problem:
            by_problem.setdefault(problem, []).append(name_of(lead.node.unique_id))
    for problem, names in by_problem.items():
        result.notes.append(
            f"{plural(len(names), 'probe')} did not finish ({listed(list(dict.fromkeys(names)))}): {problem}"
        )
