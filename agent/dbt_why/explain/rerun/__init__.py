"""The way back: the command, the patch, and what to press in a service."""
