"""The one error that the history raises."""


class UnusableHistory(Exception):
    """The history cannot be read or written. The message is one line with no password, fit for a note."""
