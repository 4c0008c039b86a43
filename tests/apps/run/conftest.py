import json
import os
import shutil
import signal
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

FAKE_DBT = Path(__file__).with_name("fake_dbt.py")


@dataclass
class Stage:
    """A project, and a dbt that plays one step for each call."""

    project: Path
    dbt: Path

    @property
    def calls(self):
        return [json.loads(line) for line in self.dbt.with_name("calls").read_text().splitlines()]

    def start(self, *arguments, **options):
        command = [sys.executable, "-m", "dbt_why", "run", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        # A shell starts a background job with SIGINT ignored, and children inherit that.
        as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        return subprocess.Popen(command, cwd=self.project, preexec_fn=as_in_a_terminal, **pipes, **options)


@pytest.fixture
def stage(recordings, tmp_path, monkeypatch):
    """A step is a recording's name, or a dict for fake_dbt.py. The project holds an earlier run's files."""

    def make(*steps, before="green-postgres"):
        steps = [{"recording": step} if isinstance(step, str) else step for step in steps]
        project = Path(shutil.copytree(recordings / before / "project", tmp_path / "project"))
        dbt = tmp_path / "bin" / "dbt"
        dbt.parent.mkdir()
        dbt.write_text(f"#!{sys.executable}\n{FAKE_DBT.read_text()}")
        dbt.chmod(0o755)
        dbt.with_name("plan").write_text(json.dumps({"recordings": str(recordings), "steps": steps}))
        monkeypatch.setenv("PATH", f"{dbt.parent}{os.pathsep}{os.environ['PATH']}")
        return Stage(project, dbt)

    return make
