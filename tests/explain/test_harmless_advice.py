"""The printed command on runs that are hard to record: races, retries and warehouses without transactions."""

import json

from tests.audit.built import node, write_project
from tests.made_up import identifier, invocation, model, project, results

KEYED = {"materialized": "incremental", "unique_key": "id"}
ERROR = "division by zero"


def shop(folder, *nodes, log=None, run_results=None, adapter="postgres"):
    write_project(folder, *nodes, adapter=adapter)
    manifest = json.loads((folder / "target/manifest.json").read_text())
    manifest["metadata"]["invocation_id"] = identifier(1)
    (folder / "target/manifest.json").write_text(json.dumps(manifest))
    return project(folder, log, run_results)


def row(name, status):
    return {"unique_id": f"model.shop.{name}", "status": status, "message": ERROR if status == "error" else ""}


def test_a_keyless_model_that_finished_while_dbt_was_cancelling_is_not_loaded_twice(tmp_path, explain):
    events = model("events", thread="Thread-2 (")
    cancel = ("error", "MainThread", "CANCEL query model.shop.events ..... [CANCEL]")
    log = invocation(1, "run -x", *events[:2], *model("orders", ERROR), cancel, *events[2:])
    recorded = results(1, row("orders", "error"), row("events", "skipped"), row("visits", "skipped"), which="run")
    nodes = [node("orders"), *(node(name, materialized="incremental") for name in ("events", "visits"))]
    report = explain(shop(tmp_path, *nodes, log=log, run_results=recorded))
    assert "--select orders events visits --exclude events --target" in report.rerun


def test_a_retry_with_a_full_refresh_does_not_spread_it_to_other_models(tmp_path, explain):
    nodes = [node("orders", **KEYED), node("history", "select * from {{ ref('orders') }}", **KEYED)]
    typed = {"invocation_command": "dbt retry --full-refresh", "full_refresh": True}
    report = explain(shop(tmp_path, *nodes, run_results=results(1, row("orders", "error"), which="run", **typed)))
    assert report.rerun == "dbt run --select orders --full-refresh"


def test_a_model_named_like_a_folder_does_not_select_the_folder(tmp_path, explain):
    nodes = [[node(name, **KEYED)[0] | {"fqn": ["shop", "orders", name]}] for name in ("orders", "history")]
    recorded = results(1, row("orders", "error"), which="run", select=["tag:daily"], full_refresh=True)
    report = explain(shop(tmp_path, *nodes, run_results=recorded))
    assert report.rerun == "dbt run --select file:orders.sql --full-refresh"


def test_the_whole_command_leaves_out_a_keyless_model_that_failed_after_its_insert(tmp_path, explain):
    hook = "On model.shop.events: grant select on events to nobody"
    events = model("events", ERROR, sql="insert into main.events select 1", between=[hook])
    killed = model("orders")[:2]
    nodes = [node("orders"), node("events", materialized="incremental")]
    log = invocation(1, "run", *events, *killed, verdict=None)
    assert "--exclude events" in explain(shop(tmp_path, *nodes, log=log, adapter="snowflake")).rerun
