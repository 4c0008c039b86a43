"""Locate an error that dbt raised itself, in Jinja, YAML, a seed or a Python model."""

import re
from collections.abc import Callable, Iterator

from dbt_why.artifacts.node import project_path
from dbt_why.code import jinja, yaml_places
from dbt_why.code.configs import configured
from dbt_why.code.source import Source, Spot, only
from dbt_why.locate.scene import Scene
from dbt_why.sql.project import read_seed

_FILE = re.compile(r"(?<![\w./\\-])[\w./\\-]{1,300}\.(?:ya?ml|sql|py|csv)\b")
_ARROW = re.compile(r"--> (?!target|compiled|run[/\\])([^\s:]+):(\d{1,7})(?::(\d{1,7}))?")
_JINJA_LINE = re.compile(r"^\s*line (\d{1,7})\n(.*)", re.MULTILINE)
_BLOCK_LINE = re.compile(r"\(@ (\d{1,7}):\d+\)|searched from line (\d{1,7})|started at (\d{1,7}):")
_YAML_LINE = re.compile(r"(?:near|at) line (\d{1,7})")
_PYTHON_FRAME = re.compile(r'File "([^"]*)", line (\d{1,7}), in .*(?:\n(?!\s*File ")(.*))?')
_SEED_ROW = re.compile(r"\bRow (\d{1,9}) has|Error on Line: (\d{1,9})")
_CONFIG_PATH = re.compile(r"at path \[([^\]]*)\]")
_QUOTED = re.compile(r"""['"`]([\w+.-]{2,80})['"`]""")


def stated_by_v2(scene: Scene) -> Spot | None:
    """dbt v2's own analysis gives a place in the source file."""
    match = _ARROW.search(scene.raw_message)
    if not match:
        return None
    file, line, column = project_path(match[1]), int(match[2]), int(match[3] or 1)
    source = scene.own if scene.own and scene.own.file == file else scene.codebase.file(file)
    whole = source.line(line) if source else None
    if not whole or not source:
        return Source(file, "", first_line=line).spot(0, 0)
    start = min(whole.start - whole.column + column, whole.end)
    word = re.compile(r"[\w.]+|.?").match(source.text, start)
    return source.spot(start, word.end() if word else whole.end)


def named_file(scene: Scene) -> Source | None:
    """The file that the message names, where it is not simply the node's."""
    names = (project_path(name) for name in _FILE.findall(scene.failure.message.text))
    return next(filter(None, map(scene.codebase.find_file, names)), None)


def _texts(scene: Scene) -> Iterator[Source]:
    """Where dbt was when it stopped: the innermost macro of the project first, the node last."""
    for frame in scene.failure.message.frames:
        if frame.kind == "macro" and (macro := scene.codebase.macro(frame.name)):
            yield macro
    yield from filter(None, [scene.own or scene.codebase.file(scene.failure.outcome.path) or named_file(scene)])
    if scene.own:
        yield from (string for _, string in configured(scene.codebase, scene.node, scene.own) if "{" in string.body)
        yield from (body for call in jinja.calls(scene.own) for body in scene.codebase.inline(call.name))
    elif scene.failure.outcome.kind == "operation":
        yield from (string for _, string in configured(scene.codebase, None, None))


def _call(scene: Scene, functions: tuple[str, ...], name: str) -> Spot | None:
    """The string that names something, in a call such as ref() or var()."""
    if not name:
        return None
    quoted = re.compile(
        rf"""\b(?:{"|".join(functions)})\s*\((?:\s*\\?['"][\w.-]*\\?['"]\s*,)?\s*\\?['"]({re.escape(name)})\\?['"]"""
    )
    known = list(_texts(scene))
    everywhere = scene.codebase.all_files(".yml", ".yaml", ".sql", ".py", holding=name)
    for sources in (known, everywhere):
        spots = []
        for source in sources:
            if source.file.endswith(".sql"):
                strings = (string for call in jinja.calls(source, *functions) for _, string in call.strings[:2])
                spots += [string.whole for string in strings if string.body == name]
            else:  # in YAML a ref() stands outside Jinja's braces
                uncommented = (
                    m
                    for m in quoted.finditer(source.text)
                    if "#" not in source.text[source.text.rfind("\n", 0, m.start()) + 1 : m.start()]
                )
                spots += [source.spot(*match.span(1)) for match in uncommented]
        if spots:
            return spots[0] if sources is known else only(spots)
    return None


def _ref(scene: Scene) -> Spot | None:
    if (source := scene.value("source")) and (table := scene.value("table")):
        return _call(scene, ("source",), table) or _call(scene, ("source",), source)
    return _call(scene, ("ref", "source", "function", "doc"), scene.last_name("ref", "table", "function"))


