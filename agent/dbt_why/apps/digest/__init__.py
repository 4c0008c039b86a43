"""Gather many runs, and fold them into a digest."""
