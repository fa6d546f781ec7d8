"""The cache of attributes that are safe to store, which all requests of a process share.

Names, models, tool schemas and prompts come again and again, so each is decoded, scrubbed and hashed only once. A hit
skips the scrubber, so there is one rule: an attribute is kept only after it was scrubbed, or scanned and found clean.
The key is the whole attribute as it was sent, and never a hash, so that no collision can let a credential through.
"""

from collections.abc import Iterable
from sys import getsizeof

from spanlane.common.memo import Cache

Pair = bytes | tuple[str, str, str | None]
"""An attribute as it was sent: in protobuf, or as a key, a text and a type."""
Attribute = tuple[str, str, str | None, int]
"""A key, a text, a type and a checksum, which has a hash in its high 32 bits and a length in its low 32 bits.

Adding up a record's checksums gives both its size and a hash that doesn't depend on the order of its attributes.
"""


class AttributeCache(Cache[Pair, Attribute]):
    def __init__(self, budget: int, sightings_budget: int) -> None:
        """Both budgets are in bytes."""
        super().__init__(budget)
        self._seen_once: Cache[int, bool] = Cache(sightings_budget)

    def add(self, pair: Pair, safe: Attribute) -> None:
        key, text, _, _ = safe
        sent_size = len(pair) if isinstance(pair, bytes) else len(pair[0]) + len(pair[1])
        self.keep(pair, safe, sent_size + getsizeof(text) + len(key))

    def add_repeated(self, clean: Iterable[tuple[Pair, Attribute]]) -> None:
        """Most new attributes never come again, so the first time only the checksum is noted."""
        seen_once = self._seen_once
        for pair, attribute in clean:
            checksum = attribute[3]
            if checksum in seen_once:
                self.add(pair, attribute)
            else:
                seen_once.keep(checksum, True, 0)
