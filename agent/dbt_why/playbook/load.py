"""Read the built-in playbook and a team's own entries."""

import contextlib
import hashlib
import os
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from pydantic import BaseModel, ValidationError

from dbt_why.base import limits
from dbt_why.base.text import decode
from dbt_why.errors import UnusableInput
from dbt_why.playbook import patterns
from dbt_why.playbook.entry import HANDLING, Entry


class Playbook(BaseModel):
    digest: str
    entries: dict[str, Entry]
    needles: dict[str, list[str]]

    @property
    def causes(self) -> list[str]:
        return [*(entry.id for entry in self.entries.values() if entry.group != "topic"), "unknown"]


def built_in_folder() -> Path:
    return Path(str(files("dbt_why_knowledge"))) / "playbook"


def load_playbook(team_folders: Sequence[Path] = (), cache_dir: Path | None = None) -> Playbook:
    """Load the playbook. A team's entry replaces the built-in one of its id, whose signatures follow its own."""
    for folder in team_folders:
        if not folder.is_dir():
            raise UnusableInput(f"the playbook folder {folder} does not exist; create it or correct the setting")
    contents = {path: path.read_bytes() for path in sorted(built_in_folder().glob("*.md"))}
    contents |= {path: _read(path) for folder in team_folders for path in _entry_files(folder)}
    code = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    digest = hashlib.sha256(b"\0".join([*code, *contents.values()])).hexdigest()[:20]
    if cache_dir is None:
        return _build(contents, digest)
    # Parsing the YAML takes longer than the rest of a diagnosis.
    cached = cache_dir / f"playbook-{digest}.json"
    with contextlib.suppress(OSError, ValidationError):
        return Playbook.model_validate_json(cached.read_bytes())
    playbook = _build(contents, digest)
    with contextlib.suppress(OSError):
        cache_dir.mkdir(parents=True, exist_ok=True)
        aside = cached.with_suffix(f".{os.getpid()}")
        aside.write_text(playbook.model_dump_json(exclude_defaults=True), encoding="utf-8")
        aside.replace(cached)
    return playbook


def _entry_files(folder: Path) -> list[Path]:
    """Return the entry files in a team's folder."""
    # Not the hidden files that editors and macOS leave beside them. Notepad adds `.txt` unasked.
    return [
        path
        for path in sorted(folder.rglob("*"))
        if (name := path.name.lower()).endswith((".md", ".markdown", ".md.txt"))
        and not name.startswith("readme.")
        and not any(part.startswith((".", "~")) for part in path.relative_to(folder).parts)
        and path.is_file()
    ]


def _read(path: Path) -> bytes:
    try:
        if path.stat().st_size > limits.MB:
            raise UnusableInput(f"playbook entry {path} is over the limit of 1 MB")
        return path.read_bytes()
    except OSError as error:
        raise UnusableInput(f"cannot read the playbook entry {path}: {error.strerror}") from error


def _build(contents: dict[Path, bytes], digest: str) -> Playbook:
    from dbt_why.playbook.parse import check_that_it_works, parse_entry

    entries: dict[str, Entry] = {}
    for path, data in contents.items():
        try:
            entry = parse_entry(decode(data))
            if entry.id in entries:
                entry = _in_place_of(entries[entry.id], entry)
            if path.parent != built_in_folder():  # the tests do this for the built-in entries
                check_that_it_works(entry)
        except ValueError as error:
            raise UnusableInput(f"playbook entry {path}: {error}") from error
        entries[entry.id] = entry
    needles = {s.pattern: patterns.needles(s.pattern) for entry in entries.values() for s in entry.signatures}
    return Playbook(digest=digest, entries=entries, needles=needles)


def _in_place_of(old: Entry, new: Entry) -> Entry:
    kept = {name: getattr(old, name) for name in HANDLING if name not in new.model_fields_set}
    # A team's remedy may forbid what the built-in ones advise.
    silenced: dict[str, list[str]] = {"fix": [], "otherwise": []} if new.fix else {}
    inherited = [signature.model_copy(update=silenced) for signature in old.signatures]
    return new.model_copy(update={**kept, "signatures": [*new.signatures, *inherited]})
