"""dbt's JSON artifacts, and the flags that they record."""
