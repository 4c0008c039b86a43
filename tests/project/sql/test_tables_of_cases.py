"""SQL in and the answer out, for the difference and for the slice."""

import json
import re
from pathlib import Path

import pytest
import yaml

from dbt_why.explain.cause.hypotheses import kinds
from dbt_why.project.code.codebase import Codebase
from dbt_why.project.project import Project
from dbt_why.project.sql.diff import differences
from dbt_why.project.sql.models import WHOLE
from dbt_why.project.sql.needs import Need
from dbt_why.project.sql.slice import Slice
from dbt_why.runs.artifacts.manifest import Manifest
from dbt_why.runs.sources.files import RunFiles

DIFFERENCES, SLICES = (
    yaml.safe_load(Path(__file__).with_name(name).read_text()) for name in ("differences.yml", "slices.yml")
)
SOURCES = {name: f"source.p.raw.{name}" for name in "stu"}


def project(models):
    ids = SOURCES | {name: f"model.p.{name}" for name in models}
    nodes = {ids[name]: {"name": name, "resource_type": "source"} for name in SOURCES}
    for name, sql in models.items():
        read = {*re.findall(r"(?:from|join) (?:__dbt__cte__)?(\w+)", sql)} & ids.keys()
        parents = {"nodes": [ids[parent] for parent in sorted(read)]}
        nodes[ids[name]] = {"name": name, "resource_type": "model", "compiled_code": sql, "depends_on": parents}
    manifest = Manifest({i: json.dumps({"unique_id": i, **node}).encode() for i, node in nodes.items()})
    return Project(Codebase(RunFiles(), manifest, True, "p", "duckdb"))


@pytest.mark.parametrize("name", DIFFERENCES)
def test_the_difference(name):
    *versions, wanted = DIFFERENCES[name]
    found = differences(*(project({"m": sql}).sql.model("model.p.m") for sql in versions))
    assert [" ".join([each.kind, *each.names]) for each in found] == wanted
    assert all(each.kind in kinds() for each in found)


@pytest.mark.parametrize("name", SLICES)
def test_the_slice(name):
    case = SLICES[name]
    opened, (need, _, column) = project(case["models"]), case["asked"].partition(" ")
    found = Slice(opened.lineage)
    found.from_node(opened.codebase.node("model.p.m"), Need(need), column)
    found.follow()
    weights = {
        f"{source} {need} {column}".strip(): weight
        for source, unique_id in SOURCES.items()
        for (need, column), weight in found.nodes.get(unique_id, {}).get(WHOLE, {}).items()
    }
    assert [wanted for wanted in case.get("reaches", []) if weights.get(wanted, 0) < 0.6] == []
    assert [spared for spared in case.get("spares", []) if spared in weights] == []
