"""Which apps someone meant, who typed a list as one name or misspelt a name."""

from collections.abc import Collection
from difflib import get_close_matches

_ALIKE = 0.7
"""Enough for two swapped letters in a name of four, and too much for `shop-staging` to be taken for `shop`."""


def probably_meant(typed: str, known: Collection[str]) -> list[str]:
    """A known name stands, even with a comma in it. So does a new one that is like no other."""
    by_lower_case = {name.lower(): name for name in known}
    meant = []
    for name in filter(None, map(str.strip, [typed] if typed.strip() in known else typed.split(","))):
        alike = [] if name in known else get_close_matches(name.lower(), by_lower_case, 1, _ALIKE)
        meant.append(by_lower_case[alike[0]] if alike else name)
    return list(dict.fromkeys(meant))
