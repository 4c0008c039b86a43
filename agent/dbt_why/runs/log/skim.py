"""Find the few records of a large invocation that a diagnosis needs, without parsing the others.

Nearly all of a large log tells of nodes that passed or were skipped, and the results say that much of them already.
"""

import re
from collections.abc import Iterator

Span = tuple[int, int]

_BEGAN = re.compile(rb"Began running node ([^\s\"]+).*")
_MAX_THREADS = 256
_TEXT_START = rb"(?:\x1b\[0m)?\d\d:\d\d:\d\d\.\d+ \[\w+ *\] "
_TEXT = re.compile(_TEXT_START + rb"(\[[^\]\n]{1,40}\]:)"), re.compile(rb"\n(?=" + _TEXT_START + rb")")
_JSON = re.compile(rb'\{[^\n]*?("thread": "[^"\n]{1,80}")'), re.compile(rb"\n")


class Skimmer:
    def __init__(self, data: bytes) -> None:
        self._data = data
        is_json = data.startswith(b"{")
        self._head, self._boundary = _JSON if is_json else _TEXT
        self._main = b'"thread": "MainThread"' if is_json else b"[MainThread]:"

    def frame(self) -> list[Span] | None:
        """Return the spans before the first node and after the last, or None where the log marks no nodes."""
        first, last = self._data.find(b"Began running node "), self._data.rfind(b"Finished running node ")
        opening, closing = (self._record_at(first), self._record_at(last)) if 0 <= first < last else (None, None)
        return [(0, opening.start()), (self._end_of(last), len(self._data))] if opening and closing else None

    def without(self, settled: set[bytes], frame: list[Span]) -> list[Span]:
        """Return the frame, the main thread's records, and those of every node that is not settled."""
        start, end = frame[0][1], frame[1][0]
        spans = [*frame, *self._records(self._main, start, end)]
        threads = set()
        for began in _BEGAN.finditer(self._data, start, end):
            if began[1] not in settled and (record := self._record_at(began.start())):
                threads.add(record[1])
                if len(threads) > _MAX_THREADS:  # each thread costs a search to the end
                    return [(0, len(self._data))]
                spans += self._until_the_next_node(record, end)
        return _joined(spans)

    def _until_the_next_node(self, began: re.Match[bytes], end: int) -> Iterator[Span]:
        """Yield a thread's records from where a node begins to where its next node does."""
        # Not only until `Finished`: a microbatch model's own records follow those of its batches.
        for span in self._records(began[1], began.start(), end):
            if span[0] > began.start() and _BEGAN.search(self._data, *span):
                return
            yield span

    def _records(self, thread: bytes, start: int, end: int) -> Iterator[Span]:
        while (found := self._data.find(thread, start, end)) >= 0:
            record, start = self._record_at(found), self._end_of(found)
            if record and record[1] == thread:
                yield record.start(), start

    def _record_at(self, position: int) -> re.Match[bytes] | None:
        """Return the head of the record whose first line holds this position. Its group is the thread."""
        return self._head.match(self._data, self._data.rfind(b"\n", 0, position) + 1)

    def _end_of(self, position: int) -> int:
        boundary = self._boundary.search(self._data, position)
        return boundary.end() if boundary else len(self._data)


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined
