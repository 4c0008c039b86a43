"""Each warehouse counts positions in the statement that it was sent, with its own wrapper and query comment."""

import pytest

from tests.made_up import invocation, model, project

SOURCE = """

{{ config(materialized='table') }}
{# two lines
   of comment #}
select
    {%- for day in ['mon', 'tue'] %}
    sum({{ day }}) as {{ day }}_total,
    {%- endfor %}
    max(price) as price,
    min(o.price) as low
from {{ ref('orders') }} as o
"""
COMPILED = """

select
    sum(mon) as mon_total,
    sum(tue) as tue_total,
    max(price) as price,
    min(o.price) as low
from db.main.orders as o"""
SENT = f"create or replace table db.main.totals\n  as ({COMPILED}\n  );"


def failure(explain, folder, error, sql=SENT, source=SOURCE):
    project(folder, invocation(1, "run", *model("totals", error, sql=sql)))
    (folder / "models").mkdir()
    (folder / "models/totals.sql").write_text(source)
    return explain(folder).diagnoses[0].failures[0]


@pytest.mark.parametrize(
    ("error", "line", "text"),
    [
        (
            "000904 (42000): SQL compilation error: error line 9 at position 8\n  invalid identifier 'O.PRICE'",
            11,
            "o.price",
        ),
        ("Name price not found inside o at [9:11]", 11, "o.price"),
        ("Unrecognized name: price at [8:9]", 10, "price"),
        (
            "[UNRESOLVED_COLUMN.WITH_SUGGESTION] A column with name `o`.`price` cannot be resolved.; line 9 pos 8",
            11,
            "o.price",
        ),
        ("line 8:9: Column 'price' cannot be resolved", 10, "price"),
        ("column o.price does not exist\n  LINE 9:     min(o.price) as low\n                  ^", 11, "o.price"),
        ("Invalid column name 'tue'.", 7, "tue"),
        ("Unrecognized name: price at [6:9]", 10, "price"),
        ("Not found: Table db:main.orders was not found in location EU", 12, "orders"),
        ("Syntax error: Unexpected keyword MIN at [9:5]", 11, "min"),
        ("Unrecognized name: absent at [8:9]", None, None),
        ("Division by zero", None, None),
    ],
)
def test_the_position_leads_to_the_users_line(explain, tmp_path, error, line, text):
    found = failure(explain, tmp_path, error)
    if text:
        assert (found.line, found.source_line[found.column - 1 : found.end_column - 1]) == (line, text)
    else:
        assert found.line is None


def test_a_file_that_cannot_have_printed_the_statement_gives_no_line(explain, tmp_path):
    assert (
        failure(explain, tmp_path, "Unrecognized name: price at [8:9]", source="select 1 as price from t").line is None
    )


@pytest.mark.parametrize(
    ("columns", "line"),
    [
        (["a / 100.0", "a / nullif(b, 0)", "a / c"], 4),
        (["case when b = 0 then 0 else a / b end", "a % c", "a / 2"], 3),
        (["a / b", "a / c"], None),
    ],
)
def test_a_division_by_zero_has_a_line_only_where_one_division_can_raise_it(explain, tmp_path, columns, line):
    sql = "select\n" + ",\n".join(columns) + "\nfrom t"
    assert failure(explain, tmp_path, "division by zero", sql, sql).line == line
