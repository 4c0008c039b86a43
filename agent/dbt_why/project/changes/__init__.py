"""What differs from the last good run."""