def _var(scene: Scene) -> Spot | None:
    return _call(scene, ("var", "env_var"), scene.value("var"))


def _undefined(scene: Scene) -> Spot | None:
    name = scene.last_name("macro", "package", "key", "var")
    if spot := next((spot for source in _texts(scene) for spot in jinja.names(source, name)), None):
        return spot
    return _in_yaml(scene, [name.removeprefix("test_")], [])


def _macro_error(scene: Scene) -> Spot | None:
    message = scene.failure.message
    frames = [frame.name for frame in message.frames if frame.kind == "macro"]
    called = scene.last_name("macro").removeprefix("dbt_macro__")
    attribute = re.search(r"has no attribute '(\w+)'", message.text)
    keyword = re.search(r"keyword argument '(\w+)'", message.text)
    for source in _texts(scene):
        if keyword:
            spots = [s for s in jinja.names(source, keyword[1]) if re.match(r"\s*=", source.text[s.end : s.end + 9])]
        else:
            spots = _raises(source, message.text)
            spots = spots or (jinja.names(source, attribute[1]) or _query_result_uses(source) if attribute else [])
            wanted = [called] if called else frames
            spots = spots or [call.spot for call in jinja.calls(source) if call.name.rpartition(".")[2] in wanted]
        stopped_here = not called and not keyword and (source.owner or "").rpartition(".")[2] in frames
        if spots or stopped_here:
            scene.file = source.file
            return only(spots)
    return None


def _raises(source: Source, message: str) -> list[Spot]:
    """The calls that raise an error in these words."""
    words = set(re.findall(r"\w{3,}", message))
    calls = (call for call in jinja.calls(source) if call.name.startswith("exceptions.") and call.strings)
    return [call.spot for call in calls if set(re.findall(r"\w{3,}", call.strings[0][1].body)) <= words]


def _query_result_uses(source: Source) -> list[Spot]:
    """While dbt parses, a query gives None. The first look into each result is what fails."""
    queries = ("run_query", "load_result")
    tags = (p for p in jinja.pieces(source) if p.name == "set" and any(t.value in queries for t in p.tokens))
    uses = ([s for s in jinja.names(source, tag.tokens[1].value) if s.start >= tag.end] for tag in tags)
    return [spots[0] for spots in uses if spots]


def _jinja_syntax(scene: Scene) -> Spot | None:
    source = scene.own or scene.codebase.file(scene.failure.outcome.path) or named_file(scene)
    if not source:
        # dbt names no file for a macro that is never closed.
        files = scene.codebase.all_files(".sql", holding="macro") if "endmacro" in scene.raw_message else ()
        return only(
            [s.spot(b.opening.start, b.opening.end) for s in files for b in jinja.blocks(s) if not b.closing][:1]
        )
    message = scene.raw_message
    unclosed = [block.opening for block in jinja.blocks(source) if not block.closing]
    if unclosed and re.search(r"end of template|Reached EOF", message):
        return source.spot(unclosed[-1].start, unclosed[-1].end)
    if match := _JINJA_LINE.search(message):
        same = [line for line in source.lines() if line.text and line.text == match[2].strip()]
        # dbt counts from the first line that is not blank, or from the start of a macro.
        first = source.spot(source.start + len(source.body) - len(source.body.lstrip()), 0).line
        stated = first - 1 + int(match[1])
        return min(same, key=lambda line: abs(line.line - stated), default=None)
    if match := _BLOCK_LINE.search(message):
        blank = source.text[: len(source.text) - len(source.text.lstrip())].count("\n")
        line = source.line(int(match[match.lastindex or 1]) + blank)
        return line if line and "{%" in line.text else None
    return None


def _yaml_syntax(scene: Scene) -> Spot | None:
    source, match = named_file(scene), _YAML_LINE.search(scene.raw_message)
    if not source and "reading the project" in scene.raw_message + scene.failure.outcome.context:
        source = scene.codebase.file("dbt_project.yml")
    line = source.line(int(match[1])) if source and match else None
    echoed = line and re.search(rf"^\s*{line.line}\s*\|(.*)", scene.raw_message, re.MULTILINE)
    return line if line and (not echoed or echoed[1].strip() == line.text) else None


def _invalid_config(scene: Scene) -> Spot | None:
    text = scene.failure.message.text
    match = _CONFIG_PATH.search(text)
    path = re.findall(r"'([^']+)'", match[1]) if match else []
    verdict = text[match.end() :] if match else text
    words = [word for word in (scene.value("value"), scene.value("key"), *_QUOTED.findall(verdict)[:1]) if word]
    if scene.own:
        settings = list(configured(scene.codebase, scene.node, scene.own))
        for word in (*words, *path[-1:]):
            spots = [s.whole for _, s in settings if s.body.lower() == word.lower()]
            if spots := spots or jinja.names(scene.own, word):
                return spots[0]
    return _in_yaml(scene, words, path)


