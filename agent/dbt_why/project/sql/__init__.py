"""What a query means: its columns, where they come from, its joins and its grain."""
