"""A stretch of a user's file, and a place in it."""

import re
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Source:
    file: str
    text: str
    """The file, or as much of it as is known."""
    start: int = 0
    end: int | None = None
    first_line: int = 1
    """Zero where it is not known, as for a macro whose file is absent. Such a place is reported without its line."""
    owner: str | None = None
    """The unique id of the node or macro that this text defines."""
    outdated: bool = False
    """The file has changed since this text ran."""
    recorded_only: bool = False
    """The text comes from a manifest, and is not what the file holds, or there is no file."""

    @property
    def body(self) -> str:
        return self.text[self.start : self.end]

    @property
    def whole(self) -> "Spot":
        return self.spot(self.start, len(self.text) if self.end is None else self.end)

    def part(self, start: int, end: int) -> "Source":
        return replace(self, start=start, end=end)

    def spot(self, start: int, end: int) -> "Spot":
        return Spot(self, start, end)

    def words(self, word: str) -> list["Spot"]:
        """Each place where the word stands whole, in any case."""
        pattern = re.compile(rf"(?<!\w){re.escape(word)}(?!\w)", re.IGNORECASE)
        found = pattern.finditer(self.text, self.start, len(self.text) if self.end is None else self.end)
        return [self.spot(*match.span()) for match in found] if word else []

    def lines(self) -> list["Spot"]:
        """Each line of the whole text, without the space around it."""
        return [self.spot(*match.span(1)) for match in re.finditer(r"^[ \t]*(.*\S|)", self.text, re.MULTILINE)]

    def line(self, number: int) -> "Spot | None":
        lines = self.lines()
        return lines[number - self.first_line] if 0 <= number - self.first_line < len(lines) else None


@dataclass(frozen=True)
class Spot:
    source: Source
    start: int
    end: int
    called_from: "Spot | None" = None
    """For a place in a macro, the call in the node's own file."""

    @property
    def file(self) -> str:
        return self.source.file

    @property
    def line(self) -> int:
        return self.source.first_line + self.source.text.count("\n", 0, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line_text(self) -> str:
        text = self.source.text
        end = text.find("\n", self.start)
        return text[self.start - self.column + 1 : end if end >= 0 else None]

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


def only(spots: list[Spot]) -> Spot | None:
    """The place, if all of these stand on one line."""
    return spots[0] if len({(spot.file, spot.line) for spot in spots}) == 1 else None
