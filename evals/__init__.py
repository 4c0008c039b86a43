"""Real dbt failures with known answers: projects, scenarios, a recorder and a trial."""
