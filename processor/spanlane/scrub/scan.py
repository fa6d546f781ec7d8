"""The one linear scan, which finds where a rule may apply."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

import re2

from spanlane.scrub.rules import RULES
from spanlane.scrub.syntax import CERTAIN_NAME, NAME, POSSIBLE_NAME


def compile_bytes(pattern: str) -> Any:
    """RE2 keeps its states in a third of `max_mem`. Varied text needs 22 MB, and takes twice as long with less."""
    options = re2.Options()
    options.encoding, options.max_mem = re2.Options.Encoding.LATIN1, 80 << 20
    return re2.compile(pattern.encode(), options)


def _loosened(pattern: str) -> str:
    """Without groups, which would slow each hit, and large upper bounds, which would multiply the scan's states."""
    return re.sub(r"\{(\d+),\d{2,}\}", r"{\1,}", re.sub(r"\(\?P<\w+>", "(?:", pattern))


def _scan(more: dict[str, str]) -> Any:
    """It finds any rule's lead, and also a name with what `more` gives for that pattern of names.

    Each pattern of names is written once. A copy for each rule would make the scan's states outgrow its memory.
    """
    starts = {NAME: (CERTAIN_NAME, POSSIBLE_NAME), CERTAIN_NAME: (CERTAIN_NAME,), POSSIBLE_NAME: (POSSIBLE_NAME,)}
    rests = defaultdict(list, {start: [rest] for start, rest in more.items()})
    for lead, hint, _ in RULES:
        written = next(filter(lead.startswith, starts), "")
        for start in starts.get(written, ("",)):
            rests[start].append(f"(?:{lead.removeprefix(written)})(?:{hint})")
    return compile_bytes(_loosened("|".join(f"{start}(?:{'|'.join(each)})" for start, each in rests.items()))).search


in_text = _scan({})
# In MessagePack an attribute's name is followed by the header of its value, which tells the value's length.
_in_packed = _scan({CERTAIN_NAME: r"\n?[\xa1-\xbf\xd9-\xdb]", POSSIBLE_NAME: r"\n?[\xa3-\xbf\xd9-\xdb]"})


def suspects(packed: list[bytes]) -> Iterator[int]:
    """Which of these may hold a credential. Each is MessagePack, with any attribute's name just before its text."""
    ends = list(accumulate(map(len, packed)))
    everything, at = b"".join(packed), 0
    while match := _in_packed(everything, at):
        start, end = match.span()
        last = bisect_right(ends, end - 1)
        yield from range(bisect_right(ends, start), last + 1)
        at = ends[last]
