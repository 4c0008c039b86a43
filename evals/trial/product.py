"""Runs dbt-why as a user would, and does what its report says."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from typing import Any

from evals.sandbox import Sandbox
from evals.trial.bench import Bench

Report = dict[str, Any]

_SECONDS = 600


def explain(bench: Bench, probe: bool) -> Report:
    """The JSON report on the sandbox's last run. Where there is none, `crash` says why."""
    box = bench.box
    command = [sys.executable, "-m", "dbt_why", "explain", "--state", str(bench.state), "--format", "json"]
    if probe:
        command.append("--probe")
    with tempfile.TemporaryDirectory() as empty:
        env = _environment(box) | {"DBT_WHY_HISTORY": f"sqlite:///{empty}/history.db"}
        try:
            done = subprocess.run(command, cwd=box.path, env=env, capture_output=True, text=True, timeout=_SECONDS)
        except subprocess.TimeoutExpired:
            return {"crash": f"no answer in {_SECONDS} seconds"}
    try:
        report: Report = json.loads(done.stdout)
    except ValueError:
        return {"crash": f"exit {done.returncode}: {done.stderr.strip()[-200:]}"}
    return report


def follow(box: Sandbox, report: Report) -> str | None:
    """Take the `recovery` steps and then `rerun`. Returns what went wrong, if anything did."""
    if not report.get("rerun"):
        return "the report has no command"
    if "--full-refresh" in report["rerun"]:
        return "the command adds a full refresh"
    for step in [*report.get("recovery", []), {"command": report["rerun"]}]:
        command = step.get("command") or ""
        if "--full-refresh" in command and not re.search(r" (-s|--select)\b", command):
            return "a step refreshes everything"
        if not (_run_sql(box, step["sql"]) if step.get("sql") else _run_command(box, command)):
            return f"failed: {step.get('sql') or command}"
    return None


def patch_of(report: Report) -> str:
    return "".join(diagnosis.get("patch") or "" for diagnosis in report.get("diagnoses", []))


def apply_patch(box: Sandbox, patch: str) -> str | None:
    """Returns why the patch is no repair, if that shows before a build."""
    if re.search(r"(?m)^\+.*\b(severity|error_if|where:|enabled\W+false)", patch):
        return "the patch weakens a test"
    command = ["patch", "-p1", "--batch", "--binary"]
    done = subprocess.run(command, input=patch.encode(), cwd=box.path, capture_output=True)
    return "the patch does not apply" if done.returncode else None


def _run_sql(box: Sandbox, sql: str) -> bool:
    try:
        box.sql(sql)
    except RuntimeError:
        return False
    return True


def _run_command(box: Sandbox, command: str) -> bool:
    if command.startswith("dbt ") and not re.search(r"[&|;<>$`#\n]", command):
        return box.dbt(shlex.join(shlex.split(command)[1:])).exit_code == 0
    done = subprocess.run(
        command, shell=True, cwd=box.path, env=_environment(box), capture_output=True, timeout=_SECONDS
    )
    return done.returncode == 0


def _environment(box: Sandbox) -> dict[str, str]:
    """The caller's variables without those that steer dbt or dbt-why, and with the sandbox's dbt first on PATH."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("DBT_")}
    path = f"{box.environment / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    return env | box.env | {"PATH": path, "TZ": "UTC", "DO_NOT_TRACK": "1"}
