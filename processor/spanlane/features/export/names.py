"""Stand-ins for what is withheld. They are numbered in order of appearance, so there is no hash to guess at."""

import re
from collections import defaultdict
from collections.abc import Iterable

from xxhash import xxh3_128_digest

_is_identifier = re.compile(r"\w[\w.:/-]{0,99}").fullmatch
_is_title = re.compile(r"[^\W\d][\w-]{0,29}(?: [\w&-]{1,30}){1,3}").fullmatch
_has_data = re.compile(r"//|[0-9]{9}|[0-9]{3}-[0-9]{2,3}-[0-9]{4}\b|[0-9a-f]{16}|(?:^| )[0-9]{3}", re.I).search
_SENTENCE_WORDS = "a about an are at by for from he her his i in is it me my of on our please re she that the their "
_SENTENCE_WORDS += "this to was we what who with you your"
_IN_SENTENCES = frozenset(_SENTENCE_WORDS.split())
_TITLED = ("agent", "service", "environment", "plugin")
"""What people name in several words, such as "Billing Agent"."""
_LONGEST_BEYOND_ASCII = 24
"""Some scripts put no spaces between words, so a sentence would pass for one word."""
_SHORTEST_ID = 4


class Names:
    def __init__(self, ids: Iterable[str] = ()) -> None:
        """`ids` are those of the run's users and sessions, which no name may contain."""
        self._ids = {each.casefold() for each in ids}
        self._numbers: defaultdict[str, dict[bytes, int]] = defaultdict(dict)
        self._judged: dict[tuple[str, str], bool] = {}

    def stand_in(self, noun: str, text: str) -> str:
        """The same for the same text, within one export."""
        numbers = self._numbers[noun]
        return f"{noun}-{numbers.setdefault(xxh3_128_digest(text.encode()), len(numbers) + 1)}"

    def kept(self, noun: str, name: str | None) -> str | None:
        """A declared name, unless it reads as a sentence, an address or an id."""
        if not name:
            return None
        return name if self.is_name(noun, name) else self.stand_in(noun, name)

    def is_name(self, noun: str, name: str) -> bool:
        if (noun, name) not in self._judged:
            self._judged[noun, name] = _has_shape(noun, name) and not self._has_id(name.casefold())
        return self._judged[noun, name]

    def _has_id(self, name: str) -> bool:
        return name in self._ids or any(len(each) >= _SHORTEST_ID and each in name for each in self._ids)


def _has_shape(noun: str, name: str) -> bool:
    if _has_data(name) or (not name.isascii() and len(name) > _LONGEST_BEYOND_ASCII):
        return False
    if noun in _TITLED and _is_title(name):
        # A capital letter at the end tells namesakes apart, as in "Agent A".
        return _IN_SENTENCES.isdisjoint(re.sub(r" [A-Z]$", "", name).casefold().split())
    return bool(_is_identifier(name))
