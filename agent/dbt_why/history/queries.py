"""Look-ups that several parts of the history share."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Table, and_, select

from dbt_why.history.tables import code, results
from dbt_why.runs.run import name_of

T = TypeVar("T")
_IN_ONE_QUERY = 999
"""The most values that every SQLite takes."""


def of_node(job: str, node: str, passed: bool | None = None) -> ColumnElement[bool]:
    """The condition that selects a node's results in a job, or only its passes or failures."""
    # Console output names a node without its id, so a bare name matches either spelling.
    name = name_of(node)
    verdicts = results.c.passed.in_([False, True]) if passed is None else results.c.passed == passed
    named = and_(results.c.job == job, results.c.name == name, verdicts)
    return named if node == name else and_(named, results.c.node.in_([node, name]))


def insert_many(connection: Connection, table: Table, rows: list[tuple[Any, ...]]) -> None:
    """Insert rows of plain values, given in the order of the table's columns."""
    # Straight to the driver, and many to a statement: the work around each row costs more than the insert.
    names = ", ".join(f'"{column.name}"' for column in table.columns)
    one = f"({_marks(connection, len(table.columns))})"
    for batch in batches(rows, _IN_ONE_QUERY // len(table.columns)):
        statement = f"insert into {table.name} ({names}) values {', '.join([one] * len(batch))}"
        connection.exec_driver_sql(statement, tuple(chain.from_iterable(batch)))


def times_of(connection: Connection, digests: list[str]) -> dict[str, float]:
    """The time of each of these pieces that is stored."""
    query = f'select digest, "at" from {code.name} where digest in ({_marks(connection, len(digests))})'
    return {digest: at for digest, at in connection.exec_driver_sql(query, tuple(digests))}  # noqa: C416


def _marks(connection: Connection, count: int) -> str:
    return ", ".join(["?" if connection.dialect.paramstyle == "qmark" else "%s"] * count)


def batches(items: list[T], size: int = _IN_ONE_QUERY) -> Iterator[list[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def piece(connection: Connection, digest: str) -> dict[str, Any]:
    """The stored piece of code with this digest: a node, or a project's index. Empty if there is none."""
    return dict(json.loads(connection.scalar(select(code.c.body).where(code.c.digest == digest)) or "{}"))
