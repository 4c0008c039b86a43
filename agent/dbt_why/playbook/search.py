"""Search the playbook by meaning, with Chroma."""

import contextlib
import tempfile
import threading
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from dbt_why.base.progress import working
from dbt_why.playbook.embedder import Embedder, NoEmbeddings
from dbt_why.playbook.entry import Entry
from dbt_why.playbook.load import Playbook

Shelf = Literal["messages", "symptoms"]
_NEIGHBOURS = 300


@dataclass(frozen=True)
class Hit:
    entry: Entry
    similarities: list[float]
    """Of the entry's nearest texts, best first."""

    @property
    def similarity(self) -> float:
        return self.similarities[0]


class Searcher:
    """Searches the playbook by meaning. Nothing is imported, downloaded or built until the first search."""

    def __init__(self, playbook: Playbook, cache_dir: Path, model_folder: Path | None) -> None:
        self._playbook, self._cache_dir, self._model_folder = playbook, cache_dir, model_folder
        self._collections: dict[Shelf, Any] = {}
        self._opening = threading.Lock()

    def search(self, text: str, shelf: Shelf) -> list[Hit]:
        """Entries whose error messages, or whose symptoms in prose, are nearest to the text. Best first."""
        with self._opening:
            if isinstance(embedder := self._embedder, NoEmbeddings):
                raise embedder
            if shelf not in self._collections:
                self._collections[shelf] = self._open(shelf, embedder)
        found = self._collections[shelf].query(
            query_embeddings=[embedder.embed(text)], n_results=_NEIGHBOURS, include=["distances"]
        )
        best: dict[str, list[float]] = {}
        for key, distance in zip(found["ids"][0], found["distances"][0], strict=True):
            best.setdefault(key.partition("/")[0], []).append(1 - distance)
        return [Hit(self._playbook.entries[entry_id], similarities) for entry_id, similarities in best.items()]

    @cached_property
    def _embedder(self) -> Embedder | NoEmbeddings:
        try:
            return Embedder(self._model_folder)
        except NoEmbeddings as error:
            return error

    def _open(self, shelf: Shelf, embedder: Embedder) -> Any:
        """Open the index of a shelf, and build it first if there is none."""
        # Embedded Chroma is unsafe for writers in several processes, so an index is built aside, then only read.
        index = self._cache_dir / f"{shelf}-{self._playbook.digest}-{embedder.version}"
        try:
            if not index.is_dir():
                self._cache_dir.mkdir(parents=True, exist_ok=True)
                with working("indexing the playbook, once"), tempfile.TemporaryDirectory(dir=self._cache_dir) as aside:
                    self._build(shelf, embedder, Path(aside) / "index")
                    with contextlib.suppress(OSError):  # another process was first
                        (Path(aside) / "index").rename(index)
            return _client(index).get_collection(shelf, embedding_function=None)
        except Exception as error:  # Chroma's native code raises many kinds
            raise NoEmbeddings(f"the index {index} cannot be used ({error}); set DBT_WHY_CACHE_DIR") from error

    def _build(self, shelf: Shelf, embedder: Embedder, path: Path) -> None:
        texts = {
            f"{entry.id}/{number}": text
            for entry in self._playbook.entries.values()
            for number, text in enumerate(_texts(entry, shelf))
        }
        with _client(path) as client:
            configuration = {"hnsw": {"space": "cosine", "ef_search": 400}}
            collection = client.create_collection(shelf, embedding_function=None, configuration=configuration)
            collection.add(ids=list(texts), embeddings=[embedder.embed(text) for text in texts.values()])


def _texts(entry: Entry, shelf: Shelf) -> list[str]:
    if shelf == "symptoms":
        return [entry.title, *entry.symptoms]
    examples = [signature.example for signature in entry.signatures]
    return [entry.title, *examples] if entry.group not in ("silent", "topic", "test") else []


def _client(path: Path) -> Any:
    import chromadb
    from chromadb.config import Settings

    # Left to itself, Chroma takes settings from ./.env and the environment, which could point it at a server.
    settings = Settings(
        _env_file=None,  # type: ignore[call-arg]
        anonymized_telemetry=False,
        chroma_api_impl="chromadb.api.rust.RustBindingsAPI",
        chroma_otel_collection_endpoint="",
    )
    return chromadb.PersistentClient(path, settings)
