"""Stand-ins for what is withheld. They are numbered in order of appearance, so there is no hash to guess at."""

import re
from collections import defaultdict

from xxhash import xxh3_128_digest

_is_name = re.compile(r"[\w.()/:-]+(?: [\w.()&-]+){0,5}").fullmatch
_LONGEST = 100


class Names:
    def __init__(self) -> None:
        self._numbers: defaultdict[str, dict[bytes, int]] = defaultdict(dict)

    def stand_in(self, noun: str, text: str) -> str:
        """The same for the same text, within one export."""
        numbers = self._numbers[noun]
        return f"{noun}-{numbers.setdefault(xxh3_128_digest(text.encode()), len(numbers) + 1)}"

    def kept(self, noun: str, name: str | None) -> str | None:
        """A declared name, unless it reads as a sentence or an address."""
        if not name:
            return None
        return name if len(name) <= _LONGEST and _is_name(name) and "//" not in name else self.stand_in(noun, name)
