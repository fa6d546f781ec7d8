"""Run every test of a comparison, and keep what passes."""

from typing import NamedTuple

import pyarrow as pa

from spanlane.analysis import shifts
from spanlane.analysis.chance import FALSE_ALARM_RATE
from spanlane.analysis.shifts import Shift, Trait
from spanlane.features.changes import measures, prompts, traits
from spanlane.features.changes.model import Difference, SideTotals
from spanlane.store.filter_language import Term, write_term
from spanlane.store.stats import sides as store

MIN_RUNS = 20
"""With fewer runs on a side, only a stark difference can be told from chance."""


class Found(NamedTuple):
    shifts: list[Shift]
    measures: list[Difference]
    swaps: list[prompts.Swap]


def examine(
    runs: pa.Table, scores: pa.Table, totals: store.Totals, defining: set[Term], lower_is_better: frozenset[str]
) -> Found:
    """Test the sampled runs. The fields of the `defining` terms are left out."""
    sample, figures = measures.sample_of(runs), SideTotals(totals.a, totals.b)
    if not (sample.runs_a and sample.runs_b):
        return Found([], [], [])
    left_out = {
        f"score.{term.value}" if term.field.name == "score" else term.field.name for term in defining if term.field
    }
    every_trait = traits.of_runs(runs)
    shared = {trait: places for trait, places in every_trait.items() if trait.field not in left_out}
    users = {} if left_out & {"user", "session"} else traits.of_users(runs, sample)
    measured = [
        *measures.scores(scores, figures, lower_is_better),
        *measures.cost(sample, runs, totals.mean_costs),
        *measures.duration(sample, runs, figures),
    ]
    swaps = list(prompts.swaps(runs, sample))
    threshold = FALSE_ALARM_RATE / max(len(shared) + len(users) + len(measured) + len(swaps), 1)

    moved = shifts.find(sample, shared, threshold)
    moved += shifts.find(sample.by_session(), users, threshold) if users else []
    named = {Trait(term.field.name, term.value) for term in defining if term.field}
    given = shifts.find(sample, {trait: every_trait[trait] for trait in named & every_trait.keys()}, 1)
    moved = shifts.said_once(sample, moved, given)

    passed: dict[str, Difference] = {}
    tests = [(each, each.difference) for each in measured if each.difference and each.difference.field not in left_out]
    for test, found in tests:
        if test.p <= threshold:
            passed.setdefault(found.field, found)
    # One user's spending can't be told from chance. It is worth a remark once the sides are known to differ.
    for test, found in tests:
        if test.from_one_user and (moved or passed) and found.field not in passed:
            found.worse = False
            passed[found.field] = found
    said = {found.term for found in passed.values()}
    moved = [each for each in moved if write_term(*each.trait) not in said]
    # Between releases or prompt versions, a new prompt is a fact that needs no test.
    is_stated = bool(left_out & {"release", "prompt"}) and min(sample.runs_a, sample.runs_b) < MIN_RUNS
    swaps = [each for each in swaps if each.p <= threshold or (each.is_whole and is_stated)]
    return Found(moved, list(passed.values()), swaps)
