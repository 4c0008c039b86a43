"""A mapping whose values are fetched on use: a stored project can have 30,000 nodes, and few are ever needed."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cache
from typing import TypeVar

V = TypeVar("V")


class Lazy(Mapping[str, V]):
    def __init__(self, keys: Collection[str], fetch: Callable[[str], V]) -> None:
        self._keys, self._fetch = keys, cache(fetch)

    def __getitem__(self, key: str) -> V:
        if key not in self._keys:
            raise KeyError(key)
        return self._fetch(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)
