"""Plays the next step of the plan beside it: a recording of real dbt, some output, or a wait for signals."""

import json
import os
import re
import shutil
import signal
import sys
import time
import uuid
from pathlib import Path


def flag(name, default):
    return Path(sys.argv[sys.argv.index(name) + 1] if name in sys.argv else default)


def replay(recording):
    project = flag("--project-dir", ".")
    target, logs = project / flag("--target-path", "target"), flag("--log-path", project / "logs")
    log = (recording / "project/logs/dbt.log").read_text()
    old, new = re.findall(r"\| ([0-9a-f-]{36}) =", log)[-1], str(uuid.uuid4())
    shutil.copytree(recording / "project", project, dirs_exist_ok=True, ignore=shutil.ignore_patterns("logs", "target"))
    for folder in (target, logs):
        folder.mkdir(parents=True, exist_ok=True)
    for artifact in (recording / "project/target").glob("*.json"):
        if old in (text := artifact.read_text()):
            (target / artifact.name).write_text(text.replace(old, new))
    with (logs / "dbt.log").open("a") as file:
        file.write(log.replace(old, new))
    print((recording / "console.txt").read_text())


here = Path(__file__).parent
with (here / "calls").open("a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)
plan = json.loads((here / "plan").read_text())
step = plan["steps"][len((here / "calls").read_text().splitlines()) - 1]
if "--state" in sys.argv:
    shutil.copy(flag("--project-dir", ".") / flag("--state", "") / "run_results.json", here / "resumed_from")
if "recording" in step:
    replay(Path(plan["recordings"], step["recording"]))
sys.stderr.write(step.get("say", "") * step.get("times", 1))
if "wait" in step:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: os.write(1, f"got {signal.Signals(number).name}\n".encode()))
    print("waiting", os.getpid(), flush=True)
    time.sleep(step["wait"])
sys.exit(step.get("status", 0 if step.get("recording", "").startswith("green") else 1))
