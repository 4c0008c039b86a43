"""Replies by what was asked and of which model, so that the same evidence is paid for once."""

import contextlib
import hashlib
import json
import os
from pathlib import Path
from typing import Any


class ReplyCache:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._pending: dict[Path, dict[str, Any]] = {}

    def get(self, request: object) -> dict[str, Any] | None:
        with contextlib.suppress(OSError, ValueError):
            if (path := self._path(request)) and isinstance(reply := json.loads(path.read_bytes()), dict):
                return reply
        return None

    def hold(self, request: object, reply: dict[str, Any]) -> None:
        if path := self._path(request):
            self._pending[path] = reply

    def settle(self, keep: bool) -> None:
        """Write the held replies to disk if `keep`, and forget them either way."""
        # Only replies that led to a verified answer are kept, so a bad answer is never served twice.
        with contextlib.suppress(OSError):
            for path, reply in self._pending.items() if keep else ():
                path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                aside = path.with_suffix(f".{os.getpid()}")
                aside.write_text(json.dumps(reply), encoding="utf-8")
                aside.replace(path)
        self._pending.clear()

    def _path(self, request: object) -> Path | None:
        digest = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()
        return self._folder / f"{digest}.json" if self._folder else None
