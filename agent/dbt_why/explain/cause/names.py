"""Refs, sources, macros and vars that do not resolve: the name that was meant, or the node that went away."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

from dbt_why.base import wordings
from dbt_why.explain.cause.explanation import Context, Explanation, Replacement
from dbt_why.explain.cause.lost_column import trace_lost_column
from dbt_why.explain.cause.renames import trace_gone
from dbt_why.explain.cause.spelling import with_suggestion
from dbt_why.explain.clues import Clues
from dbt_why.project.code import yaml_places
from dbt_why.project.code.codebase import Codebase
from dbt_why.runs.artifacts.node import RELATIONS
from dbt_why.runs.run import name_of

_MATERIALIZATIONS = ("table", "view", "incremental", "ephemeral", "materialized_view")
_BUILT_IN = ("ref", "source", "config", "var", "env_var", "is_incremental", "run_query", "target", "this", "return")


def trace_missing_ref(clues: Clues, context: Context) -> Explanation:
    codebase, name = clues.codebase, clues.last_name("table", "ref")
    if source := clues.value("source"):
        return _missing_source(clues, source, name)
    files = _reffable_files(codebase)
    if not files and not codebase.manifest:
        return Explanation(clues, name)  # only the message is known, so the playbook's remedies stand
    if qualified := wordings.find("cause.qualified_ref", clues.raw_message):
        summary = f"{clues.name} refs {name} {qualified[0]}, and there is no such node"
        return Explanation(clues, name, summary, f"correct the {qualified.lastgroup} in that ref")
    disabled = map(name_of, codebase.manifest.disabled) if codebase.manifest and codebase.manifest_is_own else ()
    if wordings.find("cause.disabled", clues.raw_message) or name in disabled:
        return Explanation(
            clues,
            name,
            summary=f"{name} is disabled, and {clues.name} still refs it",
            fix=f"enable {name} again, or take the ref out of {clues.name}",
        ).blaming(_id_of(codebase, name, files.get(name, "")))
    known = codebase.manifest.ids(*RELATIONS) if codebase.manifest and not files else []
    others = sorted({*files, *map(name_of, known)} - {clues.name})
    return trace_gone(clues, context, name, files) or with_suggestion(Explanation(clues, name), name, others)


def _reffable_files(codebase: Codebase) -> dict[str, str]:
    return {
        re.sub(r"_v\d+$", "", PurePosixPath(file).stem): file
        for file in codebase.files.source_files(".sql", ".py", ".csv")
        if not file.startswith(("macros/", "tests/"))
    }


def _missing_source(clues: Clues, source: str, table: str) -> Explanation:
    declared, spot = _declared_sources(clues.codebase), clues.spot
    if source in declared:
        return with_suggestion(Explanation(clues, table), table, sorted(declared[source]))
    if not spot:
        return Explanation(clues, table)
    before_the_table = spot.source.part(spot.start - spot.column + 1, spot.start)
    at_source = clues.at(next(iter(before_the_table.words(source)), spot))
    return with_suggestion(Explanation(at_source, table), source, sorted(declared))


def trace_materialization(clues: Clues, _: Context) -> Explanation:
    if not wordings.find("cause.no_materialization", clues.raw_message):
        return Explanation(clues)
    return with_suggestion(Explanation(clues, clues.value("value")), clues.value("value"), _MATERIALIZATIONS)


def trace_access(clues: Clues, context: Context) -> Explanation:
    """A ref that the last good run already had was shut out by the other model's new access."""
    found = Explanation(clues, clues.last_name("ref"))
    if context.baseline and context.has_last_good_run and clues.spot and not context.changed(clues.id):
        return found.blaming(_id_of(context.baseline.then, found.subject, ""))
    return found


def trace_undefined_macro(clues: Clues, context: Context) -> Explanation:
    codebase, name = clues.codebase, clues.last_name("macro")
    if between_packages := _lacked_by_a_package(clues, name):
        return between_packages
    ids = codebase.manifest.ids("macro") if codebase.manifest and codebase.manifest_is_own else []
    known = set(map(name_of, ids))
    own = set(codebase.macros_on_disk) or set(filter(codebase.macro, known))
    if wordings.find("cause.generic_test", clues.raw_message):
        own = {macro.removeprefix("test_") for macro in (*own, *known) if macro.startswith("test_")}
    found = with_suggestion(Explanation(clues, name), name, sorted({*own, *_BUILT_IN}))
    if not found.suggestion:
        found = with_suggestion(found, name, sorted(macro for macro in known if "__" not in macro))
    if context.baseline and (old := context.baseline.then.macro(name)) and name not in own:
        summary = f"the macro {name} was renamed or removed, and {clues.reader} still calls it"
        return replace(found, summary=summary).blaming(old.owner)
    return found


