"""The one place that masks secrets. Everything that leaves the program passes through it."""

import os
import re
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel

from dbt_why.text import printable

MASK = "*****"
Model = TypeVar("Model", bound=BaseModel)

_SECRET_NAME = (
    r"pass(?:word|wd|phrase|code)|pwd|secret|token|credentials?|(?<![a-z])(?:pass|key_id)"
    r"|(?:api|access|account|private|secret|signing|encryption|master|symmetric)[_-]?key|account\.key\.[\w.-]{1,200}"
)
_SECRET_KEY = re.compile(rf"^[\w-]*?(?:{_SECRET_NAME})$", re.IGNORECASE)
_QUOTED = r"""\\"[^"\n]{0,4000}?\\"|"(?:\\.|[^"\\\n]){0,4000}"|'(?:\\.|''|[^'\\\n]){0,4000}'"""
_ASSIGNMENT = re.compile(
    rf"(?P<name>{_SECRET_NAME})(?P<sign>\\?['\"]?[ \t]{{0,40}}(?:=>|=|:(?!:))[ \t]{{0,40}})"
    rf"(?P<value>{_QUOTED}|\{{[^{{}}\n]{{1,200}}\}}|[^\s;&]+)",
    re.IGNORECASE,
)
# In YAML, a value with no quotes runs to the end of its line.
_YAML_PHRASE = re.compile(r"""^([ \t]{0,40}\w{0,40}pass(?:word|phrase)?: +)(?![{'"$*])\S+ [^\n]+""", re.MULTILINE)
# What stands after such a name in code and in dbt's messages, and is no secret.
_HARMLESS = re.compile(r"""[\\'"]*+(?:\{\{.*+|\$\{?[A-Z_]+\}?|none|null|true|false|\*+|[{\[(|>=]|)[\\'",.)}]*""", re.I)
_SQL_OPERAND = re.compile(r"(?:[a-z_]\w*\.[a-z_]\w*|\w+\(.*|\d{1,4}|[a-z]+(?:_[a-z]+\d?)+)[,)]*", re.IGNORECASE)
_SECRET_WORDS = ("pass", "pwd", "secret", "token", "credential", "key")
# Each with words, one of which every match holds. A search that ignores case is slow, and most text has none of them.
_KEEP_PREFIX = [
    (words, re.compile(pattern, re.IGNORECASE))
    for words, pattern in (
        (("@",), r"(://[^\s/:@]{0,200}:)(?!\d{1,5}[/?])[^\s]{1,400}(?=@[\w\[])"),
        (("…",), r"(://[^\s/:@]{0,200}:)(?!\d{1,5}[/?…])[^\s@]{1,400}(?=@?…)"),
        (("@",), r"(\b(?:https?|ssh)://)[\w-]{16,400}(?=@)"),
        (
            ("sig", "key=", "x-amz-", "x-goog-"),
            r"([?&;](?:amp;)?(?:sig|signature|key|x-(?:amz|goog)-(?:signature|credential|security-token))=)[^\s&'\"]+",
        ),
        (
            ("authorization",),
            r"(\bauthorization\\?['\"]?\s{0,3}[:=]\s{0,3}\\?['\"]?(?:(?:bearer|basic|token|snowflake) )?)"
            r"[^\s'\"\\]{6,}",
        ),
        (("bearer ",), r"(\bbearer )(?=[\w.~+/=-]{0,80}\d)[\w.~+/=-]{12,}"),
        # As in `create secret` and `create user`. A parser's "expected token ','" is no credential.
        (
            (*_SECRET_WORDS, "identified by"),
            rf"((?:{_SECRET_NAME}|identified by)(?<!ted token)(?<!got token)(?<!near token)\s{{1,9}}\\?['\"])"
            r"(?!\{\{)[^'\"\\\n]{4,4000}(?=\\?['\"]|…)",
        ),
        (("akia", "asia"), r"((?:AKIA|ASIA)[0-9A-Z]{16}\\?['\"]\s{0,9},\s{0,9}\\?['\"])[\w/+]{20,}"),
        (("--",), r"((?<!\w)--(?:password|token|secret|api-key|client-secret)[ \t]{1,9})(?!-)\S+"),
        (("hooks.slack",), r"(hooks\.slack\.com/(?:services|workflows|triggers)/)[\w/]+"),
    )
]
_WHOLE = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?:[A-Za-z0-9+/=\s\\:,]++|-(?!----))*(?:-----END [A-Z ]{0,30}-----)?"
    r"|(?<![\w-])(?:(?:AKIA|ASIA)[0-9A-Z]{16}|dapi[0-9a-f]{32}(?:-\d)?|dose[0-9a-f]{32}|dbt[cu]_[\w-]{20,}"
    r"|gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}|xox[a-z]-[\w-]{10,}|xapp-[\w-]{10,}|sk-[\w-]{20,}"
    r"|[sr]k_live_\w{16,}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|hf_[A-Za-z0-9]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)"
)
_ONE_NAME = re.compile(r"[\w.]*")
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,6}")
_SECRET_VARIABLE = re.compile(
    r"^DBT_ENV_SECRET|(?:PASSWORD|PASSPHRASE|SECRET|TOKEN|API_KEY|ACCESS_KEY|PRIVATE_KEY|SALT)$"
)
_TELLING = 6
"""Fewer of a secret's first characters could be any word's."""
_remembered: set[str] = set()


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_KEY.search(name) or _SECRET_VARIABLE.search(name.upper()))


