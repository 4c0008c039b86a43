"""Write a run as a redacted case, for its user to label."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from dbt_why.apps.eval.cases import LABELS, Expected, Label, RootLabel
from dbt_why.base import limits
from dbt_why.base.redact import redact_for_others, redact_tree
from dbt_why.base.sharing import shareable_text
from dbt_why.errors import UnusableInput
from dbt_why.report import Report
from dbt_why.runs.artifacts.decoding import open_utf8, tolerant
from dbt_why.runs.artifacts.manifest import Manifest
from dbt_why.runs.log.logged import slices_with_id
from dbt_why.runs.read import read_run
from dbt_why.runs.secrets.learn import learn_manifest, learn_whole_log
from dbt_why.runs.sources.files import RunFiles

_CUSTOM_PATH = re.compile(r"^(?=(?:target|log)-path:)", re.MULTILINE)


def save_case(folder: Path, files: RunFiles, report: Report, state: Path | None) -> None:
    """Write the run to `folder` as a case, with labels that name only the failed nodes."""
    # A label copied from the answer could never show the answer wrong.
    if folder.exists():
        raise UnusableInput(f"{folder} already exists; choose another name")
    failures = [failure for diagnosis in report.diagnoses for failure in diagnosis.failures]
    labels = [Label(node=failure.node, root=RootLabel()) for failure in failures]
    expected = Expected(title=folder.name, dbt=report.run.dbt_version, adapter=report.run.adapter, failures=labels)
    contents = {LABELS: expected.model_dump_json(indent=2) + "\n", **dict(_contents(files, report, state))}
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8", newline="\n")


def _contents(files: RunFiles, report: Report, state: Path | None) -> Iterator[tuple[str, str]]:
    if files.console:
        yield "console.txt", _redacted_lines(files.console.text)
        return
    slices = slices_with_id(files, report.run.invocation_id or "")
    log = b"".join(part.read() for part in slices).decode(errors="replace")
    state = state / "manifest.json" if state and state.is_dir() else state
    learn_whole_log(read_run(files), log)
    if earlier := tolerant(files, state, Manifest.read, []):
        learn_manifest(earlier)
    if log:
        yield "project/logs/dbt.log", _redacted_lines(log)
    yield from _artifacts(files, report, state)
    for name, text in files.files_read():
        if not name.startswith("target/") or "/run/" in name:
            yield (
                f"project/{name}",
                redact_for_others(_CUSTOM_PATH.sub("# ", text) if name == "dbt_project.yml" else text),
            )


def _artifacts(files: RunFiles, report: Report, state: Path | None) -> Iterator[tuple[str, str]]:
    """The name in the case and the redacted text of each JSON artifact."""
    artifacts = {name: files.target / name for name in ("manifest.json",) if files.target}
    artifacts |= {
        Path(name).name: files.root / name for name in report.run.files if files.root and name.endswith(".json")
    }
    paths = {f"project/target/{name}": path for name, path in artifacts.items()}
    if state:
        paths["state/manifest.json"] = state
    for name, path in paths.items():
        if not path.is_file():
            continue
        limits.refuse_above(path.stat().st_size, limits.SAVED_JSON_BYTES, f"{path.name}, to be saved as a case,")
        try:
            with open_utf8(path) as stream:
                yield name, json.dumps(redact_tree(json.load(stream), clean=_cleaned))
        except (OSError, ValueError, RecursionError):
            continue  # the diagnosis did without it too


def _cleaned(text: str) -> str:
    return redact_for_others(shareable_text(text))


def _redacted_lines(text: str) -> str:
    """The log, redacted. A JSON line is redacted value by value, so that it stays JSON."""
    parts = re.split(r'^(\{".*\})\r?$', text, flags=re.MULTILINE)
    return "".join(_redacted_json(part) if index % 2 else _cleaned(part) for index, part in enumerate(parts))


def _redacted_json(line: str) -> str:
    try:
        return json.dumps(redact_tree(json.loads(line), clean=_cleaned))
    except (ValueError, RecursionError):
        return _cleaned(line)
