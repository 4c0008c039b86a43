"""What can be said of an error that no signature knows. It borrows nothing from an entry that merely reads alike."""

from dbt_why.base import wordings
from dbt_why.base.text import listed
from dbt_why.playbook.entry import Entry
from dbt_why.runs.failure.chain import errors_in, raiser_of
from dbt_why.runs.failure.extract import FailedNode

UNKNOWN = Entry(
    id="unknown",
    title="No known cause fits",
    retry="maybe",
    locate="statement",
    retry_reason="the cause is not known",
    summary=[
        "{node} failed with an unknown message: {message}",
        "the message is unknown: {message}",
        "{node} failed, and no known cause fits the message",
        "no known cause fits this message",
    ],
    fix=[
        "the error was raised inside the Python package {raiser}, which often means a bug or versions that do not fit: "
        "upgrade it together with dbt and the adapter, or pin the versions that last worked, and search its issues",
        "this is Python's own error ({python_error}), and logs/dbt.log has the traceback. After an edit, look there "
        "for a config or value that is missing or empty; after a change of versions, upgrade dbt and the adapter "
        "together, or pin those that last worked",
        "{analysis_code} comes from dbt's own SQL analysis: if the warehouse accepts the compiled SQL, "
        "upgrade dbt or set static_analysis: off on the model",
        "the {database_error} came from the warehouse or its driver: run the statement from logs/dbt.log there, "
        "and look the message up in the vendor's docs and the adapter's issues",
        "search the issues of dbt and the adapter for the message, and check what changed since the last good run, "
        "versions included; --model asks an LLM",
    ],
)
_READING = 3


def shape_of(failure: FailedNode) -> dict[str, str]:
    """Return the values for UNKNOWN's templates: the message, and what its form shows of who raised it."""
    raw = failure.outcome.message
    found = wordings.find("cause.shape", raw[:2000])
    values = {
        "message": " ".join(errors_in(failure.message.text)[0].split()),
        "raiser": raiser_of(raw),
        **(found.groupdict() if found else {}),
    }
    return {name: value for name, value in values.items() if value}


def with_reading(fix: str, nearest: list[Entry]) -> str:
    if not nearest:
        return fix
    return f"{fix}. Nearest in the playbook, as reading only: {listed([entry.id for entry in nearest[:_READING]])}"
