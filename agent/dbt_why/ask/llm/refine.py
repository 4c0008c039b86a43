"""Let a model explain the rules' diagnoses, and keep only what passes verification."""

from collections.abc import Callable

from dbt_why.ask.llm.answer import Grounds, ModelAnswer, Rejected
from dbt_why.ask.llm.client import Client, NoAnswer
from dbt_why.ask.llm.loop import Investigation
from dbt_why.ask.llm.prompt import Prompt, diagnosis_prompt
from dbt_why.ask.llm.toolbox import Toolbox
from dbt_why.base.notes import NoteTag, tagged
from dbt_why.base.redact import sanitised
from dbt_why.base.settings import Settings
from dbt_why.base.sharing import shareable
from dbt_why.playbook.entry import Entry
from dbt_why.playbook.load import Playbook
from dbt_why.report import Diagnosis, LlmUsage, Report

MAX_DIAGNOSES = 5


def prompts_for(report: Report, retrieved: list[list[Entry]], playbook: Playbook, settings: Settings) -> list[Prompt]:
    causes = playbook.causes
    report = shareable(report, settings.share_rows)
    return [
        diagnosis_prompt(report.run, diagnosis, entries, causes, settings.prompt_tokens)
        for diagnosis, entries in zip(report.diagnoses[:MAX_DIAGNOSES], retrieved, strict=False)
    ]


def refine(
    report: Report,
    retrieved: list[list[Entry]],
    playbook: Playbook,
    settings: Settings,
    toolbox: Toolbox | None = None,
    on_step: Callable[[str], None] = lambda step: None,
) -> Report:
    """A copy of the report with the model's verified explanations. It may use the toolbox for an uncertain cause."""
    if not settings.model or not report.diagnoses:
        return report
    report = report.model_copy(deep=True)
    report.llm = usage = LlmUsage(model=settings.model)
    next_id = sum(len(diagnosis.evidence) for diagnosis in report.diagnoses) + 1
    try:
        client = Client(settings, usage)
        for diagnosis, prompt in zip(
            report.diagnoses, prompts_for(report, retrieved, playbook, settings), strict=False
        ):
            agent = Investigation(
                client, settings, None if diagnosis.confidence == "certain" else toolbox, on_step, next_id
            )
            try:
                _apply(agent.answer(prompt, _grounds(diagnosis, prompt, playbook)), diagnosis, playbook)
            except Rejected as problems:
                report.notes.append(f"{settings.model}'s answer failed verification, so this is the rules': {problems}")
            cited, next_id = {citation.id for citation in diagnosis.citations}, agent.next_id
            diagnosis.evidence += [item for item in agent.gathered if item.id in cited]
    except NoAnswer as reason:
        note = f"{settings.model} was not used, so this is the rules' answer: {reason}"
        report.notes.append(tagged(note, NoteTag("llm-not-used")))
    if len(report.diagnoses) > MAX_DIAGNOSES and usage.accepted:
        report.notes.append(f"only the first {MAX_DIAGNOSES} diagnoses went to {settings.model}")
    return sanitised(report)


def _apply(answer: ModelAnswer, diagnosis: Diagnosis, playbook: Playbook) -> None:
    """Put the model's cause, explanation and fix into the diagnosis."""
    # The node, file, line and command stay the rules'. A model's word never makes a cause certain.
    if answer.cause == "unknown" and diagnosis.cause != "unknown":
        diagnosis.confidence = "guess"
    elif answer.cause != "unknown" and (answer.cause != diagnosis.cause or diagnosis.confidence == "guess"):
        entry = playbook.entries[answer.cause]
        if answer.cause != diagnosis.cause:
            diagnosis.summary, diagnosis.retry, diagnosis.retry_reason = entry.title, entry.retry, entry.retry_reason
        diagnosis.cause, diagnosis.confidence = answer.cause, "likely"
    diagnosis.by, diagnosis.explanation = "llm", answer.explanation
    diagnosis.fix, diagnosis.citations = answer.fix or diagnosis.fix, answer.citations


def _grounds(diagnosis: Diagnosis, prompt: Prompt, playbook: Playbook) -> Grounds:
    facts = [diagnosis.summary, diagnosis.fix, diagnosis.culprit, *(item.file for item in diagnosis.evidence)]
    facts += [name for failure in diagnosis.failures for name in (failure.node, failure.name, failure.file)]
    settled = diagnosis.cause if diagnosis.confidence == "certain" else None
    return Grounds(prompt.evidence, playbook.causes, settled, " ".join(filter(None, facts)), prompt.playbook)