def remember(secret: str) -> None:
    """Mask this value from now on, wherever it stands."""
    if secret not in _remembered:
        _remembered.add(secret)
        _known.cache_clear()


def redact(text: str) -> str:
    """Mask credentials."""
    for value in _known():
        text = text.replace(value, MASK)
        if "…" in text:
            text = _without_start_of(value, text)
    if _ONE_NAME.fullmatch(text):  # a report can list tens of thousands of ids
        return _WHOLE.sub(MASK, text)
    holds = text.casefold().__contains__
    for words, pattern in (*_KEEP_PREFIX, (("pass",), _YAML_PHRASE)):
        if any(map(holds, words)):
            text = pattern.sub(rf"\g<1>{MASK}", text)
    text = _WHOLE.sub(MASK, text)
    return _ASSIGNMENT.sub(_mask_assignment, text) if any(map(holds, _SECRET_WORDS)) else text


def redact_for_others(text: str) -> str:
    """Mask credentials and e-mail addresses, for text that leaves the team: prompts and saved cases."""
    return _EMAIL.sub("[e-mail]", redact(text))


def redact_tree(value: Any, key: str = "") -> Any:
    """Decoded JSON for others to read. A value can be secret by its key alone."""
    if isinstance(value, dict):
        return {name: redact_tree(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [redact_tree(item, key) for item in value]
    if not isinstance(value, str) or not value:
        return value
    return MASK if _SECRET_KEY.search(key) and not _HARMLESS.fullmatch(value) else redact_for_others(value)


def sanitised(model: Model) -> Model:
    """A copy in which every string is redacted and free of control characters."""
    clean = cache(lambda text: printable(redact(text)))

    def walk(value: Any) -> Any:
        if isinstance(value, str):
            return clean(value)
        if isinstance(value, list):
            return [walk(item) for item in value]
        if isinstance(value, BaseModel):
            return value.model_copy(update={name: walk(item) for name, item in value})
        return value

    result: Model = walk(model)
    return result


def _without_start_of(secret: str, text: str) -> str:
    """Text that was shortened before it came here can end inside a secret."""

    def masked(cut: re.Match[str]) -> str:
        return f"{MASK}…" if secret.startswith(cut[0][:-1]) else cut[0]

    return re.sub(f"{re.escape(secret[:_TELLING])}[^…]{{0,{len(secret) - _TELLING}}}…", masked, text)


def _mask_assignment(match: re.Match[str]) -> str:
    name, sign, value = match["name"], match["sign"], match["value"]
    before = match.string[max(match.start() - 12, 0) : match.start()].lower()
    counted = name == "PASS" and value.isdigit()  # dbt's totals line
    parser_token = before.endswith(("expected ", "near "))
    compared = sign.strip() == "=" and sign != "=" and bool(_SQL_OPERAND.fullmatch(value))
    prose = (
        name.lower().startswith(("token", "credential"))
        and before.endswith(" ")
        and re.fullmatch(r"[A-Za-z]+|\d{3}", value)
    )
    if counted or parser_token or compared or (prose and ":" in sign and len(value) < 12) or _HARMLESS.fullmatch(value):
        return match[0]
    quote = next((q for q in ('\\"', '"', "'") if value.startswith(q) and value.endswith(q)), "")
    closing = "" if quote else value[len(value.rstrip("\\'\",)")) :]
    return f"{name}{sign}{quote}{MASK}{quote}{closing}"


@cache
def _known() -> list[str]:
    """A short or all-letter value, such as a development password `postgres`, would mask ordinary words."""
    values = _remembered | {value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)}
    return sorted((v for v in values if len(v) >= 8 and (len(v) >= 16 or not v.isalpha())), key=len, reverse=True)
