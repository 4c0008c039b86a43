"""The secrets that a run rendered."""
