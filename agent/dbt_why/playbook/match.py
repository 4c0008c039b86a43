"""Find the signature that best explains an error message."""

from dataclasses import dataclass, replace

from dbt_why.base import wordings
from dbt_why.playbook import patterns
from dbt_why.playbook.entry import Entry, Signature
from dbt_why.playbook.load import Playbook

_STRENGTH = {"code": 3, "shape": 2, "keyword": 1}
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")
_READ_AT_EACH_END = 20_000
_START = 4


@dataclass(frozen=True)
class Match:
    entry: Entry
    signature: Signature
    values: dict[str, str]
    span: tuple[int, int]
    certain: bool


class _Index:
    """Finds the signatures that could match a text, without compiling any."""

    # Needles by their first letters. Looking for each of them in turn costs microseconds for every character.

    def __init__(self, playbook: Playbook) -> None:
        self.playbook = playbook
        self._signatures = [(entry, signature) for entry in playbook.entries.values() for signature in entry.signatures]
        self._by_start: dict[str, list[tuple[str, int]]] = {}
        for number, (_, signature) in enumerate(self._signatures):
            for needle in playbook.needles[signature.pattern]:
                start = needle[:_START] if len(needle) >= _START else ""
                self._by_start.setdefault(start, []).append((needle, number))

    def possible(self, text: str) -> list[tuple[Entry, Signature]]:
        """Return the signatures that have a needle in the text, in the playbook's order."""
        starts = {"", *(text[at : at + _START] for at in range(len(text)))} & self._by_start.keys()
        numbers = {number for start in starts for needle, number in self._by_start[start] if needle in text}
        return [self._signatures[number] for number in sorted(numbers)]


_last_index: _Index | None = None


def _index_of(playbook: Playbook) -> _Index:
    global _last_index
    index = _last_index
    if index is None or index.playbook is not playbook:
        _last_index = index = _Index(playbook)
    return index


def flatten(message: str) -> str:
    """Return the text that patterns see: one line, single spaces, straight quotes and no echoed SQL."""
    if len(message) > 2 * _READ_AT_EACH_END:
        message = f"{message[:_READ_AT_EACH_END]}\n{message[-_READ_AT_EACH_END:]}"
    text = wordings.without("runs.echoed_sql", message).translate(_QUOTES)
    return " ".join(text.replace('\\"', '"').replace("\\'", "'").split())


def best_match(playbook: Playbook, message: str, adapter: str | None = None, setting: str = "") -> Match | None:
    """Return the match that best explains the message, or None. `setting` is what stands around the message."""
    # A vendor's code beats a message's shape, which beats a keyword. Then the adapter and exactness decide.
    found = matches(playbook, message, setting)
    standing = [m for m in found if not any(m.entry.id in other.signature.beats for other in found)] or found
    if not standing:
        return None

    def rank(match: Match) -> tuple[int, bool, bool, int, int]:
        signature = match.signature
        exactness = patterns.weight(signature.pattern)
        return _STRENGTH[signature.kind], signature.fits(adapter), bool(signature.when), exactness, -match.span[0]

    best, *others = sorted(standing, key=rank, reverse=True)
    agreeing = [m for m in others if m.entry is best.entry]
    contested = any(m.entry is not best.entry and rank(m)[:2] == rank(best)[:2] and _apart(m, best) for m in others)
    values = {name: value for match in (*reversed(agreeing), best) for name, value in match.values.items()}
    signature = _advising([best, *agreeing], adapter)
    return replace(best, signature=signature, values=values, certain=best.certain and not contested)


def _advising(ranked: list[Match], adapter: str | None) -> Signature:
    """Return the best signature, with no summary or fix that was written for another warehouse."""
    best = ranked[0].signature
    if best.fits(adapter):
        return best
    fitting = next((match.signature for match in ranked if match.signature.fits(adapter)), None)
    advice: dict[str, list[str]] = {name: getattr(fitting, name, []) for name in ("summary", "fix", "otherwise")}
    return best.model_copy(update=advice)


def matches(playbook: Playbook, message: str, setting: str = "") -> list[Match]:
    text = flatten(message)
    found = []
    for entry, signature in _index_of(playbook).possible(text.lower()):
        hit = patterns.compiled(signature.pattern).search(text)
        if not hit or (signature.unless and patterns.compiled(signature.unless).search(text)):
            continue
        if signature.when and not patterns.compiled(signature.when).search(f"{text} {flatten(setting)}"):
            continue
        values = {name: value for name, value in hit.groupdict().items() if value}
        certain = signature.kind != "keyword" and not signature.likely
        found.append(Match(entry, signature, values, hit.span(), certain))
    return found


def _apart(one: Match, other: Match) -> bool:
    """Whether two matches cover separate parts of the message."""
    # Two causes read from different parts of a message compete. Two readings of the same words do not.
    return one.span[1] <= other.span[0] or other.span[1] <= one.span[0]
