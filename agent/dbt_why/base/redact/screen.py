"""Tell in one pass that a JSON document holds nothing to mask, which is true of most of a project's nodes."""

from bisect import bisect
from collections.abc import Sequence
from itertools import accumulate

import re2

from dbt_why.base.redact.known import may_hold_known
from dbt_why.base.redact.names import CLUES
from dbt_why.base.redact.shapes import SHAPE_WORDS, TOKEN_ANYWHERE

_WHOLE_WORDS = {"pat": "pat(?-i:[^a-z])"}
"""A clue that tells only as a word of its own, and that every node holds in `path`."""
_WORDS = (_WHOLE_WORDS.get(word) or re2.escape(word) for word in (*SHAPE_WORDS, *CLUES, "@"))
_ANY_SIGN = re2.compile(f"(?i:{'|'.join(_WORDS)})|{TOKEN_ANYWHERE}".encode())


def may_need_masks(document: bytes) -> bool:
    """False only where `redact_tree` would change nothing. The document is as msgspec encodes it."""
    return bool(with_signs([document])) or may_hold_known(document)


def with_signs(documents: Sequence[bytes]) -> set[int]:
    """The positions of the documents that may hold a credential's shape, a telling name or an address."""
    # Outside ASCII, Python and RE2 disagree on which letters are the same but for case.
    found = {position for position, document in enumerate(documents) if not document.isascii()}
    text, ends, start = b"".join(documents), list(accumulate(map(len, documents))), 0
    while sign := _ANY_SIGN.search(text, start):
        found.add(position := bisect(ends, sign.start()))
        start = ends[position]
    return found
