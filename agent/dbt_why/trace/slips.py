"""Slips that a file shows at a glance, and that the error message never names."""

import re

from sqlglot import exp

from dbt_why.artifacts.run import name_of
from dbt_why.code import jinja
from dbt_why.code.source import Source
from dbt_why.trace.trail import Context, Trail

_CONFLICT = re.compile(r"^(<{7})(?: .*)?\n(?:.*\n){0,2000}?={7}$", re.MULTILINE)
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
    for call in jinja.calls(scene.own):
        now, then = scene.codebase.macro(call.name), baseline.then.macro(call.name)
        needed, before = _parameters(now, with_default=False), _parameters(then, with_default=True)
        new = [name for name in needed[len(before) :] if name not in before] if then else []
        if not new or not now or not now.owner or trail.culprit not in (None, now.owner):
            continue
        if scene.spot and scene.spot.source.owner != now.owner and scene.spot.line != call.spot.line:
            continue
        if not scene.spot:
            trail.recast(context, "macro-error", "likely")
            scene.spot, scene.suspects = call.spot, []
        trail.blame(now.owner)
        trail.subject = new[0]
        trail.summary = f"the macro {name_of(now.owner)} now takes {new[0]}, and {trail.name} calls it without"
        trail.fix = f"pass {new[0]} in each call, or give it a default in the macro"
        return True
    return False


def _parameters(macro: Source | None, with_default: bool) -> list[str]:
    opening = next((piece for piece in jinja.pieces(macro) if piece.name == "macro"), None) if macro else None
    tokens = opening.tokens if opening else []
    after = (",", ")", "=") if with_default else (",", ")")
    return [
        token.value
        for left, token, right in zip(tokens, tokens[1:], tokens[2:], strict=False)
        if token.kind == "name" and left.value in ("(", ",") and right.value in after
    ]
