"""Read the secret that follows a rule's lead, if there is one.

Reach: a reader looks at most `BEHIND` bytes before its lead, which is at most `LEAD` bytes long, and at most `SECRET`
bytes after it. Nothing further away changes what it decides.
"""

import re
from collections.abc import Callable
from functools import cache

from spanlane.scrub import columns, judge, names
from spanlane.scrub.syntax import PLAIN

BEHIND, LEAD, SECRET = 100, 512, 16 << 10

Place = tuple[int, int]
Reader = Callable[[re.Match[bytes]], Place | list[Place] | None]
"""Gives the place of each secret after this lead. An empty place ends a stretch that needn't be read again."""

_FIRM_SIGNS = (b":", b"=", b"=>", b"%3A", b"%3D", b"%3a", b"%3d", "：".encode())
_LOGINS = (b"pass", b"auth", b"authorization", b"credential", b"credentials")

# Punctuation belongs to a value without quotes, unless the next field, a tag or a mark comes after it.
_unquoted = re.compile(
    rf"{PLAIN}++(?:[&,;>(){{}}\[\]]++(?![\w.-]{{1,40}}[=:])(?=[!#$%*+@^~]{{0,4}}\w){PLAIN}++)*+"
    rf"(?:[(\[](?!redacted))?".encode()
).match
_line_end = re.compile(rb"""\r?\n|\\+[nr]|\\*"|$""").match
_in_blob = re.compile(rb"[A-Za-z0-9+/_-]{%d}" % BEHIND).fullmatch
_ends_a_word = re.compile(
    rb"(?:[^A-Za-z0-9]|\\[nrt]|\\u[0-9a-fA-F]{4}|\\x[0-9a-fA-F]{2}|%[0-9A-Fa-f]{2}|\[[0-9;]*[mK])\Z"
).search


@cache
def _quoted(quote: bytes) -> re.Pattern[bytes]:
    """A value up to its closing quote. At any depth of JSON, a quote within it has more backslashes than that one."""
    depth = quote.count(b"\\")
    if quote.endswith(b'"') and depth in (0, 1, 3, 7):
        inner = rb'(?:\\{%d})*+\\{%d}"' % (2 * depth + 2, 2 * depth + 1)
        return re.compile(rb'(?:[^"\\\n]++|\\++[^"\\\n]|' + inner + rb")++")
    return re.compile(rb"(?:(?!" + re.escape(quote) + rb""")(?:[^"'\\\n]|\\++[^"'\\\nn]))++""")


def _quote(lead: re.Match[bytes]) -> bytes | None:
    return lead["quote"] if "quote" in lead.re.groupindex else None


def _value(lead: re.Match[bytes]) -> re.Match[bytes] | None:
    text, start, quote = lead.string, lead.end(), _quote(lead)
    if not quote:
        return _unquoted(text, start, start + SECRET)
    # In `input("Password: ")`, the quote ends a string and starts none.
    is_field = lead.groupdict().get("closing") == quote
    if not is_field and (text[start : start + 1] in b" \t\r\n,:;)}]+.\\" or text.startswith(b"%(", start)):
        return None
    return _quoted(quote).match(text, start, start + SECRET)


def _name(lead: re.Match[bytes]) -> bytes:
    return lead.string[max(0, lead.start() - 24) : lead.end("name")]


def _judged(lead: re.Match[bytes], check: Callable[[bytes], bool]) -> Place | None:
    name = _name(lead)
    if names.is_harmless(name) or not (found := _value(lead)):
        return None
    value = found[0] if _quote(lead) else found[0].rstrip(b".*:") or found[0]
    if not lead.groupdict().get("certain"):
        is_login = lead["name"].lower() in _LOGINS and lead.groupdict().get("sign") in (b":", b"=")
        check = judge.is_login if is_login else judge.is_generated
    if check(value) and (_quote(lead) or not judge.is_code(value)):
        return found.start(), found.start() + len(value)
    # A long value that is no secret is not read again for each name within it.
    return (found.end(), found.end()) if len(value) > judge.LONG and not _quote(lead) else None


