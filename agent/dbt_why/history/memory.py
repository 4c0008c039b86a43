"""Small records that the bot keeps by kind and key: threads, answers, incidents, verdicts and spend."""

import time
from collections.abc import Callable
from typing import TypeVar

from pydantic import BaseModel
from sqlalchemy import Connection, delete, insert, select

from dbt_why.base.sharing import shareable
from dbt_why.history.database import Database
from dbt_why.history.tables import memory

Record = TypeVar("Record", bound=BaseModel)


class Memory:
    """Stores records by kind and key. The kind is the name of the record's class, so renaming one needs a migration."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, kind: type[Record], key: str) -> Record | None:
        with self._database.reading() as connection:
            return _get(connection, kind, key)

    def starting_with(self, kind: type[Record], prefix: str) -> dict[str, Record]:
        query = select(memory).where(memory.c.kind == kind.__name__, memory.c.key.startswith(prefix, autoescape=True))
        with self._database.reading() as connection:
            return {row.key: kind.model_validate_json(row.body) for row in connection.execute(query)}

    def put(self, key: str, record: BaseModel) -> None:
        self.change(type(record), key, lambda _: record)

    def change(self, kind: type[Record], key: str, how: Callable[[Record | None], Record | None]) -> Record | None:
        """Replace a record with what `how` makes of it, and return that. None deletes it."""
        # This holds the write lock, so that two processes cannot both act on the old value.
        with self._database.writing() as connection:
            record = how(_get(connection, kind, key))
            connection.execute(delete(memory).where(memory.c.kind == kind.__name__, memory.c.key == key))
            if record:
                body = shareable(record).model_dump_json()
                connection.execute(insert(memory).values(kind=kind.__name__, key=key, at=time.time(), body=body))
            return record


def _get(connection: Connection, kind: type[Record], key: str) -> Record | None:
    body = connection.scalar(select(memory.c.body).where(memory.c.kind == kind.__name__, memory.c.key == key))
    return kind.model_validate_json(body) if body else None
