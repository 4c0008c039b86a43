"""What a symptom points to, in words: the audit's findings, or else the playbook's causes."""

from dbt_why.playbook.entry import Entry, fill
from dbt_why.playbook.library import Symptom
from dbt_why.report import Finding
from dbt_why.views import wording

CAUSES = 5
SHOWN = 3


def findings_in_words(findings: list[Finding], symptom: Symptom) -> list[str]:
    first = findings[0]
    fits = first.cause in cause_ids(symptom)
    count = f" ({first.proof.counts}: {first.proof.count:,})" if first.proof.count is not None else ""
    lead = "Best explanation" if fits else "This may be unrelated, but the audit finds"
    lines = [
        f"{lead} [{first.cause}, {first.confidence}]: {first.summary}{count}.",
        f"Where: {wording.place(first)}",
        f"Fix: {first.fix}",
    ]
    lines += [f"Also [{other.cause}] at {wording.place(other)}: {other.summary}." for other in findings[1:SHOWN]]
    return lines if fits else [*lines, likely_causes(symptom.entries)]


def likely_causes(entries: list[Entry]) -> str:
    if entries and entries[0].group == "topic":
        return f"{fill(entries[0].summary, {}) or entries[0].title}\nMore: dbt-why playbook {entries[0].id}"
    causes = [entry for entry in entries if entry.group != "topic"][:SHOWN]
    lines = [f"{number}. {entry.title} [{entry.id}]. {entry.check}" for number, entry in enumerate(causes, 1)]
    return "\n".join(["Likely causes, each with the check that tells it from the others:", *lines])


def cause_ids(symptom: Symptom) -> list[str]:
    return [entry.id for entry in symptom.entries if entry.group != "topic"][:CAUSES]
