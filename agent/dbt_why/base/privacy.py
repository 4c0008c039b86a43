"""Switch off the telemetry and tracing of every dependency. Each reads its switch when it is imported."""

import os

_OFF = {
    "ANONYMIZED_TELEMETRY": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}
# langchain-core raises when it finds these, which belong to its first tracer.
_REMOVED = ("LANGCHAIN_TRACING", "LANGCHAIN_HANDLER")


def silence_dependencies() -> None:
    os.environ.update(_OFF)
    for name in _REMOVED:
        os.environ.pop(name, None)
