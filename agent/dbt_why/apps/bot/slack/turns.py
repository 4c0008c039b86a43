"""One sender at a time posts an incident's message. Its turn lapses by itself if it is killed."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from dbt_why.apps.bot.queue import LEASE_SECONDS
from dbt_why.apps.bot.slack.records import Incident
from dbt_why.history.errors import UnusableHistory
from dbt_why.history.memory import Memory

_POLL_SECONDS = 0.25


@contextmanager
def turn_to_post(memory: Memory, key: str) -> Iterator[Incident | None]:
    """Wait for the turn to post, and yield the incident as it was before; None if it has a message or has ended."""
    if not (incident := _wait_for_turn(memory, key)):
        yield None
        return
    done = threading.Event()
    renewer = threading.Thread(target=_renew, args=(memory, key, done), daemon=True)
    renewer.start()
    try:
        yield incident
    finally:
        done.set()
        renewer.join()
        _hold(memory, key, until=time.time())


def _wait_for_turn(memory: Memory, key: str) -> Incident | None:
    taken: Incident | None = None

    def take(old: Incident | None) -> Incident | None:
        nonlocal taken
        if not old or old.ts or old.held_until > time.time():
            return old
        taken = old
        return old.model_copy(update={"held_until": time.time() + LEASE_SECONDS})

    while (incident := memory.change(Incident, key, take)) and not incident.ts:
        if taken:
            return taken
        time.sleep(_POLL_SECONDS)
    return None


def _renew(memory: Memory, key: str, done: threading.Event) -> None:
    while not done.wait(LEASE_SECONDS / 4):
        with suppress(UnusableHistory):  # the next renewal is still in time
            _hold(memory, key, until=time.time() + LEASE_SECONDS)


def _hold(memory: Memory, key: str, until: float) -> None:
    memory.change(Incident, key, lambda old: old and old.model_copy(update={"held_until": until}))
