"""Find recorded cases and read their labels. docs/evals.md gives the format."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError, field_validator, model_validator

from dbt_why.base import limits
from dbt_why.base.text import decode
from dbt_why.errors import UnusableInput
from dbt_why.playbook.entry import Retry
from dbt_why.runs.sources.archive import unpack

LABELS = "expected.json"
KNOWN_MISSES = "known-misses.txt"
_ARCHIVES = (".tar.xz", ".tar.gz", ".tgz", ".tar", ".zip")


class HandWritten(BaseModel):
    """Labels that a person types, and may mistype."""

    @model_validator(mode="before")
    @classmethod
    def _no_misspelt_key(cls, data: Any) -> Any:
        """Refuse a key that is nearly the name of a field."""
        # Other keys are the author's notes, but a misspelt one would silently go unscored.
        for key in data.keys() - cls.model_fields.keys() if isinstance(data, dict) else ():
            if near := get_close_matches(key, cls.model_fields.keys() - {"root"}, n=1, cutoff=0.75):
                raise ValueError(f"has the key {key}, which should be {near[0]}")
        return data


class RootLabel(HandWritten):
    """Where the fault enters. With no `kind` it is not filled in yet, and is not scored."""

    kind: Literal["code", "data", "environment"] | None = None
    nodes: list[str] = []
    """The ids that are fair to name. Empty where the root is in no node, as for a var."""
    file: str | None = None
    lines: list[int] = []
    """The guilty edit, or the lines beside a deletion."""

    @model_validator(mode="after")
    def _can_be_scored(self) -> "RootLabel":
        if self.kind is None and (self.nodes or self.file):
            raise ValueError("has no `kind`")
        if self.lines and not self.file:
            raise ValueError("has `lines` but no `file`")
        if self.kind in ("code", "data") and not (self.nodes or self.file):
            raise ValueError("has neither `nodes` nor `file`")
        return self


class Label(HandWritten):
    """What is true of one failure. Null is not scored."""

    node: str | None = None
    cause: str | None = None
    also_ok: list[str] = []
    file: str | None = None
    line: int | None = None
    also_lines: list[int] = []
    culprit: str | None = None
    retry: Retry | None = None
    root: RootLabel | None = None

    @field_validator("root", mode="before")
    @classmethod
    def _unless_a_note(cls, root: Any) -> Any:
        """An author's note in words may stand under this key, as under any other."""
        return None if isinstance(root, str) else root


class LabelledFault(BaseModel):
    """A silent fault that really happened."""

    node: str
    cause: str
    static: bool = False
    related: list[str] = []
    also: list[str] = []
    question: str | None = None

    def is_named_by(self, node: str, cause: str) -> bool:
        return node in (self.node, *self.related) and cause in (self.cause, *self.also)


class LookAlike(BaseModel):
    node: str
    cause: str = Field(alias="not")


class Expected(BaseModel):
    title: str | None = None
    dbt: str | None = None
    adapter: str | None = None
    failures: list[Label] = []
    skipped: list[str] | None = None
    faulty: list[LabelledFault] | None = None
    """Present in a case for the audit."""
    healthy: list[LookAlike] = []

    @model_validator(mode="after")
    def _says_something(self) -> "Expected":
        if not {"failures", "faulty"} & self.model_fields_set:
            raise ValueError("has neither `failures` nor `faulty`")
        return self

    @property
    def labelled(self) -> bool:
        return not self.failures or any(label.cause or (label.root and label.root.kind) for label in self.failures)


@dataclass(frozen=True)
class Case:
    folder: Path
    expected: Expected

    @property
    def source(self) -> Path:
        return self.folder / "project" if (self.folder / "project").is_dir() else self.folder / "console.txt"

    @property
    def state(self) -> Path | None:
        return self.folder / "state" if (self.folder / "state").is_dir() else None


def find_cases(path: Path, scratch: Path) -> list[Case]:
    """The cases at `path`, which is a case, an archive of cases, or a folder of either."""
    if not path.exists():
        raise UnusableInput(f"{path} does not exist; name a folder or archive of cases, or make one with --save")
    cases = [Case(folder, _expected(folder)) for folder in _folders(path, scratch)]
    if not cases:
        raise UnusableInput(f"found no {LABELS} in {path} or its subfolders; name a folder or archive of cases")
    return cases


def known_misses(path: Path) -> set[tuple[str, str]]:
    """The (case, figure) pairs in known-misses.txt, whose lines read `CASE FIGURE  # reason`."""
    # The file is in the folder of cases, or beside the archive.
    file = (path if path.is_dir() else path.parent) / KNOWN_MISSES
    lines = read_labels(file).split("\n") if file.is_file() else []
    rows = [(number, words) for number, line in enumerate(lines, 1) if (words := line.partition("#")[0].split())]
    if bad := [number for number, words in rows if len(words) < 2]:
        raise UnusableInput(f"{file}:{bad[0]} names no figure; write a case's name, then the figures that it misses")
    return {(words[0], figure) for _, words in rows for figure in words[1:]}


def read_labels(path: Path) -> str:
    limits.refuse_above(path.stat().st_size, limits.SOURCE_FILE_BYTES, path.name)
    return decode(path.read_bytes())


def _folders(path: Path, scratch: Path) -> Iterator[Path]:
    if (path / LABELS).is_file():
        yield path
    elif path.is_dir():
        for child in sorted(path.iterdir()):
            if (child / LABELS).is_file() or child.name.endswith(_ARCHIVES):
                yield from _folders(child, scratch)
    else:
        unpack(path, into := scratch / path.name)
        for pattern in (LABELS, f"*/{LABELS}", f"*/*/{LABELS}"):
            yield from (labels.parent for labels in sorted(into.glob(pattern)) if labels.is_file())


def _expected(folder: Path) -> Expected:
    try:
        return Expected.model_validate_json(read_labels(folder / LABELS))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise UnusableInput(f"{folder.name}/{LABELS}: {where} {first['msg']}; correct the label") from error
