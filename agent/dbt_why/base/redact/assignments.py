"""Mask what stands after a telling name, as in `password=…`, `"token": "…"` and `salt => '…'`."""

import re

from dbt_why.base.redact.mask import MASK, QUOTED, REFERENCE, is_placeholder, masked
from dbt_why.base.redact.names import is_only_for_secrets, is_secret_name, is_wordlike, looks_random

_JUDGED = 200
"""An unquoted value is judged by its start, since the search goes on inside one that is no secret."""
_NAMED = re.compile(
    r"(?<![\w.-])(?P<name>[\w.-]++)(?P<sign>\\?['\"]?[ \t]{0,40}+(?:=>|:=|=|:(?![:?]))[ \t]{0,40}+)(?=\S)"
)
_VALUE = re.compile(rf"{QUOTED}|\{{[^{{}}\n]{{1,200}}\}}|(?P<bare>[^\s;&]{{1,{_JUDGED}}})")
_WHOLE_WORD = re.compile(r"[^\s;&]+")
_OPTIONS = re.compile(r"\(\s{0,40}\w{1,80} ?=")
# In YAML, a value with no quotes runs to the end of its line.
_YAML_PHRASE = re.compile(r"""^([ \t]{0,40}\w{0,40}pass(?:word|phrase)?: +)(?![{'"$*])\S+ [^\n]+""", re.MULTILINE)
_SQL_OPERAND = re.compile(r"(?:[a-z_]\w*\.[a-z_]\w*|\w+\(.*|\d{1,4}|[a-z]+(?:_[a-z]+\d?)+)[,)]*", re.IGNORECASE)
_CONDITION = re.compile(r"\b(?:(?P<clause>where|on|when|having|qualify|select|iff?)|and|or|not)[\s(]+\Z", re.IGNORECASE)
_NODE_ID = re.compile(r"(?:model|seed|snapshot|source|test|unit_test|macro|operation|exposure)\.\w+\.")
_IN_A_PATH = re.compile(r"(?:\b(?:select|where|and|or|on|by)\s|[,(])\s*[\w.]+:\Z", re.IGNORECASE)
"""As in Snowflake's `select payload:token:value`."""
_PASSWORD = re.compile("pass|pw", re.IGNORECASE)
_CLOSING = "\\'\",)}"


def mask_assignments(text: str) -> str:
    text = _YAML_PHRASE.sub(rf"\g<1>{MASK}", text) if "pass" in text else text
    pieces, copied, position = [], 0, 0
    while named := _NAMED.search(text, position):
        position = named.end()
        if not is_secret_name(named["name"][-200:]):
            continue
        if reference := REFERENCE.match(text, position):
            position = reference.end()
        elif (value := _VALUE.match(text, position)) and _is_secret(named, value[0]):
            if value["bare"]:
                value = _WHOLE_WORD.match(text, position) or value
            pieces += [text[copied:position], masked(value[0], _CLOSING)]
            copied = position = value.end()
    return "".join([*pieces, text[copied:]])


def _is_secret(named: re.Match[str], value: str) -> bool:
    name, sign = named["name"][-200:], named["sign"]
    before = named.string[max(named.start() - 40, 0) : named.start()]
    if is_placeholder(value) or _OPTIONS.match(named.string, named.end()):  # as in `credentials = (key = …)`
        return False
    if _is_prose(before, name, sign, value) or _is_identifier(before, name, sign, value):
        return False
    return is_only_for_secrets(name) or (looks_random(value.strip(_CLOSING)) and not _CONDITION.search(before))


def _is_prose(before: str, name: str, sign: str, value: str) -> bool:
    if name == "PASS" and value.isdigit():  # dbt's totals line
        return True
    if before.lower().endswith(("expected ", "near ")) or _NODE_ID.match(name):
        return True
    is_word = ":" in sign and bool(re.fullmatch(r"[A-Za-z]{1,11}|\d{3}", value))
    names_a_node = before.endswith(("model ", "test ", "source ", "seed ", "snapshot ", "macro "))
    return is_word and (names_a_node or (before.endswith(" ") and name.lower().endswith(("token", "credentials"))))


def _is_identifier(before: str, name: str, sign: str, value: str) -> bool:
    """Whether this is SQL that compares a column with another, or with a word that lacks its quotes."""
    if sign == ":" and _IN_A_PATH.search(before):
        return is_wordlike(value.rstrip(",)").partition("::")[0])
    if sign.strip('" \t') != "=":
        return False
    spaced, condition = " " in sign, _CONDITION.search(before)
    word = value.rstrip(",)").partition("::")[0]
    if condition and condition["clause"] and not re.search(r"[^\w.]", word) and (spaced or is_wordlike(word)):
        return True
    if _SQL_OPERAND.fullmatch(value) and (spaced or condition):
        return True
    if _PASSWORD.search(name):
        return is_wordlike(word) and spaced and bool(condition)
    is_argument = before.endswith(("(", ", "))
    return is_wordlike(word) and (spaced or is_argument or bool(condition))
