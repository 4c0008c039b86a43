"""Run dbt as a child process, and decide whether to run it again."""
