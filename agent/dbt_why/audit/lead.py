"""What a check yields."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar, cast

from dbt_why.project.code.source import Spot
from dbt_why.project.warehouse.session import Probe, number
from dbt_why.runs.artifacts.node import Node

Certainty = Literal["certain", "likely", "possible", "cleared"]

T = TypeVar("T")


class _Deferred(Generic[T]):
    """A field that takes a value, or a function that is called when the value is first read."""

    def __init__(self, default: T) -> None:
        self._default = default

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __set__(self, lead: "Lead", value: T | Callable[[], T]) -> None:
        vars(lead)[self._name] = value

    def __get__(self, lead: "Lead | None", owner: type) -> T:
        if lead is None:
            return self._default  # dataclass asks the class for it
        if callable(value := vars(lead)[self._name]):
            value = vars(lead)[self._name] = value()
        return cast("T", value)


@dataclass(eq=False)
class Lead:
    """A finding if it is certain or likely. What is merely possible is no finding until a probe confirms it.

    Most leads are suspicions that are only counted, so a check defers a spot, proof or test that takes work.
    """

    node: Node
    standing: Certainty
    summary: str
    spot: _Deferred[Spot | None] = _Deferred(None)
    proof: _Deferred[str | None] = _Deferred(None)
    """A query that returns one count, named `probed`."""
    counts: str = ""
    """What the count is of."""
    test: _Deferred[str] = _Deferred("")
    fix: str = ""
    """Empty for the playbook's."""
    decisive: bool = True
    """Whether a count of zero clears it. A hidden edge is a fault even on a day when the rows agree."""
    investigate: Callable[["Lead"], Probe] | None = None
    """In place of running the proof alone."""
    harmless: bool = False
    """True of the code, but with no sign that it makes a number wrong. Only `--all` shows it.

    A decisive proof counts harm, so a count above zero ends this.
    """
    habit: str = ""
    """What it shares with leads that come of the same decision. Empty for a likely lead's line."""
    harmless_as_habit: bool = False
    alike: list[str] = field(default_factory=list)
    """The other nodes that it stands for."""
    cause: str = ""
    count: int | None = None

    @property
    def is_finding(self) -> bool:
        return self.standing in ("certain", "likely")

    def work_out(self) -> None:
        """Compute the deferred fields now, so that an exception can be put down to this node."""
        _ = self.spot, self.proof, self.test

    def repeats(self, other: "Lead") -> bool:
        return (self.proof or self.summary) == (other.proof or other.summary)

    def probe(self) -> Probe:
        if self.investigate:
            yield from self.investigate(self)
        elif self.proof:
            self.settle(number((yield [self.proof])[0]))

    def settle(self, count: int, standing: Certainty = "certain") -> None:
        self.count = count
        if count > 0:
            self.standing = standing
            self.harmless = self.harmless and not self.decisive
        elif self.decisive:
            self.standing = "cleared"
