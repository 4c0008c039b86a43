"""A report or an answer as a Slack message."""

from collections.abc import Iterator

from dbt_why.base.sharing import shareable
from dbt_why.base.text import plural, shorten
from dbt_why.playbook.entry import Entry
from dbt_why.report import Answer, Diagnosis, Report
from dbt_why.views import wording
from dbt_why.views.answer import VERBATIM
from dbt_why.views.slack_blocks import SlackBlock, SlackMessage, actions, aside, button, code, heading, link, plain

_IN_FULL = 2
_IN_BRIEF = 8
_COMMAND = 2500
_LEAD_INS = {"do": "To do that, run", "then": "Then run"}


def of_report(report: Report, card: str, lead: str = "") -> SlackMessage:
    """The report as a Slack message. `card` is the key under which its buttons find this answer again."""
    report = shareable(report)
    blocks = [*([plain(lead)] if lead else []), aside(wording.headline(report, absolute=True))]
    for diagnosis in report.diagnoses[:_IN_FULL]:
        blocks += of_diagnosis(diagnosis, wording.advice(diagnosis))
    if rest := report.diagnoses[_IN_FULL:]:
        lines = [shorten(f"• {d.cause}{wording.hedge(d)}: {d.summary}", 160) for d in rest[:_IN_BRIEF]]
        blocks.append(plain("\n".join([f"And {plural(len(rest), 'more cause')}:", *lines])))
    if not report.diagnoses:
        blocks.append(plain("Nothing failed in that run."))
    blocks += _rows([row for row in wording.closing(report) if row[0] not in ("more", "run")])
    blocks += [aside(" · ".join(report.notes))] if report.notes else []
    labels = {"evidence": "Evidence", "playbook": "Playbook", "right": "This was right", "wrong": "This was wrong"}
    buttons = [button(label, action, card) for action, label in labels.items()] if report.diagnoses else []
    blocks += actions(*buttons, *link("Open the run", report.job.url if report.job else None))
    first = [f"{diagnosis.cause}: {diagnosis.summary}" for diagnosis in report.diagnoses[:1]]
    return SlackMessage(
        shorten(" ".join([lead, *first]).strip() or wording.headline(report, absolute=True), 300), blocks
    )


def of_evidence(report: Report) -> SlackMessage:
    diagnoses = shareable(report).diagnoses
    proofs = [diagnosis.root.proof for diagnosis in diagnoses if diagnosis.root and diagnosis.root.proof]
    blocks = [plain("\n".join(f"• {wording.answered(each)}" for each in proof), 2500) for proof in proofs[:_IN_FULL]]
    for item in (item for diagnosis in diagnoses for item in diagnosis.evidence[:10]):
        blocks += [aside(" · ".join(filter(None, (item.id, item.kind, wording.place(item))))), code(item.text, 1200)]
    return SlackMessage("Evidence", blocks or [plain("There is no evidence beyond the message.")])


def of_playbook(entries: list[Entry]) -> SlackMessage:
    blocks = []
    for entry in entries[:_IN_FULL]:
        blocks.append(heading(entry.title))
        for section in filter(str.strip, f"\n{entry.body}".split("\n## ")):
            title, _, text = section.partition("\n")
            paragraphs = (part if "```" in part else " ".join(part.split()) for part in text.strip().split("\n\n"))
            blocks.append(plain("\n".join([f"{title}:", *paragraphs])))
    return SlackMessage("Playbook", blocks or [plain("The playbook has no entry for this failure.")])


def of_answer(answer: Answer) -> SlackMessage:
    answer = shareable(answer)
    runs: list[tuple[bool, list[str]]] = []
    for line in answer.answer.split("\n"):
        verbatim = bool(VERBATIM.search(line))
        if not runs or runs[-1][0] != verbatim:
            runs.append((verbatim, []))
        runs[-1][1].append(line)
    blocks = [(code if verbatim else plain)("\n".join(lines)) for verbatim, lines in runs]
    return SlackMessage(
        shorten(answer.answer, 300), blocks + ([aside(" · ".join(answer.notes))] if answer.notes else [])
    )


def of_diagnosis(diagnosis: Diagnosis, rows: list[tuple[str, str]]) -> Iterator[SlackBlock]:
    failure = diagnosis.failures[0]
    yield heading(f"{diagnosis.cause}{wording.hedge(diagnosis)}")
    yield plain(wording.summary(diagnosis), 500)
    source = [shorten(failure.source_line.strip(), 240)] if failure.source_line else []
    yield code("\n".join(filter(None, [wording.place(failure), *source, wording.gist(failure)])), 800)
    if diagnosis.changes and (change := diagnosis.changes.bearing):
        yield code(f"{wording.change_heading(diagnosis.changes)}\n{change.diff}", 500)
    yield from _rows(rows)


def _rows(rows: list[tuple[str, str]]) -> Iterator[SlackBlock]:
    lines: list[str] = []
    for label, value in rows:
        if label in ("do", "then"):
            # Half a command is worse than none.
            fits = len(value) <= _COMMAND
            yield plain(
                "\n".join([*lines, f"{_LEAD_INS[label]}:" if fits else "The command is too long for Slack."]), 1500
            )
            if fits:
                yield code(value)
            lines = []
        else:
            lines.append(shorten(f"{label.capitalize()}: {value}" if label else value, 700 if label == "fix" else 400))
    if lines:
        yield plain("\n".join(lines), 1800)
