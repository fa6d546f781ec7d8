"""The text around a search's match, as its author wrote it, from pieces that may lie inside JSON strings."""

import re

_CONTEXT = 60, 100
WINDOW = 700, 1200
"""How many stored bytes to read before and after a match. An escaped character takes six or more."""

_SEAM = re.compile(r'(?<!\\)(": ?"|", ?"|"[}\]]|[{\[]")')
"""Where a string of some JSON begins or ends, and so a snippet does."""
_ESCAPE = re.compile(r'\\([\\"/nrt])')
_CODE_UNITS = re.compile(r"(?:\\+u[0-9a-fA-F]{4})+")
_TAIL_OF_ESCAPE = re.compile(r"^\\*u?[0-9a-fA-F]{0,4}")
_HEAD_OF_ESCAPE = re.compile(r"\\+u?[0-9a-fA-F]{0,3}$")
_DEEPEST = 4


def _in_string(before: str, after: str) -> bool:
    """Whether the nearest seam shows that the match is inside a JSON string. Prose has quoted lists too."""
    if seams := _SEAM.findall(before):
        return bool(seams[-1].endswith('"') and "," not in seams[-1])
    return bool((seam := _SEAM.search(after)) and seam[0].startswith('"') and "," not in seam[0])


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda escape: " " if escape[1] in "nrt" else escape[1], text)


def _readable(text: str) -> str:
    """On one line. A `\\u` escape is undone at any depth, since nothing else looks like one."""

    def decoded(units: re.Match[str]) -> str:
        return bytes.fromhex(re.sub(r"\\+u", "", units[0])).decode("utf-16-be", "ignore")

    return re.sub(r"\s+", " ", _CODE_UNITS.sub(decoded, text))


def snippet(before: str, words: str, after: str, is_json: bool) -> tuple[str, str, str]:
    """A backslash is an escape only inside a JSON string, so each string around the match is unescaped once."""
    more_before, more_after = len(before.encode()) >= WINDOW[0], len(after.encode()) >= WINDOW[1]
    if more_before:
        before = _TAIL_OF_ESCAPE.sub("", before)
    if more_after:
        after = _HEAD_OF_ESCAPE.sub("", after)
    for depth in range(_DEEPEST):
        if not ((is_json and depth == 0) or '\\"' in words or _in_string(before, after)):
            break
        left, right = _SEAM.split(before), _SEAM.split(after)
        more_before, more_after = more_before and len(left) == 1, more_after and len(right) == 1
        before, words, after = map(_unescaped, (left[-1], words, right[0]))
    before, words, after = map(_readable, (before, words, after))
    if more_before or len(before) > _CONTEXT[0]:
        before = f"…{before[-_CONTEXT[0] :]}"
    if more_after or len(after) > _CONTEXT[1]:
        after = f"{after[: _CONTEXT[1]]}…"
    return before, words, after
