"""A dbt project of a few lines, on DuckDB."""

PROFILES = "p:\n  target: dev\n  outputs:\n    dev: {type: duckdb, path: dev.duckdb, schema: main, threads: 1}\n"


def tiny_project(folder, files):
    settings = {"dbt_project.yml": 'name: shop\nprofile: p\nversion: "1.0"\n', "profiles.yml": PROFILES}
    for name, text in (settings | files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return folder
