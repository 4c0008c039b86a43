"""Copies the project on trial, with its packages and its database, into a folder that stands alone."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from jinja2 import TemplateError
from jinja2.sandbox import SandboxedEnvironment

from evals import postgres, project_files
from evals.profiles import DATABASE
from evals.sandbox import Adapter

_DEFAULT_SETUP = "scripts/load_raw.sql"
_NEXT_DAY = "scripts/load_next_day.sql"
_DUCKDB_SETTINGS = ("extensions", "settings", "config_options", "plugins", "module_paths", "attach")


class Refusal(Exception):
    """The project cannot be put on trial. The message says why."""


@dataclass(frozen=True)
class Subject:
    """`setup` loads the sources before the first build, and `next_day` adds rows after it. Both hold SQL."""

    folder: Path
    adapter: Adapter
    database: str
    dump: Path | None
    setup: str | None
    next_day: str | None
    env: dict[str, str]


def copy_subject(
    project: Path, scratch: Path, target: str | None = None, adapter: Adapter | None = None, setup: Path | None = None
) -> Subject:
    """Copy the project into `scratch`, with a profile that reaches nothing but a copy of its database."""
    project = project.resolve()
    if not (project / "dbt_project.yml").is_file():
        raise Refusal(f"{project} has no dbt_project.yml")
    settings = yaml.safe_load((project / "dbt_project.yml").read_text())
    profile = _render(settings.get("profile", ""))
    target, output = _output(project, profile, target)
    folder = scratch / project.name
    project_files.copy(project, folder, without=project / packages_path(settings))
    _copy_packages(project, project / packages_path(settings), folder / "dbt_packages")
    _use_default_paths(folder / "dbt_project.yml", profile)

    adapter = adapter or output["type"]
    copied = {"type": adapter, "schema": output.get("schema", "main"), "threads": int(output.get("threads", 1))}
    dump, has_data = None, False
    if adapter == "duckdb":
        file = _duckdb_file(project, output)
        has_data = file.is_file()
        for part in (file, file.with_name(f"{file.name}.wal")):
            if part.is_file():
                shutil.copyfile(part, folder / part.name)
        copied |= {"path": file.name} | {key: output[key] for key in _DUCKDB_SETTINGS if key in output}
    elif output["type"] == "postgres":
        dump, has_data = _dump(output, scratch / "dump.sql"), True
    (folder / "profiles.yml").write_text(yaml.safe_dump({profile: {"target": target, "outputs": {target: copied}}}))

    scripted = not has_data and setup is None
    return Subject(
        folder=folder,
        adapter=adapter,
        database=_database_name(output) if dump else DATABASE,
        dump=dump,
        setup=setup.read_text() if setup else _script(project / _DEFAULT_SETUP, scripted),
        next_day=_script(project / _NEXT_DAY, scripted),
        env=_variables_read(folder),
    )


def packages_path(settings: dict[str, Any]) -> str:
    return str(_render(settings.get("packages-install-path", "dbt_packages")))


def postgres_program(name: str) -> Path:
    folder = postgres.binaries()
    if folder is None:
        raise Refusal("PostgreSQL is not installed: initdb is not in /usr/lib/postgresql/*/bin or on PATH")
    return folder / name


def _script(file: Path, wanted: bool) -> str | None:
    return file.read_text() if wanted and file.is_file() else None


def _output(project: Path, name: str, target: str | None) -> tuple[str, dict[str, Any]]:
    """The target's name and its rendered settings, from the profiles.yml that dbt would read."""
    chosen = os.environ.get("DBT_PROFILES_DIR")
    folders = [Path(chosen)] if chosen else [project, Path.home() / ".dbt"]
    file = next((folder / "profiles.yml" for folder in folders if (folder / "profiles.yml").is_file()), None)
    if file is None:
        raise Refusal(f"{folders[0]} has no profiles.yml; set DBT_PROFILES_DIR to the folder that has it")
    profile = (yaml.safe_load(file.read_text()) or {}).get(name)
    if not profile:
        raise Refusal(f"{file} has no profile named {name!r}")
    target = target or os.environ.get("DBT_TARGET") or str(_render(profile.get("target", "default")))
    if target not in profile.get("outputs", {}):
        raise Refusal(f"profile {name} has no target named {target}")
    output = _render(profile["outputs"][target])
    if output.get("type") not in ("duckdb", "postgres"):
        raise Refusal(f"target {target} is on {output.get('type')}; choose one on DuckDB or PostgreSQL with --target")
    return target, output


