"""Mask credentials by their well-known shapes.

Matching stays linear: a repetition is bounded, or the match that it belongs to cannot fail after it.
"""

import re

import re2

from dbt_why.base.redact.mask import MASK, QUOTED, REFERENCE, is_placeholder, masked
from dbt_why.base.redact.names import CLUES, is_only_for_secrets, is_secret_name

_SHORT = 80
"""Below this length, Python's own search is the quicker."""
_Q = r"""\\?['"]"""
_WORD = rf"""{QUOTED}|[^\s'"]+"""
_LITERAL = rf"(?:{QUOTED}|'[^'\n]{{1,4000}}(?=…|\.\.\.))"
_OTHER_FLAGS = r"\b[^\n|;]{0,300}?[ \t]"
_ARGUMENT = rf"(?:{QUOTED}|[^,'\"()\n]|\([^()\n]{{0,200}}\)){{1,200}}+"
_IDENTIFIED = r"identified\s{1,9}(?:with\s{1,9}\S{1,60}\s{1,9})?(?:by|as)\s{1,9}(?:(?:password|values)\s{1,9})?+"
_HEADER_SIGN = rf"(?:{_Q})?[ \t]{{0,3}}[:=,][ \t]{{0,3}}b?(?:{_Q})?"

# Each has words, one of which every match holds: a search that ignores case is slow, and most text has none of them.
# The group is the credential. A pattern is compiled when its word is first met.
_SHAPES = (
    # Connection strings and URLs
    (("@",), r"://[^\s/:]{0,200}:(?!\d{1,5}[/?])(\S{1,400})(?=@[\w\[])"),
    (("…",), r"://[^\s/:@]{0,200}:(?!\d{1,5}[/?…])([^\s@]{1,400})(?=@?…)"),
    (("@",), r"\b(?:https?|ssh)://([\w-]{16,400})(?=@)"),
    (("oracle:",), r"\boracle:\w{1,9}:[^\s/@]{1,200}/(\S{1,400})(?=@)"),
    (
        ("sqlplus", "sqlldr", "expdp", "impdp"),
        rf"\b(?:sqlplus|sqlldr|expdp|impdp){_OTHER_FLAGS}[\w=]{{1,99}}/([^\s@]+)",
    ),
    (("@tcp(",), r"\w:([^\s:]{1,200})(?=@tcp\()"),
    (
        ("?", "&", "sig"),
        r"[?&;](?:amp;)?(?:sig|signature|key|auth|authorization|jwt|session(?:_?id)?|hmac|sas"
        r"|x-(?:amz|goog)-(?:signature|credential|security-token))=([^\s&'\"]+)",
    ),
    (("code=",), r"[?&](?:amp;)?code=(?!\d{1,5}\b)([^\s&'\"]+)"),
    (("signature=",), r"\bSharedAccessSignature=([^\s;'\"]+)"),
    (("hooks.slack",), r"hooks\.slack\.com/(?:services|workflows|triggers)/([\w/]+)"),
    (("webhook",), r"(?:discord(?:app)?\.com/api/webhooks|webhook\.office\.com/webhookb2)/([\w/@-]+)"),
    # Headers
    (
        ("authorization",),
        rf"\bauthorization{_HEADER_SIGN}(?<!, )(?:(?:bearer|basic|token|snowflake|negotiate|ntlm|api-?key|key"
        r"|oauth|splunk|ssws|digest) )?+([^\s'\"\\]{6,})",
    ),
    (("bearer ",), r"\bbearer (?=[\w.~+/=-]{0,80}\d)([\w.~+/=-]{12,})"),
    (("cookie",), rf"\bcookies?{_HEADER_SIGN}(?<!= )(?<!, )(?=[\w.-]{{1,99}}=)([^\n'\"\\]+)"),
    (("x-",), rf"\bx-[\w-]{{0,40}}(?:auth|key|signature){_HEADER_SIGN}([^\s'\"\\]{{6,}})"),
    (("auth",), rf"\b(?:auth ?= ?|BasicAuth)\((?:{QUOTED}), ?({QUOTED})"),
    # Command lines
    (("mysql", "mariadb"), rf"\b(?:mysql|mariadb)\w{{0,9}}{_OTHER_FLAGS}(?-i:-p)({_WORD})"),
    (("sqlcmd", "bcp", "isql"), rf"\b(?:sqlcmd|bcp|isql){_OTHER_FLAGS}(?-i:-P) ?({_WORD})"),
    (
        ("sshpass", "login", "mongo", "beeline"),
        rf"\b(?:sshpass|(?:docker|podman|az|registry) login|mongo(?:sh|dump|export|import|restore)?|beeline)"
        rf"{_OTHER_FLAGS}(?-i:-p) ?({_WORD})",
    ),
    (("redis-cli",), rf"\bredis-cli{_OTHER_FLAGS}-a ({_WORD})"),
    (("-u",), r"""(?<!\S)(?:-u ?|--(?:proxy-)?user[ =])['"]?[\w.@-]{0,200}:(?!//|\d{1,5}\s)([^\s'"]+)"""),
    (("curl",), rf"""\bcurl{_OTHER_FLAGS}(?:-b|--cookie) ({_WORD})"""),
    (("machine ",), r"\bmachine \S{1,200}\s{1,9}login \S{1,200}\s{1,9}password (\S+)"),
    # SQL
    (
        ("identified",),
        rf"\b{_IDENTIFIED}({_LITERAL})",
    ),
    (("identified",), rf"\b(?:user|role|grant|connect to)\s[^;]{{0,200}}?\s{_IDENTIFIED}([^\s;'\"]+)"),
    (
        ("password",),
        r"\b(?:create|alter)\s{1,9}(?:user|role|login)\s[^;\n]{0,200}?\bpassword\s{1,9}"
        r"(?!disable\b|expire\b|policy\b)(\$\$[^\n]{1,400}?\$\$|[^\s;'\"=]+(?![^\s;])|e'[^'\n]{1,400}')",
    ),
    (("secret_string", "credential"), rf"\b(?:secret_string|credential_?string)\s{{0,9}}=\s{{0,9}}({_LITERAL})"),
    (
        ("_key", "crypt", "hmac"),
        r"\b(?:add_parquet_key|pgp_sym_(?:en|de)crypt(?:_bytea)?|(?:try_)?(?:aes_)?(?:en|de)crypt|hmac)"
        rf"\({_ARGUMENT},\s{{0,9}}({_LITERAL})",
    ),
    (("bypassphrase",), rf"\b(?:en|de)cryptbypassphrase\(\s{{0,9}}({_LITERAL})"),
    (("akia", "asia"), rf"(?:AKIA|ASIA)[0-9A-Z]{{16}}(?:{_Q}\s{{0,9}},\s{{0,9}}{_Q}|:)([\w/+]{{20,}})"),
    (("password>",), r"<password>([^<\n]{1,400})(?=</)"),
)
# The name is checked against the list of telling names.
_AFTER_A_NAME = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        # As in `create secret` and `create user`. A parser's "expected token ','" is no credential.
        rf"(?<![\w./-])(?P<name>\w{{2,80}}+)(?<!ted token)(?<!got token)(?<!near token)\s{{1,9}}+(?={_Q}[^'\"]{{4}})"
        rf"(?=(?P<value>{_LITERAL}))",
        rf"(?<![\w-])--(?P<name>[\w-]{{2,80}}+)(?:[ \t]{{1,9}}+|', (?='))(?!-)"
        rf"(?=(?P<value>{QUOTED}|[^\s'\"]{{1,4000}}))",
        # As in `spark.conf.set('fs.s3a.secret.key', '…')`.
        rf"""\.set\(\s{{0,9}}['"](?P<name>[\w.-]{{2,200}}+)['"],\s{{0,9}}(?=(?P<value>{QUOTED}))""",
    )
]
_KIND_OF_NODE = re.compile(r"\b(?:model|test|source|seed|snapshot|macro|from|join|as) \Z", re.IGNORECASE)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY(?: BLOCK)?-----(?:[A-Za-z0-9+/=\s\\:,]++|-(?!----))*"
    r"(?:-----END [A-Z ]{0,30}-----)?"
)
_TOKEN = re.compile(
    r"(?<![\w-])(?:(?:AKIA|ASIA)[0-9A-Z]{16}|dapi[0-9a-f]{32}(?:-\d)?|dose[0-9a-f]{32}|xox[a-z]-[\w-]{10,}"
    r"|xapp-[\w-]{10,}|AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}|SG\.[\w-]{16,99}\.[\w-]{16,}"
    r"|eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*|AGE-SECRET-KEY-\w{20,}|MII[A-Za-z0-9+/]{200,}=*"
    r"|(?:dbt[acsu]_|gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt)-|sk-|[sr]k_(?:live|test)_|whsec_|hf_|npm_|pypi-"
    r"|shp(?:at|ss|ca|pa)_|do[opr]_v1_|hv[sb]\.|dckr_pat_|pat-(?:na|eu)\d-|sq0(?:atp|csp)-|lin_api_|ntn_|ATATT"
    r"|PMAK-|glsa_|sbp_|pscale_(?:pw|tkn)_|NRAK-|gsk_)(?P<body>[\w-]{16,}))"
)
# Nearly all text matches nothing above, and RE2 tells that in one pass. It has no look-behind and no possessive repeat.
TOKEN_ANYWHERE = _TOKEN.pattern.removeprefix(r"(?<![\w-])").replace("}+", "}")
SHAPE_WORDS = tuple(word for words, _ in _SHAPES for word in words)
_ANY_TOKEN = re2.compile(TOKEN_ANYWHERE.encode())
_ANY_WORD = re2.compile("|".join(map(re2.escape, (*SHAPE_WORDS, *CLUES))).encode())
_WORDS_OF_A_NAME = re.compile(r"[a-z]{1,15}+\d{0,4}+(?:[_-]++(?:[a-z]{1,15}+\d{0,4}+|\d{1,8}+))++")


