"""Whether a value in a secret's place is a secret, or a word, a piece of code or a stand-in."""

import re

from spanlane.scrub import marks

LONG = 256
"""No longer value is taken for a word, a name or a stand-in."""

_CASED = rb"(?:[A-Z]{2,15}+(?![a-z])|[A-Z]{0,5}+[a-z]{2,15}+(?![a-z]))++"
_WORD = rb"(?:" + _CASED + rb"|[A-Za-z])"
_words = re.compile(rb"[-_./:@*~]*+(?:" + _WORD + rb"(?:[-_./:!?*|]++|$))++").fullmatch
_PART = rb"(?:" + _CASED + rb"[0-9]{0,4}|[0-9]{1,8}|[a-z0-9]{1,5}|[A-Z0-9]{1,5}|[0-9x]{1,5}[A-Z])"
_slug = re.compile(rb"[-_./]*+(?:" + _PART + rb"(?:[-_./:@=]++|$))++").fullmatch
# Random letters can pass for camel case, but their humps are short.
_jumbled = re.compile(rb"(?:[A-Z]{1,2}[a-z]{1,2}){3}[A-Z]").search
_NAMING = rb"(?:pass(?:word|wd|phrase)?|pwd?|secret|key|token|credentials?)"
_stand_in = re.compile(
    rb"(?i:none|null|nil|true|false|yes|no|on|off|undefined|secretstr|str|string|bytes|int|bool|boolean|any|text"
    rb"|required|optional|missing|invalid|incorrect|expired|unknown|hidden|empty|enabled|disabled|n/a|not[ _-]?set"
    rb"|redacted|__redacted__|\[(?:redacted|filtered|hidden)\]|your[-_ ][a-z_ -]+|[a-z_ -]+[-_ ]here|x{3,})\.?"
    rb"|.|[\W_]{1,3}|\*+|(?:\xe2\x80\xa2)+|[\w-]{0,8}(?:\.\.\.|\*{3,}|\xe2\x80\xa6)\w{0,4}"
    rb"|\$[0-9]{1,2}|\$(?:[A-Z_][A-Z0-9_]*|[a-z_]+)|\$?\{.*\}|\$[({].*|<[^<>]*>|%[sdrq]|%\(\w+(?:\)s)?|%\w+%|[:@][a-z_]+"
    rb"|(?:[A-Z]+_)+(?:PASSWORD|SECRET|KEY|TOKEN)|Password"
).fullmatch
_sentence = re.compile(rb"(?=.*\b(?i:" + _NAMING + rb")s?\b)[A-Z][A-Za-z']*(?: [A-Za-z'(),.:0-9-]+)+").fullmatch
_marked = re.compile(marks.PATTERN.encode()).search
_only_marked = re.compile(rb"\W{0,8}(?:\w+ )?" + marks.PATTERN.encode() + rb"\W*+").fullmatch
_expression = re.compile(rb"[-*&!]?([A-Za-z_][\w.:>-]*+)(?:[(\[{]|$)").match
_module_call = re.compile(rb"(?:[a-z_][a-z0-9_]{1,30}\.){1,4}[a-z_][a-z0-9_]{1,30}\(").match
_names_a_secret = re.compile(
    rb"(?:\w*_)?" + _NAMING + rb"[0-9]?(?:_\w*)?|[a-z]+(?:Password|Key|Token|Secret)"
).fullmatch
_opaque = re.compile(rb"[A-Za-z0-9_.~+/=:|!@#$%-]{12,}").fullmatch
_public = re.compile(rb"0x[0-9a-fA-F]{40}|[0-9.:-]+|(?:https?://|arn:).*").fullmatch
_accented_password = re.compile(rb"(?=.*[0-9])(?:[!-~]|\xc3[\x80-\xbf])++").fullmatch
_mixed = re.compile(rb"(?=[^a-z]*+[a-z])(?=[^A-Z]*+[A-Z])[^0-9]*+[0-9]").match
_letter_or_digit = re.compile(rb"[A-Za-z0-9]").search


def is_words(value: bytes) -> bool:
    """Such as `incorrect.`, `apiKey` and `settings.API_KEY`."""
    return len(value) <= LONG and bool(_words(value)) and not _jumbled(value)


def is_slug(value: bytes) -> bool:
    """Words, numbers and short codes with separators, as in a model's name or a page's address."""
    return len(value) <= LONG and bool(_slug(value)) and not _jumbled(value)


def is_code(value: bytes) -> bool:
    """For a value without quotes: a call, an index, an attribute, or a variable that is named for a secret."""
    if _module_call(value):
        return True
    if len(value) > LONG or not (found := _expression(value)) or not is_slug(name := found[1].replace(b"->", b".")):
        return False
    owner, _, last = name.rstrip(b".").rpartition(b".")
    is_attribute = bool(owner) and b"-" not in name and not last[-1:].isdigit()
    return found.end() > found.end(1) or is_attribute or bool(_names_a_secret(last))


def is_given(value: bytes) -> bool:
    """The weakest test, for a place that can hold nothing but a secret."""
    if len(value) > LONG:
        return True
    is_path = value.startswith((b"/", b"./", b"~/")) and is_slug(value.lstrip(b"~"))
    return bool(value.strip()) and not (is_path or _stand_in(value) or _sentence(value) or _only_marked(value))


def is_unlike_words(value: bytes) -> bool:
    """For a place where prose or code could also stand."""
    if len(value) < 6 or not _letter_or_digit(value) or not (value.isascii() or _accented_password(value)):
        return False
    return is_given(value) and not is_words(value) and not is_code(value) and not _marked(value)


def is_login(value: bytes) -> bool:
    """For a place that holds a password, with or without its user, or else a word or a reference number."""
    return b" " not in value and is_unlike_words(value) and (b":" in value or not is_slug(value)) and not _public(value)


def is_generated(value: bytes) -> bool:
    """The strictest test, for a place that often holds something else."""
    return bool(_opaque(value)) and is_given(value) and not is_slug(value) and not _public(value)


def is_mixed(value: bytes) -> bool:
    """Generated with both cases and digits, which digests, UUIDs and most ids are not."""
    return bool(_mixed(value)) and is_generated(value)


def is_long_and_generated(value: bytes) -> bool:
    return len(value) >= 16 and is_generated(value)


def is_url_password(value: bytes) -> bool:
    return is_given(value) and not re.match(rb"(?:[0-9]{1,5}|port|\$?\{\w+\})[/?#]|/[A-Za-z]+/", value)


def is_web_token(token: bytes) -> bool:
    return b".eyJ" in token or token.count(b".") > 1


def is_header_value(value: bytes) -> bool:
    return is_unlike_words(value) and not re.fullmatch(rb"[a-z_]{1,16}=|[0-9]+\.[0-9.]*", value)