def _render(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _render(item) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    jinja = SandboxedEnvironment()
    jinja.filters |= dict.fromkeys(("as_number", "as_bool", "as_text", "as_native"), str)
    try:
        return jinja.from_string(value).render(env_var=_env_var)
    except TemplateError as error:
        raise Refusal(f"a setting of the project or its profile cannot be rendered: {error}") from error


def _env_var(name: str, default: object = None) -> object:
    if name not in os.environ and default is None:
        raise Refusal(f"the profile needs the environment variable {name}")
    return os.environ.get(name, default)


def _variables_read(folder: Path) -> dict[str, str]:
    """The caller's environment variables that the project's files ask for."""
    files = [file for pattern in ("*.sql", "*.yml", "*.yaml") for file in folder.rglob(pattern) if file.is_file()]
    names = {name for file in files for name in re.findall(r"env_var\(\s*['\"](\w+)", file.read_text(errors="replace"))}
    # These would send dbt back to the original's profile or folders.
    names -= {"DBT_PROFILES_DIR", "DBT_PROJECT_DIR", "DBT_TARGET_PATH", "DBT_LOG_PATH"}
    return {name: os.environ[name] for name in names if name in os.environ}


def _use_default_paths(file: Path, profile: str) -> None:
    """Keep dbt's output inside the copy, and name the profile without Jinja."""
    text = re.sub(r"(?m)^(target-path|log-path|packages-install-path):.*$", "", file.read_text())
    file.write_text(re.sub(r"(?m)^profile:.*\{\{.*$", f"profile: {profile}", text))


def _copy_packages(project: Path, installed: Path, destination: Path) -> None:
    """Copy the installed packages, and the `local:` ones that are not installed."""
    packages = [*sorted(installed.glob("*/")), *_local_packages(project, set())]
    names = set()
    for package in packages:
        if (package / "dbt_project.yml").is_file():
            name = yaml.safe_load((package / "dbt_project.yml").read_text())["name"]
            if name not in names:
                names.add(name)
                project_files.copy(package.resolve(), destination / name, without=project)


def _local_packages(project: Path, seen: set[Path]) -> list[Path]:
    found = []
    for file in (project / "packages.yml", project / "dependencies.yml"):
        listed = (yaml.safe_load(file.read_text()) or {}).get("packages") if file.is_file() else None
        for entry in listed or []:
            if "local" in entry and (package := (project / _render(entry["local"])).resolve()) not in seen:
                seen.add(package)
                found += [package, *_local_packages(package, seen)]
    return found


def _duckdb_file(project: Path, output: dict[str, Any]) -> Path:
    path = str(output.get("path", ":memory:"))
    if path == ":memory:":
        return project / "in_memory.duckdb"
    if ":" in path:
        raise Refusal("the DuckDB database is not a local file, so it cannot be copied")
    return project / Path(path).expanduser()


def _database_name(output: dict[str, Any]) -> str:
    return str(output.get("dbname") or output.get("database"))


def _dump(output: dict[str, Any], file: Path) -> Path:
    settings = {
        "PGHOST": output.get("host"),
        "PGPORT": output.get("port"),
        "PGUSER": output.get("user"),
        "PGPASSWORD": output.get("password") or output.get("pass"),
        "PGDATABASE": _database_name(output),
        "PGSSLMODE": output.get("sslmode"),
    }
    env = {name: str(value) for name, value in settings.items() if value}
    options = ["--no-owner", "--no-acl", "--no-password", "--no-subscriptions", "--no-tablespaces", f"--file={file}"]
    done = subprocess.run([str(postgres_program("pg_dump")), *options], env=env, capture_output=True, text=True)
    if done.returncode:
        raise Refusal(f"the database cannot be copied: {' '.join(done.stderr.split())}")
    return file
