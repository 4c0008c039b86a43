"""With --probe, ask the warehouse for the rows or columns behind a failure."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sqlglot import exp

from dbt_why.artifacts.node import Node
from dbt_why.extract.evidence import derived
from dbt_why.locate.scene import Scene
from dbt_why.probes.dbt_show import Row
from dbt_why.probes.session import Session
from dbt_why.probes.writer import Writer, column_names
from dbt_why.report import ROWS, Evidence
from dbt_why.sql.grain import as_key
from dbt_why.sql.parse import parse, query_of
from dbt_why.text import shorten

_SHOWN = 5
_MAX_RELATIONS = 3
# PostgreSQL and Redshift have no try_cast, so a value is checked against the look of its type.
_LOOKS = (
    (exp.DataType.INTEGER_TYPES, r"^\s*[-+]?[0-9]+\s*$"),
    (exp.DataType.NUMERIC_TYPES, r"^\s*[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?\s*$"),
    (exp.DataType.TEMPORAL_TYPES, r"^\s*[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"),
)


@dataclass(frozen=True)
class Question:
    about: str
    sql: str
    kind: str = ROWS


def questions(scene: Scene) -> list[Question]:
    ask = _failing_rows if scene.failure.returned_rows else _BY_CAUSE.get(scene.cause.entry.id)
    return list(ask(scene, Writer(scene.codebase.adapter))) if ask else []


def answer(question: Question, session: Session) -> Evidence:
    """Raises QueryFailed."""
    rows = session.rows(question.sql)
    text = _table(rows) if question.kind == ROWS else ", ".join(column_names([str(row["probed"]) for row in rows]))
    return derived(question.kind, f"{question.about}:\n{text or 'none, as of now'}", None)


def _failing_rows(scene: Scene, write: Writer) -> Iterator[Question]:
    compiled = scene.failure.compiled
    for tree in parse(compiled.sql, write.adapter)[:1] if compiled else []:
        yield Question("rows that fail the test", _first_rows(f"select * from ({write.sql(tree)}) as failures", write))


def _repeated_keys(scene: Scene, write: Writer) -> Iterator[Question]:
    model = scene.lineage.sql.model(scene.id or "")
    if model and (key := as_key(model.node.setting("unique_key"))):
        columns = write.columns(key)
        groups = f"from ({write.sql(model.query)}) as fresh group by {columns} having count(*) > 1"
        yield Question(
            "keys that the select repeats", _first_rows(f"select {columns}, count(*) as copies {groups}", write)
        )


def _values_that_do_not_cast(scene: Scene, write: Writer) -> Iterator[Question]:
    for cast in (part for part in scene.raisers[:_MAX_RELATIONS] if isinstance(part, exp.Cast)):
        select, value = cast.parent_select, write.sql(cast.this)
        look = next((pattern for types, pattern in _LOOKS if cast.to.this in types), None)
        if write.dialect not in ("postgres", "redshift"):
            fails = f"{write.sql(exp.TryCast(this=cast.this.copy(), to=cast.to.copy()))} is null"
        elif look:
            fails = f"cast({value} as varchar) !~ {write.text(look)}"
        else:
            continue
        if select and select.args.get("from_"):
            rows = write.over_inputs(select, f"{value} as bad_value", f"{value} is not null and {fails}")
            sql = f"select bad_value, count(*) as row_count from ({rows}) as found group by bad_value"
            yield Question(f"values of {value} that do not cast to {write.sql(cast.to)}", _first_rows(sql, write))


def _real_columns(scene: Scene, write: Writer) -> Iterator[Question]:
    codebase = scene.codebase
    nodes: list[Node] = [node for node in codebase.parents(scene.id or "") if node.materialized != "ephemeral"]
    if scene.model and isinstance(scene.part, exp.Column):
        seen = scene.lineage.visible(scene.model, scene.part)
        feeding = {*seen.open_at, *(column.node.unique_id for column in seen.named.values())}
        nodes = [n for n in nodes if n.unique_id in feeding] or nodes
    if scene.node and scene.cause.entry.id == "incremental-schema-change":
        nodes = [scene.node]
    for node in nodes[:_MAX_RELATIONS]:
        yield Question(f"the columns that {node.name} really has", write.columns_of(node), "columns")


def _first_rows(sql: str, write: Writer) -> str:
    query = query_of(trees[0]) if (trees := parse(sql, write.adapter)) else None
    return write.sql(query.limit(_SHOWN)) if query else sql


def _table(rows: list[Row]) -> str:
    cells = [[shorten("null" if value is None else str(value), 40) for value in row.values()] for row in rows]
    lines = [list(rows[0]), *cells] if rows else []
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


_BY_CAUSE: dict[str, Callable[[Scene, Writer], Iterator[Question]]] = {
    "merge-duplicate-keys": _repeated_keys,
    "bad-cast": _values_that_do_not_cast,
    "missing-column": _real_columns,
    "incremental-schema-change": _real_columns,
}
