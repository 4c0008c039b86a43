"""Every limit on input. docs/inputs.md states them for users."""

from dbt_why.errors import UnusableInput

MB = 1024 * 1024
JSON_BYTES = 1024 * MB
SAVED_JSON_BYTES = 192 * MB
INVOCATION_BYTES = 256 * MB
CONSOLE_BYTES = 64 * MB
# An event takes some 250 bytes however short its line, so a limit on bytes alone does not bound the memory.
INVOCATION_LINES = 10_000_000
INVOCATION_RECORDS = 3_000_000
CONSOLE_LINES = 1_000_000
SOURCE_FILE_BYTES = 16 * MB
ARCHIVE_BYTES = 2048 * MB
ARCHIVE_RATIO = 200
ARCHIVE_BYTES_AT_ANY_RATIO = 512 * MB
ARCHIVE_FILES = 200_000
TAR_HEADER_BYTES = 32 * 1024
ZIP_INDEX_BYTES = 48 * MB
XZ_MEMORY_BYTES = 256 * MB
PATH_CHARS = 1_000
NESTING = 50
NESTED_LOOPS = 8
JINJA_TOKENS = 200_000
YAML_NODES = 500_000
YAML_ALIAS_GROWTH = 20
SQL_CHARS = 1_000_000
SQL_CTES = 1_000
SQL_JOINS = 200
MESSAGE_CHARS = 40_000
QUESTION_CHARS = 20_000
EVIDENCE_CHARS = 8_000
ANSWER_BYTES = 256 * MB
REQUEST_BYTES = 1 * MB
SLACK_TEXT_CHARS = 100_000
SLACK_FILES = 10
SLACK_FILE_BYTES = 256 * MB
PAGES = 1_000
SILENCE_SECONDS = 30
DOWNLOAD_SECONDS = 600
RATE_LIMIT_SECONDS = 60


def refuse_above(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise UnusableInput(f"{what} is over the limit of {limit // MB:,} MB; pass only the run that failed")
