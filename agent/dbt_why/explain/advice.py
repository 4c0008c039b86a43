"""Word a diagnosis's fix, with what the files add to the playbook's: the package at fault, or the project's folder."""

import shlex

from dbt_why.base import wordings
from dbt_why.base.text import listed
from dbt_why.explain.cause.explanation import Explanation
from dbt_why.explain.clues import Clues
from dbt_why.project.changes.packages import copies_of
from dbt_why.report import OR_ELSE
from dbt_why.runs.failure.surroundings import package_in_paths
from dbt_why.runs.run import kind_of, name_of
from dbt_why.runs.sources.files import RunFiles
from dbt_why.runs.sources.folder import projects_below

_UPGRADE = "upgrade it in packages.yml and run dbt deps"
_LOG = "logs/dbt.log"
_NO_MODEL = f"read the last statement in {_LOG}, which is a hook's, a macro's or dbt's own and not a model's"
_VARS = "set its vars in dbt_project.yml (where its sources are, which tables and columns it uses)"


def fix_for(found: Explanation, files: RunFiles) -> str:
    """The remedy. Where only the message speaks for it, the other causes of that message follow."""
    clues = found.clues
    node = clues.reader if clues.failed.outcome.name else None
    fix = found.fix or clues.cause.fix(node)
    if below := _projects_missed(clues, files):
        where = f"the project is in {below[0]}" if len(below) == 1 else f"there are projects in {listed(below)}"
        if wordings.find("cause.no_profile", clues.raw_message):
            return f"{where}: run dbt there; if it ran there, {fix}"
        return f"{where}: run dbt there, or pass --project-dir {shlex.quote(below[0])}"
    fix = _fitted(fix, found)
    otherwise = clues.cause.otherwise(node) if _is_from_the_message_alone(found) else None
    return f"{fix}{OR_ELSE}{otherwise}" if otherwise else fix


def _is_from_the_message_alone(found: Explanation) -> bool:
    clues = found.clues
    has_root = found.root and found.root.standing != "unknown" and found.root.kind != "environment"
    has_line = clues.spot and clues.spot.source.text
    is_known_test = clues.failed.returned_rows and clues.codebase.manifest
    return not (found.fix or found.culprit or has_line or has_root or is_known_test)


def _fitted(fix: str, found: Explanation) -> str:
    """The fix, with where the failing text comes from if that is no model of the project's own."""
    clues = found.clues
    is_outside = not clues.spot and wordings.find("cause.outside_a_node", clues.raw_message)
    if is_outside and clues.entry.group == "sql" and _LOG not in fix:
        return f"{_NO_MODEL}; then {fix}"
    if not (advice := _package_advice(found)):
        return fix
    # Advice on SQL or rows could be taken as a call to edit the package. Any other remedy holds as it is.
    if clues.entry.group in ("sql", "data") or not clues.cause.is_known:
        return f"{advice}; otherwise, {fix}"
    return f"{fix}; {advice}"


def _projects_missed(clues: Clues, files: RunFiles) -> list[str]:
    """Return the projects just below the folder in which dbt found none."""
    folder = files.root or files.piped_in
    if not folder or not any(wordings.find(f"cause.{key}", clues.raw_message) for key in ("no_project", "no_profile")):
        return []
    return [] if (folder / "dbt_project.yml").is_file() else projects_below(folder)


def _package_advice(found: Explanation) -> str | None:
    clues = found.clues
    if clues.entry.group == "warehouse" or "packages" in clues.entry.traits or clues.failed.returned_rows:
        return None
    if found.unbuilt or found.replacements or found.written:
        return None  # the remedy is known: a build, a patch, or undoing an edit
    owner = found.culprit or _raising_macro(clues) or (clues.spot and clues.spot.source.owner) or clues.id
    if clues.codebase.manifest and owner:
        return _by_manifest(clues, owner)
    if package := package_in_paths(clues.failed):
        return f"the failing file belongs to the package {_with_version(clues, package)}: {_remedy('model')}"
    package = package_in_paths(clues.failed, "runs.likely_package")
    if package and not clues.codebase.file("dbt_project.yml"):
        return f"if {package} is an installed package, as the path suggests, {_remedy('model')}"
    return None


def _raising_macro(clues: Clues) -> str | None:
    """Return the macro in which dbt says that the error was raised, if only one has its name."""
    manifest, frames = clues.codebase.manifest, clues.failed.message.frames
    if not manifest or not frames or frames[0].kind != "macro":
        return None
    named = [macro for macro in manifest.ids("macro") if name_of(macro) == frames[0].name]
    return named[0] if len(named) == 1 and _by_manifest(clues, named[0]) else None


def _by_manifest(clues: Clues, owner: str) -> str | None:
    codebase, kind = clues.codebase, kind_of(owner)
    node = codebase.node(owner)
    if not node or codebase.is_own(node) or not (path := codebase.path_of(node)):
        return None
    is_local = bool(set(copies_of(codebase, path)) - {path})
    is_built_in = node.package_name in ("dbt", f"dbt_{codebase.adapter}", "dbt_postgres", "dbt_spark")
    if is_local or is_built_in:
        return None
    name = f"the macro {name_of(owner)}" if kind == "macro" else name_of(owner)
    return f"{name} belongs to the package {_with_version(clues, node.package_name)}: {_remedy(kind)}"


def _with_version(clues: Clues, package: str) -> str:
    return " ".join(filter(None, (package, clues.codebase.package_version(package))))


def _remedy(kind: str) -> str:
    other = "check the call's arguments against its docs" if kind == "macro" else _VARS
    return f"{_UPGRADE}, or {other}, before any edit to its SQL"
