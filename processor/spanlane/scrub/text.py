"""Scrub one text."""

import re
from collections.abc import Iterator

from spanlane.scrub.marks import mark
from spanlane.scrub.rules import LEAD, RULES, Place
from spanlane.scrub.scan import in_text

_READERS = [(re.compile(f"(?:{rule.lead})(?={rule.hint})".encode()).match, rule.read) for rule in RULES]
_MOST_PASSES = 4
_LONGEST_NAME = 40
"""A stretch that is no secret may end in the name of one."""


def _secrets(raw: bytes) -> Iterator[Place]:
    at = 0
    while hit := in_text(raw, at):
        start = hit.start()
        at = start + 1
        for lead_at, read in _READERS:
            if (lead := lead_at(raw, start, start + LEAD)) and (place := read(lead)):
                if place[0] < place[1]:
                    at = place[1]
                    yield place
                    break
                at = max(at, place[1] - _LONGEST_NAME)


def _replaced(raw: bytes) -> bytes:
    pieces: list[bytes] = []
    done = 0
    for start, end in _secrets(raw):
        pieces += raw[done:start], mark(raw[start:end]).encode()
        done = end
    return b"".join([*pieces, raw[done:]]) if pieces else raw


def scrub_text(text: str) -> str:
    if not text:
        return text
    given = raw = text.encode("utf-8", "replace")
    # A mark changes what stands beside it: a token that touched the secret now starts a word.
    for _ in range(_MOST_PASSES):
        before, raw = raw, _replaced(raw)
        if raw == before:
            break
    return text if raw is given else raw.decode("utf-8", "replace")
