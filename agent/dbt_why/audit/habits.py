"""What a team did in many nodes is one decision, and so at most one finding."""

from dbt_why.audit.lead import Lead

_HABIT = 3


def excuse(leads: list[Lead]) -> None:
    """Mark as harmless the leads that are a fault as a slip, but not as a habit."""
    for habit in _habits(leads):
        for lead in habit:
            lead.harmless = lead.harmless or lead.harmless_as_habit


def folded(leads: list[Lead]) -> list[Lead]:
    """The leads, with one for each habit. That one names the other nodes."""
    left_out: set[Lead] = set()
    for first, *others in _habits(leads):
        first.alike = sorted({other.node.unique_id for other in others} - {first.node.unique_id})
        left_out.update(others)
    return [lead for lead in leads if lead not in left_out]


def _habits(leads: list[Lead]) -> list[list[Lead]]:
    """The groups of unproved leads that several nodes share, each in the order of the nodes' ids."""
    groups: dict[tuple[str, str], list[Lead]] = {}
    for lead in sorted(leads, key=lambda lead: lead.node.unique_id):
        if lead.is_finding and not lead.count and (shared := lead.habit or _likely_line(lead)):
            groups.setdefault((lead.cause, shared), []).append(lead)
    return [group for group in groups.values() if len({lead.node.unique_id for lead in group}) >= _HABIT]


def _likely_line(lead: Lead) -> str:
    spot = lead.spot if lead.standing == "likely" else None
    return "".join(spot.line_text.lower().split()) if spot and spot.source.first_line > 0 else ""
