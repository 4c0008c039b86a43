"""Put pydantic's complaint about a file that a person wrote into one line."""

from collections.abc import Iterable
from difflib import get_close_matches

from pydantic import ValidationError


def first_problem(error: ValidationError, keys: Iterable[str]) -> str:
    """Describe one of a validation error's problems in a line."""
    # An unknown key comes first, since a misspelt one also makes the right one missing.
    first = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    problem = first["msg"].removeprefix("Value error, ")
    if first["type"] == "extra_forbidden":
        near = get_close_matches(str(first["loc"][-1]).lower(), list(keys), n=1)
        problem = f"no such key{f' (did you mean {near[0]}?)' if near else ''}"
    return f"{'.'.join(map(str, first['loc']))}: {problem}"
