"""The run that a message holds or points to. A message is never read as a path, and a URL only as a service's."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dbt_why.apps.bot.slack.client import Slack
from dbt_why.apps.bot.slack.records import Attachment, Origin
from dbt_why.playbook.load import Playbook
from dbt_why.playbook.match import best_match
from dbt_why.runs.sources import databricks, dbt_cloud
from dbt_why.runs.sources.files import Console, RunFiles
from dbt_why.runs.sources.open import open_source

_URL = re.compile(r"https?://[^\s<>|\"'`)]+")
_OF_DBT = re.compile(
    r"\b(?:Database|Compilation|Runtime|Parsing) Error(?: in \w+ |\n)"
    r"|Encountered an error|\bdbt\d{4}\b|Running with dbt"
    r"|\b\d+ of \d+ [A-Z]{2}|Failure in test"
)
_FENCED = re.compile(r"```(.+?)```", re.DOTALL)
_ONE_QUESTION = re.compile(r"[^\n:]*\?|(?:why|what|did|is|was|does)\b[^\n:]*", re.IGNORECASE)
_FIRST = ("dbt.log", "run_results.json", "sources.json")


def origin_in(text: str, files: list[Attachment], playbook: Playbook) -> Origin | None:
    urls = (url.rstrip(".,?!") for url in _URL.findall(text))
    hosted = [url for url in urls if dbt_cloud.URL.search(url) or databricks.URL.search(url)]
    if hosted:  # a job's URL stands for its latest run, which need not be the one that is linked beside it
        return Origin(url=min(hosted, key=lambda url: "/run" not in url))
    if files:
        return Origin(files=files)
    pasted = "\n".join(_FENCED.findall(text)) or text
    if _OF_DBT.search(pasted):
        return Origin(text=pasted)
    if pasted == text and _ONE_QUESTION.fullmatch(text):  # it names an error, and does not quote one
        return None
    if (match := best_match(playbook, pasted)) and (match.certain or pasted != text):
        return Origin(text=pasted)
    return Origin(text=text.replace("```", "\n")) if _OF_DBT.search(text) else None


@contextmanager
def opened(origin: Origin, slack: Slack) -> Iterator[RunFiles | None]:
    if origin.url:
        with open_source(origin.url) as files:
            yield files
    elif origin.files:
        with tempfile.TemporaryDirectory(prefix="dbt-why-") as scratch:
            paths = [Path(scratch, re.sub(r"[^\w.-]|^\.", "_", file.name[-100:])) for file in origin.files]
            for file, path in zip(origin.files, paths, strict=True):
                slack.download(file.url, path)
            first = min(paths, key=_reading_order)
            with open_source(str(first), Path(scratch)) as files:
                yield files
    else:
        yield RunFiles(console=Console("the message", origin.text)) if origin.text else None


def _reading_order(path: Path) -> int:
    """Rank an attachment: dbt's log and results first, then other logs and archives, then other JSON and YAML."""
    if path.name in _FIRST:
        return _FIRST.index(path.name)
    return len(_FIRST) + 1 if path.suffix in (".json", ".yml") else len(_FIRST)
