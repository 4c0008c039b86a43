"""The mask, and what needs none."""

import re

MASK = "*****"
QUOTED = r"""\\"[^"\n]{0,4000}?\\"|"(?:\\.|[^"\\\n]){0,4000}+"|'(?:\\.|''|[^'\\\n]){0,4000}+'"""
REFERENCE = re.compile(r"""[\\'"]{0,8}+\$\{\w{1,200}(?::?\?[^{}\n]{0,200})?\}""")
"""A shell variable, which names a secret and does not hold it."""

_PLACEHOLDER = re.compile(
    r"""[\\'"]*+(?:\{\{.*+|(?:env_)?var\(.*+|(?-i:\$\{?[A-Z_]+\}?)|none|null|true|false|\*++|[{\[(|>=]|)[\\'",.)}]*""",
    re.IGNORECASE,
)


def is_placeholder(value: str) -> bool:
    """Whether it is what stands in a secret's place in code and in dbt's messages."""
    return bool(_PLACEHOLDER.fullmatch(value) or REFERENCE.match(value))


def masked(value: str, closing: str = "") -> str:
    """The mask within the value's quotes, or else followed by the characters of `closing` that end the value."""
    for quote in ('\\"', '"', "'"):
        if value.startswith(quote) and value.endswith(quote):
            return f"{quote}{MASK}{quote}"
    return MASK + value[len(value.rstrip(closing)) :]
