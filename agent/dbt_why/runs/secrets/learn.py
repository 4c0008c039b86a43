"""Before anything of a run is shown, learn its secrets, and which secret values are also its names."""

import re
from collections.abc import Iterator
from typing import Any

from dbt_why.base.redact.known import possible_names, remember, spare
from dbt_why.base.redact.mask import QUOTED
from dbt_why.base.redact.names import is_only_for_secrets, is_secret_name, is_wordlike
from dbt_why.runs.artifacts.manifest import Manifest
from dbt_why.runs.artifacts.node import Node
from dbt_why.runs.run import Outcome, Run
from dbt_why.runs.secrets.flow import mentions_secret, note_secret_var
from dbt_why.runs.secrets.rendered import SQL_TEXT, remember_rendered, strings_in
from dbt_why.runs.sources.files import RunFiles

# Vars are read as text: the run may have failed on their syntax, and dbt logs them in several notations.
_PAIR = re.compile(
    rf"""(?<![\w.-])(?P<name>[\w.-]++)['"]?:[ \t]*+"""
    rf"""(?=(?P<value>[>|][+-]?\n[^\n]{{1,4000}}|{QUOTED}|\{{\{{[^\n]{{0,400}}|[^\s,{{}}\[\]]{{1,4000}}))"""
)
_EXCERPT = re.compile(r"^[ \t]*+(?:LINE \d+:|\d+ +\||select\b|from\b|where\b)(.*)", re.MULTILINE | re.IGNORECASE)
_NAMED = re.compile(r"""\b(?:database|catalog|schema|relation|table|column|role|user) ["'`]([\w.]+)""", re.IGNORECASE)
_MODEL_FILE = re.compile(r"(?<![\w./-])[\w./-]+\.(?:sql|ya?ml|py|csv)\b")
_PROJECT_NAME = re.compile(r"^(?:name|profile):.*", re.MULTILINE)


def learn_project(files: RunFiles) -> None:
    """Learn the secrets in the vars of dbt_project.yml. Call it before any node is read."""
    for name in ("dbt_project.yml", "vars.yml"):
        _learn_vars(files.read(name) or "")


def learn_run(run: Run) -> None:
    """Learn the secrets in the command, and in the nodes whose statements a diagnosis can quote."""
    for option in ("vars", "args"):
        _learn_vars(run.invocation.options.get(option))
    sent = [query.sql for failure in run.failures for query in failure.queries]
    log = "\n".join([*sent, *(text for failure in run.failures for text in (failure.message, failure.context))])
    for node, macros in _run_wide(run):
        remember_rendered(node, macros, log=log)
    hooks = [outcome for outcome in run.outcomes if outcome.kind == "operation"]
    for outcome in dict.fromkeys([*run.failures, *hooks]):
        _learn_outcome(run, outcome)
    _spare_names(run)


def learn_whole_log(run: Run, log: str) -> None:
    """Learn the secrets of every node, for a caller that also shows the statements of those that passed."""
    for outcome in run.outcomes:
        _learn_outcome(run, outcome)
    if run.manifest:
        learn_manifest(run.manifest, log)
    for node, macros in _run_wide(run):
        remember_rendered(node, macros, log=log)
    _spare_names(run)


def learn_manifest(manifest: Manifest, log: str = "") -> None:
    for node in manifest.nodes(manifest.ids("model", "snapshot", "seed", "test", "operation", "analysis")):
        remember_rendered(node, _macros(manifest, node), log=log)


def _learn_vars(variables: Any) -> None:
    for name, value in _pairs(variables):
        if "{{" in value:
            if mentions_secret(value):
                note_secret_var(name)
                remember_rendered(Node(raw_code=value), [])
        elif is_only_for_secrets(name) or (is_secret_name(name) and not is_wordlike(value)):
            remember(value)


def _pairs(variables: Any) -> Iterator[tuple[str, str]]:
    """Yield each name with its value, at any depth."""
    if isinstance(variables, str):
        for pair in _PAIR.finditer(variables):
            value = pair["value"]
            yield pair["name"], value[1:-1] if value[0] in "'\"" else re.sub(r"^[>|][+-]?\n", "", value)
    pending = [variables]
    while pending:
        mapping = pending.pop()
        for name, item in mapping.items() if isinstance(mapping, dict) else ():
            if isinstance(item, dict):
                pending.append(item)
            else:
                yield from ((str(name), text) for text in strings_in(str(item) if isinstance(item, int) else item))


