"""Cut a long text into pieces, and scrub it without scanning again what has come before.

The text is read through a window, which starts at a cut. What is remembered of a window is its pieces' sizes and ids,
and where leads start in them. That depends only on the pieces and the `LEAD` bytes after them, which the window holds
too. From those leads the rules read the whole text as usual, so a cut hides nothing from them, and the result is
always that of `scrub_text`. A lead where they found nothing is skipped while the text in their reach is the same.

The caches hold no text. Their keys are 128-bit hashes, with a seed that senders don't know.
"""

import re
import secrets
from bisect import bisect_left
from collections.abc import Sequence
from hashlib import sha256
from itertools import accumulate
from operator import itemgetter
from typing import Any, NamedTuple

from xxhash import xxh3_128_digest

from spanlane.common.memo import Cache
from spanlane.scrub.readers import BEHIND, LEAD, SECRET
from spanlane.scrub.scan import in_text
from spanlane.scrub.text import ALL_RULES, MOST_PASSES, Find, Rules, replaced, rules_at

ID_BYTES = 8
_LEAST_PIECE = 1024
_WINDOW = 8 << 10
_BYTES_A_HIT = 64
"""Where the scan hits more often than this, its hits are not worth listing."""
_SEED = secrets.randbits(63)

_cut_after = re.compile(rb""",(?=[ \t\r\n"'\\])""").search


class Pieces(Sequence[bytes]):
    """A text's pieces. Each is copied out only when it is asked for, and most never are: they are stored already."""

    __slots__ = ("_bounds", "_whole")

    def __init__(self, whole: str | bytes, sizes: list[int]) -> None:
        """A `str` must be ASCII, so that its offsets are those of its bytes."""
        self._whole, self._bounds = whole, [0, *accumulate(sizes)]

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(at := range(len(self))[index], range):
            return [self[each] for each in at]
        piece = self._whole[self._bounds[at] : self._bounds[at + 1]]
        return piece.encode() if isinstance(piece, str) else piece


class _Stretch(NamedTuple):
    """The pieces that lie in one window."""

    size: int
    sizes: tuple[int, ...]
    ids: tuple[bytes, ...]
    leads: tuple[tuple[int, Rules], ...] | None
    """Where leads start, and whose. None is for too many, and such a stretch is scanned each time."""


_WithLeads = list[tuple[int, _Stretch]]
"""The stretches of a text that have leads, each with its offset."""

_stretches: Cache[bytes, _Stretch] = Cache(8 << 20)
_verdicts: Cache[bytes, bool] = Cache(2 << 20)


def scrub_and_cut(text: str) -> tuple[str, list[bytes], Pieces]:
    """The scrubbed text, the ids of its pieces, and the pieces."""
    given = raw = text.encode("utf-8", "replace")
    ids, sizes, with_leads = _survey(raw)
    for _ in range(MOST_PASSES):
        if not with_leads or (clean := replaced(raw, _finder(with_leads))) == raw:
            break
        raw = clean
        ids, sizes, with_leads = _survey(raw)
    if raw is not given:
        try:
            text = raw.decode()
        except UnicodeDecodeError:  # A secret of the greatest length ended inside a character.
            text = raw.decode("utf-8", "replace")
            ids, sizes, _ = _survey(raw := text.encode())
    return text, ids, Pieces(text if text.isascii() else raw, sizes)


def _survey(raw: bytes) -> tuple[list[bytes], list[int], _WithLeads]:
    ids: list[bytes] = []
    sizes: list[int] = []
    with_leads: _WithLeads = []
    view, at, end = memoryview(raw), 0, len(raw)
    while at < end:
        stretch = _stretch_in(view[at : at + _WINDOW], at + _WINDOW >= end)
        if not stretch.size:  # Its first piece is too long for the usual window.
            stop = _end_of_piece(raw, at) + LEAD
            stretch = _stretch_in(view[at:stop], stop >= end)
        size, its_sizes, its_ids, leads = stretch
        ids += its_ids
        sizes += its_sizes
        if leads != ():
            with_leads.append((at, stretch))
        at += size
    return ids, sizes, with_leads


def _stretch_in(window: memoryview, is_last: bool) -> _Stretch:
    key = xxh3_128_digest(window, _SEED + is_last)
    if not (stretch := _stretches.get(key)):
        stretch = _stretches.older.get(key) or _read(bytes(window), is_last)
        _stretches.keep(key, stretch, 300 + 90 * len(stretch.ids) + 200 * len(stretch.leads or ()))
    return stretch


def _end_of_piece(raw: bytes, start: int) -> int:
    return comma.end() if (comma := _cut_after(raw, start + _LEAST_PIECE)) else len(raw)


def _read(window: bytes, is_last: bool) -> _Stretch:
    sizes, ids, size, limit = [], [], 0, len(window) - (0 if is_last else LEAD)
    while size < limit and (end := _end_of_piece(window, size)) <= limit:
        sizes.append(end - size)
        ids.append(sha256(window[size:end]).digest()[:ID_BYTES])
        size = end
    return _Stretch(size, tuple(sizes), tuple(ids), _leads(window, size) if size else ())


def _leads(window: bytes, size: int) -> tuple[tuple[int, Rules], ...] | None:
    found: list[tuple[int, Rules]] = []
    at = 0
    for _ in range(2 + min(size, _WINDOW) // _BYTES_A_HIT):
        if (hit := _scan(window, at, size)) is None:
            return tuple(found)
        if rules := rules_at(window, hit):
            found.append((hit, rules))
        at = hit + 1
    return None


def _scan(raw: bytes, start: int, end: int) -> int | None:
    hit = in_text(raw, start, end + LEAD)
    return hit.start() if hit and hit.start() < end else None


def _finder(with_leads: _WithLeads) -> Find:
    ahead = with_leads[::-1]

    def find(raw: bytes, at: int) -> tuple[int, Rules] | None:
        while ahead:
            start, (size, _, _, leads) = ahead[-1]
            if leads is None:
                if at < start + size and (hit := _scan(raw, max(at, start), start + size)) is not None:
                    return hit, ALL_RULES
            elif (index := bisect_left(leads, at - start, key=itemgetter(0))) < len(leads):
                offset, rules = leads[index]
                if _may_hold_a_secret(raw, start + offset, rules):
                    return start + offset, rules
                at = start + offset + 1
                continue
            ahead.pop()
        return None

    return find


def _may_hold_a_secret(raw: bytes, start: int, rules: Rules) -> bool:
    """Code is full of leads with no secret, such as `password=None`, and they come again with each call."""
    behind = min(start, BEHIND)
    key = xxh3_128_digest(memoryview(raw)[start - behind : start + LEAD + SECRET], _SEED + behind)
    if (verdict := _verdicts.get(key)) is None:
        verdict = any((lead := lead_at(raw, start, start + LEAD)) and read(lead) for lead_at, read in rules)
        _verdicts.keep(key, verdict, 0)
    return verdict
