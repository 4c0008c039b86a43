"""Whether a failure is new, recurring, flaky or fixed."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from math import inf
from typing import Literal

from sqlalchemy import Connection, Row, exists, func, select

from dbt_why.history.queries import of_node, piece
from dbt_why.history.snapshot import difference
from dbt_why.history.tables import failures, results, runs
from dbt_why.report import Trend

UNAIDED = "a later run, with no change of code"
_SETTLED_STREAK = 3
"""After this many failures in a row it is recurring, however it behaved before."""


@dataclass(frozen=True)
class Sighting:
    """One failure in one run."""

    run: str
    at: float
    nodes: list[str]
    transient: bool


@dataclass
class Timeline:
    connection: Connection
    job: str
    fingerprint: str
    unstored: Sighting | None = None
    """The run being explained, which counts whether or not it is ever recorded."""

    def trend(self) -> Trend | None:
        last = self._failure(before=inf)
        if not last:
            return None
        node = last.nodes[0]
        good = self._pass(node, before=last.at)
        earlier = self._failure(before=good.at) if good else None
        since, count = self._failures_after(good.at if good else -inf)
        fixed_at = self._fixed_at(last)
        fix = self._fix(last) if fixed_at else self._fix(earlier) if earlier else None
        state: Literal["new", "recurring", "flaky", "fixed"] = "recurring" if count > 1 else "new"
        if fixed_at:
            state = "fixed"
        elif earlier and count < _SETTLED_STREAK and (fix == UNAIDED or (fix is None and last.transient)):
            state, (since, count) = "flaky", self._failures_after(-inf)
        return Trend(
            state=state,
            since=datetime.fromtimestamp(since, UTC),
            failures=count,
            runs=max(self._runs_from(node, since), count),
            fixed_at=datetime.fromtimestamp(fixed_at, UTC) if fixed_at else None,
            last_fix=fix,
        )

    def _failure(self, before: float) -> Sighting | None:
        """The latest."""
        query = select(failures.c.run, failures.c.at, failures.c.nodes, failures.c.transient).where(
            failures.c.job == self.job, failures.c.fingerprint == self.fingerprint, failures.c.at < before
        )
        found = [Sighting(*row) for row in self.connection.execute(query.order_by(failures.c.at.desc()).limit(1))]
        found += [self.unstored] if self.unstored and self.unstored.at < before else []
        return max(found, key=lambda sighting: sighting.at, default=None)

    def _failures_after(self, moment: float) -> tuple[float, int]:
        """The first one's time, and how many."""
        query = select(func.min(failures.c.at), func.count()).where(
            failures.c.job == self.job, failures.c.fingerprint == self.fingerprint, failures.c.at > moment
        )
        first, count = self.connection.execute(query).one()
        if self.unstored and self.unstored.at > moment:
            return min(first or inf, self.unstored.at), count + 1
        return first, count

    def _pass(self, node: str, after: float = -inf, before: float = inf) -> Row[str, float] | None:
        """The nearest to the bound that is given. A run can get nodes to pass and still end in this failure."""
        again = exists().where(failures.c.run == results.c.run, failures.c.fingerprint == self.fingerprint)
        query = select(results.c.run, results.c.at).where(
            of_node(self.job, node, passed=True), results.c.at > after, results.c.at < before, ~again
        )
        order = results.c.at.asc() if before == inf else results.c.at.desc()
        return self.connection.execute(query.order_by(order).limit(1)).first()

    def _fixed_at(self, sighting: Sighting) -> float | None:
        times = []
        for node in sighting.nodes:
            if not (passed := self._pass(node, after=sighting.at)):
                return None
            times.append(float(passed.at))
        return max(times)

    def _fix(self, sighting: Sighting) -> str | None:
        """None where the code of either run is not known."""
        passed = self._pass(sighting.nodes[0], after=sighting.at)
        keys = (sighting.run, passed.run if passed else None)
        before, after = (self.connection.scalar(select(runs.c.code).where(runs.c.key == key)) for key in keys)
        if not before or not after:
            return None
        if before == after:
            return UNAIDED
        fetch = partial(piece, self.connection)
        return difference(fetch(before), fetch(after), fetch, sighting.nodes[0]) or UNAIDED

    def _runs_from(self, node: str, moment: float) -> int:
        query = select(func.count()).select_from(results).where(of_node(self.job, node), results.c.at >= moment)
        return (self.connection.scalar(query) or 0) + bool(self.unstored and self.unstored.at >= moment)
