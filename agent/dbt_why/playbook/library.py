"""The playbook and its search, opened as the settings say."""

from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from dbt_why.base.settings import Settings
from dbt_why.errors import UnusableInput
from dbt_why.playbook.embedder import NoEmbeddings
from dbt_why.playbook.entry import Entry
from dbt_why.playbook.lexical import Lexicon
from dbt_why.playbook.load import load_playbook
from dbt_why.playbook.match import best_match
from dbt_why.playbook.search import Searcher

IN_FIELD_FROM = 0.35
"""A question whose nearest symptom is less similar than this is not about dbt."""
_CLEAR_FROM = 0.55
_NEAREST = 3
_WORDS = 2.0


@dataclass(frozen=True)
class Symptom:
    entries: list[Entry]
    """Best first."""
    scores: dict[str, float]
    """From 0 to 1, by id."""
    in_field: bool
    clear: bool
    """True where the text is close to a known symptom, and so is more than a passing remark."""
    notes: list[str]


class Library:
    def __init__(self, settings: Settings) -> None:
        self.playbook = load_playbook([settings.playbook] if settings.playbook else [], settings.cache_dir)
        self.searcher = Searcher(self.playbook, settings.cache_dir, settings.embedding_model)

    def entry(self, entry_id: str) -> Entry:
        if entry_id not in self.playbook.entries:
            near = get_close_matches(entry_id, self.playbook.entries, n=1)
            advice = f"did you mean {near[0]}?" if near else "`dbt-why playbook` lists them, and --search finds one"
            raise UnusableInput(f"the playbook has no entry {entry_id}; {advice}")
        return self.playbook.entries[entry_id]

    def find(self, text: str, limit: int = 5) -> list[Entry]:
        return self.of_symptom(text).entries[:limit]

    def of_symptom(self, text: str) -> Symptom:
        """Rank the entries for a symptom, by meaning and by shared words. A signature that decides comes first."""
        scores = {entry_id: _WORDS * score for entry_id, score in self._lexicon.scores(text).items()}
        notes = []
        try:
            hits = self.searcher.search(text, "symptoms")
            in_field = hits[0].similarity >= IN_FIELD_FROM
        except NoEmbeddings as error:
            hits, in_field = [], max(scores.values()) > 0.05
            notes.append(f"the playbook was searched by words alone, because {error}")
        clear = bool(hits) and hits[0].similarity >= _CLEAR_FROM and len(text.split()) > 4
        for hit in hits:
            nearest = [*hit.similarities, *[hits[-1].similarity] * _NEAREST][:_NEAREST]
            scores[hit.entry.id] += sum(nearest) / _NEAREST
        if (match := best_match(self.playbook, text)) and match.certain:
            scores[match.entry.id], in_field = max(scores.values()) + 0.1, True
        order = sorted(scores, key=lambda entry_id: -scores[entry_id])
        top, floor = scores[order[0]], scores[order[min(15, len(order) - 1)]]
        relative = {entry_id: max(scores[entry_id] - floor, 0) / (top - floor or 1) for entry_id in order}
        return Symptom([self.playbook.entries[entry_id] for entry_id in order], relative, in_field, clear, notes)

    @cached_property
    def _lexicon(self) -> Lexicon:
        return Lexicon(
            {e.id: " . ".join([e.title, e.check, *e.symptoms, e.body]) for e in self.playbook.entries.values()}
        )