def assigned(lead: re.Match[bytes]) -> Place | None:
    """The firmer the syntax, the less the value itself has to look like a secret."""
    sign, text = lead["sign"], lead.string
    is_prose = not sign.endswith(_FIRM_SIGNS) or sign == b"==" or lead["owner"] or _quote(lead) == b"`"
    if _quote(lead):
        return _judged(lead, judge.is_unlike_words if is_prose else judge.is_given)
    if (lead["closing"] or b"").endswith(b'"'):
        return None  # A mark in place of a JSON number would break the JSON.
    if is_prose or not (found := _unquoted(text, lead.end(), lead.end() + judge.LONG)):
        return _judged(lead, judge.is_unlike_words)
    is_argument = text[found.end() : found.end() + 1] in (b",", b")") and not lead["name"].isupper()
    is_setting = sign == b"=" and lead.end("name") + 1 == lead.end() and not is_argument
    is_yaml = sign == b":" and found[0].isalpha() and found[0].islower() and _line_end(text, found.end())
    is_firm = is_setting or (is_yaml and len(found[0]) > 5 and not lead["name"].istitle())
    return _judged(lead, judge.is_given if is_firm else judge.is_unlike_words)


def named(check: Callable[[bytes], bool]) -> Reader:
    return lambda lead: _judged(lead, check)


def following(secret: str, check: Callable[[bytes], bool]) -> Reader:
    match = re.compile(secret.encode()).match

    def read(lead: re.Match[bytes]) -> Place | None:
        if not (found := match(lead.string, lead.end(), lead.end() + SECRET)):
            return None
        if check(found[0]):
            return found.span()
        return (found.end(), found.end()) if len(found[0]) > judge.LONG else None

    return read


def token(rest: str, check: Callable[[bytes], bool] = lambda token: not judge.is_slug(token)) -> Reader:
    """For a secret that is known by its own start, and so includes its lead."""
    match = re.compile(rest.encode()).match

    def read(lead: re.Match[bytes]) -> Place | None:
        text, start = lead.string, lead.start()
        if start and not _ends_a_word(text, max(0, start - 24), start):
            return None
        if not (found := match(text, lead.end(), start + SECRET)):
            return None
        end = found.end()
        # A megabyte of base64 often holds, by chance, what looks like the start of a token.
        in_blob = start >= BEHIND and _in_blob(text, start - BEHIND, start)
        return (start, end) if not in_blob and check(text[start:end]) else (end, end)

    return read


_element_text = re.compile(rb"""(?:[^\s<"\\\]&]|&amp;| (?!<))++(?=</|\]\]>|&lt;/|\\++u003[cC])""").match


def element(lead: re.Match[bytes]) -> Place | None:
    if names.is_harmless(_name(lead)) or not (found := _element_text(lead.string, lead.end(), lead.end() + LEAD)):
        return None
    return (
        found.span() if (judge.is_given if lead.groupdict().get("certain") else judge.is_generated)(found[0]) else None
    )


def column(lead: re.Match[bytes]) -> list[Place]:
    name = lead.start()
    return list(columns.secrets_under(lead.string, name, max(0, name - BEHIND), name + LEAD, name + SECRET))


_names_another_thing = re.compile(
    rb"(?:\b|_|(?<=[a-z])(?=[A-Z]))(?i:g?u{0,2}id|arn|ref|name|hash|hashed|digest|fingerprint|version|user|owner|by|"
    rb"account|customer|client|project|request|session|ticket|order|commit)s?\W*+(?:is\W*+)?\Z"
).search


def told(lead: re.Match[bytes]) -> Place | None:
    """In `password reset for user: …`, the value is the user's id."""
    return None if _names_another_thing(lead["between"]) else _judged(lead, judge.is_long_and_generated)


_random_part = re.compile(rb"[A-Za-z0-9_-]++").match


def self_named(lead: re.Match[bytes]) -> Place | None:
    """A file or a row may be named `key-…` too, but mostly after a digest or a UUID."""
    text, start = lead.string, lead.end()
    if names.is_harmless(text[max(0, start - 32) : start - 1].replace(b"-", b"_")):
        return None
    if not (found := _random_part(text, start, start + SECRET)):
        return None
    end = found.end()
    in_blob = end - start > judge.LONG or (start >= BEHIND and _in_blob(text, start - BEHIND, start))
    if not in_blob and judge.is_mixed(found[0]):
        return start, end
    return (end, end) if end - start > judge.LONG else None


def in_next_field(lead: re.Match[bytes]) -> Place | None:
    if not _quote(lead) and lead[0].rstrip(b": ").endswith(b'"'):
        return None  # A mark in place of a JSON number would break the JSON.
    return _judged(lead, judge.is_unlike_words if lead["prefix"] else judge.is_given)
