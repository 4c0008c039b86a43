"""Recorded cases: reading them, saving them, and marking a report against their labels."""
