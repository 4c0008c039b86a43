"""Grow the recording `upstream-rename` to the size of a large project, with files, artifacts and log."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

CASE = "upstream-rename"
FAILED_TEST = "overlapping-union"
_RENAMED_IN, _RENAMED = "stg_orders", "shipping_fee"
_THREADS = 4
_COLUMNS = 20

Json = dict[str, Any]


@dataclass(frozen=True)
class _Added:
    node: Json
    status: str
    message: str | None = None


def pad(project: Path, into: Path, healthy: int = 0, failing: int = 0) -> None:
    """A healthy model has 20 documented columns and two tests. A failing one reads the column that was renamed."""
    shutil.copytree(project, into)
    manifest = json.loads((into / "target/manifest.json").read_bytes())
    results = json.loads((into / "target/run_results.json").read_bytes())
    added = [*_healthy(manifest["nodes"], healthy), *_failing(manifest["nodes"], failing)]
    sample = next(result for result in results["results"] if result["status"] == "success")
    (into / "models/padding").mkdir()
    for each in added:
        node, unique_id = each.node, each.node["unique_id"]
        manifest["nodes"][unique_id] = node
        manifest["parent_map"][unique_id], manifest["child_map"][unique_id] = node["depends_on"]["nodes"], []
        for parent in node["depends_on"]["nodes"]:
            manifest["child_map"][parent].append(unique_id)
        own = {"unique_id": unique_id, "status": each.status, "message": each.message}
        results["results"].append(sample | own | {"compiled_code": node["compiled_code"]})
        if node["resource_type"] == "model":
            (into / node["original_file_path"]).write_text(node["raw_code"] + "\n", encoding="utf-8")
    (into / "target/manifest.json").write_text(json.dumps(manifest), encoding="utf-8")
    (into / "target/run_results.json").write_text(json.dumps(results), encoding="utf-8")
    _add_to_log(into / "logs/dbt.log", added)


def pad_with_state(case: Path, into: Path, healthy: int) -> None:
    """Pad a case's project, and give its last good run the same added nodes."""
    pad(case / "project", into / "project", healthy)
    state = json.loads((case / "state/manifest.json").read_bytes())
    padded = json.loads((into / "project/target/manifest.json").read_bytes())
    state |= {"nodes": padded["nodes"] | state["nodes"], "child_map": padded["child_map"]}
    (into / "state").mkdir()
    (into / "state/manifest.json").write_text(json.dumps(state), encoding="utf-8")


def lengthen_log(project: Path, into: Path, size: int) -> None:
    """Repeat the log's invocations before themselves until the file has `size` bytes."""
    shutil.copytree(project, into)
    log = into / "logs/dbt.log"
    text = log.read_bytes()
    with log.open("ab") as stream:
        while stream.tell() < size:
            stream.write(text)


