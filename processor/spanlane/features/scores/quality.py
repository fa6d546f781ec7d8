"""Which scores are bad."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

BAD_LABELS = ("fail", "down")
GOOD_LABELS = ("pass", "up")


class Mark(NamedTuple):
    """What one score says of a run."""

    run_id: str
    name: str
    value: float | None
    label: str | None


def bad_marks(marks: Sequence[Mark], lower_is_better: Collection[str]) -> list[Mark]:
    """A known label decides. Otherwise a value is bad in the worse half of its scale.

    The scale is 0 to 1 if that holds every value of the name among `marks`, and else from the least to the greatest.
    """
    values: dict[str, list[float]] = {}
    for mark in marks:
        if mark.value is not None:
            values.setdefault(mark.name, []).append(mark.value)
    middles = {name: middle(min(some), max(some)) for name, some in values.items()}

    def is_bad(mark: Mark) -> bool:
        label = (mark.label or "").lower()
        if mark.value is None or label in BAD_LABELS + GOOD_LABELS:
            return label in BAD_LABELS
        return mark.value > middles[mark.name] if mark.name in lower_is_better else mark.value < middles[mark.name]

    return list(filter(is_bad, marks))


def middle(least: float, greatest: float) -> float:
    return 0.5 if least >= 0 and greatest <= 1 else least / 2 + greatest / 2
