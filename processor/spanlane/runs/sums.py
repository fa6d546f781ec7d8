"""Totals in which unknown is not zero."""

from collections.abc import Iterable
from typing import TypeVar

N = TypeVar("N", int, float)


def known_sum(values: Iterable[N | None]) -> N | None:
    known = [value for value in values if value is not None]
    return round(sum(known), 12) if known else None
