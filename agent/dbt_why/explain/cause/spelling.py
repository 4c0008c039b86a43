"""The name that a misspelt one was meant to be."""

from collections.abc import Iterable
from dataclasses import replace
from difflib import SequenceMatcher, get_close_matches

from dbt_why.explain.cause.explanation import Explanation


def with_suggestion(found: Explanation, wrong: str, names: Iterable[str]) -> Explanation:
    """Offer a name that is a slip of the keys away, and patch it where there is only one.

    A name that is merely alike is another thing, and a build that reads it goes green with wrong numbers.
    """
    by_lower = {name.lower(): name for name in names if name != wrong}
    near = get_close_matches(wrong.lower(), by_lower, n=3, cutoff=0.75)
    near += [name for name in by_lower if sorted(name) == sorted(wrong.lower()) and name not in near]
    slips = sorted((distance, name) for name in near if (distance := _slips(wrong.lower(), name)) <= 2)
    if not wrong or not slips:
        return found
    meant = by_lower[slips[0][1]]
    offered = replace(found, suggestion=meant, fix=f"did you mean {meant}?")
    clear = len(slips) == 1 or slips[0][0] < slips[1][0]
    spot = found.clues.spot
    words = spot.source.part(spot.start, spot.end).words(wrong) if spot and clear else []
    if not words:
        return offered
    text = meant.upper() if words[-1].text.isupper() and meant.islower() else meant
    return replace(offered, replacements=[(words[-1], text)])


def _slips(one: str, other: str) -> int:
    opcodes = SequenceMatcher(None, one, other).get_opcodes()
    return sum(max(i2 - i1, j2 - j1) for op, i1, i2, j1, j2 in opcodes if op != "equal")
