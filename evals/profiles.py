"""The parts of a project's profiles.yml that a sandbox reads or replaces."""

from pathlib import Path
from typing import Any

import yaml

DATABASE = "warehouse"
USER = "transformer"
PASSWORD_VARIABLE = "DBT_ENV_SECRET_PASSWORD"
PASSWORD = "throw-away-password"


def point_at_duckdb(project: Path) -> Path:
    """Make a DuckDB target the default, and return its database.

    The database must lie inside the project, or a copy of the project would write to the original's.
    """
    name, profile = _read(project)
    outputs = {target: output for target, output in profile["outputs"].items() if output.get("type") == "duckdb"}
    if not outputs:
        raise ValueError("profiles.yml has no DuckDB target")
    target = profile["target"] if profile.get("target") in outputs else next(iter(outputs))
    path = str(outputs[target].get("path", ""))
    inside = (project / path).resolve().is_relative_to(project.resolve())
    if not path or not inside or any(mark in path for mark in "{:~") or outputs[target].get("attach"):
        raise ValueError(f"target {target} needs a plain path inside the project, and no attached databases")
    if target != profile.get("target"):
        (project / "profiles.yml").write_text(yaml.safe_dump({name: profile | {"target": target}}, sort_keys=False))
    return project / path


def point_at_postgres(project: Path, port: int, database: str = DATABASE) -> None:
    name, profile = _read(project)
    password = f'{{{{ env_var("{PASSWORD_VARIABLE}") }}}}'
    server = {"host": "127.0.0.1", "port": port, "user": USER, "password": password, "dbname": database}
    profile["outputs"] = {
        target: {"type": "postgres", **server, "schema": output["schema"], "threads": output["threads"]}
        for target, output in profile["outputs"].items()
    }
    (project / "profiles.yml").write_text(yaml.safe_dump({name: profile}, sort_keys=False))


def _read(project: Path) -> tuple[str, dict[str, Any]]:
    name = yaml.safe_load((project / "dbt_project.yml").read_text())["profile"]
    return name, yaml.safe_load((project / "profiles.yml").read_text())[name]
