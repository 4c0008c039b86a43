"""Which SQL statements can run a second time without harm. Whatever is not listed here cannot."""

import re

from sqlglot import Dialect, exp
from sqlglot.errors import TokenError
from sqlglot.tokenizer_core import Token, TokenType

from dbt_why.project.code.sketch import UNKNOWN
from dbt_why.project.sql.parse import dialect_of, parse

# These are matched against a statement's words, because sqlglot parses most of them only as opaque commands.
_DECLARES = re.compile(
    r"grant |comment on |create (or replace|or alter) (temp |temporary |secure )?(function|macro|procedure) "
    r"|create (temp|temporary) (function|macro) |create (or replace|or alter) (secure )?view "
)
_LEAVES_ROWS_ALONE = re.compile(
    r"(begin|start|commit|end|rollback)( transaction| work)?$"
    r"|(set|reset|use|declare|alter session|lock|show|describe|desc|analyze|vacuum|checkpoint|install)\b"
    r"|load \S+$|attach (database )?if not exists "
)
_CREATES_ONCE = re.compile(r"create (\w+ ){1,3}if not exists |create (or replace )?(local )?(temp|temporary) ")
_READS = re.compile(r"(\( )*(select|with|values|from)\b")
_ON_SCRATCH = re.compile(r"(create|drop) (\w+ ){1,6}(\S+ \. ){0,2}\S+__dbt_(tmp|backup)")
_WRITING_WORDS = {"insert", "update", "delete", "merge", "into", "exec", "execute", "call", "drop", "copy", "nextval"}
# Functions that only read or wait, and that sqlglot does not know.
_READING_FUNCTIONS = re.compile(
    r"now|version|current_\w+|clock_timestamp|txid_current|to_reg\w+|format_type|(obj|col)_description|error|has_\w+"
    r"|pg_(sleep|typeof|backend_pid|get_\w+|\w+_size|advisory_\w+|try_advisory_\w+)|set_config|sysdate|getdate"
    rf"|quote_\w+|identifier|date_?\w+|to_\w+|(duckdb|pragma)_\w+|read_\w+|{UNKNOWN}",
    re.IGNORECASE,
)
_QUOTED = (TokenType.STRING, TokenType.HEREDOC_STRING, TokenType.RAW_STRING, TokenType.NATIONAL_STRING)


class Statement:
    def __init__(self, script: str, tokens: list[Token], adapter: str | None) -> None:
        self.text = script[tokens[0].start : tokens[-1].end + 1]
        self._tokens, self._adapter = tokens, adapter
        self._words = [_word(token) for token in tokens]
        self._spelt = " ".join(self._words)

    @property
    def is_repeatable(self) -> bool:
        if _DECLARES.match(self._spelt):
            return True
        if self._writes:
            return False
        if _READS.match(self._spelt) or _CREATES_ONCE.match(self._spelt):
            return all(map(_READING_FUNCTIONS.fullmatch, self._unknown_functions))
        return bool(_LEAVES_ROWS_ALONE.match(self._spelt))

    @property
    def is_query(self) -> bool:
        """Whether it is a query with no clause that writes. The functions that it calls are not checked."""
        return bool(_READS.match(self._spelt)) and not self._writes

    @property
    def is_preparation(self) -> bool:
        """Whether it is a step of building a node that leaves the node's own relation unchanged."""
        return self.is_query or bool(_ON_SCRATCH.match(self._spelt)) or self.is_repeatable

    @property
    def _writes(self) -> bool:
        trees = parse(self.text, self._adapter)
        if len(trees) == 1 and isinstance(trees[0], exp.Query):
            in_sequence = any(column.name.lower() == "nextval" for column in trees[0].find_all(exp.Column))
            return in_sequence or bool(trees[0].find(exp.DML, exp.Into, exp.NextValueFor))
        return not _WRITING_WORDS.isdisjoint(self._words)

    @property
    def _unknown_functions(self) -> list[str]:
        trees = parse(self.text, self._adapter)
        if trees and not isinstance(trees[0], exp.Command):
            return [call.name for call in trees[0].find_all(exp.Anonymous)]
        # SQL read from a template has gaps, so it need not parse.
        known = Dialect.get_or_raise(dialect_of(self._adapter)).parser_class
        pairs = zip(self._tokens, self._tokens[1:], strict=False)
        called = [
            name.text.upper()
            for name, following in pairs
            if name.token_type in (TokenType.VAR, TokenType.IDENTIFIER) and following.token_type == TokenType.L_PAREN
        ]
        return [name for name in called if name not in known.FUNCTIONS and name not in known.FUNCTION_PARSERS]


def statements(script: str, adapter: str | None) -> list[Statement] | None:
    """The statements of a script, or None if it cannot be cut into statements."""
    try:
        tokens = Dialect.get_or_raise(dialect_of(adapter)).tokenize(script)
    except TokenError:
        return None
    groups: list[list[Token]] = [[]]
    for token in tokens:
        if token.token_type == TokenType.SEMICOLON:
            groups.append([])
        else:
            groups[-1].append(token)
    return [Statement(script, group, adapter) for group in groups if group]


def unrepeatable(script: str, adapter: str | None) -> str | None:
    """The first statement that is not known to be repeatable."""
    found = statements(script, adapter)
    if found is None:
        return script
    return next((statement.text for statement in found if not statement.is_repeatable), None)


def _word(token: Token) -> str:
    """The token in lower case, with a quote before a string or quoted name so that it cannot pass for a keyword."""
    text = token.text.lower()
    if token.token_type in _QUOTED or token.token_type == TokenType.IDENTIFIER:
        return "'" + "_".join(text.split())
    return text
