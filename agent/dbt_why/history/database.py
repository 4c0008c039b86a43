"""Connections to SQLite or PostgreSQL, with one writer at a time and errors that are safe to show."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, SQLAlchemyError
from sqlalchemy.pool import StaticPool

from dbt_why.base.redact import redact
from dbt_why.base.redact.mask import MASK
from dbt_why.base.text import printable, shorten, user_path
from dbt_why.history.errors import UnusableHistory

IN_MEMORY = Path(":memory:")
_CONNECT_SECONDS = 5
_WAIT_SECONDS = 30
_WRITE_LOCK = int.from_bytes(b"dbt-why")
_FORMS = "set it to sqlite:///PATH, postgresql://USER:PASSWORD@HOST/DATABASE with the password URL-encoded, or off"


class Database:
    def __init__(self, place: str | Path) -> None:
        self._url = url = URL.create("sqlite", database=str(place)) if isinstance(place, Path) else _parsed(place)
        self.file = user_path(url.database or "") if url.get_backend_name() == "sqlite" else None
        self._turn = threading.Lock()
        with self.plain_errors():
            self._engine = self._sqlite() if self.file else self._postgres()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.plain_errors(), self._engine.connect() as connection:
            if not self.file:
                connection.exec_driver_sql(f"set local statement_timeout = '{_WAIT_SECONDS}s'")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A connection that holds the write lock, in one transaction, so that a kill leaves all of it or none."""
        # Threads queue here, because SQLite makes a blocked writer sleep and poll.
        with self._turn, self.reading() as connection:
            if self.file:
                connection.exec_driver_sql("begin immediate")
            else:
                connection.execute(select(func.pg_advisory_xact_lock(_WRITE_LOCK)))
            yield connection
            connection.commit()

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, OSError, ValueError, OverflowError) as error:
            reason = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
            for password in filter(None, (self._url.password, *self._url.normalized_query.get("password", ()))):
                reason = reason.replace(password, MASK)
            raise UnusableHistory(printable(f"{self.file or 'PostgreSQL'}: {shorten(redact(reason), 200)}")) from None

    def close(self) -> None:
        self._engine.dispose()

    def _sqlite(self) -> Engine:
        """An engine for SQLite, with the driver's own transactions off."""
        # Those leave out DDL and take the write lock late.
        options = {"timeout": _WAIT_SECONDS, "isolation_level": None}
        if self.file == IN_MEMORY:  # each connection would have a database of its own
            return create_engine("sqlite://", connect_args=options, poolclass=StaticPool)
        engine = create_engine(self._url.set(drivername="sqlite", database=str(self.file)), connect_args=options)
        # A model's code outgrows the default page of 4 KB. A file that has tables keeps its size of page.
        event.listen(engine, "connect", lambda connection, _: connection.execute("pragma page_size = 32768"))
        return engine

    def _postgres(self) -> Engine:
        options: dict[str, Any] = {} if "connect_timeout" in self._url.query else {"connect_timeout": _CONNECT_SECONDS}
        try:
            url = self._url.set(drivername="postgresql+psycopg")
            return create_engine(url, connect_args=options, pool_pre_ping=True)
        except ImportError:
            raise UnusableHistory("PostgreSQL needs a driver; install dbt-why with its [postgres] extra") from None


def _parsed(text: str) -> URL:
    """The URL of a SQLite file or a PostgreSQL database. Raises UnusableHistory for anything else."""
    # A URL that does not parse is never quoted, since there is no telling which part is the password.
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        raise UnusableHistory(f"the history setting is not a URL; {_FORMS}") from None
    is_file = url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:")
    is_server = url.get_backend_name() in ("postgresql", "postgres") and "@" not in f"{url.host}{url.database}"
    if not is_file and not is_server:
        raise UnusableHistory(f"the history setting names no SQLite file or PostgreSQL database; {_FORMS}")
    return url
