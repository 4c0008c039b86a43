"""Choose the playbook entry for a failure: signatures first, then the nearest entry by meaning."""

from dataclasses import dataclass, field, replace

from dbt_why.base import wordings
from dbt_why.base.text import shorten
from dbt_why.playbook.embedder import NoEmbeddings
from dbt_why.playbook.entry import Entry, Signature, fill
from dbt_why.playbook.load import Playbook
from dbt_why.playbook.match import Match, best_match, flatten, matches
from dbt_why.playbook.search import Searcher
from dbt_why.playbook.unknown import UNKNOWN, shape_of, with_reading
from dbt_why.report import Confidence, Retry
from dbt_why.runs.failure.chain import errors_in
from dbt_why.runs.failure.extract import FailedNode
from dbt_why.runs.failure.message import parse_message
from dbt_why.runs.failure.surroundings import package_in_paths

GUESS_FROM = 0.45
"""Below this similarity, the nearest entry is more often wrong than right."""

_SEARCHES_PER_RUN = 25


@dataclass(frozen=True)
class Cause:
    entry: Entry
    confidence: Confidence
    signature: Signature | None = None
    values: dict[str, str] = field(default_factory=dict)
    runners_up: list[Entry] = field(default_factory=list)
    nearest: Entry | None = None
    """For a guess, the entry that reads most alike. It gives its id and nothing else: `entry` stays UNKNOWN."""

    @property
    def is_known(self) -> bool:
        return self.entry is not UNKNOWN

    @property
    def id(self) -> str:
        return self.nearest.id if self.nearest and self.confidence == "guess" else self.entry.id

    @property
    def retry(self) -> tuple[Retry, str]:
        if self.signature and self.signature.retry:
            same = self.signature.retry == self.entry.retry
            return self.signature.retry, self.signature.retry_reason or (self.entry.retry_reason if same else "")
        return self.entry.retry, (self.signature and self.signature.retry_reason) or self.entry.retry_reason

    def recast(self, entry: Entry, confidence: Confidence) -> "Cause":
        """Return this cause with another entry, keeping what the message's signature captured."""
        return replace(self, entry=entry, signature=None, confidence=confidence, nearest=None)

    def summary(self, node: str | None) -> str:
        own = self.signature.summary if self.signature else []
        return fill([*own, *self.entry.summary], self._values(node)) or self.entry.title

    def fix(self, node: str | None) -> str:
        own = self.signature.fix if self.signature else []
        fix = fill([*own, *self.entry.fix], self._values(node)) or f"see dbt-why playbook {self.entry.id}"
        return fix if self.is_known else with_reading(fix, self.runners_up)

    def otherwise(self, node: str | None) -> str | None:
        own = self.signature.otherwise if self.signature else []
        return fill([*own, *self.entry.otherwise], self._values(node))

    def _values(self, node: str | None) -> dict[str, str]:
        values = {name: shorten(value, 120 if self.is_known else 200) for name, value in self.values.items()}
        if "relation" in values:
            values["relation"] = values["relation"].replace('"', "").replace("`", "")
        return values | ({"node": node} if node else {})


