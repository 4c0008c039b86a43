"""Read-only queries through the user's own dbt."""