def _in_yaml(scene: Scene, words: list[str], path: list[str]) -> Spot | None:
    source = named_file(scene) or scene.codebase.file(scene.failure.outcome.path)
    if not source and not scene.failure.outcome.name:
        source = scene.codebase.file("dbt_project.yml")
    items = yaml_places.items(source) if source and source.file.endswith((".yml", ".yaml")) else []
    owner = re.search(r"'name': '(\w+)'", scene.raw_message)
    items = [item for item in items if owner and item.under(owner[1])] or items
    for word in words:
        same = [item for item in items if item.value.lstrip("+") == word and item.under(*path)]
        if spot := only([item.spot for item in same]):
            return spot
    return only(
        [item.spot for item in items if path and item.is_key and item.value == path[-1] and item.under(*path[:-1])]
    )


def _unit_test(scene: Scene) -> Spot | None:
    name = scene.failure.outcome.name or ""
    path = scene.failure.outcome.path
    files = (
        filter(None, [scene.codebase.file(path)]) if path else scene.codebase.all_files(".yml", ".yaml", holding=name)
    )
    items = [item for source in files for item in yaml_places.items(source) if item.under("unit_tests", name)]
    column = scene.value("column")
    fixture = re.search(r"fixture for '(\w+)'", scene.raw_message)
    inputs = [
        item.path[:-1] for item in items if fixture and item.path[-1] == "input" and item.source.words(fixture[1])
    ]
    within = [item for item in items if any(item.path[: len(path)] == path for path in inputs)] or items
    spots = [spot for item in within if item.under("rows") for spot in item.source.words(column)]
    return next(iter(spots), None) or next((item.spot for item in items if item.value == name), None)


def _python(scene: Scene) -> Spot | None:
    """The traceback names a temporary file, so the model's frames are known by their text."""
    lines = scene.own.lines() if scene.own else []
    for _, number, code in reversed(_PYTHON_FRAME.findall(scene.raw_message)):
        if same := [line for line in lines if line.text and line.text == code.strip()]:
            return min(same, key=lambda line: abs(line.line - int(number)))
    return None


def _seed(scene: Scene) -> Spot | None:
    source = scene.own
    seed = read_seed(source.text, str((scene.node and scene.node.setting("delimiter")) or ",")) if source else None
    if not source or not seed:
        return None
    if match := _SEED_ROW.search(scene.raw_message):
        # Rows count from zero and below the header.
        ragged = (
            [line for line, row in seed.rows[int(match[1]) :][:1] if len(row) != len(seed.columns)] if match[1] else []
        )
        return source.line(ragged[0]) if ragged else source.line(int(match[2])) if match[2] else None
    value = scene.value("value")
    lines = [line for line, row in seed.rows if value and value in row]
    line = source.line(lines[0]) if lines else None
    return next(iter(source.part(line.start, line.end).words(value)), line) if line else None


def in_test_yaml(scene: Scene) -> Spot | None:
    """Where a generic test is declared: at its column when that is what is missing, else at the test."""
    node, source = scene.node, scene.codebase.file(scene.failure.outcome.path)
    if not node or not node.test_name or not source:
        return None
    tested = scene.codebase.node(node.attached_node or next(reversed(node.parents), None))
    column = node.column_name or ""
    items = [item for item in yaml_places.items(source) if tested and item.under(tested.name, *filter(None, [column]))]
    missing = scene.last_name("column").lower() if scene.cause.entry.id == "missing-column" else ""
    if missing and missing == column.lower():
        return only([item.spot for item in items if item.path[-2:] == (column, "name") and not item.is_key])
    spots = [
        spot
        for item in items
        if not item.is_key and "description" not in item.path
        for spot in item.source.words(missing)
    ]
    return only(spots) or only(
        [item.spot for item in items if item.value == node.test_name and item.under("columns") == bool(column)]
    )


BY_CAUSE: dict[str, Callable[[Scene], Spot | None]] = {
    "missing-ref": _ref,
    "hidden-dependency": _ref,
    "access-violation": _ref,
    "missing-var": _var,
    "undefined-macro": _undefined,
    "packages": _undefined,
    "macro-error": _macro_error,
    "jinja-syntax": _jinja_syntax,
    "yaml-syntax": _yaml_syntax,
    "invalid-config": _invalid_config,
    "unit-test-setup": _unit_test,
    "unit-test-mismatch": _unit_test,
    "python-model-error": _python,
    "seed-load": _seed,
}
