"""Sentence embeddings from a small ONNX model, downloaded once or read from a folder."""

import contextlib
import logging
import sys
import threading
from pathlib import Path
from typing import Any

from dbt_why.base.privacy import silence_dependencies

MODEL = "Xenova/all-MiniLM-L6-v2"
_FILES = ("tokenizer.json", "onnx/model_quantized.onnx")
_REACH_SECONDS = 3
_MAX_TOKENS = 128


class NoEmbeddings(Exception):
    """Search by meaning is not available. The message says why."""


class Embedder:
    def __init__(self, folder: Path | None) -> None:
        silence_dependencies()
        tokenizer_file, model_file = _from_folder(folder) if folder else _from_hub()
        import onnxruntime
        import tokenizers

        # Left to itself, each of the runtime's threads keeps a core busy while it waits for the next text.
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer_file))
            self._session = onnxruntime.InferenceSession(str(model_file), options, providers=["CPUExecutionProvider"])
        except Exception as error:  # both libraries raise bare exceptions from native code
            raise NoEmbeddings(f"the embedding model in {tokenizer_file.parent} does not load ({error})") from error
        tokenizer.truncation = tokenizers.Truncation(_MAX_TOKENS)
        tokenizer.padding = None
        self._tokenizer = tokenizer.compile()
        self.version = str(model_file.stat().st_size)

    def embed(self, text: str) -> Any:
        """Return the vector of a text."""
        # One text at a time: a quantised model's output shifts with the rest of its batch.
        import numpy as np

        ids = np.array([self._tokenizer.encode(text[:2000]).ids], dtype=np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        inputs = {item.name: feed[item.name] for item in self._session.get_inputs()}
        vector = self._session.run(None, inputs)[0][0].mean(axis=0)
        return vector / np.linalg.norm(vector)


def _from_folder(folder: Path) -> list[Path]:
    paths = [folder / name for name in _FILES]
    if missing := [str(path) for path in paths if not path.is_file()]:
        raise NoEmbeddings(f"the embedding model lacks {missing[0]}")
    return paths


def _from_hub() -> list[Path]:
    from huggingface_hub.constants import HF_HUB_CACHE

    # The cache's layout is documented, and the hub's own look-up takes 0.1 s to import its HTTP client.
    for snapshot in Path(HF_HUB_CACHE, f"models--{MODEL.replace('/', '--')}", "snapshots").glob("*"):
        with contextlib.suppress(NoEmbeddings):
            return _from_folder(snapshot)
    return _downloaded()


def _downloaded() -> list[Path]:
    import huggingface_hub as hub
    from huggingface_hub.utils.tqdm import disable_progress_bars

    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    if not sys.stderr.isatty():
        disable_progress_bars()
    try:
        _check_reach()
        return [Path(hub.hf_hub_download(MODEL, name, token=False)) for name in _FILES]
    except Exception as error:  # the hub's client raises its HTTP library's errors as well as its own
        raise NoEmbeddings(
            f"the embedding model could not be downloaded ({type(error).__name__}); "
            "set DBT_WHY_EMBEDDING_MODEL to a folder that holds it"
        ) from error


def _check_reach() -> None:
    """Raise if the model's host does not answer in time."""
    # In a thread, because no HTTP timeout covers a name look-up that hangs, or the client's own retries.
    import huggingface_hub as hub

    outcome: list[Exception | None] = []

    def ask() -> None:
        try:
            hub.get_hf_file_metadata(hub.hf_hub_url(MODEL, _FILES[0]), token=False, timeout=_REACH_SECONDS)
            outcome.append(None)
        except Exception as error:
            outcome.append(error)

    thread = threading.Thread(target=ask, daemon=True)
    thread.start()
    thread.join(_REACH_SECONDS)
    if error := outcome[0] if outcome else TimeoutError():
        raise error
