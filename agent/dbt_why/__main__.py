"""Where the process starts."""

import atexit
import gc
import signal
import sys

_READ_RUNS = ("explain", "audit", "ask", "digest")
_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def main() -> None:
    # These keep nearly all that they make, so the collector would walk it again and again to free nothing.
    # A digest collects more often from its second run on.
    if sys.argv[1:] and sys.argv[1] in _READ_RUNS:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    if sys.argv[1:2] == ["mcp"] and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        # A KeyboardInterrupt would wait for the thread of a tool, and so for its probe's query.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    atexit.register(gc.freeze)
    from dbt_why.apps.cli import app

    app.main()


if __name__ == "__main__":
    main()
