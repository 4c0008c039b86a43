"""A probe's dbt is asked to cancel its query however dbt-why ends."""

import os
import signal
import socket
import subprocess
import sys

import pytest

DBT = """
import socket, time
with socket.create_connection(("127.0.0.1", {port})) as warehouse:
    try:
        warehouse.sendall(b"query\\n")
        for _ in range(1200):  # a signal that comes just before a sleep is handled only after it
            time.sleep(0.05)
    except KeyboardInterrupt:
        print("cancelling", flush=True)
        warehouse.sendall(b"cancel\\n")
"""
PROBE = """
import signal
from pathlib import Path
from dbt_why.runs.run import Invocation
from dbt_why.project.warehouse.dbt_show import DbtShow
from dbt_why.runs.sources.files import RunFiles

signal.signal(signal.SIGINT, signal.{on_interrupt})
DbtShow(RunFiles(Path.cwd()), Invocation(), None, 60, Path("scratch")).rows("select 1")
"""


@pytest.mark.parametrize(
    ("number", "on_interrupt"),
    [
        (signal.SIGTERM, "SIG_IGN"),  # as in a shell's background job
        (signal.SIGINT, "default_int_handler"),
        (signal.SIGKILL, "default_int_handler"),
    ],
)
def test_the_query_is_cancelled(tmp_path, monkeypatch, number, on_interrupt):
    (tmp_path / "dbt_project.yml").touch()
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    with socket.create_server(("127.0.0.1", 0)) as warehouse:
        warehouse.settimeout(60)
        (tmp_path / "dbt").write_text(f"#!{sys.executable}{DBT.format(port=warehouse.getsockname()[1])}")
        (tmp_path / "dbt").chmod(0o755)
        command = [sys.executable, "-c", PROBE.format(on_interrupt=on_interrupt)]
        with (
            subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as probing,
            warehouse.accept()[0] as connection,
            connection.makefile() as heard,
        ):
            assert heard.readline() == "query\n"
            os.killpg(probing.pid, number)
            assert heard.read() == "cancel\n"
