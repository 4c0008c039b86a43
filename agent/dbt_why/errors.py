"""The one error that is the user's to fix."""


class UnusableInput(Exception):
    """Input that cannot be used. The message is one line: what was looked for, and what to do."""


class SeveralRuns(UnusableInput):
    """An archive holds more than the one run that was asked for."""


class NotReady(UnusableInput):
    """A service's run is still going, or its files are still on their way."""


class NoDbtTask(UnusableInput):
    """A service's run has nothing to do with dbt."""


class ServiceDown(UnusableInput):
    """A service cannot be reached, rejects the token or limits our rate, so its other runs would fail too."""
