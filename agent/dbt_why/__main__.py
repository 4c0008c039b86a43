"""Where the process starts."""

import atexit
import gc

_OBJECTS_BETWEEN_COLLECTIONS = 500_000


def main() -> None:
    # By default the collector walks the imported modules again and again, and once more at exit, to free nothing.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    from dbt_why.cli import app

    app.main()


if __name__ == "__main__":
    main()
