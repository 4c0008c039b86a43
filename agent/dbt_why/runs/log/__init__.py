"""dbt's log and console output."""
