"""The one linear scan, which finds where a rule may apply."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import re2

from spanlane.scrub import names
from spanlane.scrub.rules import RULES


def compile_bytes(pattern: str) -> Any:
    options = re2.Options()
    options.encoding, options.max_mem = re2.Options.Encoding.LATIN1, 32 << 20
    return re2.compile(pattern.encode(), options)


def _loosened(pattern: str) -> str:
    """Without groups, which would slow each hit, and large upper bounds, which would multiply the scan's states."""
    return re.sub(r"\{(\d+),\d{2,}\}", r"{\1,}", re.sub(r"\(\?P<\w+>", "(?:", pattern))


_ANY_RULE = _loosened("|".join(f"(?:{rule.lead})(?:{rule.hint})" for rule in RULES))
in_text = compile_bytes(_ANY_RULE).search
# In MessagePack an attribute's name is followed by the header of its value, which tells the value's length.
_in_packed = compile_bytes(
    rf"{_ANY_RULE}|{names.CERTAIN}\n?[\xa1-\xbf\xd9-\xdb]|{names.POSSIBLE}\n?[\xa3-\xbf\xd9-\xdb]"
).search


def suspects(packed: list[bytes]) -> Iterator[int]:
    """Which of these may hold a credential. Each is MessagePack, with any attribute's name just before its text."""
    ends = list(accumulate(map(len, packed)))
    everything, at = b"".join(packed), 0
    while match := _in_packed(everything, at):
        start, end = match.span()
        last = bisect_right(ends, end - 1)
        yield from range(bisect_right(ends, start), last + 1)
        at = ends[last]
