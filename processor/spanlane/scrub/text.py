"""Scrub one text."""

import re
from collections.abc import Callable, Iterator, Sequence

from spanlane.scrub.marks import mark
from spanlane.scrub.readers import LEAD, Place, Reader
from spanlane.scrub.rules import RULES
from spanlane.scrub.scan import in_text

Rules = Sequence[tuple[Callable[[bytes, int, int], re.Match[bytes] | None], Reader]]
Find = Callable[[bytes, int], tuple[int, Rules] | None]
"""Gives the first offset, from this one on, at which a lead may start, and the rules to try there."""

MOST_PASSES = 4
"""A mark changes what stands beside it: a token that touched the secret now starts a word.

What lies between the secrets of one column is also read only in the next pass.
"""

ALL_RULES: Rules = [(re.compile(f"(?:{rule.lead})(?={rule.hint})".encode()).match, rule.read) for rule in RULES]
_LONGEST_NAME = 40
"""A stretch that is no secret may end in the name of one."""


def rules_at(raw: bytes, start: int) -> Rules:
    """The rules whose lead starts here. Only the `LEAD` bytes from `start` on decide that."""
    return [rule for rule in ALL_RULES if rule[0](raw, start, start + LEAD)]


def _scan(raw: bytes, at: int) -> tuple[int, Rules] | None:
    return (hit.start(), ALL_RULES) if (hit := in_text(raw, at)) else None


def _secrets(raw: bytes, find: Find) -> Iterator[Place]:
    at = 0
    while found := find(raw, at):
        start, rules = found
        at = start + 1
        for lead_at, read in rules:
            if (lead := lead_at(raw, start, start + LEAD)) and (given := read(lead)):
                places = given if isinstance(given, list) else [given]
                first, last = places[-1]
                if first < last:
                    at = last
                    yield from places
                    break
                at = max(at, last - _LONGEST_NAME)


def replaced(raw: bytes, find: Find) -> bytes:
    """One pass. It returns `raw` itself if that has no secret."""
    pieces: list[bytes] = []
    done = 0
    for start, end in _secrets(raw, find):
        pieces += raw[done:start], mark(raw[start:end]).encode()
        done = end
    return b"".join([*pieces, raw[done:]]) if pieces else raw


def scrub_text(text: str) -> str:
    if not text:
        return text
    given = raw = text.encode("utf-8", "replace")
    for _ in range(MOST_PASSES):
        before, raw = raw, replaced(raw, _scan)
        if raw == before:
            break
    return text if raw is given else raw.decode("utf-8", "replace")
