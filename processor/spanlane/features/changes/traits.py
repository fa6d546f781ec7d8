"""The traits of sampled runs, each with the places of the runs that have it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from spanlane.analysis.chance import Keys, Sample
from spanlane.analysis.shifts import MIN_RUNS_WITH_TRAIT, Trait
from spanlane.store.records import rows
from spanlane.store.stats.sides import SEPARATOR

_MIN_SHARED = 0.2
_MIN_USER_CHANGE = 0.1


def _places(values: pa.ChunkedArray, places: pa.Array) -> dict[str, Keys]:
    groups = pa.table({"value": values, "place": places}).group_by("value").aggregate([("place", "list")])
    groups = groups.filter(pc.greater_equal(pc.list_value_length(groups["place_list"]), MIN_RUNS_WITH_TRAIT))
    lists = (each.values.to_numpy() for each in groups["place_list"])
    return dict(zip(groups["value"].to_pylist(), lists, strict=True))


def of_runs(runs: pa.Table) -> dict[Trait, Keys]:
    """Those that every run has are left out."""
    found = _places(pc.list_flatten(runs["traits"]), pc.list_parent_indices(runs["traits"]))
    return {Trait(*text.split(SEPARATOR, 1)): places for text, places in found.items() if len(places) < len(runs)}


def of_users(runs: pa.Table, sample: Sample) -> dict[Trait, Keys]:
    """The users with a tenth of a side's runs. If the sides share few users, all differ, and none is a trait."""
    if max(sample.means(sample.on_both_sides)) < _MIN_SHARED:
        return {}
    heavy = list[str]()
    for side, total in ((~sample.in_b, sample.runs_a), (sample.in_b, sample.runs_b)):
        counts = runs.select(["user"]).filter(side).group_by("user").aggregate([([], "count_all")])
        heavy += [user for user, _ in rows(counts.filter(pc.field("count_all") >= _MIN_USER_CHANGE * total)) if user]
    return {Trait("user", user): np.flatnonzero(pc.equal(runs["user"], user).to_numpy()) for user in heavy}
