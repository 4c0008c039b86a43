"""Reads what a database holds, in a form that two builds can be compared by."""

from dataclasses import dataclass

from evals.sandbox import Sandbox
from evals.trial.graph import Node

Checksum = list[int | str]


@dataclass(frozen=True)
class Table:
    """`name` is `schema.table`, `relation` is quoted for SQL, and `columns` maps quoted names to types."""

    name: str
    relation: str
    is_view: bool
    columns: dict[str, str]


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def read_tables(box: Sandbox, nodes: dict[str, Node]) -> dict[str, Table]:
    """The table or view of each of these nodes and sources that has one."""
    found: dict[str, Table] = {}
    for schema, name, kind, column, data_type in box.sql(
        "select table_schema, table_name, table_type, column_name, data_type"
        " from information_schema.columns join information_schema.tables"
        " using (table_catalog, table_schema, table_name)"
        " where table_catalog = current_database() and table_schema not in ('information_schema', 'pg_catalog')"
        " order by ordinal_position"
    ):
        table = Table(f"{schema}.{name}", f"{quote(schema)}.{quote(name)}", kind == "VIEW", {})
        found.setdefault(table.name.lower(), table).columns[quote(column)] = data_type.lower()
    names = {key: f"{node['schema']}.{node.get('identifier') or node['alias']}".lower() for key, node in nodes.items()}
    return {key: found[name] for key, name in names.items() if name in found}


def checksum_sql(relation: str) -> str:
    """A query for the row count and a checksum that does not depend on the rows' order."""
    return f"select count(*), md5(coalesce(string_agg(h, '' order by h), '')) from ({hashes_sql(relation)}) as hashes"


def hashes_sql(relation: str) -> str:
    return f"select md5(cast(whole_row as varchar)) as h from {relation} as whole_row"


def projection(table: Table, columns: list[str]) -> str:
    """A subquery of these columns. Floats are cut short, since their last digits depend on the order of a sum."""
    values = [
        f"cast({column} as real) as {column}" if table.columns[column].startswith("double") else column
        for column in columns
    ]
    return f"(select {', '.join(values) or '1 as one'} from {table.relation})"


def column_checksums(box: Sandbox, tables: dict[str, Table]) -> dict[tuple[str, str], Checksum]:
    """A checksum of each column, by node and column."""
    queries = []
    for table in tables.values():
        hashes = [f"md5(cast({column} as varchar))" for column in table.columns]
        sums = ", ".join(f"md5(string_agg({value}, '' order by {value}))" for value in hashes)
        queries.append(f"select {sums} from {projection(table, list(table.columns))} as projected")
    return {
        (node, column): [value]
        for (node, table), rows in zip(tables.items(), box.queries(queries), strict=True)
        for column, value in zip(table.columns, rows[0], strict=True)
    }
