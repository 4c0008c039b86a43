import json

import pytest

from tests.audit.built import node, write_project
from tests.made_up import identifier, results

NAMES = [f"fct_{first}{second}" for first in "abcdefghij" for second in "abcdef"]
OUTAGE = (
    "server closed the connection unexpectedly",
    "SSL SYSCALL error: EOF detected",
    'connection to server at "db" (10.0.0.1), port 5432 failed: Connection refused',
)


def error(name, text):
    return f"Database Error in model {name} (models/{name}.sql)\n  {text}\n"


@pytest.mark.parametrize(
    "message",
    [
        lambda name: f"003001 (42501): Insufficient privileges to operate on table '{name.upper()}'",
        lambda name: f"permission denied for table raw_{name[::-1]}",
        lambda name: OUTAGE[ord(name[-1]) % len(OUTAGE)],
    ],
    ids=["its own name in capitals", "another source each", "one outage"],
)
def test_one_fault_in_many_wordings_is_one_diagnosis(paste, message):
    (diagnosis,) = paste("\n".join(error(name, message(name)) for name in NAMES)).diagnoses
    assert len(diagnosis.failures) == len(NAMES)


def test_the_command_leaves_out_none_of_many_failures(paste):
    assert paste("\n".join(error(name, "division by zero") for name in NAMES)).rerun == "dbt build"


def test_many_readers_of_one_rename_do_not_hide_a_second(tmp_path, explain):
    readers = dict.fromkeys(NAMES, "stg_a") | {"late": "stg_b"}
    write_project(
        tmp_path,
        *(node(name, "select amount as amount_eur from raw.orders") for name in ("stg_a", "stg_b")),
        *(node(name, f"select amount from {{{{ ref('{parent}') }}}}") for name, parent in readers.items()),
    )
    manifest = json.loads((tmp_path / "target/manifest.json").read_text())
    manifest["metadata"]["invocation_id"] = identifier(1)
    (tmp_path / "target/manifest.json").write_text(json.dumps(manifest))
    rows = [
        {"unique_id": f"model.shop.{name}", "status": "error", "message": error(name, 'column "amount" does not exist')}
        for name in readers
    ]
    (tmp_path / "target/run_results.json").write_text(results(1, *rows))
    found = {diagnosis.culprit: len(diagnosis.failures) for diagnosis in explain(tmp_path).diagnoses}
    assert found == {"model.shop.stg_a": len(NAMES), "model.shop.stg_b": 1}
