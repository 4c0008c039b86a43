"""Fuzz the readers with atheris: python -m evals.fuzz {log,paste,json} [libFuzzer flags, such as -max_total_time=60]

Any exception but UnusableInput is a find. libFuzzer saves its input as crash-*, and naming that file replays it.
"""

import importlib
import json
import random
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

atheris = importlib.import_module("atheris")

with atheris.instrument_imports(include=["dbt_why"]):
    from dbt_why.base.settings import Settings
    from dbt_why.errors import UnusableInput
    from dbt_why.explain.pipeline import explain
    from dbt_why.history.open import scratch_history
    from dbt_why.history.store import History
    from dbt_why.playbook.library import Library
    from dbt_why.runs.log import logged
    from dbt_why.runs.read import read_run
    from dbt_why.runs.sources.files import Console, RunFiles
    from dbt_why.runs.sources.folder import from_folder
    from dbt_why.views import markdown, terminal
    from evals.archive import CASES, unpack

Target = Callable[[bytes], None]

_PHRASES = (
    *("Running with dbt=1.11.2", "dbt-fusion 2.0.0", "running dbt with arguments {'", "Command `dbt build` failed"),
    *("Began running node ", "Finished running node ", "model.shop.a", "test.shop.t.1a", "operation.shop.x", "On "),
    *("Database Error", "Compilation Error", " in model a (models/a.sql)", "Failure in test ", "[ERROR]: ", "error: "),
    *("1 of 2 ERROR ", "1 of 2 START ", "FAIL 3 ", "batch 9999-12-31 of a", "hook: ", "freshness of ", "SELECT 1"),
    *("Encountered an error:", "Traceback (most recent call last)", "on-run-end failed, error:", "CANCEL query "),
    *("Done. PASS=1 WARN=0 ERROR=1", "Completed with 1 error", "Finished 'run' with 1 error", "Nothing to do."),
    *("LINE 1: ", "[1:1]", "line 1 at position 9", "> in macro m (", "> called by model ", "--> ", "dbt1000: "),
    *("compiled code at target/run/", "$ dbt run ", " --select ", " --vars ", " --target-path ", "Got 1 result"),
    *(
        "03:00:00.000001 [error] [Thread-1 (]: ",
        "[MainThread]: ",
        "03:00:00  ",
        "0001-01-01T00:00:00+23:00 ",
        "\x1b[0m",
    ),
    *('{"info": {"level": "error", "msg": "', "\\ud800", "\\n  ", "=" * 30, "password=", "9" * 30, "Flushing usage"),
)
_ODD_VALUES: tuple[Any, ...] = (
    *(None, True, 0, -1, 1.5, 2**63, 10**400, 1e308, float("nan"), float("inf"), "", " ", ".", "\ud800", "\0", "a.b"),
    *("0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "1000-01-01", "error", "../..", "x" * 5000),
    *([], [None], [[]], [1, "a"], [["a", 1]], [{}], {}, {"a": None}, {"name": [1]}),
)
_JSON_CASES = (
    *("upstream-rename", "json-logs", "stale-source", "microbatch-backfill", "orphan-order", "join-fanout"),
    *("contract-upstream-recast", "unit-test-mismatch", "seed-value", "merge-duplicates", "snapshot-typo"),
)
_SEED_BYTES = 2500
_KEPT_OPEN = ExitStack()


def log_reader(cases: Path, library: Library, corpus: Path) -> Target:
    """Beside real results, whose id each seed carries, so that skimming has something to pass over."""
    project = cases / "upstream-rename" / "project"
    own_id = json.loads((project / "target/run_results.json").read_bytes())["metadata"]["invocation_id"].encode()
    for log in cases.glob("*/project/logs/dbt.log"):
        data = re.sub(rb"[0-9a-f]{8}-[0-9a-f-]{27}", own_id, log.read_bytes())
        last = data[data.rfind(b"\n", 0, max(data.rfind(b"Running with dbt") - 100, 0)) + 1 :]
        error = max(last.find(b" Error"), 0)
        node = last.rfind(b"\n", 0, max(last.rfind(b"Began running", 0, error), 0)) + 1
        parts = (last[:1600], last[node : node + 300], last[max(error - 300, 0) : error + 1200], last[-1500:])
        (corpus / log.parents[2].name).write_bytes(b"\n".join(parts))
    (project / "target/manifest.json").unlink()

    def target(data: bytes) -> None:
        (project / "logs/dbt.log").write_bytes(data)
        for skim_from in (0, sys.maxsize):
            with patch.object(logged, "_SKIM_FROM", skim_from), suppress(UnusableInput):
                read_run(RunFiles(project, project / "target", project / "logs/dbt.log"))

    return target


def paste_reader(cases: Path, library: Library, corpus: Path) -> Target:
    for console in cases.glob("*/console.txt"):
        data = console.read_bytes()
        (corpus / console.parent.name).write_bytes(data[:200] + data[200:][-_SEED_BYTES // 2 :])

    def target(data: bytes) -> None:
        _show(RunFiles(console=Console("paste", data.decode(errors="replace"))), library)

    return target


def json_values(cases: Path, library: Library, corpus: Path) -> Target:
    """Bytes that are changed blindly are seldom JSON, so here they only seed a choice of values to replace."""

    def target(data: bytes) -> None:
        chance = random.Random(data)
        project = cases / chance.choice(_JSON_CASES) / "project"
        files = from_folder(project)
        assert files.target and files.log
        paths = [files.target / name for name in ("run_results.json", "sources.json", "manifest.json")]
        path = chance.choice([p for p in (*paths, files.log) if p.is_file() and p.read_bytes().startswith(b"{")])
        original = path.read_bytes()
        documents = [json.loads(line) for line in original.splitlines()]
        slots = [slot for document in documents for slot in _slots(_without_macros(document))]
        # One field everywhere, because few of the nodes matter to a diagnosis.
        fields = sorted({str(key) for _, key in slots if "." not in str(key)})
        odd = {field: chance.choice(_ODD_VALUES) for field in chance.sample(fields, chance.choice([1, 3, 9]))}
        for holder, key in slots:
            holder[key] = odd.get(str(key), holder[key])
        path.write_text("".join(json.dumps(document) + "\n" for document in documents), encoding="utf-8")
        if path != files.log and chance.random() < 0.5:
            files.log = None
        try:
            _show(files, library, history)
        finally:
            path.write_bytes(original)

    history = _KEPT_OPEN.enter_context(scratch_history())
    return target


def _without_macros(document: dict[str, Any]) -> dict[str, Any]:
    """Most of a manifest is dbt's own macros."""
    document.pop("macros", None)
    return document


def _slots(value: Any) -> Iterator[tuple[Any, Any]]:
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield value, key
        yield from _slots(item)


def _show(files: RunFiles, library: Library, history: History | None = None) -> None:
    with suppress(UnusableInput):
        report = explain(files, library, history=history, record=True)
        report.model_dump_json()
        markdown.render(report)
        list(terminal.render(report, 120, True))


def main() -> None:
    targets = {"log": log_reader, "paste": paste_reader, "json": json_values}
    if len(sys.argv) < 2 or sys.argv[1] not in targets:
        sys.exit(__doc__)
    # libFuzzer ends the process without Python's clean-up, so temporary folders would pile up.
    scratch = CASES.resolve().parents[1] / "build" / "fuzz"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    tempfile.tempdir = str(scratch)
    for name in ("bookshop", "bikeshare"):
        unpack(CASES / f"{name}.tar.xz", scratch / "cases")
    (corpus := scratch / "corpus").mkdir()
    entries = ("".join(f"\\x{byte:02x}" for byte in phrase.encode()) for phrase in _PHRASES)
    (scratch / "phrases").write_text("".join(f'"{entry}"\n' for entry in entries), encoding="ascii")
    # A folder with no model in it turns the search by meaning off.
    library = Library(Settings(cache_dir=scratch / "cache", playbook=None, embedding_model=scratch))
    target = targets[sys.argv[1]](scratch / "cases", library, corpus)
    flags = [f"-dict={scratch / 'phrases'}", f"-max_len={2 * _SEED_BYTES}", "-timeout=30", *sys.argv[2:]]
    replays = any(not flag.startswith("-") for flag in flags)
    atheris.Setup([sys.argv[0], *flags, *([] if replays else [str(corpus)])], target)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