class Classifier:
    def __init__(self, playbook: Playbook, searcher: Searcher, adapter: str | None, invocation: str = "") -> None:
        """`invocation` gives the command, flags and version, for the signatures that ask about them."""
        self.playbook, self._searcher, self._adapter = playbook, searcher, adapter
        self._invocation = invocation
        self.notes: list[str] = []
        self._matches: dict[tuple[str, str], Match | None] = {}
        self._guesses: dict[str, Cause] = {}

    def classify(self, failure: FailedNode) -> Cause:
        cause = self._by_signature(failure)
        outcome = failure.outcome
        if cause and failure.may_not_have_run:
            return replace(cause, confidence="likely")
        if outcome.kind == "seed" and cause and cause.entry.locate in ("cast", "overflow"):
            return cause.recast(self.playbook.entries["seed-load"], cause.confidence)
        if (
            (outcome.path or "").endswith(".py")
            and failure.message.text
            and not (cause and cause.confidence == "certain")
        ):
            raised = wordings.find("cause.python_raised", outcome.message)
            if raised or not cause:
                return Cause(self.playbook.entries["python-model-error"], "certain" if raised else "likely")
        return cause or replace(self._by_meaning(flatten(failure.message.text)), values=shape_of(failure))

    def _by_signature(self, failure: FailedNode) -> Cause | None:
        outcome = failure.outcome
        own = _own_text(failure)
        package = package_in_paths(failure)
        setting = f"{self._invocation} {f'package={package}' if package else ''} {outcome.context}"
        match = self._deciding(own, setting)
        # What stands around a message can explain it, and a cut-off paste says only that it stops.
        if (not match or outcome.reading) and outcome.context.strip():
            around = self._match(parse_message(outcome.context).for_matching, setting)
            if around and _may_explain(around, match, failure):
                match = replace(around, certain=match is not None and match.certain and around.entry is match.entry)
        if not match:
            return None
        others = [] if match.certain else [m.entry for m in matches(self.playbook, own) if m.entry is not match.entry]
        return Cause(match.entry, "certain" if match.certain else "likely", match.signature, match.values, others)

    def _deciding(self, message: str, setting: str) -> Match | None:
        """Return the match for a message that may hold several errors. In doubt, the innermost plain one decides."""
        whole, errors = self._match(message, setting), errors_in(message)
        if errors == [message] or (whole and whole.certain):
            return whole
        plain = next((match for error in errors if (match := self._match(error, setting)) and match.certain), None)
        if not plain or (whole and plain.entry.id in whole.signature.beats):
            return self._match("\n".join(errors), setting) or whole
        return replace(plain, certain=False)

    def _match(self, message: str, setting: str) -> Match | None:
        if (key := (flatten(message), setting)) not in self._matches:
            self._matches[key] = best_match(self.playbook, message, self._adapter, setting)
        return self._matches[key]

    def _by_meaning(self, text: str) -> Cause:
        if text not in self._guesses:
            wanted = text and not wordings.find("cause.no_cause", text) and len(self._guesses) < _SEARCHES_PER_RUN
            self._guesses[text] = self._nearest(text) if wanted else Cause(UNKNOWN, "guess")
        return self._guesses[text]

    def _nearest(self, text: str) -> Cause:
        try:
            hits = self._searcher.search(text, "messages")
        except NoEmbeddings as error:
            self.notes[:] = [f"only signatures were tried, because {error}"]
            return Cause(UNKNOWN, "guess")
        entries = [hit.entry for hit in hits[:4]]
        is_near = bool(hits) and hits[0].similarity >= GUESS_FROM
        return Cause(UNKNOWN, "guess", runners_up=entries, nearest=entries[0] if is_near else None)


def _may_explain(around: Match, own: Match | None, failure: FailedNode) -> bool:
    """Whether a match in the lines around a failure speaks for it. A stray keyword does not outweigh a message."""
    if around.entry.group == "test":
        return False
    if own:
        return around.certain
    return around.signature.kind != "keyword" or not failure.message.text or not failure.outcome.name


def _own_text(failure: FailedNode) -> str:
    """Return the text of a failure that signatures are matched against."""
    # Tests and sources fail with no message of their own, so they are put in the words that dbt prints for them.
    outcome, node = failure.outcome, failure.node
    if failure.returned_rows:
        kind = (node.test_name or "singular") if node else outcome.name
        kind = "singular" if (outcome.path or "").endswith(".sql") else kind
        return f"Failure in test {kind}: Got {failure.rows or 1} results, configured to fail if != 0"
    if failure.is_stale_source:
        return f"ERROR STALE freshness of {outcome.name}"
    if outcome.kind == "unit_test" and outcome.status == "fail" and not failure.message.text:
        return "actual differs from expected"
    return outcome.reading or failure.message.for_matching
