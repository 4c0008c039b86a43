"""A digest on a terminal and as Markdown."""

from collections.abc import Iterator

from rich.text import Text

from dbt_why.apps.digest import wording as words
from dbt_why.apps.digest.model import Digest
from dbt_why.base.text import shorten
from dbt_why.views import markdown, terminal, wording


def render(digest: Digest, width: int) -> Iterator[Text]:
    yield Text(words.headline(digest), "bold green" if words.is_calm(digest) else "bold red")
    yield Text(words.totals(digest))
    if digest.opening:
        yield from (Text(), Text(digest.opening))
    standing = words.standing_groups(digest)
    if len(standing) > 1:
        yield from (Text(), Text("Needs a person now", "bold"))
        for number, group in enumerate(standing, 1):
            yield Text(shorten(f"{number:>3}. {group.diagnosis.summary}{wording.hedge(group.diagnosis)}", width))
    yield from _listed("Could not be read", words.unreadable(digest))
    for number, group in enumerate(standing, 1):
        diagnosis, failure = group.diagnosis, group.diagnosis.failures[0]
        yield Text()
        yield Text(f"{number}. " if len(standing) > 1 else "") + terminal.title(diagnosis, diagnosis.summary)
        yield from terminal.failure_lines(failure, width)
        yield from terminal.change_lines(diagnosis)
        yield from terminal.rows(words.details(group), width)
    for heading, lines in words.closing(digest):
        yield from _listed(heading, lines)


def as_markdown(digest: Digest) -> str:
    escape, standing = markdown.escape, words.standing_groups(digest)
    lines = [f"# {words.headline(digest)}", "", escape(words.totals(digest))]
    lines += ["", escape(digest.opening)] if digest.opening else []
    if len(standing) > 1:
        lines += ["", "## Needs a person now", ""]
        lines += [f"{n}. {escape(g.diagnosis.summary)}{wording.hedge(g.diagnosis)}" for n, g in enumerate(standing, 1)]
    lines += _bullets("Could not be read", words.unreadable(digest))
    for group in standing:
        diagnosis, failure = group.diagnosis, group.diagnosis.failures[0]
        lines += ["", f"## {markdown.code(group.cause)}{wording.hedge(diagnosis)}: {escape(diagnosis.summary)}", ""]
        lines += [markdown.code(where), ""] if (where := wording.place(failure)) else []
        said = "\n".join(filter(None, (failure.source_line, shorten(wording.gist(failure), 600))))
        lines += [markdown.fenced(said), "", *markdown.change_lines(diagnosis), *markdown.rows(words.details(group))]
    for heading, items in words.closing(digest):
        lines += _bullets(heading, items)
    return "\n".join(lines) + "\n"


def _listed(heading: str, lines: list[str]) -> Iterator[Text]:
    if lines:
        yield from (Text(), Text(heading, "bold"))
        yield from (Text(f"  - {' '.join(line.split())}") for line in lines)


def _bullets(heading: str, items: list[str]) -> list[str]:
    return ["", f"## {heading}", "", *(f"- {markdown.escape(item)}" for item in items)] if items else []
