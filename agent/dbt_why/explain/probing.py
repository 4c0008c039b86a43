"""With --probe, ask the warehouse for the rows or columns behind a failure."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from sqlglot import exp

from dbt_why.base.settings import Probing
from dbt_why.base.text import shorten
from dbt_why.explain.clues import Clues
from dbt_why.project.sql.grain import as_key
from dbt_why.project.sql.parse import parse, query_of
from dbt_why.project.warehouse.dbt_show import CannotProbe, QueryFailed, Row
from dbt_why.project.warehouse.session import Session, open_session
from dbt_why.project.warehouse.writer import Writer, column_names
from dbt_why.report import ROWS, Evidence, Report
from dbt_why.runs.artifacts.node import Node
from dbt_why.runs.failure.evidence import derived
from dbt_why.runs.run import Run

_PROBED = 5
_SHOWN = 5
_MAX_RELATIONS = 3
# PostgreSQL and Redshift have no try_cast, so a value is checked against the look of its type.
_LOOKS = (
    (exp.DataType.INTEGER_TYPES, r"^\s*[-+]?[0-9]+\s*$"),
    (exp.DataType.NUMERIC_TYPES, r"^\s*[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?\s*$"),
    (exp.DataType.TEMPORAL_TYPES, r"^\s*[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"),
)


@dataclass(frozen=True)
class ProbeQuery:
    about: str
    sql: str
    kind: str = ROWS


def probed(report: Report, run: Run, failures: list[Clues], probing: Probing) -> Report:
    """The report with the warehouse's answers as evidence. `failures` holds the first of each diagnosis."""
    report = report.model_copy(deep=True)
    pairs = zip(report.diagnoses[:_PROBED], failures, strict=False)
    asked = [(diagnosis, lookup) for diagnosis, clues in pairs for lookup in _lookups(clues)]
    if probing.preview or not asked:
        report.probes = [lookup.sql for _, lookup in asked]
        return report
    try:
        with open_session(run.files, run.invocation, probing) as session:
            for diagnosis, lookup in asked:
                try:
                    diagnosis.evidence.append(_answer(lookup, session))
                except QueryFailed as error:
                    report.notes.append(f"the probe for {lookup.about} failed: {error}")
    except CannotProbe as reason:
        report.notes.append(f"no probes ran, because {reason}")
    return report


def _lookups(clues: Clues) -> list[ProbeQuery]:
    ask = _failing_rows if clues.failed.returned_rows else _BY_TRAIT.get(clues.entry.trace or clues.entry.locate)
    return list(ask(clues, Writer(clues.codebase.adapter))) if ask else []


def _answer(lookup: ProbeQuery, session: Session) -> Evidence:
    """Raises QueryFailed."""
    rows = session.rows(lookup.sql)
    text = _table(rows) if lookup.kind == ROWS else ", ".join(column_names([str(row["probed"]) for row in rows]))
    return derived(lookup.kind, f"{lookup.about}:\n{text or 'none, as of now'}", None)


def _failing_rows(clues: Clues, write: Writer) -> Iterator[ProbeQuery]:
    compiled = clues.failed.compiled
    for tree in parse(compiled.sql, write.adapter)[:1] if compiled else []:
        yield ProbeQuery(
            "rows that fail the test", _first_rows(f"select * from ({write.sql(tree)}) as failures", write)
        )


def _repeated_keys(clues: Clues, write: Writer) -> Iterator[ProbeQuery]:
    model = clues.lineage.sql.model(clues.id or "")
    if model and (key := as_key(model.node.setting("unique_key"))):
        columns = write.columns(key)
        groups = f"from ({write.sql(model.query)}) as fresh group by {columns} having count(*) > 1"
        yield ProbeQuery(
            "keys that the select repeats", _first_rows(f"select {columns}, count(*) as copies {groups}", write)
        )


def _values_that_do_not_cast(clues: Clues, write: Writer) -> Iterator[ProbeQuery]:
    for cast in (part for part in clues.location.raisers[:_MAX_RELATIONS] if isinstance(part, exp.Cast)):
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
            yield ProbeQuery(f"values of {value} that do not cast to {write.sql(cast.to)}", _first_rows(sql, write))


def _real_columns(clues: Clues, write: Writer) -> Iterator[ProbeQuery]:
    codebase = clues.codebase
    nodes: list[Node] = [node for node in codebase.parents(clues.id or "") if node.materialized != "ephemeral"]
    if clues.model and isinstance(clues.part, exp.Column):
        seen = clues.lineage.visible(clues.model, clues.part)
        feeding = {*seen.open_at, *(column.node.unique_id for column in seen.named.values())}
        nodes = [n for n in nodes if n.unique_id in feeding] or nodes
    if clues.node and clues.entry.trace == "schema-change":
        nodes = [clues.node]
    for node in nodes[:_MAX_RELATIONS]:
        yield ProbeQuery(f"the columns that {node.name} really has", write.columns_of(node), "columns")


def _first_rows(sql: str, write: Writer) -> str:
    query = query_of(trees[0]) if (trees := parse(sql, write.adapter)) else None
    return write.sql(query.limit(_SHOWN)) if query else sql


def _table(rows: list[Row]) -> str:
    cells = [[shorten("null" if value is None else str(value), 40) for value in row.values()] for row in rows]
    lines = [list(rows[0]), *cells] if rows else []
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


_BY_TRAIT: dict[str | None, Callable[[Clues, Writer], Iterator[ProbeQuery]]] = {
    "duplicates": _repeated_keys,
    "cast": _values_that_do_not_cast,
    "column": _real_columns,
    "schema-change": _real_columns,
}
