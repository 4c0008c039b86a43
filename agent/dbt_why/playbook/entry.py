"""The shape of a playbook entry. docs/playbook.md describes it for authors."""

from collections.abc import Mapping
from string import Formatter
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def _yaml_boolean_as_word(value: object) -> object:
    return {True: "yes", False: "no"}[value] if isinstance(value, bool) else value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


Retry = Annotated[Literal["yes", "no", "maybe"], BeforeValidator(_yaml_boolean_as_word)]
Strings = Annotated[list[str], BeforeValidator(_as_list)]
Group = Literal["project", "warehouse", "sql", "data", "test", "silent", "topic"]
Locate = Literal[
    "statement",
    "token",
    "column",
    "ambiguous-column",
    "ungrouped-column",
    "table",
    "function",
    "division",
    "cast",
    "overflow",
    "subquery",
    "hook",
    "ref",
    "var",
    "jinja-name",
    "jinja-line",
    "macro-call",
    "yaml-line",
    "config",
    "unit-test",
    "python",
    "seed",
]
Trace = Literal[
    "column",
    "schema-change",
    "type",
    "contract",
    "relation",
    "cycle",
    "ref",
    "macro",
    "access",
    "var",
    "dependency",
    "config",
    "stop",
    "unit-test",
    "duplicates",
]
Breaks = Literal["exists", "type", "unique", "not-null", "values", "membership", "row-count"]
Effect = Literal["missing", "doubled", "null", "wrong"]
Trait = Literal["command", "packages", "outage", "grant", "loader", "fixture", "unbuilt", "transient", "lock"]
HANDLING = ("group", "locate", "about", "trace", "breaks", "effects", "shared_by", "traits")
"""The fields that say how a failure is handled. A team's entry keeps those of the built-in one that it replaces."""


class Signature(BaseModel):
    """One wording of an error."""

    model_config = ConfigDict(extra="forbid")

    pattern: str
    kind: Literal["code", "shape", "keyword"] = "shape"
    example: str
    adapters: Strings = []
    unless: str | None = None
    when: str | None = None
    """A pattern that must also match, in the message or in what stands around it."""
    beats: Strings = []
    likely: bool = False
    retry: Retry | None = None
    retry_reason: str | None = None
    summary: Strings = []
    fix: Strings = []
    otherwise: Strings = []

    def fits(self, adapter: str | None) -> bool:
        return not adapter or not self.adapters or adapter in self.adapters


class Entry(BaseModel):
    """One cause, or one topic."""

    model_config = ConfigDict(extra="forbid")

    id: str = Field(pattern=r"^[a-z0-9]+(-[a-z0-9]+)*$")
    title: str
    group: Group = "project"
    retry: Retry = "no"
    retry_reason: str = ""
    summary: Strings = []
    fix: Strings = []
    otherwise: Strings = []
    """The other causes of the same message, for where nothing but the message shows the usual one."""
    locate: Locate | None = None
    """What to look for, to find the line."""
    about: Strings = []
    """The named groups that hold the name to look for."""
    trace: Trace | None = None
    """How to follow the failure upstream."""
    breaks: Annotated[list[Breaks], BeforeValidator(_as_list)] = []
    """The properties that such a failure may have broken. The search for its root starts from them."""
    effects: Annotated[list[Effect], BeforeValidator(_as_list)] = []
    """The ways in which it can make a number wrong. With none given, it is offered for any symptom."""
    shared_by: Strings = []
    """The named groups whose value makes failures one diagnosis."""
    traits: Annotated[list[Trait], BeforeValidator(_as_list)] = []
    check: str = ""
    symptoms: list[str] = []
    signatures: list[Signature] = []
    body: str = ""


def placeholders(template: str) -> set[str]:
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def fill(templates: list[str], values: Mapping[str, str]) -> str | None:
    """The first template whose placeholders all have a value."""
    return next((t.format_map(values) for t in templates if placeholders(t) <= values.keys()), None)
