"""Whether everything that a retry would run again is known to be repeatable."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlglot import exp

from dbt_why.apps.run.macros import Macros
from dbt_why.apps.run.statements import statements, unrepeatable
from dbt_why.apps.run.templates import Reader, Unrepeatable
from dbt_why.base.text import shorten
from dbt_why.project.code.sketch import UNKNOWN
from dbt_why.project.sql.parse import parse
from dbt_why.runs.artifacts.manifest import Manifest, reach
from dbt_why.runs.artifacts.node import Node
from dbt_why.runs.run import PASSED, Outcome, Run

_NOT_BUILT = ("operation", "exposure", "saved_query", "semantic_model", "metric")
_REPLACED_WHOLE = ("view", "table", "materialized_view", "dynamic_table", "external")
_REPLACING_STRATEGIES = (None, "default", "merge", "delete+insert", "insert_overwrite", "microbatch", "replace_where")


class _Risk(Exception):
    """The message is the reason not to retry."""


def risk_of_repeating(run: Run, locked: set[str], whole: bool) -> str | None:
    """Why a retry might do harm, or None if it is safe."""
    # `locked` are the nodes that a lock stopped. With `whole`, the retry also repeats the nodes that passed.
    if run.files.console:
        return "with no dbt.log and no results, what has been built is not known"
    if _stopped_before_any_work(run):
        return None
    if not run.manifest or not run.manifest_is_own:
        return "this run left no manifest to show what would run twice"
    check = _Check(run, run.manifest)
    try:
        check.project()
        for outcome in run.outcomes:
            if outcome.kind not in _NOT_BUILT and (whole or outcome.status not in PASSED):
                check.node(outcome, outcome.id in locked)
    except _Risk as risk:
        return str(risk)
    return None


def _stopped_before_any_work(run: Run) -> bool:
    """Whether the log shows that dbt started no node and sent nothing that is unsafe to repeat."""
    # The version is logged at the same level as the start of a hook or node, so it shows that none is hidden.
    if not run.files.log or not run.invocation.version or run.outcomes:
        return False
    sent = (query.sql for failure in run.failures for query in failure.queries)
    in_a_node = any(failure.kind for failure in run.failures)
    return not in_a_node and not any(unrepeatable(sql, run.invocation.adapter) for sql in sent)


class _Check:
    """Checks that the project's hooks and each node can run twice. Raises _Risk for one that may not."""

    def __init__(self, run: Run, manifest: Manifest) -> None:
        self._manifest, self._adapter, self._options = manifest, run.invocation.adapter, run.invocation.options
        self._macros = Macros(manifest, self._adapter)
        self._reader = Reader(self._macros, self._sql)
        self._logs_queries = any(outcome.queries for outcome in run.outcomes)

    def project(self) -> None:
        for hook in self._manifest.nodes(self._manifest.ids("operation")):
            self._hook(hook.code, f"the hook {hook.name}")
        for macro in self._macros.overrides():
            with _blaming(f"the project's own {macro.name}"):
                for text in self._reader.result_of(macro):
                    # It gives dbt a name or an expression, or else a statement to run.
                    if unrepeatable(f"select {text}", self._adapter) or not parse(f"select {text}", self._adapter):
                        self._sql(text)

    def node(self, outcome: Outcome, locked: bool) -> None:
        node = self._manifest.get(outcome.id)
        if node is None:
            raise _Risk(f"the manifest does not show that {outcome.name} can safely run twice")
        for compiled in (node, *self._compiled_with(node)):
            self._template(compiled)
        if not self._started(outcome):
            return
        self._builder(node)
        for hook in _hooks(node, "pre-hook"):
            self._hook(hook, f"a pre-hook of {node.name}")
        self._hook(str(node.setting("sql_header") or ""), f"the sql_header of {node.name}")
        if locked and self._wrote_nothing(outcome):
            return
        if flaw := self._flaw(node, outcome):
            state = (
                "has its rows already" if outcome.status in PASSED else "may have committed its rows before it failed"
            )
            raise _Risk(f"{node.name} {flaw} and {state}, so a repeat could add them twice")
        for hook in _hooks(node, "post-hook"):
            self._hook(hook, f"a post-hook of {node.name}")

    def _started(self, outcome: Outcome) -> bool:
        """Whether dbt may have begun to build the node."""
        # Under --fail-fast, a node that was cancelled half way is reported as skipped.
        may_be_cancelled = "fail_fast" in self._options and not self._logs_queries
        return outcome.status != "skipped" or bool(outcome.queries) or may_be_cancelled

    def _compiled_with(self, node: Node) -> Iterator[Node]:
        """The model of a unit test, and the ephemeral models that dbt inlines."""

        def inlined(unique_id: str) -> list[str]:
            parents = self._manifest.nodes(self._manifest.parents(unique_id))
            return [p.unique_id for p in parents if p.materialized == "ephemeral" or unique_id.startswith("unit_test.")]

        return self._manifest.nodes(reach([node.unique_id], inlined))

    def _template(self, node: Node) -> None:
        if _is_python(node):
            return
        with _blaming(node.name):
            self._reader.printed(node.code)
            for argument in _strings(node.test_arguments):
                self._reader.printed(argument)

    def _builder(self, node: Node) -> None:
        if _is_python(node):
            raise _Risk(f"{node.name} is a Python model, so what a repeat would do is not known")
        if node.materialized not in (None, "ephemeral") and not self._macros.is_dbts_materialization(node.materialized):
            raise _Risk(f"{node.name} has a custom materialization, so what a repeat would do is not known")
        with _blaming(node.name):
            for index, statement in enumerate(statements(node.compiled, self._adapter) or []):
                if index or not statement.is_query:
                    self._sql(statement.text)

    def _wrote_nothing(self, outcome: Outcome) -> bool:
        """Whether a node that a lock stopped had yet to change its own relation."""
        # A lock refuses a statement whole. After any other fault, the warehouse may have carried it out.
        if outcome.status in PASSED or not outcome.queries:
            return False
        refused = next((query for query in outcome.queries if query.error), outcome.queries[-1])
        others = (statements(query.sql, self._adapter) for query in outcome.queries if query is not refused)
        return all(script is not None and all(each.is_preparation for each in script) for script in others)

    def _flaw(self, node: Node, outcome: Outcome) -> str | None:
        """Why building the node twice may not give what building it once does."""
        if node.resource_type == "snapshot":
            return "is a snapshot"
        if node.resource_type != "model" or node.materialized == "ephemeral":
            return None
        if _reads_own_rows(node, outcome.compiled_code or node.compiled, self._adapter):
            return "is computed from its own table"
        if node.materialized != "incremental":
            return None if node.materialized in _REPLACED_WHOLE else f"is built as {node.materialized}"
        forced = node.setting("full_refresh")
        if forced or (forced is None and "full_refresh" in self._options):
            return None
        strategy = node.setting("incremental_strategy")
        if node.appends_without_key or (strategy is None and self._adapter == "spark"):  # where append is the default
            return "appends without a key"
        return None if strategy in _REPLACING_STRATEGIES else f"has the custom strategy {strategy}"

    def _hook(self, template: str, name: str) -> None:
        with _blaming(name):
            for text in self._reader.printed(template):
                self._sql(text)

    def _sql(self, script: str) -> None:
        if statement := unrepeatable(script, self._adapter):
            shown = shorten(" ".join(statement.replace(UNKNOWN, "…").split()), 60)
            raise Unrepeatable(f"would run `{shown}` again, which is not known to be repeatable")


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except Unrepeatable as error:
        raise _Risk(f"{name} {error}") from error


def _reads_own_rows(node: Node, sql: str, adapter: str | None) -> bool:
    """Whether the model computes values from its own table, as a running total does."""
    # A filter or a watermark on its own table only picks the rows to load.
    for tree in parse(sql, adapter):
        for table in tree.find_all(exp.Table):
            is_own = (table.db.lower(), table.name.lower()) == ((node.schema or "").lower(), node.table.lower())
            if is_own and not table.find_ancestor(exp.Where) and not _is_watermark(table.parent_select):
                return True
    return False


def _is_watermark(select: exp.Select | None) -> bool:
    return (
        select is not None and not select.args.get("group") and all(column.find(exp.Max) for column in select.selects)
    )


def _is_python(node: Node) -> bool:
    return (node.file or "").endswith(".py")


def _hooks(node: Node, name: str) -> list[str]:
    hooks = node.setting(name) or []
    return [str(hook.get("sql") if isinstance(hook, dict) else hook) for hook in hooks]


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
