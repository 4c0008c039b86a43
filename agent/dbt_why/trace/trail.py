"""What following one failure upstream found."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher, get_close_matches

from dbt_why.artifacts.past import Before
from dbt_why.artifacts.run import Run, name_of
from dbt_why.code.source import Spot
from dbt_why.locate.scene import Scene
from dbt_why.playbook.load import Playbook
from dbt_why.report import Confidence
from dbt_why.sql.grain import Grain
from dbt_why.trace.baseline import Baseline


@dataclass(frozen=True)
class Context:
    run: Run
    playbook: Playbook
    grain: Grain
    before: Before
    baseline: Baseline | None

    def is_new(self, spot: Spot | None) -> bool:
        return bool(self.baseline and spot and self.baseline.is_new(spot))

    def changed(self, unique_id: str | None) -> bool:
        return bool(self.baseline and unique_id and self.baseline.changed(unique_id))


@dataclass(eq=False)
class Trail:
    scene: Scene
    culprit: str | None = None
    culprit_spot: Spot | None = None
    subject: str = ""
    """The name that the failure is about, by which the change that bears on it is known."""
    summary: str | None = None
    fix: str | None = None
    suggestion: str | None = None
    edits: list[tuple[Spot, str]] = field(default_factory=list)
    unbuilt: list[str] = field(default_factory=list)
    """Nodes that have to be built first, though nothing is wrong with their code."""

    @property
    def name(self) -> str:
        return self.scene.failure.outcome.name or "dbt"

    @property
    def reader(self) -> str:
        """The name of the node or macro whose text failed."""
        owner = self.scene.spot.source.owner if self.scene.spot else None
        if not owner or owner.startswith("operation."):
            return self.name
        return f"the macro {name_of(owner)}" if owner.startswith("macro.") else name_of(owner)

    def blame(self, unique_id: str | None, spot: Spot | None = None) -> None:
        self.culprit, self.culprit_spot = None if unique_id == self.scene.id else unique_id, spot

    def recast(self, context: Context, cause: str, confidence: Confidence) -> None:
        entry = context.playbook.entries[cause]
        self.scene.cause = replace(self.scene.cause, entry=entry, signature=None, confidence=confidence)

    def suggest(self, wrong: str, names: Iterable[str], spot: Spot | None) -> str | None:
        """Offer the nearest name. Patch it only where one name alone is a slip of the keys away."""
        by_lower = {name.lower(): name for name in names if name != wrong}
        near = get_close_matches(wrong.lower(), by_lower, n=3, cutoff=0.75)
        near += [name for name in by_lower if sorted(name) == sorted(wrong.lower()) and name not in near]
        if not near:
            return None
        slips = sorted((distance, name) for name in near if (distance := _slips(wrong.lower(), name)) <= 2)
        self.suggestion = name = by_lower[slips[0][1] if slips else near[0]]
        clear = len(slips) == 1 or (len(slips) > 1 and slips[0][0] < slips[1][0])
        if clear and spot and (words := spot.source.part(spot.start, spot.end).words(wrong)):
            self.edits.append((words[-1], name.upper() if words[-1].text.isupper() and name.islower() else name))
        return name


def _slips(one: str, other: str) -> int:
    opcodes = SequenceMatcher(None, one, other).get_opcodes()
    return sum(max(i2 - i1, j2 - j1) for op, i1, i2, j1, j2 in opcodes if op != "equal")
