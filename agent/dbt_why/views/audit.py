"""An audit for people."""

from collections.abc import Iterator

from rich.text import Text

from dbt_why.base.text import listed, plural
from dbt_why.report import Audit, Finding
from dbt_why.runs.run import name_of
from dbt_why.views import markdown, terminal, wording


def headline(audit: Audit) -> str:
    found = plural(len(audit.findings), "finding") if audit.findings else "no findings"
    if _checked_no_model(audit):
        found = f"{found} in sources and seeds; " if audit.findings else ""
        found += "no model was checked, those in packages need --packages"
    elif not audit.findings and (audit.unparsed or audit.uncompiled or audit.packages_left_out):
        found += " in what was checked"
    return f"audit of {plural(audit.nodes, 'node')} · target {audit.target or 'not recorded'} · {found}"


def _checked_no_model(audit: Audit) -> bool:
    return bool(audit.packages_left_out) and not audit.models


def _hedge(finding: Finding) -> str:
    words = [*(["likely"] if finding.confidence == "likely" else []), *(["harmless"] if finding.harmless else [])]
    return f" ({', '.join(words)})" if words else ""


def render(audit: Audit, width: int, evidence: bool) -> Iterator[Text]:
    calm = "bold yellow" if _checked_no_model(audit) else "bold green"
    yield Text(headline(audit), "bold red" if audit.findings else calm)
    for finding in audit.findings:
        yield Text()
        yield from render_finding(finding, width, evidence)
    yield Text()
    yield from terminal.rows(_closing(audit, evidence), width)


def render_finding(finding: Finding, width: int, evidence: bool) -> Iterator[Text]:
    hedge = _hedge(finding)
    yield Text.assemble(
        (f"warning[{finding.cause}]", "bold yellow"), (hedge, "yellow"), (f": {finding.summary}", "bold")
    )
    gutter = " " * max(len(str(finding.line or "")), 2)
    yield Text.assemble((f"{gutter}--> ", "blue"), wording.place(finding) or finding.node)
    if finding.source_line:
        yield Text.assemble((f"{finding.line:>{len(gutter)}} | ", "blue"), finding.source_line.expandtabs(4))
    yield from terminal.rows(_advice(finding), width)
    for label, text in (("query", finding.proof.sql), ("test", finding.test)) if evidence else ():
        for number, line in enumerate(text.split("\n") if text else []):
            yield Text.assemble((f"  {'' if number else label:<8}", "cyan"), line)


def as_markdown(audit: Audit) -> str:
    lines = [f"## {markdown.escape(headline(audit))}"]
    for finding in audit.findings:
        lines += markdown_finding(finding)
    closing = [*_closing(audit, evidence=True), *(("note", note) for note in audit.notes)]
    return "\n".join([*lines, "", *markdown.rows(closing)]) + "\n"


def markdown_finding(finding: Finding) -> Iterator[str]:
    hedge = _hedge(finding)
    yield f"\n### {markdown.code(finding.cause)}{hedge}: {markdown.escape(finding.summary)}\n"
    yield f"{markdown.code(wording.place(finding) or finding.node)}\n"
    yield from markdown.rows(_advice(finding))
    if finding.proof.sql:
        yield f"\nThe query that proves it:\n\n{markdown.fenced(finding.proof.sql, 'sql')}"
    if finding.test:
        yield (
            "\nThe test that would catch "
            f"it:\n\n{markdown.fenced(finding.test, 'yaml' if finding.test[0] == '#' else 'sql')}"
        )


def _advice(finding: Finding) -> list[tuple[str, str]]:
    proof, rows = finding.proof, []
    if proof.count is not None:
        rows.append(("proof", f"{proof.counts}: {proof.count:,}"))
    if finding.alike:
        rows.append(("also", f"the same fault is in {listed(list(map(name_of, finding.alike)), 5)}"))
    return [*rows, ("fix", finding.fix)]


def _closing(audit: Audit, evidence: bool) -> list[tuple[str, str]]:
    rows = []
    if audit.unparsed:
        names = listed([name_of(node) for node in audit.unparsed], 10)
        rows.append(
            (
                "unread",
                f"the SQL of {plural(len(audit.unparsed), 'node')} could not be read, and was not checked: {names}",
            )
        )
    if audit.uncompiled:
        models = plural(len(audit.uncompiled), "uncompiled model")
        rows.append(("partly", f"what macros and vars print in {models} was not checked; run dbt compile first"))
    if left_out := audit.packages_left_out:
        models = plural(sum(left_out.values()), "model")
        rows.append(("skipped", f"{models} in packages ({listed(sorted(left_out))}); --packages checks them"))
    if audit.harmless_left_out:
        rows.append(("hidden", f"{plural(audit.harmless_left_out, 'harmless finding')}; --all shows them"))
    if audit.silenced:
        rows.append(("ignored", listed([f"{item.cause} in {name_of(item.node)}" for item in audit.silenced])))
    if audit.probes_run:
        rows.append(("probed", f"{audit.probes_run:,} read-only queries cleared {plural(audit.cleared, 'suspicion')}"))
    if audit.suspicions:
        rows.append(
            (
                "open",
                f"{plural(audit.suspicions, 'suspicion')} "
                + ("unsettled" if audit.probes_run else "that --probe would settle"),
            )
        )
    if audit.findings:
        more = f"dbt-why playbook {audit.findings[0].cause}"
        rows.append(("more", more if evidence else f"{more}; --evidence adds each query and test"))
    return rows
