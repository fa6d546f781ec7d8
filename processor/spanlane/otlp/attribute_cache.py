"""The cache of attributes that are safe to store, which all requests of a process share.

Names, models, tool schemas and prompts come again and again, so each is decoded, scrubbed and hashed only once. A hit
skips the scrubber, so there is one rule: an attribute is kept only after it was scrubbed, or scanned and found clean.
The key is the whole attribute as it was sent, and never a hash, so that no collision can let a credential through.
"""

from sys import getsizeof

from spanlane.memo import Cache

Pair = bytes | tuple[str, str, str | None]
"""An attribute as it was sent: in protobuf, or as a key, a text and a type."""
Attribute = tuple[str, str, str | None, int]
"""A key, a text, a type and a checksum, which has a hash in its high 32 bits and a length in its low 32 bits.

Adding up a record's checksums gives both its size and a hash that doesn't depend on the order of its attributes.
"""


class AttributeCache:
    def __init__(self, budget: int, sightings_budget: int) -> None:
        """Both budgets are in bytes."""
        self._safe: Cache[Pair, Attribute] = Cache(budget)
        self._seen_once: Cache[int, bool] = Cache(sightings_budget)
        self.recent = self._safe.get
        """Looks among the recent entries only. This is the dict's own method, as it is called for every attribute."""

    def older(self, pair: Pair) -> Attribute | None:
        """Look among the entries that are next to be dropped, and make one that is found recent again."""
        if attribute := self._safe.older.get(pair):
            self.keep(pair, attribute)
        return attribute

    def keep(self, pair: Pair, safe: Attribute) -> None:
        key, text, _, _ = safe
        sent_size = len(pair) if isinstance(pair, bytes) else len(pair[0]) + len(pair[1])
        self._safe.keep(pair, safe, sent_size + getsizeof(text) + len(key))

    def keep_if_repeated(self, pair: Pair, safe: Attribute) -> None:
        """Most new attributes never come again, so the first time only the checksum is noted."""
        checksum = safe[3]
        if checksum in self._seen_once:
            self.keep(pair, safe)
        else:
            self._seen_once.keep(checksum, True, 0)
