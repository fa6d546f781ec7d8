"""What the provider answered to a failed model call, read from the error that its client raised."""

import re
from collections.abc import Iterable

from spanlane.normalize.model import Failure

_stated_status = re.compile(
    r"(?:\b(?:error code|status(?:[_ ]?code)?|http(?:/[\d.]+)?(?: error)?)['\"]?[:= ]+|^(?:\w+: )?)([45]\d\d)\b", re.I
).search
_STATUS_OF_TYPE = {
    "badrequest|invalidrequest|validation|contextwindow": 400,
    "authentication|unauthorized": 401,
    "permission|accessdenied": 403,
    "notfound": 404,
    "timeout": 408,
    "unprocessable": 422,
    "ratelimit|throttling|insufficientquota": 429,
    "internalserver|servererror": 500,
    "unavailable|connection": 503,
    "overloaded": 529,
}
_QUOTED = r"""(?P<quote>["'])(?P<text>(?:\\.|(?!(?P=quote))[^\\])+)"""
_WRAPPERS = [
    re.compile(pattern, re.S).search
    for pattern in (
        rf"""["']error["']: ?{_QUOTED}""",
        rf"""["']message["']: ?{_QUOTED}""",
        rf"""(?:Error|Exception)\({_QUOTED}""",
        r"Error code: \d{3} - (?P<text>.+)",
        r"^(?:[A-Z_]+: )?[45]\d\d (?:- )?(?P<text>.+)",
        r"^(?P<text>.+) \(path: /",
        r"^litellm\.\w+: (?:\w+: )?\w+ - (?P<text>.+)",
        r"^An error occurred \(\w+\) when calling the \w+ operation[^:]*: (?P<text>.+)",
        r"^\[[\w.-]+/[\w./:-]+\] (?P<text>.+)",
    )
]
"""Each finds the text inside one wrapper. The first that applies is taken off, and then they are tried again."""
_MOST_WRAPPERS = 6
_ESCAPE = re.compile(r"""\\(["'\\/n]|u(?![dD][89a-fA-F])[0-9a-fA-F]{4})""")


def status_of(failures: Iterable[Failure]) -> int | None:
    """The HTTP status that an error states, or else the one that goes with its class."""
    failures = list(failures)
    for failure in failures:
        if found := _stated_status(failure.type or "") or _stated_status(failure.message or ""):
            return int(found[1])
    types = " ".join(failure.type or "" for failure in failures).lower().replace("_", "")
    return next((status for names, status in _STATUS_OF_TYPE.items() if re.search(names, types)), None)


def provider_message(error: str) -> str:
    """Unlike a problem's key line, this keeps every line and space, because apps put the message into prompts."""
    text = error.partition("Traceback (most recent call last)")[0].strip()
    for _ in range(_MOST_WRAPPERS):
        found = next(filter(None, (search(text) for search in _WRAPPERS)), None)
        if found is None:
            break
        text = _ESCAPE.sub(_character, found["text"]) if "quote" in found.groupdict() else found["text"]
    return text


def _character(escape: re.Match[str]) -> str:
    return chr(int(escape[1][1:], 16)) if len(escape[1]) > 1 else escape[1].replace("n", "\n")
