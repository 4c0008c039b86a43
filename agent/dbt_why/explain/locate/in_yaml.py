"""Locate an error in YAML: its syntax, a config, a unit test or a generic test."""

import re

from dbt_why.base import wordings
from dbt_why.explain.clues import Clues
from dbt_why.explain.locate.stated import named_file
from dbt_why.project.code import jinja, yaml_places
from dbt_why.project.code.configs import configured
from dbt_why.project.code.source import Spot, only


def syntax_error(clues: Clues) -> Spot | None:
    source, match = named_file(clues), wordings.find("locate.yaml_line", clues.raw_message)
    if not source and wordings.find("locate.project_file", clues.raw_message + clues.failed.outcome.context):
        source = clues.codebase.file("dbt_project.yml")
    line = source.line(int(match["line"])) if source and match else None
    if not line:
        return None
    echoes = wordings.find_all("locate.yaml_echo", clues.raw_message)
    echoed = next((echo["text"].strip() for echo in echoes if echo["line"] == str(line.line)), line.text)
    return line if echoed == line.text else None


def invalid_config(clues: Clues) -> Spot | None:
    text = clues.failed.message.text
    match = wordings.find("locate.config_path", text)
    path = re.findall(r"'([^']+)'", match["path"]) if match else []
    quoted = wordings.find("locate.quoted_word", text[match.end() :] if match else text)
    words = [word for word in (clues.value("value"), clues.value("key"), quoted and quoted["word"]) if word]
    if clues.own:
        settings = list(configured(clues.codebase, clues.node, clues.own))
        for word in (*words, *path[-1:]):
            spots = [string.whole for _, string in settings if string.body.lower() == word.lower()]
            if spots := spots or jinja.names(clues.own, word):
                return spots[0]
    return in_named_yaml(clues, words, path)


def in_named_yaml(clues: Clues, words: list[str], path: list[str]) -> Spot | None:
    """The one place of a word under `path`, or else of the path's last key, in the file that the failure names."""
    items = _named_items(clues)
    for word in words:
        if spot := only([item.spot for item in items if item.value.lstrip("+") == word and item.under(*path)]):
            return spot
    if not path:
        return None
    return only([item.spot for item in items if item.is_key and item.value == path[-1] and item.under(*path[:-1])])


def _named_items(clues: Clues) -> list[yaml_places.Item]:
    source = named_file(clues) or clues.codebase.file(clues.failed.outcome.path)
    if not source and not clues.failed.outcome.name:
        source = clues.codebase.file("dbt_project.yml")
    items = yaml_places.items(source) if source and source.file.endswith((".yml", ".yaml")) else []
    owner = wordings.find("locate.config_owner", clues.raw_message)
    return [item for item in items if owner and item.under(owner["name"])] or items


def unit_test(clues: Clues) -> Spot | None:
    """The column in a fixture's rows that the message names, or else the test's name."""
    name, path, codebase = clues.failed.outcome.name or "", clues.failed.outcome.path, clues.codebase
    files = filter(None, [codebase.file(path)]) if path else codebase.all_files(".yml", ".yaml", holding=name)
    items = [item for source in files for item in yaml_places.items(source) if item.under("unit_tests", name)]
    within = _in_the_fixture(items, clues.raw_message) or items
    spots = [spot for item in within if item.under("rows") for spot in item.source.words(clues.value("column"))]
    return next(iter(spots), None) or next((item.spot for item in items if item.value == name), None)


def _in_the_fixture(items: list[yaml_places.Item], message: str) -> list[yaml_places.Item]:
    fixture = wordings.find("locate.fixture", message)
    if not fixture:
        return []
    inputs = [item.path[:-1] for item in items if item.path[-1] == "input" and item.source.words(fixture["name"])]
    return [item for item in items if any(item.path[: len(path)] == path for path in inputs)]


def generic_test(clues: Clues) -> Spot | None:
    """Where a generic test is declared: at its column when that is what is missing, else at the test."""
    node, source = clues.node, clues.codebase.file(clues.failed.outcome.path)
    if not node or not node.test_name or not source:
        return None
    tested = clues.codebase.node(node.attached_node or next(reversed(node.parents), None))
    if not tested:
        return None
    column = node.column_name or ""
    items = [item for item in yaml_places.items(source) if item.under(tested.name, *filter(None, [column]))]
    missing = clues.last_name("column").lower() if clues.entry.trace == "column" else ""
    values = [item for item in items if not item.is_key]
    if missing and missing == column.lower():
        return only([item.spot for item in values if item.path[-2:] == (column, "name")])
    declared = [item.spot for item in items if item.value == node.test_name and item.under("columns") == bool(column)]
    return _only_use(values, missing) or only(declared)


def _only_use(values: list[yaml_places.Item], word: str) -> Spot | None:
    return only([spot for item in values if "description" not in item.path for spot in item.source.words(word)])
