"""From a SOURCE to the files of a run."""
