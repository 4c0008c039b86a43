"""Draws faults in the rows and columns of a project's sources."""

from random import Random

from evals.trial.bench import Bench
from evals.trial.fault import Fault
from evals.trial.tables import Table, quote

_TEXT = ("varchar", "text", "character")
_TIME = ("timestamp", "date")
_NUMBER = ("int", "bigint", "smallint", "numeric", "decimal", "double")


def in_source(bench: Bench, random: Random) -> Fault | None:
    graph = bench.graph
    # A build would load a seed's table again, and so undo the fault.
    seeded = {table.name for table in bench.tables.values()}
    names = [
        name
        for name, table in bench.sources.items()
        if not table.is_view and table.name not in seeded and len(graph.below([name])) > 1
    ]
    if not names:
        return None
    table = bench.sources[random.choice(names)]
    choices = {kind: (sql, undo) for kind, sql, undo in _changes(table, bench.box.adapter == "postgres", random)}
    kind = random.choice(sorted(choices))
    sql, undo = choices[kind]
    save, load = _backup(bench, table)
    nodes = tuple(name for name, other in bench.sources.items() if other.name == table.name)
    return Fault(kind, "source", nodes, nodes, sql=(save, *sql), undo=(*undo, f"delete from {table.relation}", load))


def _backup(bench: Bench, table: Table) -> tuple[str, str]:
    """Statements that save the table's rows and load them again. They go to a file, where no probe can see them."""
    box = bench.box
    if box.postgres:
        file = f"{box.postgres.folder}/{table.name.encode().hex()[:200]}.rows"
    else:
        file = f"{box.scratch}/{table.name.encode().hex()[:200]}.parquet"
    return f"copy {table.relation} to '{file}'", f"copy {table.relation} from '{file}'"


def _changes(table: Table, postgres: bool, random: Random) -> list[tuple[str, list[str], list[str]]]:
    """Each kind of fault that fits the table: its statements, and those that give the table its columns back."""
    relation = table.relation
    row_id = "ctid" if postgres else "rowid"
    count = random.choice([1, 2, 3, 12])
    shuffled = f"md5(cast(whole_row as varchar) || '{random.randrange(10**6)}')"

    def first(order: str) -> str:
        return f"{row_id} in (select {row_id} from {relation} as whole_row order by {order} limit {count})"

    def column_of(*types: str) -> str | None:
        found = [name for name, data_type in table.columns.items() if data_type.startswith(types)]
        return random.choice(found) if found else None

    def update(column: str, value: str) -> str:
        return f"update {relation} set {column} = {value} where {first(shuffled)}"

    column = random.choice(list(table.columns))
    renamed = quote(column.strip('"') + "_v2")
    rename = f"alter table {relation} rename column {{}} to {{}}"
    changes: list[tuple[str, list[str], list[str]]] = [
        ("replayed-rows", [f"insert into {relation} select * from {relation} where {first(shuffled)}"], []),
        ("lost-rows", [f"delete from {relation} where {first(shuffled)}"], []),
        ("null-values", [update(column, "null")], []),
        ("renamed-column", [rename.format(column, renamed)], [rename.format(renamed, column)]),
    ]
    if time := column_of(*_TIME):
        changes.append(
            ("late-rows", [f"delete from {relation} where {first(f'{time} desc nulls last, {shuffled}')}"], [])
        )
    if text := column_of(*_TEXT):
        changes.append(("new-values", [update(text, random.choice(["'other'", f"upper({text})", "'n/a'"]))], []))
    if number := column_of(*_NUMBER):
        changes.append(("new-numbers", [update(number, random.choice([f"-{number}", f"{number} + 9000"]))], []))
    if typed := column_of(*_NUMBER, *_TIME, "bool"):
        to_text = _retype(table, typed, "varchar", postgres)
        back = [f"delete from {relation}", *_retype(table, typed, table.columns[typed], postgres)]
        changes.append(("retyped-column", to_text, back))
        changes.append(("uncastable-values", [*to_text, update(typed, "'n/a'")], back))
    return changes


def _retype(table: Table, column: str, data_type: str, postgres: bool) -> list[str]:
    relation = table.relation
    alter = f"alter table {relation} alter column {column} type {data_type}"
    if not postgres:
        # DuckDB also casts the values of rows that were deleted.
        return [f"{alter} using try_cast({column} as {data_type})"]
    # PostgreSQL changes no column that a view reads, so a loader replaces the table, and the views go with it.
    return [
        f"create temporary table reloaded as select * from {relation}",
        f"drop table {relation} cascade",
        f"create table {relation} as select * from reloaded",
        "drop table reloaded",
        f"{alter} using cast({column} as {data_type})",
    ]
