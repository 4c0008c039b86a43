"""A fault, an innocent edit, and the truth that follows from them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evals.trial.mutations import Mutation


@dataclass(frozen=True)
class Edit:
    """A change to a file whose green text is `original`. `readers` are the nodes whose SQL or rows it changes."""

    file: str
    original: str
    mutation: Mutation
    readers: tuple[str, ...]

    def touches(self, other: "Edit") -> bool:
        """Whether the two edits share a line."""
        return self.file == other.file and bool(set(self._lines()) & set(other._lines()))

    def _lines(self) -> range:
        first, last = (self.original.count("\n", 0, place) for place in (self.mutation.start, self.mutation.end))
        return range(first, last + 1)


@dataclass(frozen=True)
class Fault:
    """One of an edit, a file's move (`moved`: from, to), or statements on a source (`sql`, reversed by `undo`).

    `nodes` are the ids that are fair to name as the root, and `readers` the nodes at which the effect starts.
    """

    kind: str
    place: Literal["model", "macro", "package", "var", "seed", "source"]
    nodes: tuple[str, ...]
    readers: tuple[str, ...]
    edit: Edit | None = None
    moved: tuple[str, str] | None = None
    sql: tuple[str, ...] = ()
    undo: tuple[str, ...] = ()


@dataclass(frozen=True)
class Root:
    """The `root` label of a case."""

    kind: Literal["code", "data"]
    nodes: tuple[str, ...]
    file: str | None
    lines: tuple[int, ...]


def read(file: Path) -> str:
    """A file's text, with its line ends and any bytes that are not UTF-8 kept."""
    return file.read_bytes().decode(errors="surrogateescape")


def write(folder: Path, texts: dict[str, str]) -> None:
    for file, text in texts.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_bytes(text.encode(errors="surrogateescape"))


def edits_of(faults: Iterable[Fault]) -> list[Edit]:
    return [fault.edit for fault in faults if fault.edit]


def edited(edits: Iterable[Edit]) -> dict[str, str]:
    """The text of each file after these edits, which must not overlap."""
    texts: dict[str, str] = {}
    for edit in sorted(edits, key=lambda edit: edit.mutation.start, reverse=True):
        texts[edit.file] = edit.mutation.apply(texts.get(edit.file, edit.original))
    return texts


def root_of(fault: Fault, edits: list[Edit]) -> Root:
    """Where the fault stands once all of the run's `edits` are made."""
    if fault.edit:
        return Root("code", fault.nodes, fault.edit.file, _guilty_lines(fault.edit, edits))
    if fault.moved:
        return Root("code", fault.nodes, fault.moved[1], ())
    return Root("data", fault.nodes, None, ())


def _guilty_lines(edit: Edit, edits: list[Edit]) -> tuple[int, ...]:
    """The lines of the new text. For a deletion, the line that lost text, and those beside a line that is gone."""
    mutation = edit.mutation
    above = [other for other in edits if other.file == edit.file and other.mutation.start < mutation.start]
    shift = len(edited(above).get(edit.file, edit.original)) - len(edit.original)
    text = edited([*above, edit])[edit.file]
    old = edit.original[mutation.start : mutation.end]
    start = mutation.start + shift
    end = start + len(mutation.text)
    if mutation.text:
        added = mutation.text.removeprefix(old)
        start = end - len(added.lstrip())
    elif "\n" in old or not text[text.rfind("\n", 0, start) + 1 :].partition("\n")[0].strip():
        start, end = len(text[:start].rstrip()), len(text) - len(text[end:].lstrip())
        if "\n" in old and "\n" not in text[start:end]:  # a list's item went with the comma on the line above it
            end = text.find("\n", end) + 1 or end
    return tuple(range(text.count("\n", 0, start) + 1, text.count("\n", 0, end) + 2))
