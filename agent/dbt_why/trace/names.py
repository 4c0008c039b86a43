"""Refs, sources, macros and vars that do not resolve: the name that was meant, or the node that went away."""

import re
from pathlib import PurePosixPath

from dbt_why.artifacts.run import name_of
from dbt_why.code import yaml_places
from dbt_why.code.codebase import Codebase
from dbt_why.trace.lost_column import trace_lost_column
from dbt_why.trace.trail import Context, Trail

_REFFABLE = ("model", "seed", "snapshot")
_QUALIFIED = re.compile(r"(?:in package(?: or project)?|with version) '[^']*'(?= which was not)")
_MATERIALIZATIONS = ("table", "view", "incremental", "ephemeral", "materialized_view")
_BUILT_IN = ("ref", "source", "config", "var", "env_var", "is_incremental", "run_query", "target", "this", "return")


def trace_missing_ref(trail: Trail, context: Context) -> None:
    scene, codebase = trail.scene, trail.scene.codebase
    trail.subject = name = scene.last_name("table", "ref")
    if source := scene.value("source"):
        declared = _declared_sources(codebase)
        if source in declared:
            _did_you_mean(trail, name, declared[source])
        elif scene.spot:
            scene.spot = next(
                iter(scene.spot.source.part(scene.spot.start - scene.spot.column + 1, scene.spot.start).words(source)),
                scene.spot,
            )
            _did_you_mean(trail, source, set(declared))
        return
    files = {
        re.sub(r"_v\d+$", "", PurePosixPath(file).stem): file
        for file in codebase.files.source_files(".sql", ".py", ".csv")
        if not file.startswith(("macros/", "tests/"))
    }
    if qualified := _QUALIFIED.search(scene.raw_message):
        trail.summary = f"{trail.name} refs {name} {qualified[0]}, and there is no such node"
        trail.fix = f"correct the {'version' if 'version' in qualified[0] else 'package'} in that ref"
        return
    disabled = map(name_of, codebase.manifest.disabled) if codebase.manifest and codebase.manifest_is_own else ()
    if "is disabled" in scene.raw_message or name in disabled:
        trail.blame(_id_of(codebase, name, files.get(name, "")))
        trail.summary = f"{name} is disabled, and {trail.name} still refs it"
        trail.fix = f"enable {name} again, or take the ref out of {trail.name}"
        return
    known = codebase.manifest.ids(*_REFFABLE) if codebase.manifest and not files else []
    _did_you_mean(trail, name, {*files, *map(name_of, known)} - {trail.name})
    before = context.baseline.then.manifest if context.baseline else None
    if gone := next((i for i in before.ids(*_REFFABLE) if name_of(i) == name), None) if before else None:
        trail.blame(gone)
        trail.summary = f"{name} was renamed or removed, and {trail.name} still refs it"


def trace_materialization(trail: Trail, _: Context) -> None:
    if "No materialization" in trail.scene.raw_message:
        trail.subject = trail.scene.value("value")
        if meant := trail.suggest(trail.subject, _MATERIALIZATIONS, trail.scene.spot):
            trail.fix = f"did you mean {meant}?"


def trace_access(trail: Trail, context: Context) -> None:
    """A ref that the last good run already had was shut out by the other model's new access."""
    trail.subject = name = trail.scene.last_name("ref")
    if (
        context.baseline
        and context.baseline.is_last_good_run
        and trail.scene.spot
        and not context.changed(trail.scene.id)
    ):
        trail.blame(_id_of(context.baseline.then, name, ""))


def trace_undefined_macro(trail: Trail, context: Context) -> None:
    codebase = trail.scene.codebase
    trail.subject = name = trail.scene.last_name("macro")
    known = (
        {name_of(i) for i in codebase.manifest.ids("macro")}
        if codebase.manifest and codebase.manifest_is_own
        else set()
    )
    own = set(codebase.macros_on_disk) or {n for n in known if codebase.macro(n)}
    if "'test_" in trail.scene.raw_message:
        own = {macro.removeprefix("test_") for macro in (*own, *known) if macro.startswith("test_")}
    if not _did_you_mean(trail, name, {*own, *_BUILT_IN}):
        _did_you_mean(trail, name, {n for n in known if "__" not in n})
    if context.baseline and (old := context.baseline.then.macro(name)) and name not in own:
        trail.blame(old.owner)
        trail.summary = f"the macro {name} was renamed or removed, and {trail.reader} still calls it"


def trace_missing_var(trail: Trail, context: Context) -> None:
    trail.subject = name = trail.scene.value("var")
    project = trail.scene.codebase.file("dbt_project.yml")
    declared = (
        {item.value for item in yaml_places.items(project) if item.is_key and item.path[:1] == ("vars",)}
        if project
        else set()
    )
    passed = context.run.invocation.options.get("vars")
    declared |= set(passed) if isinstance(passed, dict) else set(re.findall(r"""(\w+)['"]?\s*:""", str(passed or "")))
    if "env var" not in trail.scene.raw_message.lower():
        _did_you_mean(trail, name, declared)


def trace_hidden_dependency(trail: Trail, context: Context) -> None:
    hint = re.search(r"-- depends_on: \{\{ .+? \}\}", trail.scene.raw_message)
    trail.subject = trail.scene.value("ref")
    if hint and (own := trail.scene.own):
        start = own.start + len(own.body) - len(own.body.lstrip("\n"))
        trail.edits = [(own.spot(start, start), hint[0] + "\n")]


def trace_unit_test_setup(trail: Trail, context: Context) -> None:
    """Write the missing is_incremental override, or correct a fixture's column."""
    scene, spot = trail.scene, trail.scene.spot
    if accepted := re.search(r"Accepted columns for '(\w+)'.*", scene.raw_message):
        trail.subject = column = scene.value("column").lower()
        mocked = scene.codebase.node(_id_of(scene.codebase, accepted[1], ""))
        if (
            mocked
            and context.changed(mocked.unique_id)
            and trace_lost_column(trail, context, scene.lineage.of_node(mocked), column)
        ):
            return
        _did_you_mean(trail, scene.value("column"), set(re.findall(r"'(\w+)'", accepted[0].partition("are")[2])))
    if not spot or "is_incremental" not in scene.raw_message or not (file := scene.codebase.file(spot.file)):
        return
    items = [item for item in yaml_places.items(file) if item.under("unit_tests", trail.name)]
    keys = {item.value: item.spot for item in items if item.is_key and len(item.path) == 2}
    given = keys.get("given")
    if given and "overrides" not in keys and given.line_text.lstrip().startswith("given"):
        mocks_this = any(item.path[-1] == "input" and item.value == "this" for item in items)
        lines = ["overrides:", "  macros:", f"    is_incremental: {str(mocks_this).lower()}", ""]
        trail.edits = [(file.spot(given.start, given.start), ("\n" + " " * (given.column - 1)).join(lines))]


def _did_you_mean(trail: Trail, wrong: str, names: set[str]) -> bool:
    if wrong and (meant := trail.suggest(wrong, sorted(names), trail.scene.spot)):
        trail.fix = f"did you mean {meant}?"
    return trail.suggestion is not None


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
    known = [*codebase.manifest.disabled, *codebase.manifest.ids(*_REFFABLE)] if codebase.manifest else []
    implied = (
        f"{'seed' if file.endswith('.csv') else 'model'}.{codebase.project}.{name}"
        if codebase.project and file
        else None
    )
    return next((unique_id for unique_id in known if name_of(unique_id) == name), implied)
