"""Read dbt's output, in any of its formats, as one list of events."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from sys import intern
from typing import Any

import msgspec

from dbt_why.base import limits
from dbt_why.base.text import plain_spaces, strip_colour
from dbt_why.errors import UnusableInput
from dbt_why.runs.log.prefixes import split_clock, unwrap
from dbt_why.runs.run import FileLine

_LOG_LINE = re.compile(
    r"(?:(?:\d{4}-\d\d-\d\d[ T])?(\d\d:\d\d:\d\d)\.\d+Z? |(?=\[\w+ *\] \[(?:Main)?Thread))"
    r"\[(debug|info|warn|error|test) *\](?: \[([^\]]{0,40})\])?: ?"
)
_HEADER = re.compile(r"={20,} ([\d :.TZ+-]{8,40}) \| ([0-9a-f-]{36}) ={20,}")
_NOISE = re.compile(r"<{7} |={7}$|>{7} |\s*+(?:```|~~~)\w*+\s*+$")
_ESCAPED_MESSAGE = re.compile(r"Error[^\\]{0,300}(?:\\r)?\\n {2}")
_WRAPPED_HEADING = re.compile(r"Error in\s{1,9}(?:model|seed|snapshot|test)\s{1,9}\w+\s{1,9}\([^()\s]+\)")
_PIECE = 1 << 20
_LINES_IN_ONE = 2000


@dataclass(slots=True)
class Event:
    """A whole record of a log, or one line of console output, which marks neither levels nor where records end."""

    text: str
    file: str
    line: int | None
    level: str | None = None
    thread: str = ""
    clock: str | None = None
    moment: str | None = None
    invocation: str | None = None
    node: str | None = None
    data: dict[str, Any] | None = None

    @property
    def place(self) -> FileLine:
        return FileLine(self.file, self.line, self.data is not None)


def read_events(source: str | bytes, file: str, first_line: int | None = 1, pasted: bool = False) -> list[Event]:
    events: list[Event] = []
    more: list[str] = []
    in_record = False
    lines = source.count("\n") if isinstance(source, str) else source.count(b"\n")
    _refuse_above(lines, limits.CONSOLE_LINES if pasted else limits.INVOCATION_LINES, "lines", file)
    for index, line in enumerate(_lines(source, pasted)):
        _refuse_above(len(events), limits.INVOCATION_RECORDS, "records", file)
        number = first_line and first_line + index
        moment = None
        if pasted:
            line, moment = _unwrap_pasted(line)
        event = _record(line, file, number)
        if event is None:
            # A log in git can hold conflict markers of its own. In a statement, they are the user's.
            if _NOISE.match(line) and not (in_record and events[-1].text.startswith("On ")):
                continue
            clock, rest = split_clock(line) if pasted or line[2:3] == ":" else (None, line)
            if in_record and not clock:
                more.append(line)
                continue
            event = Event(rest, file, number, clock=clock)
        if more:
            events[-1].text, more = "\n".join([events[-1].text, *more]), []
        event.moment = event.moment or moment
        in_record = event.level is not None and event.data is None
        events += [event] if event.level else _lines_of(event)
    if more:
        events[-1].text = "\n".join([events[-1].text, *more])
    return events


def _refuse_above(count: int, limit: int, noun: str, file: str) -> None:
    if count > limit:
        raise UnusableInput(f"the run in {file or 'the log'} is over the limit of {limit:,} {noun}; pass only its end")


def _lines(source: str | bytes, pasted: bool) -> Iterator[str]:
    """Yield the lines of the source without colour codes."""
    # A piece at a time, because each step of cleaning copies its text.
    start = 0
    while start < len(source):
        end = source.find("\n", start + _PIECE) if isinstance(source, str) else source.find(b"\n", start + _PIECE)
        piece = source[start : end + 1 or len(source)]
        start += len(piece)
        text = piece if isinstance(piece, str) else piece.decode(errors="replace")
        text = strip_colour(text.replace("\r", "" if "\n" in text else "\n"))
        if pasted:
            text = plain_spaces(_WRAPPED_HEADING.sub(_rejoined, text))
        yield from text.removesuffix("\n").split("\n")


def _rejoined(heading: re.Match[str]) -> str:
    """Return a wrapped heading on one line."""
    # The line breaks move to the end, so that later lines keep their numbers.
    return " ".join(heading[0].split()) + "\n" * heading[0].count("\n")


def _record(line: str, file: str, number: int | None) -> Event | None:
    if match := _LOG_LINE.match(line):
        clock = match[1] and intern(match[1])
        return Event(line[match.end() :], file, number, intern(match[2]), intern(match[3] or ""), clock)
    if match := _HEADER.match(line):
        return Event("", file, number, moment=match[1] if "-" in match[1] else None, invocation=match[2])
    return _json_event(_json(line), file, number)


def _json_event(record: dict[str, Any], file: str, number: int | None) -> Event | None:
    # dbt 1.0 to 1.3 keep these fields at the top level.
    info = record["info"] if isinstance(record.get("info"), dict) else record
    if not isinstance(info.get("msg"), str) or "level" not in info:
        return None
    data = record["data"] if isinstance(record.get("data"), dict) else {}
    node_info = data.get("node_info") or record.get("node_info")
    node_info = node_info if isinstance(node_info, dict) else {}
    kept = {"args": data.get("args"), "sql": data.get("sql"), "node_path": node_info.get("node_path")}
    return Event(
        strip_colour(info["msg"]).replace("\r", ""),
        file,
        number,
        level=intern(str(info["level"])),
        thread=str(info.get("thread") or info.get("thread_name") or ""),
        moment=str(info.get("ts") or "") or None,
        invocation=intern(str(info.get("invocation_id") or "")) or None,
        node=str(node_info.get("unique_id") or "") or None,
        data={key: value for key, value in kept.items() if value},
    )


def _unwrap_pasted(line: str) -> tuple[str, str | None]:
    """Return a pasted line as dbt printed it, and the time that its wrapper gave it."""
    # Airflow 3, Docker and cloud log viewers wrap each line in JSON of their own.
    line, moment = unwrap(line)
    if line.startswith(("b'", 'b"')) and line.endswith(line[1]):  # older Airflow operators log bytes
        return line[2:-1].removesuffix("\\n").replace("\\'", "'"), moment
    record = _json(line)
    wrapped = next((record[k] for k in ("event", "log", "textPayload", "message") if k in record), None)
    if not isinstance(wrapped, str) or "info" in record or "unique_id" in record:
        return line, moment
    return unwrap(strip_colour(wrapped).rstrip("\r\n"))[0], str(record.get("timestamp") or record.get("time") or "")


def _lines_of(event: Event) -> list[Event]:
    """Split a line that holds several, as when a message was printed inside a Python repr or a JSON string."""
    text = event.text
    if "\\n" in text and _ESCAPED_MESSAGE.search(text):
        text = text.replace("\\r", "").replace("\\n", "\n")
    if "\n" not in text:
        return [event]
    event.text, *rest = text.split("\n", _LINES_IN_ONE)
    return [event, *(Event(t, event.file, event.line, clock=clock) for clock, t in map(split_clock, rest))]


def _json(line: str) -> dict[str, Any]:
    if not line.startswith('{"'):
        return {}
    try:
        return msgspec.json.decode(line, type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return {}
