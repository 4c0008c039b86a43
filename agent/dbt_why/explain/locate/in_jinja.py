"""Locate an error that dbt raised while it read or rendered Jinja."""

import re
from collections.abc import Iterator

from dbt_why.base import wordings
from dbt_why.explain.clues import Clues, Location
from dbt_why.explain.locate.in_yaml import in_named_yaml
from dbt_why.explain.locate.stated import failed_file
from dbt_why.project.code import jinja
from dbt_why.project.code.configs import configured
from dbt_why.project.code.source import Source, Spot, only
from dbt_why.runs.run import name_of


def ref(clues: Clues) -> Spot | None:
    if (source := clues.value("source")) and (table := clues.value("table")):
        return _argument(clues, ("source",), table) or _argument(clues, ("source",), source)
    return _argument(clues, ("ref", "source", "function", "doc"), clues.last_name("ref", "table", "function"))


def var(clues: Clues) -> Spot | None:
    return _argument(clues, ("var", "env_var"), clues.value("var"))


def undefined_name(clues: Clues) -> Spot | None:
    name = clues.last_name("macro", "package", "key", "var")
    frames = {frame.name for frame in clues.failed.message.frames}
    called = clues.codebase.macros_called(clues.id or "")
    in_packages = filter(None, (clues.codebase.source(macro) for macro in called if name_of(macro) in frames))
    if spot := next((spot for source in (*_texts(clues), *in_packages) for spot in jinja.names(source, name)), None):
        return spot
    return in_named_yaml(clues, [name.removeprefix("test_")], [])


def macro_error(clues: Clues) -> Location:
    message = clues.failed.message
    frames = [frame.name for frame in message.frames if frame.kind == "macro"]
    called = clues.last_name("macro").removeprefix("dbt_macro__")
    keyword = wordings.find("locate.keyword", message.text)
    for source in _texts(clues):
        if keyword:
            spots = _keyword_uses(source, keyword["name"])
        else:
            spots = _raisers(source, message.text, [called] if called and called not in frames else frames)
        stopped_here = not called and not keyword and (source.owner or "").rpartition(".")[2] in frames
        if spots or stopped_here:
            return Location(only(spots), source.file)
    return Location()


def syntax_error(clues: Clues) -> Spot | None:
    source, message = failed_file(clues), clues.raw_message
    if not source:
        return _unclosed_macro(clues)
    unclosed = [block.opening for block in jinja.blocks(source) if not block.closing]
    if unclosed and wordings.find("locate.unclosed_block", message):
        return source.spot(unclosed[-1].start, unclosed[-1].end)
    if match := wordings.find("locate.jinja_line", message):
        same = [line for line in source.lines() if line.text and line.text == match["text"].strip()]
        # dbt counts from the first line that is not blank, or from the start of a macro.
        first = source.spot(source.start + len(source.body) - len(source.body.lstrip()), 0).line
        stated = first - 1 + int(match["line"])
        return min(same, key=lambda line: abs(line.line - stated), default=None)
    if match := wordings.find("locate.block_line", message):
        blank = source.text[: len(source.text) - len(source.text.lstrip())].count("\n")
        line = source.line(int(match["line"]) + blank)
        return line if line and "{%" in line.text else None
    return None


def _unclosed_macro(clues: Clues) -> Spot | None:
    """dbt names no file for a macro that is never closed."""
    if not wordings.find("locate.unclosed_macro", clues.raw_message):
        return None
    for source in clues.codebase.all_files(".sql", holding="macro"):
        for block in jinja.blocks(source):
            if not block.closing:
                return source.spot(block.opening.start, block.opening.end)
    return None


def _texts(clues: Clues) -> Iterator[Source]:
    """Where dbt was when it stopped: the innermost macro of the project first, the node last."""
    for frame in clues.failed.message.frames:
        if frame.kind == "macro" and (macro := clues.codebase.macro(frame.name)):
            yield macro
    if source := failed_file(clues):
        yield source
    if clues.own:
        yield from (string for _, string in configured(clues.codebase, clues.node, clues.own) if "{" in string.body)
        yield from (body for call in jinja.calls(clues.own) for body in clues.codebase.inline(call.name))
    elif clues.failed.outcome.kind == "operation":
        yield from (string for _, string in configured(clues.codebase, None, None))


def _argument(clues: Clues, functions: tuple[str, ...], name: str) -> Spot | None:
    """The string that names something, in a call such as ref() or var()."""
    if not name:
        return None
    if spots := [spot for source in _texts(clues) for spot in arguments_in(source, functions, name)]:
        return spots[0]
    everywhere = clues.codebase.all_files(".yml", ".yaml", ".sql", ".py", holding=name)
    return only([spot for source in everywhere for spot in arguments_in(source, functions, name)])


def arguments_in(source: Source, functions: tuple[str, ...], name: str) -> list[Spot]:
    if source.file.endswith(".sql"):
        strings = (string for call in jinja.calls(source, *functions) for _, string in call.strings[:2])
        return [string.whole for string in strings if string.body == name]
    # In YAML a ref() stands outside Jinja's braces.
    call = rf"""\b(?:{"|".join(functions)})\s*\((?:\s*\\?['"][\w.-]*\\?['"]\s*,)?\s*\\?['"]({re.escape(name)})\\?['"]"""
    return [
        source.spot(*match.span(1))
        for match in re.finditer(call, source.text)
        if "#" not in source.text[source.text.rfind("\n", 0, match.start()) + 1 : match.start()]
    ]


def _keyword_uses(source: Source, keyword: str) -> list[Spot]:
    return [spot for spot in jinja.names(source, keyword) if re.match(r"\s*=", source.text[spot.end : spot.end + 9])]


def _raisers(source: Source, message: str, macros: list[str]) -> list[Spot]:
    """What could have raised the message: a call that raises those words, an attribute, or a call of these macros."""
    words = set(re.findall(r"\w{3,}", message))
    raising = (call for call in jinja.calls(source) if call.name.startswith("exceptions.") and call.strings)
    if spots := [call.spot for call in raising if set(re.findall(r"\w{3,}", call.strings[0][1].body)) <= words]:
        return spots
    attribute = wordings.find("locate.attribute", message)
    if attribute and (spots := jinja.names(source, attribute["name"]) or _query_result_uses(source)):
        return spots
    calls = [call for call in jinja.calls(source) if call.name.rpartition(".")[2] in macros]
    quoted = [string.whole for call in calls for _, string in call.strings if string.body and string.body in message]
    return quoted[:1] if only(quoted) else [call.spot for call in calls]


def _query_result_uses(source: Source) -> list[Spot]:
    """While dbt parses, a query gives None. The first look into each result is what fails."""
    queries = ("run_query", "load_result")
    tags = (p for p in jinja.pieces(source) if p.name == "set" and any(t.value in queries for t in p.tokens))
    uses = ([s for s in jinja.names(source, tag.tokens[1].value) if s.start >= tag.end] for tag in tags)
    return [spots[0] for spots in uses if spots]