def mask_tokens(text: str) -> str:
    """Mask what is a credential wherever it stands. A model called `ghs_hazard_classes_by_year` is none."""
    text = _PRIVATE_KEY.sub(MASK, text)
    if len(text) > _SHORT and text.isascii() and not _ANY_TOKEN.search(text.encode()):
        return text
    return _TOKEN.sub(lambda token: token[0] if _WORDS_OF_A_NAME.fullmatch(token["body"] or "") else MASK, text)


def mask_shapes(text: str) -> str:
    """Mask what the text around it shows to be a credential."""
    folded = text.casefold()
    if not _ANY_WORD.search(folded.encode(errors="replace")):
        return text
    holds = folded.__contains__
    for words, shape in _SHAPES:
        if any(map(holds, words)):
            text = re.sub(shape, _mask_group, text, flags=re.IGNORECASE)
    if any(map(holds, CLUES)):
        for pattern in _AFTER_A_NAME:
            text = _mask_after_names(pattern, text)
    return text


def _mask_group(match: re.Match[str]) -> str:
    if _needs_no_mask(match, 1):
        return match[0]
    return match.string[match.start() : match.start(1)] + masked(match[1])


def _mask_after_names(pattern: re.Pattern[str], text: str) -> str:
    pieces, copied = [], 0
    for match in pattern.finditer(text):
        telling = is_secret_name if match[0].startswith("--") else is_only_for_secrets
        if match.start() < copied or not telling(match["name"]) or _needs_no_mask(match, "value"):
            continue
        if not _KIND_OF_NODE.search(text[max(match.start() - 10, 0) : match.start()]):
            pieces += [text[copied : match.start("value")], masked(match["value"])]
            copied = match.end("value")
    return "".join([*pieces, text[copied:]])


def _needs_no_mask(match: re.Match[str], group: int | str) -> bool:
    return is_placeholder(match[group]) or bool(REFERENCE.match(match.string, match.start(group)))
