"""Put a hypothesis into words."""

from dataclasses import replace

from sqlglot import exp

from dbt_why.base.text import shorten
from dbt_why.explain.cause.explanation import Explanation
from dbt_why.explain.cause.hypotheses import Hypothesis, kinds
from dbt_why.explain.clues import Clues
from dbt_why.project.changes.edits import Written
from dbt_why.project.code.source import Spot
from dbt_why.project.sql.parse import dialect_of
from dbt_why.report import Root, Suspect
from dbt_why.runs.run import kind_of, name_of

_QUOTED = 60


def with_root(found: Explanation, best: Hypothesis) -> Explanation:
    """The explanation with this root. Its own words stay where they already name the same text."""
    clues, written = found.clues, best.written
    suspect = suspect_of(best, clues)
    root = Root(kind="code", standing="likely", **suspect.model_dump())
    rooted = replace(found, root=root, written=written)
    if found.summary and (found.culprit or clues.id) == written.owner:
        return rooted.blaming(written.owner, found.culprit_spot or written.spot)
    if _is_at(written, clues.spot) and found.culprit in (None, written.owner) and not clues.failed.returned_rows:
        return rooted
    where = ":".join(str(part) for part in (suspect.file, suspect.line) if part) or f"the var {written.name}"
    own_advice = found.fix if not found.culprit and not found.suggestion else None
    return replace(
        rooted,
        summary=f"{suspect.claim}, and {found.summary if found.summary and not found.culprit else clues.symptom}",
        fix=f"correct or undo the change in {where}" + (f"; or {own_advice}" if own_advice else ""),
        suggestion=None,
        replacements=(),
    ).blaming(written.owner, written.spot)


def suspect_of(hypothesis: Hypothesis, clues: Clues) -> Suspect:
    written = hypothesis.written
    node = clues.codebase.node(written.owner)
    file = written.hunk.source.file if written.hunk else node and clues.codebase.path_of(node)
    return placed(Suspect(node=written.owner, file=file or None, claim=claim_of(hypothesis, clues)), written.spot)


def placed(suspect: Suspect, spot: Spot | None) -> Suspect:
    if not spot:
        return suspect
    if not spot.source.first_line:
        return suspect.model_copy(update={"file": spot.file})
    line = shorten(spot.line_text, 1000) or None
    return suspect.model_copy(update={"file": spot.file, "line": spot.line, "source_line": line})


def claim_of(hypothesis: Hypothesis, clues: Clues) -> str:
    """Such as "stg_orders adds the filter status <> 'lost'"."""
    edit, written = hypothesis.edit, hypothesis.written
    difference, names = edit.difference, edit.difference.names or (written.name,)
    does = kinds()[difference.kind].says.format(
        old=_quoted(difference.old, clues),
        new=_quoted(difference.new, clues),
        name=names[0].replace("#", "column "),
        heir=names[-1],
    )
    if written.what == "seed":
        return f"the seed {written.name} {does}"
    if written.owner == edit.node:
        return f"{name_of(edit.node)} {does}"
    changed = f"{_text_name(written, clues)} changed"
    return changed if difference.kind == "text" else f"{changed}, so {name_of(edit.node)} {does}"


def _text_name(written: Written, clues: Clues) -> str:
    if written.what in ("var", "package") or not written.owner:
        return f"the {written.what} {written.name}"
    if kind_of(written.owner) != "macro":
        return written.name
    package = written.owner.split(".")[1]
    if package == clues.codebase.project:
        return f"the macro {written.name}"
    version = clues.codebase.package_version(package)
    return f"the macro {written.name} of the package {package}" + (f" (now {version})" if version else "")


def _quoted(part: exp.Expr | None, clues: Clues) -> str:
    if isinstance(part, exp.Table):
        return part.name
    part = part.transform(lambda each: exp.table_(each.name) if isinstance(each, exp.Table) else each) if part else None
    text = part.sql(dialect_of(clues.codebase.adapter), comments=False, normalize_functions="lower") if part else ""
    return f"`{shorten(text.strip(), _QUOTED)}`"


def _is_at(written: Written, spot: Spot | None) -> bool:
    if spot and written.hunk:
        return written.hunk.covers(spot)
    return spot is not None and str(written.spot) == str(spot)
