"""The rules that format 1's records were scrubbed by. They never change: ids in those records are found by them."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from spanlane.scrub.scan import compile_bytes

MARK = "[redacted]"

_ISSUED = "|".join(
    (
        r"sk-[A-Za-z0-9_-]{16,}",  # OpenAI, Anthropic, Langfuse and many that copy them
        r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
        r"(?:gh[pousr]|hf|gsk|npm|r8|whsec|pcsk|sl[iva])_[A-Za-z0-9_]{30,}",
        r"(?:github_pat|lsv2_[a-z]{2}|pylf_v\d)_[A-Za-z0-9_]{20,}",
        r"(?:glpat|xai|pplx|tvly|nvapi|xapp|xox[abeprs]|pypi)-[A-Za-z0-9_-]{18,}",
        r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        r"AIza[A-Za-z0-9_-]{35}",
        r"ya29\.[A-Za-z0-9_.-]{20,}",
        r"SG\.[A-Za-z0-9_-]{16,}\.[A-Za-z0-9_-]{16,}",
    )
)
_NAME = (
    "(?i:pass(?:word|wd|phrase)|secret|(?:api|access|secret|private|account|admin|subscription)[_-]?key|"
    "(?:access|refresh|auth|api|session|security|bearer|bot)[_-]?token|authorization|cookie|credentials?)"
)
_ANY_TOKEN = "(?i:token)"
_IS = r"""\\*["']?\s*[:=]\s*\[?"""
_WORD = r"""[^\s"'\\&,;<>(){}\[\]]"""
_OPAQUE = r"[A-Za-z0-9_.~+/=-]"


def _random(secret: bytes) -> bool:
    """Not a word, or words joined by hyphens."""
    return len(secret) > 5 and not re.fullmatch(rb"(?:[A-Z]?[a-z]{1,15}(?:[-_./:!?]|$))+", secret)


def _given(secret: bytes) -> bool:
    return secret.lower() not in (b"none", b"null", b"true", b"false", b"undefined", b"secretstr")


# Each rule: what comes before the secret, the secret, and a last check of it.
_RULES: list[tuple[str, str, Callable[[bytes], bool]]] = [
    (
        "-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----",
        r"(?:[A-Za-z0-9+/=\s:,]|-[A-Za-z0-9]|\\+[nr/])+",
        _given,
    ),
    ("", _ISSUED, _random),
    # On its own: a search that waits for its dots would be repeated for each other token on the way.
    ("", r"eyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{4,}\.[A-Za-z0-9_-]*", _random),
    (r"hooks\.slack\.com/services/|discord\.com/api/webhooks/|telegram\.org/bot", "[A-Za-z0-9/:_-]{20,}", _given),
    (r"; ?(?i:pwd)=", _WORD + "+", _given),
    (r" (?:-u|--user) [A-Za-z0-9_.@-]+:", _WORD + "+", lambda s: _random(s) and not s.isdigit()),
    (f"--(?:{_NAME}|token) ", _WORD + "+", _random),
    (r"(?i:bearer)(?: +|%20)", _OPAQUE + "{8,}", _random),
    ("(?i:authorization)" + _IS + r"""\\*["']?[A-Za-z]+(?: +|%20)""", _OPAQUE + "{4,}", _random),
    (r"""://[^\s/:@"'\\]*:""", r"""[^\s/"'\\]+@""", _given),
    (r"[?&](?i:key|sig|signature|x-amz-signature|x-goog-signature)=", _WORD + "{16,}", _random),
    (r"(?i:cookie): *", r"""[^\s="'\\]+=[^\r\n"'\\]+""", _given),
    (_NAME + r'"\s*:\s*\[?"', r'(?:[^"\\]|\\.)+', _given),
    # In JSON inside JSON, a quote within the value has more backslashes than the one that ends it.
    (_NAME + r'\\"\s*:\s*\[?\\"', r'(?:[^"\\]|\\[^"\\]|\\\\(?:[^"\\]|\\.))+', _given),
    (_NAME + r'\\{3,}"\s*:\s*\[?\\+"', r'(?:[^"\\]|\\+[^"\\]|\\{7}")+', _given),
    (_NAME + r'[ \t]*(?:=|: )[ \t]*\\*"', r'[^\s"\\,:}\]](?:[^"\\\n]|\\+[^"\\])*', _given),
    (_NAME + r"'?\s*[:=]\s*b?'", r"""[^'"\\\n]+""", _given),
    (_NAME + "=", _WORD + "+", _given),
    (_NAME + r"(?:[ \t]*:|[ \t]+=|[ \t]is)[ \t]*", _WORD + "+", lambda s: _random(s) and s.isascii()),
    (_ANY_TOKEN + _IS + r"""\\*["']?""", "[A-Za-z]" + _OPAQUE + "{19,}|[0-9]+[A-Za-z]" + _OPAQUE + "{16,}", _random),
]


# A bare token starts a word; an escape such as \n or %20 before it also ends the word before.
_WORD_START = r"(?:^|[^A-Za-z0-9]|\\[nrt]|\\u[0-9a-fA-F]{4}|%[0-9A-Fa-f]{2})"
_BLOB = 100
_is_base64 = re.compile(rb"[A-Za-z0-9+/_-]{%d}" % _BLOB).fullmatch


@cache
def _finders() -> list[tuple[Any, bool, Callable[[bytes], bool]]]:
    return [
        (compile_bytes(f"(?:{before or _WORD_START})({secret})"), not before, check) for before, secret, check in _RULES
    ]


def scrub_text(text: str) -> str:
    raw = text.encode("utf-8", "replace")
    found = sorted(
        match.span(1)
        for finder, bare, check in _finders()
        for match in finder.finditer(raw)
        # A megabyte of base64 often holds, by chance, what looks like the start of a token.
        if not (bare and _is_base64(raw, match.start(1) - _BLOB, match.start(1))) and check(match[1])
    )
    pieces: list[bytes] = []
    done = 0
    for start, end in found:
        if start >= done:
            pieces += raw[done:start], MARK.encode(), b"@" * raw.endswith(b"@", start, end)
        done = max(done, end)
    return b"".join([*pieces, raw[done:]]).decode("utf-8", "replace")
