"""The diagnosis that a model must return, and the checks that it must pass."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from pydantic import BaseModel, Field, ValidationError

from dbt_why.report import Citation

_SHORTEST_QUOTE = 8
# Names that look like code: in backticks, or with an underscore, a slash or a file's suffix.
_CODE_NAME = re.compile(
    r"`([\w./-]+)`|(?<![\w./-])((?=[\w./-]*(?:[a-z0-9]_|\.(?:sql|ya?ml|py|csv)\b))[\w./-]*\w)", re.I
)
_FILE_OR_NODE = re.compile(r"(?<![\w./-])(?:[\w./-]+\.(?:sql|ya?ml|py|csv)|(?:model|seed|snapshot)\.\w+\.\w+)\b")
_CALLED_A_NODE = re.compile(
    r"""(?:\b(?:model|column|table|seed|snapshot|source|macro|in"""
    r"""|from) [`'"]|(?:--select|-s) \+?|ref\(['"])([\w.]*\w)""",
    re.I,
)
_DBT_FILES = "dbt_project.yml profiles.yml packages.yml"


class ModelAnswer(BaseModel):
    cause: str
    explanation: str = Field(min_length=1, max_length=1500)
    fix: str = Field(default="", max_length=800)
    blames: list[str] = []
    citations: list[Citation] = Field(min_length=1, max_length=10)


@dataclass(frozen=True)
class Grounds:
    """What an answer may rest on. Texts are as the model saw them."""

    evidence: dict[str, str]
    causes: Collection[str]
    settled_cause: str | None = None
    """The cause that the evidence states, which no model may overrule."""
    facts: str = ""
    """What code established, in which blamed names may also occur."""
    words: str = ""
    """Text whose names may be mentioned but not blamed: the playbook, and the question."""


class Rejected(Exception):
    """An answer failed verification. The message lists what is wrong, in words that the model can act on."""


def verified(reply: str, grounds: Grounds) -> ModelAnswer:
    answer = _parse(reply)
    if problems := list(_problems(answer, grounds)):
        raise Rejected("; ".join(problems[:5]))
    return answer


def _parse(reply: str) -> ModelAnswer:
    """Read the JSON object in a reply, or raise Rejected."""
    # Models put reasoning, prose and code fences around the object.
    text = reply.rpartition("</think>")[2]
    try:
        found, _ = json.JSONDecoder(strict=False).raw_decode(text, text.index("{"))
        return ModelAnswer.model_validate(found)
    except ValidationError as error:
        raise Rejected("; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])) from error
    except (ValueError, RecursionError) as error:
        raise Rejected("the reply is not a JSON object") from error


def _problems(answer: ModelAnswer, grounds: Grounds) -> Iterator[str]:
    evidence = grounds.evidence
    if grounds.settled_cause not in (None, answer.cause):
        yield f"the evidence states that the cause is {grounds.settled_cause}"
    elif answer.cause not in grounds.causes:
        yield f"{answer.cause!r} is not a cause id"
    for citation in answer.citations:
        quote = _plain(citation.quote)
        if citation.id not in evidence:
            yield f"there is no evidence {citation.id!r}"
        elif len(quote) < min(_SHORTEST_QUOTE, len(_plain(evidence[citation.id]))):
            yield f"the quote from {citation.id} is too short to show anything"
        elif quote not in _plain(evidence[citation.id]):
            yield f"{citation.id} does not contain {citation.quote[:80]!r}"
    facts = " ".join([*evidence.values(), grounds.facts])
    known = f"{facts} {grounds.words} {_DBT_FILES}"
    mentioned = [a or b for a, b in _CODE_NAME.findall(answer.explanation)]
    # A fix may bring in new functions and aliases, but no new file or node.
    mentioned += _FILE_OR_NODE.findall(answer.fix) + _CALLED_A_NODE.findall(f"{answer.explanation} {answer.fix}")
    unseen = [name for name in answer.blames if not _occurs(name, facts)]
    unseen += [name for name in mentioned if not _occurs(name, known)]
    yield from (f"{name[:80]!r} does not occur in the evidence" for name in dict.fromkeys(unseen))


def _occurs(name: str, text: str) -> bool:
    """Whether the name is in the text as a whole word. A dotted name may be spelt in parts, as `"db"."orders"`."""
    parts = [name] if "/" in name or _FILE_OR_NODE.fullmatch(name) else name.replace('"', "").split(".")
    return all(re.search(rf"(?<!\w){re.escape(part)}(?!\w)", text, re.IGNORECASE) for part in parts if part)


def _plain(text: str) -> str:
    return " ".join(text.split()).lower()
