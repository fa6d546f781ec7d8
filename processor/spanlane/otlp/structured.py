"""Spell each message of a structured conversation once, however many calls send it again.

An array's items are remembered as JSON, by a 128-bit hash with a secret seed of how they were sent. What comes from
here has not been scrubbed: the whole value is scrubbed afterwards, like any other.
"""

import secrets
from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Any

import msgspec
from msgspec import Raw
from xxhash import xxh3_128_digest

from spanlane.common.memo import Cache

_FEWEST_ITEMS, _DEEPEST = 4, 2
_SEED = secrets.randbits(63)


def may_be_a_history(count: int, depth: int) -> bool:
    """Whether an array of this many maps is worth remembering. One inside a message is remembered with the message."""
    return count >= _FEWEST_ITEMS and depth <= _DEEPEST


class SpelledItems(Cache[bytes, Raw]):
    """Each encoding has its own."""

    def __init__(self) -> None:
        super().__init__(16 << 20)

    def spell(self, sent: Iterable[bytes], depth: int, read: Callable[[int], Any]) -> list[Raw]:
        """The JSON of each item. `read` gives the value of the item at an index."""
        # The depth is part of the key, so that an item that was allowed once is still refused where it lies too deep.
        keys = map(xxh3_128_digest, sent, repeat(_SEED + depth))
        spelled = []
        for index, key in enumerate(keys):
            if (item := self.get(key)) is None:
                item = self.older.get(key) or Raw(msgspec.json.encode(read(index)))
                self.keep(key, item, len(item))
            spelled.append(item)
        return spelled
