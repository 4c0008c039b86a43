"""The Jinja that had a hand in printing a place in a template: the macros that it calls and the vars that it reads."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from dbt_why.project.code import jinja, yaml_places
from dbt_why.project.code.codebase import Codebase
from dbt_why.project.code.source import Source, Spot
from dbt_why.runs.run import name_of


@dataclass
class Printers:
    macros: set[str] = field(default_factory=set)
    """Unique ids, with all that those macros call."""
    vars: set[str] = field(default_factory=set)
    only_incremental: bool = False
    """Printed only once the model's table exists, so a first build differs from the next with no edit."""


def printers_of(codebase: Codebase, unique_id: str, spots: list[Spot]) -> Printers:
    """`spots` lie in the text of the node `unique_id`, or in macros that it calls."""
    found = Printers()
    places = [_in_whole_text(codebase, place) for spot in spots for place in (spot, spot.called_from) if place]
    calls = [call for place in places for piece in _pieces(place) for call in jinja.calls_in(place.source, piece)]
    names = {call.name.rpartition(".")[2] for call in calls}
    found.only_incremental = "is_incremental" in names
    called = [macro for macro in codebase.macros_called(unique_id) if name_of(macro) in names]
    found.macros = {*called, *(inner for macro in called for inner in codebase.macros_called(macro))}
    found.vars = {name for call in calls if call.name == "var" for name in call.arguments[:1]}
    found.vars.update(name for macro in found.macros for name in vars_in(codebase.source(macro)))
    return found


def vars_in(source: Source | None) -> list[str]:
    calls = jinja.calls(source, "var") if source and "var" in source.body else []
    return [name for call in calls for name in call.arguments[:1]]


def readers_of(codebase: Codebase, var: str, ids: Iterable[str]) -> list[str]:
    """Those of the nodes that may read a var, themselves or in a macro."""
    texts = {unique_id: map(codebase.node, (unique_id, *codebase.macros_called(unique_id))) for unique_id in ids}
    return [unique_id for unique_id, nodes in texts.items() if any(node and var in node.code for node in nodes)]


def var_spot(codebase: Codebase, name: str) -> Spot | None:
    """Where dbt_project.yml sets a var. The project's own section has the last word."""
    project = codebase.file("dbt_project.yml")
    items = yaml_places.items(project) if project else []
    keys = [item for item in items if item.is_key and item.value == name and item.path[:1] == ("vars",)]
    return max(keys, key=lambda item: item.path[1:] == (codebase.project,)).spot if keys else None


def _in_whole_text(codebase: Codebase, spot: Spot) -> Spot:
    """A spot may know only a part of its text, such as one string."""
    whole = codebase.source(spot.source.owner or "")
    return whole.spot(spot.start, spot.end) if whole and whole.text == spot.source.text else spot


def _pieces(spot: Spot) -> Iterator[jinja.Piece]:
    """The output at a place, the tags of the blocks around it, and the `set` tags that those read."""
    source = spot.source
    around = [piece for piece in jinja.pieces(source) if piece.tokens and piece.start <= spot.start < piece.end]
    for block in jinja.blocks(source):
        if block.closing and block.opening.start <= spot.start < block.closing.end and block.prints:
            around += [tag for tag, _ in block.arms]
    yield from around
    used = {token.value for piece in around for token in piece.tokens if token.kind == "name"}
    for piece in reversed(jinja.pieces(source)):
        if piece.kind == "tag" and piece.name == "set" and len(piece.tokens) > 1 and piece.tokens[1].value in used:
            used.update(token.value for token in piece.tokens if token.kind == "name")
            yield piece
