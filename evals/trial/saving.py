"""Saves a failed run as a case, and a green but wrong one as a question."""

import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import RootModel

from evals.case import write_case
from evals.sandbox import Invocation
from evals.trial.bench import COMMAND, Bench
from evals.trial.fault import Edit, Fault, Root, edited, edits_of, read, root_of, write
from evals.trial.tables import checksum_sql

_UNSCORED = dict.fromkeys(("cause", "file", "line", "culprit", "retry"))


def save_case(
    folder: Path,
    bench: Bench,
    run: Invocation,
    faults: list[Fault],
    innocents: list[Edit],
    roots: dict[str | None, list[Root]],
) -> None:
    """The sandbox must be as the failed run left it. A node that two faults reach gets no `root`."""
    expected: dict[str, Any] = {
        "title": " and ".join(f"{fault.kind} in a {fault.place}" for fault in faults),
        "dbt": bench.box.version,
        "adapter": bench.box.adapter,
        "hard": True,
        "failures": [
            {"node": node, **_UNSCORED, "root": asdict(fair[0]) if len(fair) == 1 else None}
            for node, fair in roots.items()
        ],
        "skipped": run.skipped,
    }
    green = {} if any(fault.sql for fault in faults) else _green_files(bench, faults, innocents)
    _write(folder, bench, expected, run.console)
    if green:
        write(folder / "green", green)
        # The checksums of a case cover every column, so a table with a load time has none.
        tables = [bench.tables[node] for node in bench.repeatable]
        sums = bench.clean_box().queries([checksum_sql(table.relation) for table in tables])
        expected["repair"] = {"files": sorted(green)}
        expected["tables"] = {table.name: rows[0] for table, rows in zip(tables, sums, strict=True)}
        (folder / "expected.json").write_text(RootModel(expected).model_dump_json(indent=2) + "\n")


def save_question(folder: Path, bench: Bench, fault: Fault) -> dict[str, Any] | None:
    """Build with the fault. If that is green and changes a mart, save the project and return the question."""
    bench.start([fault], [])
    if bench.box.dbt(COMMAND).exit_code:
        return None
    sums = bench.checksums(mart for mart in bench.graph.marts() if mart in bench.tables)
    mart = next((node for node, checksum in sums.items() if checksum and checksum != bench.clean[node]), None)
    if mart is None:
        return None
    name, now, before = bench.graph.nodes[mart]["name"], sums[mart][0], bench.clean[mart][0]
    symptom = f"has {now} rows, and I expected {before}" if now != before else "has the right rows but wrong values"
    root = root_of(fault, edits_of([fault]))
    label = {
        "question": f"The run was green, but {name} {symptom}. Why?",
        "mart": mart,
        "kind": fault.kind,
        "node": next(iter(root.nodes), None),
        "related": root.nodes[1:],
        "cause": "unknown",
        "static": False,
        "file": root.file,
        "lines": root.lines,
    }
    _write(folder, bench, {"title": f"{fault.kind} in a {fault.place}", "faulty": [label], "healthy": []}, None)
    return {"id": folder.name, **label, "project": f"{folder.parent.name}/{folder.name}/project"}


def _green_files(bench: Bench, faults: list[Fault], innocents: list[Edit]) -> dict[str, str]:
    files = [edit.file for edit in edits_of(faults)] + [fault.moved[0] for fault in faults if fault.moved]
    kept = edited(innocents)
    return {file: kept.get(file) or read(bench.folder / file) for file in files}


def _write(folder: Path, bench: Bench, expected: dict[str, Any], console: str | None) -> None:
    box = bench.box
    write_case(folder, box, RootModel(expected), console, (bench.state / "manifest.json").read_text())
    if not box.postgres:
        shutil.copyfile(box.duckdb_file, folder / "project" / box.duckdb_file.name)
