"""A team's own playbook entry is handled like a built-in one."""

import json

import pytest

from dbt_why.base.settings import Settings
from dbt_why.explain.pipeline import explain
from dbt_why.playbook.library import Library
from dbt_why.runs.sources.open import open_source

MODELS = {
    "contacts": ("email", "select\n    id,\n    email\nfrom raw.people\n"),
    "mailings": ("email", "select\n    email,\n    id\nfrom raw.people\n"),
    "calls": ("phone", "select\n    id,\n    name,\n    phone\nfrom raw.people\n"),
}
EMBARGO = r"""---
id: embargoed-column
title: A column is under embargo
group: sql
{handling}
signatures:
  - pattern: 'ACME-17: (?P<{group}>\w+) is under embargo'
    kind: code
    example: 'ACME-17: salary is under embargo'
---
Ask the privacy team.
"""


@pytest.fixture
def embargoed(tmp_path):
    """A project whose three models failed with a wording that only the team's entry knows."""
    project = tmp_path / "project"
    (project / "models").mkdir(parents=True)
    (project / "target").mkdir()
    (project / "dbt_project.yml").write_text("name: shop\n")
    results, nodes = [], {}
    for name, (column, sql) in MODELS.items():
        (project / f"models/{name}.sql").write_text(sql)
        message = f"Database Error in model {name} (models/{name}.sql)\n  ACME-17: {column} is under embargo"
        results.append({"unique_id": f"model.shop.{name}", "status": "error", "message": message, "compiled_code": sql})
        nodes[f"model.shop.{name}"] = {
            "unique_id": f"model.shop.{name}",
            "name": name,
            "resource_type": "model",
            "package_name": "shop",
            "original_file_path": f"models/{name}.sql",
            "raw_code": sql,
        }
    for file, schema, content in (
        ("run_results", "run-results/v6", {"results": results}),
        ("manifest", "manifest/v12", {"nodes": nodes}),
    ):
        metadata = {"dbt_schema_version": f"https://schemas.getdbt.com/dbt/{schema}.json", "dbt_version": "1.11.0"}
        metadata |= {"invocation_id": "one-run", "project_name": "shop"}
        (project / f"target/{file}.json").write_text(json.dumps({"metadata": metadata, **content}))
    return project


@pytest.fixture
def with_entry(tmp_path, cache_dir):
    def run(project, entry):
        (folder := tmp_path / "playbook").mkdir()
        (folder / "ours.md").write_text(entry)
        library = Library(Settings(cache_dir=cache_dir, playbook=folder, embedding_model=None))
        with open_source(str(project)) as files:
            return explain(files, library)

    return run


def lines_by_diagnosis(report):
    return sorted(sorted((f.name, f.line) for f in diagnosis.failures) for diagnosis in report.diagnoses)


@pytest.mark.parametrize("group", ["column", "field"])
def test_an_entry_says_how_its_failures_are_located_and_grouped(embargoed, with_entry, group):
    handling = f"locate: column\nabout: {group}\nshared_by: {group}"
    report = with_entry(embargoed, EMBARGO.format(group=group, handling=handling))
    assert {diagnosis.cause for diagnosis in report.diagnoses} == {"embargoed-column"}
    assert lines_by_diagnosis(report) == [[("calls", 4)], [("contacts", 3), ("mailings", 2)]]


def test_without_those_fields_each_failure_stands_alone_with_no_line(embargoed, with_entry):
    report = with_entry(embargoed, EMBARGO.format(group="column", handling=""))
    assert lines_by_diagnosis(report) == [[("calls", None)], [("contacts", None)], [("mailings", None)]]


def test_an_entry_that_replaces_a_built_in_one_keeps_its_handling(case, with_entry):
    entry = "---\nid: missing-column\ntitle: Gone\nretry: maybe\n---\nAsk the platform team.\n"
    [diagnosis] = with_entry(case("upstream-rename") / "project", entry).diagnoses
    assert (diagnosis.cause, diagnosis.retry) == ("missing-column", "maybe")
    assert (diagnosis.failures[0].file, diagnosis.failures[0].line) == ("models/marts/fct_orders.sql", 34)
    assert diagnosis.culprit.endswith(".stg_orders")


@pytest.mark.parametrize("message", ['schema "shop" does not exist', 'relation "shop.fees" does not exist'])
def test_a_teams_fix_replaces_every_built_in_remedy(tmp_path, message):
    (tmp_path / "book").mkdir()
    entry = "---\nid: missing-relation\ntitle: Gone\nfix: ask the platform team\notherwise: wait for the load\n---\n"
    (tmp_path / "book/missing-relation.md").write_text(entry)
    (tmp_path / "console.txt").write_text(f"Database Error in model a (models/a.sql)\n  {message}\n")
    with open_source(str(tmp_path / "console.txt")) as files:
        report = explain(files, Library(Settings(playbook=tmp_path / "book")))
    assert report.diagnoses[0].fix == "ask the platform team. Else: wait for the load"