def _lacked_by_a_package(clues: Clues, name: str) -> Explanation | None:
    """One package calls a macro of another, and the installed version of that one lacks it."""
    spot, codebase = clues.spot, clues.codebase
    owner = spot.source.owner if spot else None
    qualifier = re.search(r"(\w+)\.\Z", spot.line_text[: spot.column - 1]) if spot else None
    caller = owner.split(".")[1] if owner and owner.count(".") > 1 else codebase.project
    if not qualifier or not caller or caller in (codebase.project, qualifier[1]):
        return None
    calls, lacks = (" ".join(filter(None, (each, codebase.package_version(each)))) for each in (caller, qualifier[1]))
    return Explanation(
        clues,
        name,
        summary=f"the package {calls} calls {qualifier[1]}.{name}, which {lacks} does not have",
        fix=f"install the version of {qualifier[1]} that {caller} asks for in its packages.yml, and run dbt deps",
    )


def trace_missing_var(clues: Clues, context: Context) -> Explanation:
    found = Explanation(clues, clues.value("var"))
    if wordings.find("cause.environment_variable", clues.raw_message):
        return found
    project = clues.codebase.file("dbt_project.yml")
    items = yaml_places.items(project) if project else []
    declared = {item.value for item in items if item.is_key and item.path[:1] == ("vars",)}
    passed = context.run.invocation.options.get("vars")
    declared |= set(passed) if isinstance(passed, dict) else set(re.findall(r"""(\w+)['"]?\s*:""", str(passed or "")))
    return with_suggestion(found, found.subject, sorted(declared))


def trace_hidden_dependency(clues: Clues, _: Context) -> Explanation:
    hint, own = wordings.find("cause.depends_on_hint", clues.raw_message), clues.own
    if not hint or not own:
        return Explanation(clues, clues.value("ref"))
    start = own.start + len(own.body) - len(own.body.lstrip("\n"))
    return Explanation(clues, clues.value("ref"), replacements=[(own.spot(start, start), hint[0] + "\n")])


def trace_unit_test_setup(clues: Clues, context: Context) -> Explanation:
    """Correct a fixture's column, or write the missing is_incremental override."""
    accepted = wordings.find("cause.accepted_columns", clues.raw_message)
    if not accepted:
        return Explanation(clues, replacements=_missing_override(clues))
    column = clues.value("column")
    mocked = clues.codebase.node(_id_of(clues.codebase, accepted["model"], ""))
    changed = mocked is not None and context.changed(mocked.unique_id)
    lost = (
        trace_lost_column(clues, context, clues.lineage.of_node(mocked), column.lower()) if mocked and changed else None
    )
    names = sorted(set(re.findall(r"'(\w+)'", accepted["names"])))
    return lost or with_suggestion(Explanation(clues, column.lower()), column, names)


def _missing_override(clues: Clues) -> list[Replacement]:
    file = clues.codebase.file(clues.spot.file) if clues.spot else None
    if not file or not wordings.find("cause.needs_override", clues.raw_message):
        return []
    items = [item for item in yaml_places.items(file) if item.under("unit_tests", clues.name)]
    keys = {item.value: item.spot for item in items if item.is_key and len(item.path) == 2}
    given = keys.get("given")
    if not given or "overrides" in keys or not given.line_text.lstrip().startswith("given"):
        return []
    mocks_this = any(item.path[-1] == "input" and item.value == "this" for item in items)
    lines = ["overrides:", "  macros:", f"    is_incremental: {str(mocks_this).lower()}", ""]
    return [(file.spot(given.start, given.start), ("\n" + " " * (given.column - 1)).join(lines))]


def _declared_sources(codebase: Codebase) -> dict[str, set[str]]:
    declared: dict[str, set[str]] = {}
    for source in codebase.all_files(".yml", ".yaml", holding="sources:"):
        for item in yaml_places.items(source):
            if len(item.path) == 4 and item.path[::2] == ("sources", "tables"):
                declared.setdefault(item.path[1], set()).add(item.path[3])
    for unique_id in codebase.manifest.ids("source") if codebase.manifest and not declared else []:
        source_name, _, table = name_of(unique_id).partition(".")
        declared.setdefault(source_name, set()).add(table)
    return declared


def _id_of(codebase: Codebase, name: str, file: str) -> str | None:
    """From the manifest, or else as the file implies it."""
    known = [*codebase.manifest.disabled, *codebase.manifest.ids(*RELATIONS)] if codebase.manifest else []
    kind = "seed" if file.endswith(".csv") else "model"
    implied = f"{kind}.{codebase.project}.{name}" if codebase.project and file else None
    return next((unique_id for unique_id in known if name_of(unique_id) == name), implied)
