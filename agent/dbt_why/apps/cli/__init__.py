"""The command line: thin entrances that hold no logic."""
