"""Read one playbook entry from its text, and say plainly what is wrong with one."""

import re
import textwrap

import yaml
from pydantic import ValidationError

from dbt_why.base.text import plain_spaces, shorten
from dbt_why.base.validation import first_problem
from dbt_why.playbook import patterns
from dbt_why.playbook.entry import Entry, Signature, placeholders
from dbt_why.playbook.match import flatten

_FRONT_MATTER = re.compile(r"\A(\s*---[ \t]*\n)(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)(.*)", re.DOTALL)


def parse_entry(text: str) -> Entry:
    """Parse the text of a playbook entry. Raises ValueError for one that is not valid."""
    parts = _FRONT_MATTER.match(textwrap.dedent(plain_spaces(text)))
    front = _front_matter(parts[2], parts[1].count("\n")) if parts else None
    if not parts or not isinstance(front, dict):
        raise ValueError("it must start with YAML front matter between two lines of ---")
    try:
        entry = Entry.model_validate({**front, "body": parts[3].strip()})
    except ValidationError as error:
        raise ValueError(first_problem(error, [*Entry.model_fields, *Signature.model_fields])) from error
    for template in _templates(entry):
        if not all(name.isidentifier() for name in placeholders(template)):
            raise ValueError(f"in {template!r}, write a placeholder as {{name}} and double any other brace")
    for signature in entry.signatures:
        for pattern in filter(None, (signature.pattern, signature.unless, signature.when)):
            patterns.compiled(pattern)
    return entry


def check_that_it_works(entry: Entry) -> None:
    """Raise ValueError unless the entry's patterns and placeholders work."""
    # A pattern that misses its own example, or a placeholder that nothing fills, would fail without a sign.
    known = {"node"}
    for signature in entry.signatures:
        pattern = patterns.compiled(signature.pattern)
        if not pattern.search(flatten(signature.example)):
            raise ValueError(
                f"the pattern {signature.pattern} does not match its example; check its quotes and spelling"
            )
        known.update(pattern.groupindex)
    if unknown := sorted({name for template in _templates(entry) for name in placeholders(template)} - known):
        raise ValueError(f"no pattern has a group (?P<{unknown[0]}>…) to fill {{{unknown[0]}}}")


def _templates(entry: Entry) -> list[str]:
    owners: list[Entry | Signature] = [entry, *entry.signatures]
    return [text for each in owners for text in (*each.summary, *each.fix, *each.otherwise)]


def _front_matter(text: str, lines_above: int) -> object:
    try:
        return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.MarkedYAMLError as error:
        index = min(error.problem_mark.line if error.problem_mark else 0, text.count("\n"))
        line = text.split("\n")[index]
        advice = (
            "indent with spaces, not tabs" if "\t" in line else "put a value that holds : { # or \\ in single quotes"
        )
        where = f"line {lines_above + index + 1} ({shorten(line.strip(), 60)})"
        raise ValueError(f"{where} is not valid YAML: {error.problem}; {advice}") from error
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error
