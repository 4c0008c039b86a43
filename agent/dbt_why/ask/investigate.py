"""Let a model look further into a question or a failure, starting from the rules' answer."""

from collections.abc import Callable

from dbt_why.ask import tools
from dbt_why.ask.conversation import Conversation
from dbt_why.ask.llm.answer import Grounds, Rejected
from dbt_why.ask.llm.client import Client, NoAnswer
from dbt_why.ask.llm.loop import Investigation
from dbt_why.ask.llm.prompt import Prompt, question_prompt
from dbt_why.ask.llm.refine import refine
from dbt_why.ask.llm.toolbox import Toolbox
from dbt_why.ask.workspace import Workspace
from dbt_why.base.redact import sanitised
from dbt_why.explain.pipeline import LlmStage, Retrieved
from dbt_why.report import Answer, Audit, Evidence, LlmUsage, Report
from dbt_why.runs.failure.evidence import derived

_TURNS = 6


def investigate(conversation: Conversation, question: str, on_step: Callable[[str], None]) -> Answer:
    """Answer with the model. Returns the rules' answer if there is no model, or none of its answers is verified."""
    answer, workspace = conversation.ask(question), conversation.workspace
    settings = workspace.settings
    if not settings.model:
        return answer
    answer.llm = LlmUsage(model=settings.model)
    given = starting_evidence(conversation, answer)
    causes = workspace.library.playbook.causes
    prompt = prompt_for(conversation, given)
    try:
        agent = Investigation(Client(settings, answer.llm), settings, _toolbox(workspace), on_step, len(given) + 1)
        said = agent.answer(
            prompt, Grounds(prompt.evidence, causes, _settled_cause(conversation, answer), words=question)
        )
    except NoAnswer as reason:
        answer.notes.append(f"{settings.model} gave no answer, so this is the rules': {reason}")
    except Rejected as problems:
        answer.notes.append(f"{settings.model}'s answer failed verification, so this is the rules': {problems}")
    else:
        cited = {citation.id for citation in said.citations}
        answer.answer = said.explanation + (f"\nFix: {said.fix}" if said.fix else "")
        answer.by, answer.citations = "llm", said.citations
        answer.evidence = [item for item in (*given, *agent.gathered) if item.id in cited]
        named = [] if said.cause == "unknown" else [said.cause]
        answer.causes = list(dict.fromkeys([*named, *answer.causes]))
        answer.findings.sort(key=lambda finding: finding.cause != said.cause)
    conversation.turns[-1] = question, (answer := sanitised(answer))
    return answer


def llm_stage(workspace: Workspace, on_step: Callable[[str], None] = lambda _: None) -> LlmStage:
    """The last stage of `explain`. It changes nothing unless the settings name a model."""

    def stage(report: Report, retrieved: Retrieved) -> Report:
        return refine(report, retrieved, workspace.library.playbook, workspace.settings, _toolbox(workspace), on_step)

    return stage


def _toolbox(workspace: Workspace) -> Toolbox:
    return tools.toolbox(lambda: workspace, probing=workspace.probing is not None, for_agent=True)


def starting_evidence(conversation: Conversation, answer: Answer) -> list[Evidence]:
    """The evidence for the first prompt: the rules' answer, the top findings and their playbook entries."""
    # This must be enough for an endpoint that cannot call tools.
    entries = conversation.workspace.library.playbook.entries
    given = [
        derived("answer", answer.answer, None),
        *list(tools.of_audit(Audit(nodes=0, findings=answer.findings[:3])))[:-1],
    ]
    given += [
        derived("playbook", f"{c}: {entries[c].title}\n{entries[c].body}", None)
        for c in answer.causes[:2]
        if c in entries
    ]
    return [item.model_copy(update={"id": f"E{number}"}) for number, item in enumerate(given, 1)]


def prompt_for(conversation: Conversation, given: list[Evidence]) -> Prompt:
    *earlier, (question, _) = conversation.turns
    workspace = conversation.workspace
    history = [(asked, answered.answer) for asked, answered in earlier[-_TURNS:]]
    return question_prompt(question, history, given, workspace.library.playbook.causes, workspace.settings)


def _settled_cause(conversation: Conversation, answer: Answer) -> str | None:
    """The answer's one cause if the report is certain of it. As in `explain`, a model may not overrule that."""
    report = conversation.workspace.report
    certain = (
        {d.cause for d in report.diagnoses if d.confidence == "certain"} if report and not answer.findings else set()
    )
    return answer.causes[0] if len(answer.causes) == 1 and answer.causes[0] in certain else None
