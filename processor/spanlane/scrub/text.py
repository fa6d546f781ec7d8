"""Scrub one text."""

import re
from collections.abc import Callable, Iterator

from spanlane.scrub.marks import mark
from spanlane.scrub.rules import LEAD, RULES, Place
from spanlane.scrub.scan import in_text

Find = Callable[[bytes, int], int | None]
"""Gives the first offset, from this one on, at which a rule's lead may start."""

MOST_PASSES = 4
"""A mark changes what stands beside it: a token that touched the secret now starts a word."""

_READERS = [(re.compile(f"(?:{rule.lead})(?={rule.hint})".encode()).match, rule.read) for rule in RULES]
_LONGEST_NAME = 40
"""A stretch that is no secret may end in the name of one."""


def starts_a_lead(raw: bytes, start: int) -> bool:
    """Only the `LEAD` bytes from `start` on decide this."""
    return any(lead_at(raw, start, start + LEAD) for lead_at, _ in _READERS)


def _scan(raw: bytes, at: int) -> int | None:
    return hit.start() if (hit := in_text(raw, at)) else None


def _secrets(raw: bytes, find: Find) -> Iterator[Place]:
    at = 0
    while (start := find(raw, at)) is not None:
        at = start + 1
        for lead_at, read in _READERS:
            if (lead := lead_at(raw, start, start + LEAD)) and (place := read(lead)):
                if place[0] < place[1]:
                    at = place[1]
                    yield place
                    break
                at = max(at, place[1] - _LONGEST_NAME)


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
