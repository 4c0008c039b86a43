"""From a SOURCE to a Run. The only code that knows dbt's formats and versions."""
