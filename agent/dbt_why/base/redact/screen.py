"""Tell in one pass that a JSON document holds nothing to mask, which is true of most of a project's nodes."""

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
    return has_signs(document) or may_hold_known(document)


def has_signs(document: bytes) -> bool:
    """False only where the document holds no credential's shape, telling name or address."""
    # Outside ASCII, Python and RE2 disagree on which letters are the same but for case.
    return not document.isascii() or bool(_ANY_SIGN.search(document))
