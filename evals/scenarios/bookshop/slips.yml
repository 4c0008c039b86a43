merge-conflict-in-model:
  title: A merge conflict is committed in a model
  dbt: "1.11"
  adapter: duckdb
  steps:
    - edit: [rpt_daily_revenue.sql, "    count(*) as order_count,\n", "<<<<<<< HEAD\n    count(*) as order_count,\n=======\n    count(order_id) as order_count,\n>>>>>>> counts\n"]
  failures:
    - {node: model.rpt_daily_revenue, cause: sql-syntax, file: rpt_daily_revenue.sql, at: "<<<<<<< HEAD"}

merge-conflict-in-yaml:
  title: A merge conflict is committed in a properties file
  dbt: "1.11"
  adapter: duckdb
  steps:
    - edit: [_staging.yml, "  - name: stg_books\n", "<<<<<<< HEAD\n  - name: stg_books\n=======\n  - name: stg_titles\n>>>>>>> titles\n"]
  failures:
    - {cause: yaml-syntax, file: _staging.yml, at: "<<<<<<< HEAD"}

ref-in-sql-comment:
  title: A SQL comment refs a model that is gone
  dbt: "1.11"
  adapter: duckdb
  steps:
    - edit: [rpt_book_sales.sql, "with books as (", "-- was {{ ref('old_book_sales') }}\nwith books as ("]
  failures:
    - {node: model.rpt_book_sales, cause: missing-ref, file: rpt_book_sales.sql, at: old_book_sales}

unquoted-var:
  title: A var that holds text is printed without quotes
  dbt: "1.11"
  adapter: postgres
  steps:
    - edit: [rpt_daily_revenue.sql, "    order_date,\n", "    order_date,\n    {{ var('shop_name', 'leuven') }} as shop,\n"]
  failures:
    - {node: model.rpt_daily_revenue, cause: missing-column, file: rpt_daily_revenue.sql, at: shop_name}

seed-with-semicolons:
  title: A spreadsheet saves a seed with semicolons
  dbt: "1.11"
  adapter: duckdb
  steps:
    - write: [seeds/countries.csv, "country_code;country_name;vat_rate\nDE;Germany;0.07\nFR;France;0.05\n"]
  failures:
    - {node: seed.countries, cause: seed-load, file: countries.csv, at: country_code}

macro-gains-a-parameter:
  title: A macro gains a parameter that its caller does not pass
  dbt: "1.11"
  adapter: postgres
  hard: true
  steps:
    - edit: [money.sql, "share_of(part, whole)", "share_of(part, whole, digits)"]
    - edit: [money.sql, "        4\n", "        {{ digits }}\n"]
  failures:
    - {node: model.rpt_daily_revenue, cause: sql-syntax, also_ok: [macro-error], culprit: macro.share_of}

uneven-union:
  title: A new branch of a union lacks a column
  dbt: "1.11"
  adapter: duckdb
  steps:
    - edit: [rpt_daily_revenue.sql, "group by order_date", "group by order_date\nunion all\nselect max(order_date) + 1, 0, 0 from orders"]
  failures:
    - {node: model.rpt_daily_revenue, cause: type-mismatch, also_ok: [sql-syntax], file: rpt_daily_revenue.sql, at: max(order_date)}

overlapping-union:
  title: A new branch of a union repeats rows of the first
  dbt: "1.11"
  adapter: duckdb
  steps:
    - edit: [stg_order_items.sql, "as unit_price\nfrom source", "as unit_price\nfrom source\nunion all\nselect id, order_id, book_id, quantity, 0 from source where quantity > 1"]
  failures:
    - {node: test.unique_stg_order_items_order_item_id, cause: duplicate-key, culprit: model.stg_order_items}

misspelt-materialization-in-project:
  title: dbt_project.yml misspells one model's materialization
  dbt: "1.11"
  adapter: duckdb
  steps:
    - edit: [dbt_project.yml, "      rpt_daily_revenue:\n", "      rpt_daily_revenue:\n        +materialized: veiw\n"]
  failures:
    - {node: model.rpt_daily_revenue, cause: invalid-config, file: dbt_project.yml, at: veiw}

ref-to-the-wrong-parent:
  title: A ref is changed to a model that lacks a column
  dbt: "1.11"
  adapter: duckdb
  steps:
    - edit: [fct_orders.sql, "ref('int_orders_located')", "ref('stg_orders')"]
  failures:
    - {node: model.fct_orders, cause: missing-column, file: fct_orders.sql, at: orders.country_name}

text-in-double-quotes:
  title: A string stands in double quotes
  dbt: "1.11"
  adapter: postgres
  steps:
    - edit: [dim_customers.sql, "<> 'returned'", "not in ('returned', \"lost\")"]
  failures:
    - {node: model.dim_customers, cause: missing-column, file: dim_customers.sql, at: lost}

incremental-key-becomes-text:
  title: The key of an incremental model changes its type upstream
  dbt: "1.11"
  adapter: postgres
  hard: true
  steps:
    - edit: [stg_payments.sql, id as payment_id, "'P-' || id as payment_id"]
    - edit: [fct_payments.sql, "on_schema_change='fail'", "on_schema_change='ignore'"]
  failures:
    - {node: model.fct_payments, cause: type-mismatch, also_ok: [incremental-schema-change], culprit: model.stg_payments}

view-dropped-by-cascade:
  title: Rebuilding one view drops the view on it, and a later selection leaves that out
  dbt: "1.11"
  adapter: postgres
  hard: true
  steps:
    - dbt: run --select stg_payments
    - dbt: build --select fct_orders
  failures:
    - {node: model.fct_orders, cause: unbuilt-upstream, file: fct_orders.sql, at: "ref('int_order_payments')"}

var-renames-a-column:
  title: A var that names pivoted columns changes under a reader
  dbt: "1.11"
  adapter: duckdb
  hard: true
  steps:
    - edit: [dbt_project.yml, "[card, voucher", "[credit_card, voucher"]
  failures:
    - {node: model.rpt_daily_revenue, cause: missing-column, file: rpt_daily_revenue.sql, at: card_paid}
