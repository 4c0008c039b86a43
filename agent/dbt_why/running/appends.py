"""Whether repeating part of a run could add the same rows twice. What cannot be known counts as a risk."""

import re

from dbt_why.artifacts.manifest import Manifest
from dbt_why.artifacts.node import Node
from dbt_why.artifacts.run import PASSED, Outcome, Run

# A procedure may insert, and nothing here can see into it.
_INSERT = re.compile(
    r"\binsert\s+(?!overwrite\b)|\bcopy\s+(?:into\b|\S+\s+from\b)|(?<!%\s)(?<!%-\s)\b(?:call|exec|execute)\s+[\w.{\"]+[\s\w.}\"]*(?:\(|;|$)",
    re.I,
)
_FILTER = re.compile(r"\bwhere\b[^;]*", re.IGNORECASE)
_WRITE = re.compile(r"\b(?:insert|merge|copy)\s+into\b|\bcreate\s+(?:or\s+replace\s+)?(?:transient\s+)?table\b", re.I)
_PER_INVOCATION = re.compile(r"invocation_id|\{\{\s*run_started_at\s*\}\}")
_WRITING_KINDS = (None, "model", "seed", "snapshot")


def double_append(run: Run, locked: set[str], whole: bool) -> str | None:
    """The risk, in words. `locked` are the nodes that a lock stopped; `whole` also repeats those that passed."""
    if run.files.console:
        return "with no dbt.log and no results, what has been built is not known"
    started = [outcome for outcome in run.outcomes if outcome.status != "skipped" or outcome.queries]
    repeated = [o for o in started if o.kind in _WRITING_KINDS and (whole or o.status not in PASSED)]
    manifest = run.manifest if run.manifest_is_own else None
    for outcome in repeated:
        node = manifest.get(outcome.id) if manifest else None
        if node is None or manifest is None:
            return f"this run left no manifest to show that {outcome.name} can safely run twice"
        if risk := _of_node(node, manifest, outcome, outcome.id in locked, "full_refresh" in run.invocation.options):
            return risk
    hooks = manifest.nodes(manifest.ids("operation")) if manifest and started else ()
    return next(
        (
            f"the hook {hook.name} would insert its rows again"
            for hook in hooks
            if manifest and _inserts(hook.code, hook, manifest)
        ),
        None,
    )


def _of_node(node: Node, manifest: Manifest, outcome: Outcome, locked: bool, full_refresh: bool) -> str | None:
    # A lock refuses a statement whole. After any other fault, the warehouse may have carried it out.
    untouched = (
        locked and outcome.status not in PASSED and bool(outcome.queries) and not _got_past_a_write(node, outcome)
    )
    rebuilt = full_refresh and node.setting("full_refresh") is not False
    if node.appends_without_key and not rebuilt and not untouched:
        state = "has its rows already" if outcome.status in PASSED else "may have committed its rows before it failed"
        return f"{node.name} appends without a key and {state}, so a repeat could add them twice"
    hooks = _hooks(node, "pre-hook") + ([] if untouched else _hooks(node, "post-hook"))
    return (
        f"a hook of {node.name} could insert its rows twice"
        if any(_inserts(hook, node, manifest) for hook in hooks)
        else None
    )


def _got_past_a_write(node: Node, outcome: Outcome) -> bool:
    failed_at = next((i for i, query in enumerate(outcome.queries) if query.error), len(outcome.queries) - 1)
    if any(_WRITE.search(query.sql) for query in outcome.queries[:failed_at]):
        return True
    # An adapter may write in words that the pattern lacks, so a post-hook must be ruled out by the failing SQL itself.
    return bool(_hooks(node, "post-hook")) and "__dbt_tmp" not in outcome.queries[failed_at].sql


def _hooks(node: Node, name: str) -> list[str]:
    hooks = node.setting(name) or []
    return [str(hook.get("sql") if isinstance(hook, dict) else hook) for hook in hooks]


def _inserts(hook: str, owner: Node, manifest: Manifest) -> bool:
    """With the macros that the hook calls. A row that names its invocation is a new row each time."""
    called = [m for m in manifest.nodes(owner.macros) if re.search(rf"\b{re.escape(m.name)}\s*\(", hook)]
    reached = [*called, *manifest.nodes(i for macro in called for i in manifest.macros_reached(macro.unique_id))]
    texts = [hook, *(macro.code for macro in reached if macro.package_name != "dbt")]
    return any(map(_INSERT.search, texts)) and not any(_PER_INVOCATION.search(_FILTER.sub("", text)) for text in texts)
