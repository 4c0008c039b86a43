"""Follow a template through every branch and macro, to find the SQL that it prints and the SQL that it sends.

Nothing is rendered. A value is the list of texts that it could be, with UNKNOWN for each part that only dbt knows.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from jinja2 import TemplateSyntaxError, nodes

from dbt_why.apps.run.macros import Macros, syntax_tree
from dbt_why.base import limits
from dbt_why.project.code.sketch import UNKNOWN
from dbt_why.runs.artifacts.node import Node

Texts = tuple[str, ...]
_ANY: Texts = (UNKNOWN,)
_NOTHING: Texts = ("",)
_MAX_TEXTS = 500

_SILENT = {"config", "log", "print", "store_result", "store_raw_result", "write"}
_ONLY_COMPUTE = {
    *("ref", "source", "metric", "function", "var", "env_var", "doc", "is_incremental", "load_result", "caller"),
    *("range", "dict", "list", "namespace", "zip", "zip_strict", "set", "set_strict", "cycler", "joiner", "loop"),
    *("fromjson", "tojson", "fromyaml", "toyaml", "local_md5", "diff_of_two_dicts", "load_agate_table"),
}
_SEND_THEIR_BODY = ("statement", "set_sql_header")
_ADAPTER_SENDS = ("execute", "add_query")
_ADAPTER_READS = re.compile(
    r"(get|list|quote|convert|is|valid)(_\w+)?|type|check_schema_exists|create_schema|commit|verify_database"
    r"|compare_dbr_version|(catalog_)?supports\w*|escape_sql_string|warn_once|Relation|Column|behavior|config"
)
_REACH_ANY_MACRO = ("adapter", "context", "builtins", "render")
_KEEP_THE_TEXT = ("trim", "lower", "upper", "string", "safe", "as_text", "indent")


class Unrepeatable(Exception):
    """The message says what the template does, as the end of a sentence."""


@dataclass(frozen=True)
class _Scope:
    values: dict[str, Texts] = field(default_factory=dict)
    macros: dict[str, list[Node]] = field(default_factory=dict)
    """Variables that hold a macro."""
    returned: list[str] = field(default_factory=list)

    def inner(self, values: dict[str, Texts] | None = None) -> "_Scope":
        return replace(self, values=self.values | (values or {}))


class Reader:
    def __init__(self, macros: Macros, on_sql: Callable[[str], None]) -> None:
        """`on_sql` gets each text that a template could send to the warehouse."""
        self._macros, self._on_sql = macros, on_sql
        self._results: dict[tuple[str, tuple[tuple[str, Texts], ...]], Texts] = {}
        self._active: list[str] = []

    def printed(self, template: str) -> Texts:
        """The texts that the template could print. Raises Unrepeatable."""
        scope = _Scope()
        return _either([self._body(_parsed(template).body, scope), tuple(scope.returned)])

    def result_of(self, macro: Node) -> Texts:
        """The texts that the macro could give when its arguments are unknown. Raises Unrepeatable."""
        return self._run(macro, None, {})

    def _body(self, body: Iterable[nodes.Node], scope: _Scope) -> Texts:
        return _joined([self._statement(node, scope) for node in body])

    def _statement(self, node: nodes.Node, scope: _Scope) -> Texts:
        match node:
            case nodes.Output():
                return _joined([self._value(part, scope) for part in node.nodes])
            case nodes.If():
                return self._branches(node, scope)
            case nodes.For():
                return self._loop(node, scope)
            case nodes.CallBlock():
                return self._call_block(node, scope)
            case nodes.Assign():
                self._assign(node, scope)
            case nodes.AssignBlock():
                texts = self._body(node.body, scope.inner())
                _bind(node.target, self._filtered(node.filter, texts, scope), scope)
            case nodes.FilterBlock():
                return self._filtered(node.filter, self._body(node.body, scope.inner()), scope)
            case nodes.With():
                inner = scope.inner()
                for target, value in zip(node.targets, node.values, strict=True):
                    _bind(target, self._value(value, scope), inner)
                return self._body(node.body, inner)
            case nodes.ExprStmt():
                self._value(node.node, scope)
            case nodes.Break() | nodes.Continue():
                pass
            case _:
                raise Unrepeatable(f"uses Jinja's {type(node).__name__.lower()} tag, which is not followed")
        return _NOTHING

    def _branches(self, node: nodes.If, scope: _Scope) -> Texts:
        for arm in (node, *node.elif_):
            self._value(arm.test, scope)
        arms = [(body, scope.inner()) for body in (node.body, *(arm.body for arm in node.elif_), node.else_)]
        texts = _either([self._body(body, inner) for body, inner in arms])
        for name in {name for _, inner in arms for name in inner.values}:
            scope.values[name] = _either([inner.values.get(name, ()) for _, inner in arms])
        return texts

    def _loop(self, node: nodes.For, scope: _Scope) -> Texts:
        is_literal = isinstance(node.iter, nodes.List | nodes.Tuple)
        items = _either([self._value(item, scope) for item in node.iter.iter_child_nodes()]) if is_literal else None
        if items is None:
            self._value(node.iter, scope)
        inner = scope.inner()
        _bind(node.target, items or _ANY, inner)
        if node.test:
            self._value(node.test, inner)
        once = self._body(node.body, inner)
        return _either([once, self._body(node.else_, scope.inner())]) if node.else_ else once

    def _call_block(self, node: nodes.CallBlock, scope: _Scope) -> Texts:
        body = self._body(node.body, scope.inner({argument.name: _ANY for argument in node.args}))
        if _path(node.call.node)[-1] not in _SEND_THEIR_BODY:
            return self._call(node.call, scope)
        self._arguments(node.call, scope)
        self._send(body)
        return _NOTHING

    def _assign(self, node: nodes.Assign, scope: _Scope) -> None:
        if isinstance(node.target, nodes.Name) and (macros := self._dispatched(node.node)):
            scope.macros[node.target.name] = scope.macros.get(node.target.name, []) + macros
        else:
            _bind(node.target, self._value(node.node, scope), scope)

    def _value(self, node: nodes.Node, scope: _Scope) -> Texts:
        match node:
            case nodes.TemplateData():
                return (node.data,)
            case nodes.Const() if isinstance(node.value, str):
                return (node.value,)
            case nodes.Const(value=None):
                return _NOTHING
            case nodes.Name():
                return self._variable(node.name, scope)
            case nodes.Call():
                return self._call(node, scope)
            case nodes.Concat() | nodes.Add():
                return _joined([self._value(part, scope) for part in node.iter_child_nodes()])
            case nodes.CondExpr():
                self._value(node.test, scope)
                return _either([self._value(arm, scope) if arm else _NOTHING for arm in (node.expr1, node.expr2)])
            case nodes.Filter():
                return self._filtered(node, _ANY, scope)
            case nodes.Getattr(node=nodes.Name(name="adapter")) if _ADAPTER_READS.fullmatch(node.attr):
                return _ANY
            case nodes.Test(name="defined" | "undefined", node=nodes.Name()):
                return _ANY
        for part in node.iter_child_nodes():
            self._value(part, scope)
        return _ANY

    def _variable(self, name: str, scope: _Scope) -> Texts:
        if name in scope.values:
            return scope.values[name]
        if (
            name in _REACH_ANY_MACRO
            or name in scope.macros
            or name in self._macros.packages
            or self._macros.named(name)
        ):
            raise Unrepeatable(f"uses {name} in a way that is not followed")
        return _ANY

    def _filtered(self, node: nodes.Filter | None, block: Texts, scope: _Scope) -> Texts:
        """The texts after a filter. `block` is the input of a filter that stands on a block tag."""
        if node is None:
            return block
        texts = self._value(node.node, scope) if node.node else block
        self._arguments(node, scope)
        return texts if node.name in _KEEP_THE_TEXT else _ANY

    def _arguments(self, call: nodes.Call | nodes.Filter, scope: _Scope) -> tuple[list[Texts], dict[str, Texts]]:
        for spread in filter(None, (call.dyn_args, call.dyn_kwargs)):
            self._value(spread, scope)
        keywords = {str(keyword.key): self._value(keyword.value, scope) for keyword in call.kwargs}
        return [self._value(argument, scope) for argument in call.args], keywords

    def _call(self, call: nodes.Call, scope: _Scope) -> Texts:
        given, keywords = self._arguments(call, scope)
        first = given[0] if given else keywords.get("sql", _ANY)
        path = _path(call.node)
        match path:
            case ["return"]:
                scope.returned.extend(first)
                return _NOTHING
            case ["exceptions", _]:
                return _NOTHING
            case ["run_query"] | ["dbt", "run_query"]:
                return self._send(first)
            case ["adapter", method] if method in _ADAPTER_SENDS:
                return self._send(first)
        if macros := self._callees(call.node, scope):
            is_spread = call.dyn_args or call.dyn_kwargs
            return _either([self._run(macro, None if is_spread else given, keywords) for macro in macros])
        match path:
            case [name] | ["builtins", name] if name in _SILENT:
                return _NOTHING
            case [name] | ["builtins", name] if name in _ONLY_COMPUTE:
                return _ANY
            case ["adapter", method] if not _ADAPTER_READS.fullmatch(method):
                pass
            case [_, _, *_]:  # a method of a list, a relation or a result
                self._value(call.node, scope)
                return _ANY
        raise Unrepeatable(f"calls {'.'.join(path) or 'a macro chosen at run time'}, which may write")

    def _callees(self, callee: nodes.Node, scope: _Scope) -> list[Node]:
        match _path(callee):
            case [name] if name in scope.macros:
                return scope.macros[name]
            case [name] if name not in scope.values and name:
                return self._macros.named(name)
            case [package, name] if package in self._macros.packages and package not in scope.values:
                return self._macros.named(name, package)
        return self._dispatched(callee)

    def _dispatched(self, node: nodes.Node) -> list[Node]:
        if not isinstance(node, nodes.Call) or _path(node.node) != ["adapter", "dispatch"]:
            return []
        names = [*node.args[:1], *(keyword.value for keyword in node.kwargs if keyword.key == "macro_name")]
        return self._macros.dispatched(str(names[0].value)) if names and isinstance(names[0], nodes.Const) else []

    def _run(self, macro: Node, given: list[Texts] | None, keywords: dict[str, Texts]) -> Texts:
        """The texts that a call of the macro could give. With `given` None, no argument is known."""
        definition = _parsed(macro.code).find(nodes.Macro)
        if definition is None:
            raise Unrepeatable(f"calls {macro.name}, whose text is not in the manifest")
        names = [parameter.name for parameter in definition.args]
        scope = _Scope(dict.fromkeys(names, _ANY))
        optional = zip(reversed(names), reversed(definition.defaults), strict=False)
        defaults = {name: self._value(default, scope) for name, default in optional}
        if given is not None and macro.unique_id not in self._active:  # so that recursion ends
            scope.values.update(defaults | dict(zip(names, given, strict=False)) | keywords)
        key = (macro.unique_id, tuple(scope.values.items()))
        if key not in self._results:
            self._results[key] = _ANY
            self._active.append(macro.unique_id)
            printed = self._body(definition.body, scope)
            self._active.pop()
            # A macro that returns a value prints nothing, and the blank lines around its tags are no alternative.
            printed = tuple(filter(str.strip, printed)) if scope.returned else printed
            self._results[key] = _either([printed, tuple(scope.returned)])
        return self._results[key]

    def _send(self, texts: Texts) -> Texts:
        for text in texts:
            self._on_sql(text)
        return _ANY


def _parsed(template: str) -> nodes.Template:
    try:
        return syntax_tree(template)
    except TemplateSyntaxError as error:
        raise Unrepeatable(f"holds Jinja that cannot be read ({error.message})") from error


def _path(node: nodes.Node) -> list[str]:
    """The parts of a dotted name. A part that is no plain name is empty."""
    if isinstance(node, nodes.Getattr):
        return [*_path(node.node), node.attr]
    return [node.name if isinstance(node, nodes.Name) else ""]


def _bind(target: nodes.Node, texts: Texts, scope: _Scope) -> None:
    if isinstance(target, nodes.Name):
        scope.values[target.name] = texts
    else:
        scope.values.update({name.name: _ANY for name in target.find_all(nodes.Name)})


def _either(choices: list[Texts]) -> Texts:
    texts = tuple(dict.fromkeys(text for choice in choices for text in choice))
    return texts if len(texts) <= _MAX_TEXTS else (f";{UNKNOWN};",)


def _joined(parts: list[Texts]) -> Texts:
    """Concatenate the parts, so that each text of each part appears at least once."""
    # All combinations would be too many.
    count = max(map(len, parts), default=1)
    texts = ("".join(part[min(index, len(part) - 1)] for part in parts) for index in range(count))
    return _either([tuple(text if len(text) <= limits.SQL_CHARS else f";{UNKNOWN};" for text in texts)])
