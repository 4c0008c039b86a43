"""Fresh faults in any green project, scored by following what dbt-why says. Run as `python -m evals.trial`."""
