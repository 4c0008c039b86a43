"""Open the history. SQLAlchemy is imported only where there may be one."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_data_path

from dbt_why.base.settings import Settings
from dbt_why.history.errors import UnusableHistory

if TYPE_CHECKING:
    from dbt_why.history.store import History

_LONGEST_DAYS = 36_500


def default_file() -> Path:
    return user_data_path("dbt-why") / "history.sqlite"


@contextmanager
def open_history(settings: Settings, create: bool, notes: list[str]) -> Iterator["History | None"]:
    """Yield the history, or None if it is off, absent or unusable. With `create` it is also made and pruned."""
    named = (settings.history or "").strip()
    history = None
    with ExitStack() as stack:
        try:
            if named.lower() != "off" and (named or create or _may_exist(default_file())):
                history = stack.enter_context(_opened(named or default_file(), create, notes))
            if history and create:
                prune(history, settings)
        except UnusableHistory as reason:
            notes.append(f"the history was not {'pruned' if history else 'used'}: {reason}")
        yield history


def prune(history: "History", settings: Settings) -> None:
    history.prune(datetime.now(UTC) - timedelta(days=min(settings.history_days, _LONGEST_DAYS)))


@contextmanager
def scratch_history() -> Iterator["History"]:
    """Yield an empty history that lasts for the block."""
    # It is in memory, since a full disk is one reason to need it.
    from dbt_why.history.database import IN_MEMORY

    with _opened(IN_MEMORY, True, []) as history:
        assert history
        yield history


@contextmanager
def kept_or_scratch(settings: Settings, notes: list[str]) -> Iterator["History"]:
    """Yield the user's history, or a scratch one if there is none."""
    with ExitStack() as stack:
        yield stack.enter_context(open_history(settings, True, notes)) or stack.enter_context(scratch_history())


def _may_exist(path: Path) -> bool:
    try:
        return path.exists()
    except OSError as error:
        raise UnusableHistory(f"{path}: {error.strerror}") from None


@contextmanager
def _opened(place: str | Path, create: bool, notes: list[str]) -> Iterator["History | None"]:
    from dbt_why.history.database import Database
    from dbt_why.history.schema import prepare
    from dbt_why.history.store import History

    database = Database(place)
    try:
        with database.plain_errors():
            exists = prepare(database, create)
        yield History(database, notes) if exists else None
    finally:
        database.close()
