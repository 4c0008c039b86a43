"""The flags of an invocation, from the several ways that dbt records them."""

import ast
import re
from typing import Any

import msgspec

COMMANDS = (
    *("build", "run", "test", "seed", "snapshot", "retry", "clone", "run-operation", "source freshness", "freshness"),
    *("compile", "show", "parse", "ls", "list", "debug", "deps", "clean", "init", "docs generate", "docs serve"),
)
WORKING_COMMANDS = frozenset(COMMANDS[:10])
"""Those that build or check data. The others only look."""

_WHICH = {"generate": "docs generate", "serve": "docs serve", "source-freshness": "source freshness", "list": "ls"}
_SHORT = {"s": "select", "m": "select", "models": "select", "model": "select", "t": "target", "f": "full_refresh"}
_SHORT |= {"x": "fail_fast", "resource_type": "resource_types", "exclude_resource_type": "exclude_resource_types"}
_LISTS = ("select", "exclude", "resource_types", "exclude_resource_types")
_SWITCHES = ("defer", "empty", "full_refresh", "fail_fast", "favor_state", "warn_error", "store_failures", "quiet")
_LONGEST_DUMP = 500_000
"""Python's syntax tree takes hundreds of times the memory of its text."""
_FLAG = re.compile(r"(?:^| )(?:--([a-z][a-z-]+)|-([a-z]))(?=[ =]|$)=?")
_COMMAND = re.compile(rf"(?<![\w/.-])({'|'.join(sorted(COMMANDS, key=len, reverse=True))})(?![\w/.-])")


def from_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """From run_results.json's `args` or the log's dump of them. The dump spells every value as a string."""
    nested = arguments.get("__other__")
    spelt: dict[str, Any] = {"None": None, "False": False, "True": True, "false": False, "true": True, "{}": None}
    options = from_command_line(str(arguments.get("invocation_command") or ""))
    for name, value in {**(nested if isinstance(nested, dict) else {}), **arguments}.items():
        value = spelt.get(value.strip(), value) if isinstance(value, str) else value
        if value:
            options[{"selector_name": "selector", "models": "select"}.get(name, name)] = value
    for name in _LISTS:
        if name in options:
            items = options[name] if isinstance(options[name], list | tuple) else [options[name]]
            options[name] = [word for item in items for word in str(item).split()]
    if not isinstance(options.get("target", ""), str):
        del options["target"]
    return options


def from_command_line(line: str) -> dict[str, Any]:
    """Read the flags from a command line."""
    # dbt joins its arguments with spaces and no quotes, so a value runs up to the next flag.
    head, *rest = _FLAG.split(line)
    options: dict[str, Any] = {"typed": match[1]} if (match := _COMMAND.search(head)) else {}
    if match and match[1] == "run-operation" and head[match.end() :].strip():
        options["macro"] = head[match.end() :].strip()
    for long, short, value in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        name = (long or short).replace("-", "_")
        name, value = _SHORT.get(name, name), value.strip()
        if "typed" not in options and (match := _COMMAND.search(value)):  # global flags stand before the command
            options["typed"], value = match[1], value[: match.start()].strip()
        if name in _LISTS:
            options.setdefault(name, []).extend(value.split())
        elif value or name != "target":
            options[name] = True if name in _SWITCHES or not value else value
    # When dbt is called from Python, this is the command line of whatever called it.
    return options if "typed" in options else {}


def from_dump(text: str) -> dict[str, Any]:
    """From `running dbt with arguments …`: a dict, or in dbt 1.0 a Namespace, with objects among the values."""
    if len(text) > _LONGEST_DUMP:
        return {}
    try:
        tree = ast.parse(re.sub(r"<class '[\w.]+'>", "None", text.strip()), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    pairs: list[tuple[Any, ast.expr]] = []
    if isinstance(tree, ast.Call):
        pairs = [(keyword.arg, keyword.value) for keyword in tree.keywords]
    elif isinstance(tree, ast.Dict):
        pairs = [(k.value, v) for k, v in zip(tree.keys, tree.values, strict=True) if isinstance(k, ast.Constant)]
    return from_arguments({str(name): _literal(value) for name, value in pairs})


def command_name(options: dict[str, Any]) -> str | None:
    name = options.get("typed") if options.get("typed") == "retry" else None
    name = name or options.get("rpc_method") if options.get("which") == "rpc" else name
    name = name or options.get("which") or options.get("typed") or options.get("command")
    return plain_command(str(name)) if name else None


def plain_command(name: str) -> str:
    return "source freshness" if name == "freshness" else _WHICH.get(name, name)


def _literal(node: ast.expr) -> Any:
    """Return the value of a Python literal in JSON's types."""
    # As JSON would hold it, since a Python literal can also be a set, bytes or half a character.
    try:
        return msgspec.json.decode(msgspec.json.encode(ast.literal_eval(node)))
    except (ValueError, TypeError, OverflowError, RecursionError, msgspec.MsgspecError):
        return None
