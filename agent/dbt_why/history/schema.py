"""Bring a database to this version's schema."""

from pathlib import Path

from sqlalchemy import Column, Connection, MetaData, String, Table, insert, inspect, select

from dbt_why.history.database import IN_MEMORY, Database
from dbt_why.history.errors import UnusableHistory
from dbt_why.history.tables import VERSION, VERSION_TABLE, metadata

_versions = Table(VERSION_TABLE, MetaData(), Column("version_num", String(32), primary_key=True))


def prepare(database: Database, create: bool) -> bool:
    """Create or upgrade the schema. Returns False if there is no history and none is to be made."""
    if database.file and database.file != IN_MEMORY and not database.file.exists():
        if not create:
            return False
        with database.plain_errors():
            database.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            database.file.touch(mode=0o600)
    with database.reading() as connection:
        version = _version(connection)
    if version is None and not create:
        return False
    if version != VERSION:
        with database.writing() as connection:
            # Another process may have held the lock first.
            if (version := _version(connection)) is None:
                _create(connection)
            elif version != VERSION:
                _upgrade(connection)
    return True


def _version(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    version: str | None = connection.scalar(select(_versions.c.version_num))
    if version and version > VERSION:
        raise UnusableHistory(f"a newer dbt-why wrote it (schema {version}, and this one has {VERSION}); upgrade")
    return version


def _create(connection: Connection) -> None:
    """Make today's tables, and note their version as Alembic would."""
    metadata.create_all(connection)
    _versions.create(connection, checkfirst=True)
    connection.execute(insert(_versions).values(version_num=VERSION))


def _upgrade(connection: Connection) -> None:
    from alembic import command
    from alembic.config import Config
    from alembic.util import CommandError

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    try:
        command.upgrade(config, VERSION)
    except CommandError as error:
        raise UnusableHistory(f"its schema cannot be upgraded: {error}") from None
