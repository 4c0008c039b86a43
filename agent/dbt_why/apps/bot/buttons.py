"""What the buttons under a diagnosis do. Only the person who pressed one sees its reply."""

from hashlib import sha256

from platformdirs import user_data_path

from dbt_why.apps.bot.diagnosing import Diagnoser
from dbt_why.apps.bot.events import SlackEvent
from dbt_why.apps.bot.origins import opened
from dbt_why.apps.bot.slack.records import Card, Verdict
from dbt_why.apps.bot.slack.routes import Audience
from dbt_why.apps.eval.save import save_case
from dbt_why.errors import UnusableInput
from dbt_why.explain.pipeline import explain
from dbt_why.runs.sources.files import Console, RunFiles
from dbt_why.views import slack as view
from dbt_why.views.slack_blocks import SlackMessage, actions, button, plain, said


def pressed(event: SlackEvent, diagnoser: Diagnoser, audience: Audience) -> SlackMessage:
    memory = diagnoser.history.memory
    if not (card := diagnoser.remembered(event.text, audience)):
        raise UnusableInput("that answer is no longer in the history; ask again")
    causes = list(dict.fromkeys(diagnosis.cause for diagnosis in card.report.diagnoses))
    if event.action == "evidence":
        return view.of_evidence(card.report)
    if event.action == "playbook":
        entries = diagnoser.library.playbook.entries
        return view.of_playbook([entries[cause] for cause in causes if cause in entries])
    if event.action == "save":
        return said(
            f"Saved as the eval case {_save(card, event.text, diagnoser)}. It needs a label before it is scored."
        )
    memory.put(
        f"{event.text}:{event.user}", Verdict(right=event.action == "right", causes=causes, run=card.report.run.key)
    )
    if event.action == "right":
        return said("Recorded as right.")
    text = "Recorded as wrong. A saved case can become a regression test."
    return SlackMessage(text, [plain(text), *actions(button("Save as an eval case", "save", event.text))])


def _save(card: Card, key: str, diagnoser: Diagnoser) -> str:
    name = f"slack-{sha256(key.encode()).hexdigest()[:10]}"
    folder = (diagnoser.settings.slack_cases or user_data_path("dbt-why") / "cases") / name
    if not folder.exists():
        with opened(card.origin, diagnoser.slack) as files:
            # Of a run that only the history holds, the messages are what is left.
            messages = "\n\n".join(f.message for diagnosis in card.report.diagnoses for f in diagnosis.failures[:5])
            source = files or RunFiles(console=Console("the history", messages))
            save_case(folder, source, explain(source, diagnoser.library), source.state)
    return name
