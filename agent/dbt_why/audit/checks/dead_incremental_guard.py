"""is_incremental() stands in a model that is not incremental, so it is never true."""

import re
from collections.abc import Iterator
from difflib import get_close_matches

from dbt_why.audit import incremental, snippets
from dbt_why.audit.lead import Lead
from dbt_why.audit.project import AuditedProject
from dbt_why.project.changes.hunks import without_comments
from dbt_why.project.code import jinja
from dbt_why.project.code.source import Source, Spot
from dbt_why.runs.artifacts.node import Node
from dbt_why.runs.run import name_of

_CHOOSES_MATERIALIZATION = re.compile(r"""\bmaterialized["']?\s*[=:]""")
_LAYOUT = {"partition_by", "partitioned_by", "cluster_by", "sort", "dist", "indexes"}
_MISSPELT = 0.85


def check(project: AuditedProject, node: Node) -> Iterator[Lead]:
    if node.resource_type != "model" or node.materialized not in ("table", "view", "ephemeral"):
        return
    guards, own = incremental.guards(project, node), project.codebase.source(node.unique_id)
    if not guards or not own or _varies(node, project):
        return
    macros = {(guard.source.owner or "").rpartition(".")[2] for guard in guards}
    calls = [call.spot for call in jinja.calls(own) if call.name.rpartition(".")[2] in {"is_incremental", *macros}]
    live = [call for call in calls if not _is_commented_out(call)]
    if calls and not live:
        return
    model = project.model(node)
    yield Lead(
        node,
        "certain",
        f"{node.name} is a {node.materialized}, "
        "so its is_incremental() filter never applies and every run reads everything",
        live[0] if live else guards[0],
        project.write.count(f"({project.write.sql(model.query)}) as fresh") if model else None,
        "rows rebuilt on each run",
        snippets.config_rule(node, "is_incremental", "node.config.materialized != 'incremental'"),
        decisive=False,
        harmless=not _meant_to_be_incremental(project, node, own),
    )


def _is_commented_out(call: Spot) -> bool:
    """Whether the call, and all that its `if` would print, stand in SQL comments."""
    source, start, end = call.source, call.start, call.end
    for block in jinja.blocks(source):
        if block.opening.start <= call.start < block.opening.end and block.closing:
            start, end = block.opening.start, block.closing.end
    # Jinja is masked, since it would be kept even where a comment holds it.
    masked = list(source.text)
    for piece in jinja.pieces(source):
        if piece.kind != "text":
            masked[piece.start : piece.end] = "x" * (piece.end - piece.start)
    before, after = (without_comments("".join(masked[:place]), source.file).rstrip() for place in (start, end))
    return before == after


def _meant_to_be_incremental(project: AuditedProject, node: Node, own: Source) -> bool:
    """Whether it has an incremental model's settings, or wrote the guard itself and a config for it went astray."""
    chose = _CHOOSES_MATERIALIZATION.search(own.body)
    # A file that opts out of its folder's materialization still inherits the folder's strategy.
    has_strategy = "incremental_strategy" in own.body if chose else node.setting("incremental_strategy")
    if node.setting("unique_key") or has_strategy:
        return True
    if chose or not jinja.calls(own, "is_incremental"):
        return False
    # A config that lays the table out with no word of increments, even under a misspelt key, never asked for them.
    words = {t.value.strip("'\"") for piece in jinja.pieces(own) if piece.name == "config" for t in piece.tokens}
    return "incremental" in words or (not words & _LAYOUT and _yaml_may_mean_it(project, node))


def _yaml_may_mean_it(project: AuditedProject, node: Node) -> bool:
    """Whether `incremental` is set in dbt_project.yml, or in YAML under the model's name or a misspelling of it."""
    written = project.incremental_in_yaml
    if written.get("dbt_project.yml"):
        return True
    names = {path[1] for paths in written.values() for path in paths if len(path) > 2 and path[0] == "models"}
    others = set(map(name_of, [*project.manifest.ids("model"), *project.manifest.disabled])) - {node.name}
    return bool(get_close_matches(node.name.lower(), map(str.lower, names - others), cutoff=_MISSPELT))


def _varies(node: Node, project: AuditedProject) -> bool:
    """Whether Jinja chooses the model's materialization."""
    # A model may be incremental in production and a table elsewhere.
    if "{" in str((node.unrendered_config or {}).get("materialized")):
        return True
    own = project.codebase.source(node.unique_id)
    for piece in jinja.pieces(own) if own else []:
        tokens = piece.tokens
        for index, token in enumerate(tokens[:-3]):
            if token.value == "materialized" and (
                tokens[index + 2].kind != "string" or tokens[index + 3].value == "if"
            ):
                return True
    return len(jinja.names(own, "materialized")) > 1 if own else False
