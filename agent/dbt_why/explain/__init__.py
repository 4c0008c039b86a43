"""From one run to a Report: the line, the root cause and the way back."""
