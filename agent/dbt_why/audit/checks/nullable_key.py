"""unique, accepted_values and relationships pass on nulls, and no not_null test stands beside them."""

import re
from collections.abc import Iterator
from functools import partial

from sqlglot import exp

from dbt_why.audit import nulls, snippets
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject, tested_column
from dbt_why.runs.artifacts.node import Node

_BLIND = ("unique", "relationships", "accepted_values")
_CONCATENATED = ("glued", "spread")
_ONLY_SOMETIMES = re.compile(r"(?<!not )\bnull|\boptional|\brequired (?:for|when|if|only)\b", re.IGNORECASE)
_REQUIRED = re.compile(
    r"(?<!not )\b(?:required|mandatory|never (?:null|empty)|always (?:set|present|filled))", re.IGNORECASE
)
_OPTIONAL = re.compile(
    r"optional|null|\bempty\b|\bblank\b|missing|absent|unset|if any|\buntil\b|\bunless\b|not (?:every|all|always|yet)"
    r"|\b(?:only|where|when|if|once)\b|\bno\b|\bwithout\b|\bnone\b|\bmay\b",
    re.IGNORECASE,
)


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    if node.materialized == "ephemeral":
        return
    tests = project.tests(node.unique_id)
    blind = _blind_tests(tests)
    # A not_null test with a filter, or one that only warns, shows that nulls were thought about.
    considered = {tested_column(test) for test in tests if "not_null" in (test.test_name or "")}
    risks = {column: nulls.risk(project, node, column) for column in blind if column.isidentifier()}
    unique = [column for column, test in blind.items() if test.test_name == "unique"]
    has_sound_key = any(risks.get(column) == "none" for column in unique)
    for column, risk in risks.items():
        is_key = column in unique and not has_sound_key
        required = _is_required(project.description(node, column))
        optional = _is_optional(project, node, column) or (column in unique and not is_key)
        if risk == "none" or column in considered or (optional and not required):
            continue
        lead = _lead(project, node, column, blind[column], risk, likely=(is_key or required) and risk != "hidden")
        # Whoever writes an outer join or a nullif expects nulls. A concatenation makes them by accident.
        by_accident = risk == "spread" or (risk == "glued" and not _looks_for_nulls(project, node))
        is_a_fault = by_accident or (required and risk == "built")
        lead.harmless = not is_a_fault or (not required and _tolerates_failures(blind[column]))
        yield lead


def _tolerates_failures(test: Node) -> bool:
    """Whether the test passes with some bad rows, so that the team does not count on a perfect key."""
    return any(re.search("[1-9]", str(test.setting(limit) or "")) for limit in ("warn_if", "error_if"))


def _looks_for_nulls(project: AuditedProject, node: Node) -> bool:
    """Whether the model tests for nulls or falls back from column to column, so that its author has seen to them."""
    model = project.model(node)
    parts = project.own_parts(model, exp.Is, exp.Coalesce) if model else ()
    return any(isinstance(part, exp.Is) or any(e.find(exp.Column) for e in part.expressions) for part in parts)


def _is_required(description: str) -> bool:
    """Whether the description says that the column always has a value, and nowhere takes that back."""
    rest = re.sub(r"never (?:be )?null", "", description, flags=re.IGNORECASE)
    return bool(_REQUIRED.search(description)) and not _ONLY_SOMETIMES.search(rest)


def _blind_tests(tests: list[Node]) -> dict[str, Node]:
    """For each column, one test that passes on nulls. The earlier kind in `_BLIND` wins."""
    return {tested_column(test): test for name in reversed(_BLIND) for test in tests if test.test_name == name}


def _lead(project: AuditedProject, node: Node, column: str, test: Node, risk: nulls.Risk, likely: bool) -> Lead:
    return Lead(
        node,
        "likely" if likely else "possible",
        f"{node.name}.{column} can be null, and its {test.test_name} test passes on nulls",
        partial(project.yaml_spot, node, column, test.test_name or ""),
        project.write.count(project.write.relation(node), f"{project.write.column(column)} is null"),
        f"rows with no {column}",
        snippets.column_tests(node, column, "not_null"),
        f"build {column} so that it is never null, with coalesce on each part, and add not_null"
        if risk in ("built", *_CONCATENATED)
        else "",
    )


def _is_optional(project: AuditedProject, node: Node, column: str) -> bool:
    """Whether the column's description, or a sentence about it in the model's, says that it may be empty."""
    words = [word for word in column.split("_") if word not in ("id", "key", "code")]
    sentences = re.split(r"[.;]\s", node.description or "")
    about = [
        s for s in sentences if "row per" not in s.lower() and words and all(word[:5] in s.lower() for word in words)
    ]
    return bool(_OPTIONAL.search(" ".join([project.description(node, column), *about])))
