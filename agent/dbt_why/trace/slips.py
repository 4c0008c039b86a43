"""Slips that a file shows at a glance, and that the error message never names."""

import re

from sqlglot import exp

from dbt_why.artifacts.run import name_of
from dbt_why.code import jinja
from dbt_why.code.source import Source
from dbt_why.trace.trail import Context, Trail

_CONFLICT = re.compile(r"^(<{7})(?: .*)?\n(?:.*\n){0,2000}?={7}$", re.MULTILINE)
_COMMENTS = (("{#", "#}"), ("/*", "*/"))
_SYNTAX = ("sql-syntax", "jinja-syntax", "yaml-syntax", "python-model-error", "seed-load")
_RENDERED_IN_COMMENTS = ("missing-ref", "missing-var", "undefined-macro")
_BARE_VAR = re.compile(r"""\{\{-?\s*((?:env_)?var)\(\s*['"]([\w.-]+)['"][^{}|]*\}\}""")
_DELIMITERS = {";": "semicolons", "\t": "tabs", "|": "bars"}


def explain_slip(trail: Trail, context: Context) -> None:
    for slip in (_merge_conflict, _jinja_in_a_comment, _unquoted_var, _double_quotes, _other_delimiter, _new_parameter):
        if slip(trail, context):
            trail.suggestion, trail.edits = None, []
            return


def _merge_conflict(trail: Trail, _: Context) -> bool:
    scene = trail.scene
    source = scene.spot.source if scene.spot else scene.codebase.file(scene.file) or scene.own
    if scene.cause.entry.id not in _SYNTAX or not source or not (marker := _CONFLICT.search(source.text)):
        return False
    above = source.text[: marker.start()]
    if any(
        above.rfind(opening) > above.rfind(closing) for opening, closing in _COMMENTS if source.file.endswith(".sql")
    ):
        return False
    scene.spot = source.spot(*marker.span(1))
    trail.summary = f"{source.file} still holds a merge conflict"
    trail.fix = "keep one side of the conflict, and delete the lines of <<<<<<<, ======= and >>>>>>>"
    return True


def _jinja_in_a_comment(trail: Trail, _: Context) -> bool:
    spot = trail.scene.spot
    if trail.scene.cause.entry.id not in _RENDERED_IN_COMMENTS or not spot or not spot.file.endswith(".sql"):
        return False
    if not spot.line_text.lstrip().startswith("--") or "depends_on" in spot.line_text:
        return False
    if len(spot.source.words(spot.text)) > 1:  # the live code may need the name too
        return False
    trail.fix = "dbt renders Jinja in a SQL comment too: delete the comment, or write it as {# … #}"
    return True


def _unquoted_var(trail: Trail, _: Context) -> bool:
    scene = trail.scene
    spot = scene.spot if scene.cause.entry.id == "missing-column" else None
    calls = _BARE_VAR.finditer(spot.line_text) if spot else ()
    call = next((call for call in calls if spot and call.start() < spot.column <= call.end()), None)
    if not call or not trail.subject or trail.culprit:
        return False
    trail.summary = f"{call[1]} {call[2]} renders as {trail.subject}, which {trail.reader} reads as a column"
    trail.fix = f"correct the value of {call[2]}, or put the call in single quotes if it is meant as text"
    return True


def _double_quotes(trail: Trail, _: Context) -> bool:
    part = trail.scene.part
    if trail.scene.cause.entry.id != "missing-column" or trail.culprit or trail.suggestion:
        return False
    if not isinstance(part, exp.Column) or part.table or not part.this.args.get("quoted"):
        return False
    compared = isinstance(part.parent, exp.EQ | exp.NEQ | exp.Like | exp.ILike) and part.arg_key == "expression"
    if not (compared or (isinstance(part.parent, exp.In) and part.arg_key == "expressions")):
        return False
    trail.summary = f'{trail.reader} has "{part.name}" in double quotes, which name a column, and there is none'
    trail.fix = f"if it is meant as text, write '{part.name}'"
    return True


def _other_delimiter(trail: Trail, _: Context) -> bool:
    """As a spreadsheet saves a CSV where the decimal sign is a comma."""
    scene = trail.scene
    header = scene.own.text.partition("\n")[0] if scene.own and scene.cause.entry.id == "seed-load" else ""
    expected = str((scene.node and scene.node.setting("delimiter")) or ",")
    found = next((sign for sign in _DELIMITERS if sign in header), None)
    if not scene.own or not scene.node or not found or expected in header:
        return False
    scene.spot = scene.own.line(1)
    trail.summary = f"the seed {trail.name} is separated by {_DELIMITERS[found]}, and dbt expects {expected!r}"
    trail.fix = f"save it with {expected!r} between the columns, or set the seed's delimiter config to {found!r}"
    return True


def _new_parameter(trail: Trail, context: Context) -> bool:
    """Jinja renders an argument that a call leaves out as nothing, so the fault shows only in the warehouse."""
    scene, baseline = trail.scene, context.baseline
    if not baseline or not scene.own or scene.cause.entry.group not in ("sql", "data") or context.changed(scene.id):
        return False
    for piece, call in ((p, call) for p in jinja.pieces(scene.own) for call in jinja.calls_in(scene.own, p)):
        now, then = scene.codebase.macro(call.name), baseline.then.macro(call.name)
        if not now or not then or not now.owner or trail.culprit not in (None, now.owner):
            continue
        given = jinja.arguments([token for token in piece.tokens if token.start >= call.spot.end])
        known = {tokens[0].value for tokens in _parameters(then)}
        new = next((name for name in _left_out(now, given) if name not in known and _only_printed(now, name)), None)
        if not new or (scene.spot and scene.spot.source.owner != now.owner and scene.spot.line != call.spot.line):
            continue
        if not scene.spot:
            trail.recast(context, "macro-error", "likely")
            scene.spot, scene.suspects = call.spot, []
        scene.cause.confidence = "likely"
        trail.blame(now.owner)
        trail.subject = new
        trail.summary = f"the macro {name_of(now.owner)} now takes {new}, and {trail.name} calls it without"
        trail.fix = f"pass {new} in each call, or give it a default in the macro"
        return True
    return False


def _parameters(macro: Source) -> list[list[jinja.Token]]:
    return jinja.arguments(next((piece.tokens for piece in jinja.pieces(macro) if piece.name == "macro"), []))


def _left_out(macro: Source, given: list[list[jinja.Token]]) -> list[str]:
    """The parameters with no default that a call does not fill."""
    named = {tokens[0].value for tokens in given if len(tokens) > 2 and tokens[1].value == "="}
    rest = _parameters(macro)[len(given) - len(named) :]
    return [tokens[0].value for tokens in rest if len(tokens) == 1 and tokens[0].value not in named]


def _only_printed(macro: Source, name: str) -> bool:
    """No `if` or filter makes up for its absence."""
    uses = [p for p in jinja.pieces(macro) if p.name != "macro" and any(token.value == name for token in p.tokens)]
    return bool(uses) and all(piece.kind == "output" and len(piece.tokens) == 1 for piece in uses)
