"""Order findings by how well each explains the symptom that was asked about."""

from dbt_why.playbook.lexical import Lexicon
from dbt_why.report import Finding
from dbt_why.runs.artifacts.manifest import Manifest, reach

_PER_HOP = 0.8
_WORDS = 0.5
_PROVEN = 0.1


def closeness(manifest: Manifest, asked_about: dict[str, float]) -> dict[str, float]:
    """Score the nodes asked about and their ancestors, a little lower with each step upstream."""
    # A fault upstream explains a symptom downstream, a little less well with each step.
    scores = dict(asked_about)
    for unique_id in [*asked_about, *reach(asked_about, manifest.parents)]:
        for parent in manifest.parents(unique_id):
            scores[parent] = max(scores.get(parent, 0), _PER_HOP * scores.get(unique_id, 0))
    return scores


def ranked(question: str, findings: list[Finding], near: dict[str, float], causes: dict[str, float]) -> list[Finding]:
    """The findings, best explanation first. `near` and `causes` score nodes and causes from 0 to 1."""
    words = Lexicon({str(index): finding.summary for index, finding in enumerate(findings)}).scores(question)
    scores = [
        near.get(f.node, 0) + causes.get(f.cause, 0) + _WORDS * words[str(index)] + (_PROVEN if f.proof.count else 0)
        for index, f in enumerate(findings)
    ]
    return [findings[index] for index in sorted(range(len(findings)), key=lambda index: -scores[index])]
