"""Find a failure's line, in the way that its playbook entry names."""

from collections.abc import Callable
from dataclasses import replace

from dbt_why.explain.clues import Clues, Location
from dbt_why.explain.locate import in_data, in_jinja, in_yaml
from dbt_why.explain.locate.in_sql import IsNew, in_config, locate_in_sql
from dbt_why.explain.locate.stated import named_file, stated_place
from dbt_why.project.code.source import Spot

_IN_PROJECT: dict[str | None, Callable[[Clues], Spot | None]] = {
    "ref": in_jinja.ref,
    "var": in_jinja.var,
    "jinja-name": in_jinja.undefined_name,
    "jinja-line": in_jinja.syntax_error,
    "yaml-line": in_yaml.syntax_error,
    "config": in_yaml.invalid_config,
    "unit-test": in_yaml.unit_test,
    "python": in_data.python_frame,
    "seed": in_data.seed_row,
}


def locate(clues: Clues, is_new: IsNew) -> Location:
    """`is_new` says whether a line was written since the last good run."""
    if spot := stated_place(clues):
        return Location(spot)
    if clues.entry.group == "warehouse" and clues.entry.locate in (None, "hook"):
        return Location(_in_grant_or_hook(clues))
    found = _by_entry(clues, is_new)
    if not found.spot and not found.file and not clues.failed.outcome.path and (source := named_file(clues)):
        return replace(found, file=source.file)
    return found


def _by_entry(clues: Clues, is_new: IsNew) -> Location:
    entry, kind = clues.entry, clues.failed.outcome.kind
    if entry.locate in _IN_PROJECT:
        return Location(_IN_PROJECT[entry.locate](clues))
    if entry.locate == "macro-call":
        return in_jinja.macro_error(clues)
    if entry.group == "project" and not entry.locate:
        return Location()
    ran_sql = not clues.failed.returned_rows and kind not in ("seed", "source")
    found = locate_in_sql(clues, is_new) if ran_sql else Location()
    if not found.spot and not found.suspects and kind == "test":
        return replace(found, spot=in_yaml.generic_test(clues))
    return found


def _in_grant_or_hook(clues: Clues) -> Spot | None:
    source_map, grantee = clues.source_map, clues.value("role", "user")
    if not source_map:
        return None
    if grantee and (spot := in_config(clues, grantee)):
        return spot
    if clues.entry.locate == "hook" and source_map.is_side_statement:
        return source_map.spot(len(source_map.sql.rstrip(" \n;")) - 1)
    return None
