"""What a column's name says about it. A name is only a hint: times.py weighs it against the type and description."""

import re

_LOAD_TIME = re.compile(r"^_|(?:^|_)(?:load|ingest|sync|etl|extract|import|insert|receiv|batch|built|refresh|process)")
_CHANGE_TIME = re.compile(r"updat|modif|chang|edited|modstamp")
_VERSION_TIME = re.compile(r"valid_from|effective|version|commit|(?:^|_)(?:cdc|row|record|sys|system)_")
_WHOLE_DAY = re.compile(r"snapshot|partition|as_of|extrac|period|dump|(?:^|_)(?:run|report|export|file)_")
_INSTANT = re.compile(r"_(?:at|ts|time|timestamp|datetime|utc)$|^(?:ts|timestamp)$")
_DATE = re.compile(r"(?:^|_)(?:date|day|dt|month|week)(?:_|$)|_on$")
_CALENDAR = re.compile(r"^(?:all_)?(?:dates?|days|calendar)(?:_(?:dim|details))?$|(?:date|day|time)_?spine")
_THING = r"\w+(?: (?!(?:and|per|with|that|which|in|on|from|for|including|as|at|by|to)\b)\w+)?"
_ONE_ROW_PER = re.compile(
    r"\b(?:one|a single|1) (?:row|record) (?:per|for each"
    rf"|for every) ({_THING}(?:(?:, {_THING})*,? (?:and|per) {_THING})?)",
    re.IGNORECASE,
)
_ROLE = re.compile(r"^(?:stg|base|int|dim|fct|fact|raw|src|snap)_+|_(?:snapshot|history|versions)$")


def is_instant(name: str) -> bool:
    return bool(_INSTANT.search(name.lower()))


def is_date(name: str) -> bool:
    return bool(_DATE.search(name.lower())) and not is_instant(name)


def is_load_time(name: str) -> bool:
    name = name.lower()
    return bool(_LOAD_TIME.search(name)) and (is_instant(name) or is_date(name) or name.endswith("ed"))


def is_change_time(name: str) -> bool:
    return bool(_CHANGE_TIME.search(name.lower()))


def is_version_time(name: str) -> bool:
    """Whether the name is of a stamp that a system puts on each version of a row."""
    return bool(_VERSION_TIME.search(name.lower()))


def is_delivery_date(name: str) -> bool:
    """Whether the name is of the day that a whole file or copy is for."""
    return bool(_WHOLE_DAY.search(name.lower()))


def are_alternatives(one: str, other: str) -> bool:
    """Whether two names differ only in a middle word, as `user_shop_login` and `user_forum_login` do."""
    first, second = one.split("_"), other.split("_")
    return min(len(first), len(second)) > 2 and (first[0], first[-1]) == (second[0], second[-1])


def is_bookkeeping(name: str) -> bool:
    """Whether the name is of a column that a loader or dbt adds, and not of business data."""
    return name.lower().startswith(("_", "dbt_", "etl_")) or is_load_time(name)


def is_calendar(table: str) -> bool:
    return bool(_CALENDAR.search(_ROLE.sub("", table.lower())))


def is_id_of(column: str, table: str) -> bool:
    """Whether the column is named like the table's id, as `order_id` or `id` is in `stg_shop__orders`."""
    entity = _ROLE.sub("", table.lower()).rpartition("__")[2]
    stem = re.sub(r"_?(?:id|key|code|number|no)$", "", column.lower())
    plurals = (stem, f"{stem}s", f"{stem}es", f"{stem[:-1]}ies")
    if stem != column.lower() and set(plurals[1:]) & set(entity.split("_")):
        return True
    return column.lower() == "id" or (stem != column.lower() and any(f"_{entity}".endswith(f"_{p}") for p in plurals))


def stated_grain(description: str | None) -> list[str]:
    """What a description says a row is: campaign and channel, for "one row per campaign and channel"."""
    match = _ONE_ROW_PER.search(description or "")
    return [part.strip().lower().replace(" ", "_") for part in re.split(r",? and |, | per ", match[1])] if match else []
