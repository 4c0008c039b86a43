"""dbt-why run around real dbt, while another dbt command works in the same project."""

import json
import subprocess
import sys
import time

import pytest

from dbt_why.errors import UnusableInput
from evals.environments import environment

pytestmark = pytest.mark.live

WAITS = """import os, time
def model(dbt, session):
    open("NAME.started", "w").close()
    while not os.path.exists("NAME.go"):
        time.sleep(0.05)
    return session.sql("select 1 as id")
"""
PROFILE = """shop:
  target: dev
  outputs:
    dev: {type: duckdb, path: dev.duckdb}
    prod: {type: duckdb, path: prod.duckdb}
"""


def test_each_of_two_runs_explains_its_own_child(tmp_path, monkeypatch, explain):
    monkeypatch.setenv("DBT_SEND_ANONYMOUS_USAGE_STATS", "false")
    dbt = environment("1.12") / "bin" / "dbt"
    (tmp_path / "models").mkdir()
    (tmp_path / "dbt_project.yml").write_text("name: shop\nprofile: shop\n")
    (tmp_path / "profiles.yml").write_text(PROFILE)
    (tmp_path / "models/broken.sql").write_text("select nope from {{ ref('first') }}")
    for name in ("first", "second"):
        (tmp_path / f"models/{name}.py").write_text(WAITS.replace("NAME", name))

    def start(name, *flags):
        ours = [sys.executable, "-m", "dbt_why", "run", "--format", "json", "--"]
        process = subprocess.Popen([*ours, dbt, "run", "-s", f"{name}+", *flags], cwd=tmp_path, stdout=subprocess.PIPE)
        while process.poll() is None and not (tmp_path / f"{name}.started").exists():
            time.sleep(0.05)
        return process

    def finish(name, process):
        (tmp_path / f"{name}.go").touch()
        return json.loads(process.communicate()[0])

    first, second = start("first"), start("second", "--quiet", "--target", "prod")
    failed, passed = finish("first", first), finish("second", second)
    (diagnosis,) = failed["diagnoses"]
    assert (failed["run"]["target"], diagnosis["cause"]) == ("dev", "missing-column")
    assert (diagnosis["failures"][0]["file"], diagnosis["failures"][0]["line"]) == ("models/broken.sql", 1)
    assert (passed["status"], passed["run"]["target"]) == ("passed", "prod")
    log = (tmp_path / "logs/dbt.log").read_text()
    assert log.index(failed["run"]["invocation_id"]) < log.index(passed["run"]["invocation_id"])
    with pytest.raises(UnusableInput, match="overlap"):
        explain(tmp_path)
