"""From a failure to its slice: the node, the columns and the property that broke, and all that can affect them."""

import re
from collections.abc import Sequence
from functools import partial

from sqlglot import exp

from dbt_why.explain.clues import Clues
from dbt_why.explain.impact import tested_models
from dbt_why.playbook.entry import Breaks
from dbt_why.project.sql.grain import as_key, tested_key
from dbt_why.project.sql.needs import ANY, Need
from dbt_why.project.sql.slice import Slice
from dbt_why.runs.artifacts.node import Node
from dbt_why.runs.run import Run

_NEEDS = {
    "exists": Need.EXISTS,
    "type": Need.TYPE,
    "unique": Need.REPEATED,
    "not-null": Need.NULL,
    "values": Need.VALUE,
    "membership": Need.VALUE,
    "row-count": Need.ROWS,
}
_TESTED_BY = {Need.REPEATED: "unique", Need.NULL: "not_null"}
_ANYWHERE_IN_THE_NODE = 0.6


def slice_of(clues: Clues, column: str, breaks: Sequence[Breaks], run: Run) -> Slice:
    """`column` is the one that the message is about, if it names one."""
    node = clues.node
    tested = tested_models(clues.codebase, node) if node and node.resource_type == "unit_test" else []
    # A unit test's inputs are its fixtures.
    found = Slice(clues.lineage, within=tested[0].unique_id if tested else None, holds=partial(_has_passed, clues, run))
    if node and tested:
        _of_unit_test(found, clues, tested[0])
    elif node and clues.failed.returned_rows:
        _of_data_test(found, clues, node)
    elif node:
        for name in breaks:
            _of_error(found, clues, node, _NEEDS[name], column)
        if not breaks and clues.model and clues.part:
            found.from_expression(clues.model, clues.part, Need.READS)
    return found.follow()


def _has_passed(clues: Clues, run: Run, node: Node, need: Need, column: str) -> bool:
    """Whether a test of the whole column passed in this run, and so shows that the fault is further down."""
    manifest = clues.codebase.manifest
    if not manifest or need not in _TESTED_BY:
        return False
    passed = manifest.nodes(i for i in manifest.children(node.unique_id) if run.statuses.get(i) == "pass")
    tests = (test for test in passed if test.test_name == _TESTED_BY[need] and not test.setting("where"))
    return any(as_key(test.column_name) == {column} for test in tests)


def _of_data_test(found: Slice, clues: Clues, test: Node) -> None:
    """Any test is read from its SQL. Without that, its declaration says which column it is about."""
    sql = clues.lineage.sql
    model = (sql.compiled(test) or clues.model) if test.test_name else (sql.model(test.unique_id) or clues.model)
    if model and (not test.test_name or test.compiled or clues.source_map):
        found.from_test(model)
        return
    tested, columns = tested_models(clues.codebase, test), tested_key(test) or as_key(test.column_name) or {ANY}
    for need in [_NEEDS[name] for name in clues.entry.breaks] or [Need.VALUE]:
        for node, column in ((node, column) for node in tested for column in columns):
            found.from_node(node, need, column)
    for other in (parent for parent in clues.codebase.parents(test.unique_id) if parent not in tested):
        found.from_node(other, Need.LOST, "")
        found.from_node(other, Need.VALUE, str(test.test_arguments.get("field") or ANY).lower(), 0.9)


def _of_unit_test(found: Slice, clues: Clues, model: Node) -> None:
    words = set(re.findall(r"\w+", clues.raw_message.lower()))
    for column in words & clues.lineage.of_node(model).named.keys():
        found.from_node(model, Need.VALUE, column)
    for column in [*filter(None, [clues.last_name("column").lower()])]:
        found.from_node(model, Need.EXISTS, column)
    found.from_node(model, Need.VALUE, ANY, _ANYWHERE_IN_THE_NODE)
    found.from_node(model, Need.ROWS, "", 0.9)


def _of_error(found: Slice, clues: Clues, node: Node, need: Need, column: str) -> None:
    if (
        isinstance(clues.part, exp.Table)
        and clues.model
        and (read := clues.lineage.sql.relation(clues.model, clues.part))
    ):
        found.from_node(read, need, "")  # the relation itself is what is missing
        return
    started = _from_the_failing_expressions(found, clues, need)
    keys = as_key(node.setting("unique_key")) if need is Need.REPEATED else ()
    for name in [column] if column else keys:
        # What the message names is a column of the node's own result, unless its query is what reads it.
        if not started or need is not Need.EXISTS:
            found.from_node(node, need, name)
        if not started and need is Need.EXISTS:
            for parent in clues.codebase.parents(node.unique_id):
                found.from_node(parent, need, name, 0.8)
    if need is not Need.EXISTS or not (column or started):
        found.from_node(node, need, ANY, _ANYWHERE_IN_THE_NODE if started or column or keys else 1)


def _from_the_failing_expressions(found: Slice, clues: Clues, need: Need) -> bool:
    """False where none is known."""
    started = False
    for expression in clues.location.raisers or [*filter(None, [clues.part])]:
        if model := clues.lineage.sql.holding(expression):
            found.from_expression(model, operation(expression) if need is Need.TYPE else expression, need)
            started = True
    return started


def operation(part: exp.Expr) -> exp.Expr:
    """The operation around an operand. A type error points at one side, and the other may have changed."""
    is_operand = isinstance(part, exp.Column | exp.Literal) and not isinstance(part.parent, exp.Query | None)
    return part.parent if is_operand and part.parent else part