def _learn_outcome(run: Run, outcome: Outcome) -> None:
    statements = [outcome.compiled_code or "", *(query.sql for query in outcome.queries)]
    manifest = run.manifest
    if manifest and (node := manifest.get(outcome.id)):
        inlined = manifest.materialized_as("ephemeral", node.parents)
        macros = [macro for each in (node, *inlined) for macro in _macros(manifest, each)]
        remember_rendered(node, [*inlined, *macros], statements, outcome.message)
    elif outcome.path and (code := run.files.read(outcome.path)):
        node = Node(name=outcome.name or "", raw_code=code)
        remember_rendered(node, _macro_files(run.files, code), statements, outcome.message)


def _run_wide(run: Run) -> Iterator[tuple[Node, list[Node]]]:
    """Yield code whose statements the log gives to no node: the run's hooks, and the macro of a `run-operation`."""
    if not (manifest := run.manifest):
        project = run.files.read("dbt_project.yml") or ""
        yield Node(raw_code=project), _macro_files(run.files, project)
        return
    called = str(run.invocation.options.get("macro") or "").rpartition(".")[2]
    operations = [i for i in manifest.ids("macro") if i.endswith(f".{called}")] if called else []
    for node in manifest.nodes([*manifest.ids("operation"), *operations]):
        yield node, _macros(manifest, node)


def _macros(manifest: Manifest, node: Node) -> list[Node]:
    return list(manifest.nodes(manifest.macros_reached(node.unique_id)))


def _macro_files(files: RunFiles, caller: str) -> list[Node]:
    """Return the project's macro files as nodes."""
    # With no manifest, nothing says which macros are called.
    names = (name for name in files.source_files(".sql") if name.startswith("macros/")) if "{{" in caller else ()
    return [Node(raw_code=files.read(name)) for name in names]


def _spare_names(run: Run) -> None:
    if not (values := possible_names()):
        return
    names = "\n".join(_names(run))
    identifiers = "\n".join(_identifiers(run)).lower()
    spare(
        value
        for value in values
        if _stands_in(value, names) or (is_wordlike(value) and _stands_in(value.lower(), identifiers))
    )


def _stands_in(value: str, text: str) -> bool:
    return value in text and bool(re.search(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", text))


def _names(run: Run) -> Iterator[str]:
    """Yield the names of the project and of its nodes and files."""
    yield from _PROJECT_NAME.findall(run.files.read("dbt_project.yml") or "")
    yield from (name or "" for name in (run.invocation.project, run.invocation.target, *run.used))
    yield from (name or "" for outcome in run.outcomes for name in (outcome.id, outcome.name, outcome.path))
    yield from (name or "" for failure in run.failures for name in (failure.name, failure.path))
    if run.manifest:
        yield from run.manifest.ids("model", "seed", "snapshot", "source", "macro", "exposure")
    for node in _involved(run):
        yield from (name or "" for name in (node.file, node.yaml_file, node.relation_name))


def _identifiers(run: Run) -> Iterator[str]:
    """Yield the SQL of the failures without its strings and comments, and the names in their messages."""
    statements = [node.code for node in _involved(run)]
    for failure in run.failures:
        yield from _MODEL_FILE.findall(failure.message)
        if _uses_secret(run, failure):  # what looks like a name in its SQL may be the secret itself
            continue
        statements += [failure.compiled_code or "", *(query.sql for query in failure.queries)]
        statements += [line for line in _EXCERPT.findall(failure.message) if not _may_start_in_a_string(line)]
        yield from _NAMED.findall(failure.message)
    yield from (SQL_TEXT.sub(" ", statement) for statement in statements)


def _may_start_in_a_string(excerpt: str) -> bool:
    return excerpt.lstrip().startswith("...") and "'" in excerpt


def _uses_secret(run: Run, failure: Outcome) -> bool:
    if not run.manifest or not (node := run.manifest.get(failure.id)):
        return False
    code = [each.code for each in (node, *_macros(run.manifest, node))]
    return any(map(mentions_secret, [*code, *strings_in(node.config)]))


def _involved(run: Run) -> list[Node]:
    if not (manifest := run.manifest):
        return []
    failed = [failure.id for failure in run.failures if failure.id]
    return list(manifest.nodes({*failed, *(parent for unique_id in failed for parent in manifest.parents(unique_id))}))
