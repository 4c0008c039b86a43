"""One JSON object to a line on standard error, with no secrets and no message text."""

import json
import logging
from datetime import UTC, datetime

from dbt_why.base.redact import redact


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": redact(record.getMessage()),
            **getattr(record, "fields", {}),
        }
        return json.dumps(entry | ({"error": redact(self.formatException(record.exc_info))} if record.exc_info else {}))


def log_as_json() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Json())
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("dbt_why").setLevel(logging.INFO)
