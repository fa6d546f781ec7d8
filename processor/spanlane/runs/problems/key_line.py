"""The type of an error and the one line of its text that says what went wrong."""

import re

from spanlane.common.memo import Memo
from spanlane.normalize.values import clip

_CLASS = r"(?:[\w$]+(?:\.|::|\\)){0,12}(?:[A-Z]\w{0,80})?(?:Error|Exception)"
_exception_line = re.compile(rf'(?:Exception in thread "[^"]*" |Uncaught |Unhandled exception\. )?({_CLASS})\b').match
_leading_class = re.compile(rf"({_CLASS})(?: \[\w+\])?(?::\s*|$|\((?=['\"]))").match
_python_class = re.compile(r"([A-Za-z_][\w.]*)(?::\s*|$)").match
_WRAPPER = re.compile(
    r"""^(?:
        (?:error|exception|failed|fatal)\s*[:：]\s*
      | .{0,120}?\.\ Error:[ ]
      | (?:error\ (?:running|executing|calling)\ tool(?:\ \S+?)?|tool\ execution\ failed|tool_error)
        (?:\ with\ arguments\ \{.*?\})?(?:[:.]\s+|\.?$)
    )+""",
    re.I | re.X,
)
"""Frameworks put these words before any error."""
_nested_message = re.compile(r"""(?:(?:Error|Exception)\(|\bmessage=)(["'])(?=\w+ \w)((?:\\.|(?!\1)[^\\])+)""").search
_opens_reply = re.compile(r"(?:^|(?<!arguments)(?<!args)(?<!input)[-:=.] ?|\d )\[?$").search
_PYTHON_STACK = "Traceback (most recent call last)"
_VAGUE_TYPES = ("", "error", "exception", "_other", "tool_error", "toolerror", "unknown")
"""Senders write these for any failure, so they must not tell one problem from another."""
_MESSAGE_FIELDS = [
    re.compile(rf"""["'](?:{names})["']\s*:\s*(["'])((?:\\.|(?!\1)[^\\])+)""", re.I).search
    for names in ("message|error_?message|error_description|msg", "error|detail|reason|text|stderr")
]
"""These read JSON and Python's reprs alike, even where a summary has cut them short."""
_code_field = re.compile(r"""["'](?:error_?code|code|status_?code|error_?type)["']\s*:\s*["']?([\w.-]+)""", re.I).search
_ESCAPE = re.compile(r"""\\(["'\\/n]|u(?![dD][89a-fA-F])([0-9a-fA-F]{4}))""")
_LINE_LIMIT = 300


def key_line(stated_type: str | None, text: str) -> tuple[str, str]:
    """The type is a class without its module. Either part is empty if the error does not give it."""
    return _key_lines[stated_type, text]


def _key_line(stated_type: str | None, text: str) -> tuple[str, str]:
    named, line = _line_of(text)
    line = _WRAPPER.sub("", line)
    if found := _leading_class(line):
        named = named or found[1]
        line = line[found.end() :] if not found[0].endswith("(") else line
    if found := _nested_message(line):
        line = _unescaped(found[2])
    elif line.startswith(f"{named}("):
        line = line[len(named) + 1 :].removesuffix(")")
    kinds = (re.split(r"[.:\\]", name)[-1] for name in (stated_type or "", named))
    kind = next((each for each in kinds if each.lower() not in _VAGUE_TYPES), "")
    line = _WRAPPER.sub("", _without_envelope(line).partition("\n")[0]).removeprefix(f"{kind}: ")
    return kind, clip(" ".join(line.split()), _LINE_LIMIT)


def _line_of(text: str) -> tuple[str, str]:
    if text.lstrip().startswith(("{", "[{")):
        text = _without_envelope(text.lstrip())
        if text.startswith(("{", "[{")):
            return "", text
    if _PYTHON_STACK in text:
        # Frames are indented, and the last stack of a chain ends with what was raised in the end.
        for line in text.rpartition(_PYTHON_STACK)[2].splitlines()[1:]:
            if found := _python_class(line):
                return found[1], line[found.end() :]
        return "", ""
    lines = [line.strip() for line in text.splitlines() if line.strip()] or [""]
    for at, line in enumerate(lines):
        if (found := _exception_line(line)) and _leading_class(line, found.start(1)):
            lines = [line[found.start(1) :], *lines[at + 1 :]]
            break
    return "", " ".join(lines[:2]) if lines[0].endswith(":") else lines[0]


def _without_envelope(line: str) -> str:
    """Replace an object, such as an API's reply, with the message in it."""
    before, brace, rest = line.partition("{")
    if not (brace and _opens_reply(before)):
        return line
    before = before.removesuffix("[")
    for search in _MESSAGE_FIELDS:
        if found := search(rest):
            return before + _unescaped(found[2])
    return f"{before}code {found[1]}" if (found := _code_field(rest)) else line


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[2], 16)) if escape[2] else escape[1].replace("n", "\n"), text)


_key_lines: Memo[tuple[str | None, str], tuple[str, str]] = Memo(lambda key: _key_line(*key), lambda key: len(key[1]))
