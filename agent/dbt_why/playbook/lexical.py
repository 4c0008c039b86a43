"""Search by shared words, which catches the exact terms that an embedding blurs."""

import math
import re
from collections import Counter
from functools import lru_cache
from itertools import pairwise

_WORD = re.compile(r"[a-z]{2,}")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|s|e|ly)$")
_COMMON = frozenset(
    [
        "the",
        "an",
        "and",
        "or",
        "of",
        "to",
        "in",
        "on",
        "at",
        "is",
        "are",
        "was",
        "were",
        "be",
        "it",
        "its",
        "this",
        "that",
        "for",
        "with",
        "as",
        "by",
        "we",
        "our",
        "my",
        "me",
        "do",
        "does",
        "did",
        "has",
        "have",
        "had",
        "why",
        "what",
        "how",
        "but",
        "so",
        "from",
        "can",
        "stg",
        "dim",
        "fct",
        "int",
    ]
)


class Lexicon:
    """Cosine similarity of TF-IDF vectors over word stems and pairs of them."""

    def __init__(self, texts: dict[str, str]) -> None:
        counts = {key: _terms(text) for key, text in texts.items()}
        holding = Counter(term for terms in counts.values() for term in terms)
        self._rarity = {term: math.log((1 + len(texts)) / count) for term, count in holding.items()}
        self._vectors = {key: self._vector(terms) for key, terms in counts.items()}

    def scores(self, text: str) -> dict[str, float]:
        asked = self._vector(_terms(text))
        return {key: sum(w * vector.get(t, 0) for t, w in asked.items()) for key, vector in self._vectors.items()}

    def _vector(self, terms: Counter[str]) -> dict[str, float]:
        weights = {t: (1 + math.log(count)) * self._rarity[t] for t, count in terms.items() if t in self._rarity}
        length = math.hypot(*weights.values()) or 1
        return {term: weight / length for term, weight in weights.items()}


def _terms(text: str) -> Counter[str]:
    stems = [_stem(word) for word in _WORD.findall(text.lower()) if word not in _COMMON]
    return Counter([*stems, *map(" ".join, pairwise(stems))])


@lru_cache(maxsize=8192)
def _stem(word: str) -> str:
    return _ENDING.sub("", word)
