"""Find the traits whose share differs between two sets of runs, and keep one of those that say the same thing."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from spanlane.analysis.chance import Flags, Keys, Sample, p_of_counts

MIN_RUNS_WITH_TRAIT = 4
_MIN_RELATIVE_CHANGE = 0.1
_MAX_SHIFTS_TESTED = 100
"""For each field. They are the ones with the strongest evidence."""
_MAX_PER_CONTEXT_FIELD = 3
_SAME_RUNS = 0.9
_FAILURES, _STEPS, _WAYS = ("problem", "status"), ("tool", "agent", "skill"), ("edge", "path")
_ORDER = (*_FAILURES, *_STEPS, "model", *_WAYS)
"""Of traits that say the same thing, the one whose field comes first here is kept. Other fields are context."""


class Trait(NamedTuple):
    field: str
    value: str


@dataclass
class Shift:
    trait: Trait
    has: Flags
    a: float
    b: float
    also: list[Trait] = field(default_factory=list)
    """Traits that nearly the same runs have."""
    replaced: Trait | None = None
    """Another value of the same field, whose share fell as far as this one's rose."""

    @property
    def change(self) -> float:
        return self.b - self.a


def size_of(a: float, b: float) -> float:
    """Cohen's h, by which a rise from none to 2% is larger than one from 50% to 55%."""
    return 2 * abs(math.asin(math.sqrt(b)) - math.asin(math.sqrt(a)))


def find(sample: Sample, traits: Mapping[Trait, Keys], threshold: float) -> list[Shift]:
    """`traits` gives the places of the runs that have each one, and `threshold` is the greatest p-value that counts."""
    likely = []
    for trait, places in traits.items():
        hits_b = int(sample.in_b[places].sum())
        hits_a = len(places) - hits_b
        a, b = hits_a / sample.runs_a, hits_b / sample.runs_b
        # Clustering only weakens the evidence, so this quick test rules most traits out.
        p = p_of_counts(hits_a, sample.runs_a, hits_b, sample.runs_b)
        if p <= threshold and abs(b - a) >= _MIN_RELATIVE_CHANGE * min(a, b, 1 - a, 1 - b):
            likely.append((p, trait, a, b))
    shifts, tested = [], Counter[str]()
    for _, trait, a, b in sorted(likely):
        tested[trait.field] += 1
        if tested[trait.field] <= _MAX_SHIFTS_TESTED:
            has = np.zeros_like(sample.in_b)
            has[traits[trait]] = True
            if sample.p_of_share(has) <= threshold:
                shifts.append(Shift(trait, has, a, b))
    return shifts


def said_once(sample: Sample, shifts: Iterable[Shift], given: Iterable[Shift] = ()) -> list[Shift]:
    """Leave out what follows from another shift, or from those `given`, which define the sides."""
    kept = list(given)
    start = len(kept)
    for shift in sorted(shifts, key=_precedence):
        name = shift.trait.field
        if name in _WAYS or name == "status":
            causes = [each for each in kept if name in _WAYS or each.trait.field == "problem"]
            if not _follows(sample, shift, causes):
                kept.append(shift)
        elif twin := next((each for each in kept if _is_twin(each, shift)), None):
            twin.also.append(shift.trait)
        elif successor := next((each for each in kept if _replaces(each, shift)), None):
            successor.replaced = shift.trait
        elif name in _ORDER or sum(each.trait.field == name for each in kept) < _MAX_PER_CONTEXT_FIELD:
            kept.append(shift)
    return kept[start:]


def _precedence(shift: Shift) -> tuple[int, bool, float, Trait]:
    name = shift.trait.field
    return _ORDER.index(name) if name in _ORDER else len(_ORDER), shift.change < 0, -abs(shift.change), shift.trait


def _family(shift: Shift) -> str:
    name = shift.trait.field
    return "step" if name in _STEPS else name if name in _ORDER else "context"


def _is_twin(kept: Shift, shift: Shift) -> bool:
    # What nearly a whole side has will coincide with anything else that changed at that time.
    if _family(kept) != _family(shift) or (max(shift.a, shift.b) > _SAME_RUNS and _family(shift) != "context"):
        return False
    return bool((kept.has & shift.has).sum() >= _SAME_RUNS * (kept.has | shift.has).sum())


def _replaces(kept: Shift, shift: Shift) -> bool:
    name = shift.trait.field
    if kept.trait.field != name or name in (*_FAILURES, *_STEPS, "tag", "user") or kept.replaced:
        return False
    return shift.change < 0 < kept.change and abs(kept.change + shift.change) <= 0.1 * kept.change


def _follows(sample: Sample, shift: Shift, others: list[Shift]) -> bool:
    """Most of its change is in runs that another shift accounts for, or it gave way to one of the other direction."""
    steps = [each for each in others if each.trait.field in (*_STEPS, *_WAYS)]
    gave_way = sum(abs(each.change) for each in steps if each.change * shift.change < 0)
    if abs(shift.change) <= 1.5 * gave_way:
        return True
    rest = shift.has.copy()
    for each in others:
        if each.change * shift.change > 0 and each.trait.field in (*_FAILURES, *_STEPS, *_WAYS):
            rest &= ~each.has
    a, b = sample.means(rest)
    return (b - a) / shift.change < 0.5
