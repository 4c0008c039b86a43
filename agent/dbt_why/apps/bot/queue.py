"""The queue of events that wait for an answer. Replicas share it through a unique key and a short lease."""

import threading
import time
from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import func, insert, select, update

from dbt_why.history.database import Database
from dbt_why.history.tables import events

LEASE_SECONDS = 8


@dataclass(frozen=True)
class Claim:
    key: str
    body: str
    tries: int
    """How often it has been tried, counting this try."""
    in_a_minute: int
    """How many events its sender sent in the minute up to and including this one."""


class Queue:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._waiting: dict[str, dict[str, object]] = {}
        self._writer = threading.Lock()

    def put(self, key: str, sender: str, body: str) -> None:
        """Store the event unless its key is known, and return once it is committed."""
        # Callers that arrive together share one commit, so a burst costs few.
        now = time.time()
        self._waiting.setdefault(key, {"key": key, "sender": sender, "at": now, "due": now, "tries": 0, "body": body})
        with self._writer:
            if key not in self._waiting:
                return
            batch = dict(self._waiting)
            with self._database.writing() as connection:
                known = set(connection.scalars(select(events.c.key).where(events.c.key.in_(batch))))
                if new := [row for name, row in batch.items() if name not in known]:
                    connection.execute(insert(events), new)
            for name in batch:
                del self._waiting[name]

    def claim(self) -> Claim | None:
        now = time.time()
        oldest = select(events).where(events.c.due <= now).order_by(events.c.due).limit(1)
        with self._database.reading() as connection:
            if not connection.execute(oldest).first():
                return None
        with self._database.writing() as connection:
            if not (row := connection.execute(oldest).first()):
                return None
            lease = {"due": time.time() + LEASE_SECONDS, "tries": row.tries + 1}
            connection.execute(update(events).where(events.c.key == row.key).values(lease))
            recent = (events.c.sender == row.sender) & events.c.at.between(row.at - 60, row.at)
            return Claim(row.key, row.body, row.tries + 1, connection.scalar(select(func.count()).where(recent)) or 1)

    def postpone(self, keys: Collection[str], seconds: float = LEASE_SECONDS) -> None:
        with self._database.writing() as connection:
            unfinished = events.c.key.in_(keys) & events.c.due.is_not(None)
            connection.execute(update(events).where(unfinished).values(due=time.time() + seconds))

    def finish(self, key: str) -> None:
        """Mark the event as answered, and drop its body."""
        # The key stays, so that a late repeat is recognised.
        with self._database.writing() as connection:
            connection.execute(update(events).where(events.c.key == key).values(due=None, body=""))

    def waiting(self) -> int:
        with self._database.reading() as connection:
            return connection.scalar(select(func.count()).where(events.c.due.is_not(None))) or 0
