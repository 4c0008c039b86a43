"""From a located failure to its root cause."""
