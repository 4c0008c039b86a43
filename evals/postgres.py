"""A throw-away PostgreSQL server on a free loopback port."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

ADMIN = "loader"

_ACCESS = f"host all {ADMIN} 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"


def binaries() -> Path | None:
    """The folder that holds initdb and pg_ctl, or None where PostgreSQL is not installed."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = debian[-1] if debian else shutil.which("initdb")
    return Path(found).parent if found else None


class Postgres:
    def __init__(self) -> None:
        found = binaries()
        if found is None:
            raise RuntimeError("PostgreSQL is not installed: initdb is not in /usr/lib/postgresql/*/bin or on PATH")
        self._binaries = found
        self._user = _unprivileged_user()
        self.folder = Path(tempfile.mkdtemp(prefix="postgres-"))
        self._running = False
        if self._user:
            shutil.chown(self.folder, self._user)
        self._run("initdb", "--username", ADMIN, "--encoding", "UTF8", "--locale", "C", "--no-sync")
        (self.folder / "data" / "pg_hba.conf").write_text(_ACCESS)
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port: int = probe.getsockname()[1]

    def start(self) -> None:
        if not self._running:
            options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync=off -c timezone=UTC -c jit=off"
            self._run("pg_ctl", "start", "--wait", "--log", "server.log", "--options", options)
            self._running = True

    def stop(self) -> None:
        if self._running:
            self._run("pg_ctl", "stop", "--wait", "--mode", "fast")
            self._running = False

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self.folder)

    def _run(self, program: str, *arguments: str) -> None:
        command = [str(self._binaries / program), "--pgdata", "data", *arguments]
        done = subprocess.run(command, cwd=self.folder, user=self._user, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stdout}{done.stderr}")


def _unprivileged_user() -> str | None:
    """PostgreSQL refuses to run as root."""
    if os.geteuid() != 0:
        return None
    return "postgres" if any(user.pw_name == "postgres" for user in pwd.getpwall()) else "nobody"