def _healthy(nodes: Json, count: int) -> Iterator[_Added]:
    like = _by_name(nodes, _RENAMED_IN)
    tests = {n["test_metadata"]["name"]: n for n in nodes.values() if n.get("test_metadata")}
    fields = [f"measure_{number:02}" for number in range(1, _COLUMNS)]
    models: list[Json] = []
    for number in range(count):
        parent = models[(number - 1) // 3] if models else like
        values = fields if models else ["customer_id"] * len(fields)
        lines = [
            f"    case when {value} < 0 then null else round(coalesce({value}, 0) * {number}, 2) end as {field}"
            for value, field in zip(values, fields, strict=True)
        ]
        model = _model(like, f"wide_{number}", parent, ["    order_id", *lines])
        model["columns"] = {
            name: like["columns"]["order_id"] | {"name": name, "description": f"The order's {name}."}
            for name in ("order_id", *fields)
        }
        models.append(model)
        yield _Added(model, "success", "CREATE VIEW")
        yield from (_Added(_test(tests[kind], model), "pass") for kind in ("unique", "not_null"))


def _failing(nodes: Json, count: int) -> Iterator[_Added]:
    parent = _by_name(nodes, _RENAMED_IN)
    for number in range(count):
        model = _model(parent, f"fees_{number}", parent, ["    order_id", f"    orders.{_RENAMED} * {number} as fee"])
        path = model["original_file_path"]
        yield _Added(
            model,
            "error",
            f"Database Error in model {model['name']} ({path})\n"
            f"  column orders.{_RENAMED} does not exist\n"
            f"  LINE 5:     orders.{_RENAMED} * {number} as fee\n"
            f"              ^\n"
            f"  compiled code at target/run/{model['package_name']}/{path}",
        )


def _by_name(nodes: Json, name: str) -> Json:
    found: Json = next(node for node in nodes.values() if node["name"] == name)
    return found


def _model(like: Json, name: str, parent: Json, lines: list[str]) -> Json:
    select = "select\n" + ",\n".join(lines)
    return _renamed(like, name, parent) | {
        "original_file_path": f"models/padding/{name}.sql",
        "relation_name": like["relation_name"].replace(like["name"], name),
        "raw_code": f"{select}\nfrom {{{{ ref('{parent['name']}') }}}} as orders",
        "compiled_code": f"{select}\nfrom {parent['relation_name']} as orders",
        "patch_path": None,
        "columns": {},
    }


def _test(like: Json, model: Json) -> Json:
    kind = like["test_metadata"]["name"]
    return _renamed(like, f"{kind}_{model['name']}_order_id", model) | {
        "attached_node": model["unique_id"],
        "column_name": "order_id",
        "test_metadata": {"name": kind, "namespace": None, "kwargs": {"column_name": "order_id"}},
        "compiled_code": f"select order_id from {model['relation_name']} where order_id is null",
    }


def _renamed(like: Json, name: str, parent: Json) -> Json:
    return like | {
        "unique_id": f"{like['resource_type']}.{like['package_name']}.{name}",
        "name": name,
        "alias": name,
        "fqn": [like["package_name"], "padding", name],
        "depends_on": {"macros": [], "nodes": [parent["unique_id"]]},
    }


def _add_to_log(log: Path, added: list[_Added]) -> None:
    """Before the first node of the last invocation, with the threads' records interleaved as dbt leaves them."""
    text = log.read_text(encoding="utf-8")
    start = text.rindex("\n", 0, text.index("Began running node", text.rindex("Concurrency: "))) + 1
    clock = text[start : text.index(" ", start)]
    records = [_records(each, clock, number, len(added)) for number, each in enumerate(added)]
    rounds = (records[first : first + _THREADS] for first in range(0, len(records), _THREADS))
    mixed = (record for nodes in rounds for step in zip_longest(*nodes, fillvalue="") for record in step)
    log.write_text("".join([text[:start], *mixed, text[start:]]), encoding="utf-8")


def _records(each: _Added, clock: str, number: int, total: int) -> list[str]:
    node, unique_id = each.node, each.node["unique_id"]
    is_test = node["resource_type"] == "test"
    label = f"test {node['name']}" if is_test else f"sql view model {node['schema']}.{node['name']}"
    sql = node["compiled_code"] if is_test else f"create view {node['relation_name']} as (\n{node['compiled_code']}\n);"
    count = f"{number + 1} of {total}"
    if each.status == "error":
        ending = [("debug", str(each.message)), ("error", f"{count} ERROR creating {label} ... [ERROR in 0.02s]")]
    elif is_test:
        ending = [("info ", f"{count} PASS {node['name']} ... [PASS in 0.02s]")]
    else:
        ending = [("info ", f"{count} OK created {label} ... [CREATE VIEW in 0.02s]")]
    said = [
        ("debug", f"Began running node {unique_id}"),
        ("info ", f"{count} START {label} ... [RUN]"),
        ("debug", f'On {unique_id}: /* {{"app": "dbt", "node_id": "{unique_id}"}} */\n{sql}'),
        *ending,
        ("debug", f"Finished running node {unique_id}"),
    ]
    return [f"{clock} [{level}] [Thread-{number % _THREADS + 1} (]: {text}\n" for level, text in said]
