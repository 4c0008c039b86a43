"""A small project in the style of those that lean on packages: columns come from macros, and so do tests."""

KIT = {
    "dbt_project.yml": 'name: kit\nversion: "1.2.0"\n',
    "macros/keys.sql": """{% macro hashed(columns) %}
    {% if columns is string %}{{ exceptions.raise_compiler_error("hashed takes a list, not " ~ columns) }}{% endif %}
    md5({{ columns | join(" || '-' || ") }})
{% endmacro %}
""",
    "macros/columns.sql": """{% macro star(relation) %}
    {% if not execute %}{{ return("*") }}{% endif %}
    {{ adapter.get_columns_in_relation(relation) | map(attribute="name") | join(", ") }}
{% endmacro %}

{% macro order_columns() %}
    {% set columns = [
        "id",
        "customer_id",
        "receipt_email",
        "receipt_url",
        "cents",
        "placed_on",
    ] %}
    {{ columns | join(", ") }}
{% endmacro %}
""",
    "macros/tests.sql": """{% test same_count(model, other) %}
with counts as (select (select count(*) from {{ model }}) = (select count(*) from {{ other }}) as holds)
select * from counts where not holds
{% endtest %}
""",
}
FILES = {
    "dbt_project.yml": 'name: shop\nprofile: p\nversion: "1.0"\nvars:\n  first_day: "2020-01-01"\n',
    "packages.yml": "packages:\n  - local: vendor/kit\n",
    **{f"{folder}/kit/{name}": text for folder in ("vendor", "dbt_packages") for name, text in KIT.items()},
    "macros/money.sql": "{% macro euros(cents) %}\n    round({{ cents }} / 100.0, 2)\n{% endmacro %}\n",
    "models/base_orders.sql": "select {{ kit.order_columns() }}\nfrom {{ source('raw', 'orders') }}\n",
    "models/stg_orders.sql": """select
    id as order_id,
    customer_id,
    receipt_email,
    {{ euros('cents') }} as amount,
    placed_on
from {{ ref('base_orders') }}
where cents > 0
""",
    "models/stg_customers.sql": """select
    id as customer_id,
    {{ euros('credit') }} as credit
from {{ source('raw', 'customers') }}
where joined_on >= '{{ var("first_day") }}'
""",
    "models/orders.sql": """select
    {{ kit.hashed(['order_id', 'customer_id']) }} as order_key,
    {{ kit.star(ref('stg_orders')) }}
from {{ ref('stg_orders') }}
""",
    "models/revenue.sql": """select
    o.order_id,
    o.amount
from {{ ref('orders') }} as o
left join {{ ref('stg_customers') }} as c
    on c.customer_id = o.customer_id
""",
    "models/ledger.sql": """{{ config(materialized='incremental', unique_key='order_id') }}
select order_id, placed_on from {{ ref('orders') }}
{% if is_incremental() %}
where placed_on > (select max(placed_on) from {{ this }})
{% endif %}
""",
    "models/schema.yml": """sources:
  - name: raw
    meta: {owner: Ingestion}
    tables: [{name: orders}, {name: customers}]
models:
  - name: orders
    description: "One row for each order"
    columns:
      - {name: order_key, data_tests: [unique]}
      - {name: amount, data_tests: [not_null]}
      - name: placed_on
        data_tests: [not_null]
  - name: stg_orders
    columns:
      - name: customer_id
        data_tests: [{relationships: {arguments: {to: ref('stg_customers'), field: customer_id}}}]
  - name: ledger
    data_tests: [{kit.same_count: {arguments: {other: ref('orders')}}}]
unit_tests:
  - name: one_row_for_each_order
    model: revenue
    given:
      - {input: ref('orders'), rows: [{order_id: 1, customer_id: 1, amount: 5}]}
      - {input: ref('stg_customers'), rows: [{customer_id: 1}, {customer_id: 2}]}
    expect: {rows: [{order_id: 1, amount: 5}]}
""",
}
ROWS = """create schema raw;
create table raw.customers as select n as id, 100 as credit, date '2020-01-01' + n::int as joined_on from range(3) t(n);
create table raw.orders as select n as id, n % 3 as customer_id, 'e' as receipt_email, 'u' as receipt_url,
    100 * n as cents, date '2024-01-01' + n::int as placed_on from range(7) t(n);
insert into raw.orders values (9, 99, 'e', 'u', 0, date '2024-01-01')"""
