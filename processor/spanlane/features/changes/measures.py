"""Test whether cost, duration and scores differ between two sets of runs."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from spanlane.analysis.chance import Numbers, Sample
from spanlane.features.changes import wording
from spanlane.features.changes.model import Difference, SideTotals
from spanlane.features.scores.quality import BAD_LABELS, GOOD_LABELS
from spanlane.store.filter_language import write_term
from spanlane.store.stats.figures import MAX_SCORE_NAMES

_MIN_RELATIVE_CHANGE = 0.1
"""A smaller change of cost or duration is not reported, however certain it is."""
_MIN_MILLISECONDS = 10
_MIN_SCORE_CHANGE = 0.05
"""In standard deviations."""
_MAX_LABELS = 5


class Measured(NamedTuple):
    """One test. The difference is None when it is too small to matter."""

    p: float
    difference: Difference | None = None
    from_one_user: bool = False


def column(table: pa.Table, name: str) -> NDArray[Any]:
    """A missing number is NaN."""
    return np.asarray(table[name].to_numpy())


def sample_of(table: pa.Table, user: str = "user_key", session: str = "session_key") -> Sample:
    return Sample(column(table, "in_b").astype(bool), column(table, user), column(table, session))


def _known(sample: Sample, values: Numbers) -> tuple[Sample, Numbers] | None:
    known = np.isfinite(values)
    if not (known[sample.in_b].any() and known[~sample.in_b].any()):
        return None
    return (sample, values) if known.all() else (sample.among(known), values[known])


def _ranks(values: Numbers) -> Numbers:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[places], np.float64)


def _term(name: str, sample: Sample, values: Numbers, rose: bool) -> str:
    """The round limit beyond which side b has the most runs to spare."""
    a, b = np.sort(values[~sample.in_b]), np.sort(values[sample.in_b])
    found = np.quantile(values, np.linspace(0, 1, 201), method="nearest")
    limits = np.unique([float(f"{each:.2g}") for each in (*found, *(found[1:] + found[:-1]) / 2)])
    if rose:
        gaps = np.searchsorted(a, limits, "right") / len(a) - np.searchsorted(b, limits, "right") / len(b)
    else:
        gaps = np.searchsorted(b, limits) / len(b) - np.searchsorted(a, limits) / len(a)
    best = limits[gaps == gaps.max()]
    return write_term(name, f"{best[len(best) // 2]:g}", ">" if rose else "<")


def _is_large(before: float, after: float) -> bool:
    return abs(after - before) > _MIN_RELATIVE_CHANGE * before


def _main_user(sample: Sample, values: Numbers) -> int:
    """The key of the user without whose runs less than half of the change is left, or 0."""
    before, after = sample.means(values)
    excess = np.where(sample.in_b, 1 / sample.runs_b, -1 / sample.runs_a) * (values - values.mean())
    users, places = np.unique(sample.users, return_inverse=True)
    parts = np.bincount(places, excess) * np.sign(after - before)
    user = users[np.where(users == 0, -np.inf, parts).argmax()]
    others = sample.users != user
    if not (user and others[sample.in_b].any() and others[~sample.in_b].any()):
        return 0
    left = values[others & sample.in_b].mean() - values[others & ~sample.in_b].mean()
    return int(user) if left / (after - before) < 0.5 else 0


def _rank_p(sample: Sample, values: Numbers, rose: bool) -> float:
    """Ranks show a broad change that a few huge values would hide from the mean."""
    ranks = _ranks(values)
    before, after = sample.means(ranks)
    return sample.p_of_mean(ranks) if (after > before) == rose else 1


def cost(sample: Sample, runs: pa.Table, means: tuple[float, float] | None) -> Iterator[Measured]:
    """`means` are those of all the runs that have a cost."""
    if not (means and (known := _known(sample, column(runs, "cost")))):
        return
    (sample, values), (before, after) = known, means
    sampled, rose = sample.means(values), after > before
    if not (_is_large(before, after) and _is_large(*sampled) and (sampled[1] > sampled[0]) == rose):
        yield Measured(1)
        return
    if key := _main_user(sample, values):
        term = write_term("user", runs["user"][pc.index(runs["user_key"], key).as_py()].as_py())
    else:
        term = _term("cost", sample, values, rose)
    text = wording.of_cost(before, after, bool(key))
    found = Difference(term=term, field="cost", text=text, worse=rose, before=before, after=after)
    yield Measured(2 * min(sample.p_of_mean(values), _rank_p(sample, values, rose)), found, bool(key))


def duration(sample: Sample, runs: pa.Table, totals: SideTotals) -> Iterator[Measured]:
    if not (known := _known(sample, column(runs, "duration"))):
        return
    (sample, values), a, b = known, totals.a, totals.b
    for figure, before, after in (("median", a.p50_ms, b.p50_ms), ("95th percentile of", a.p95_ms, b.p95_ms)):
        if before is None or after is None or abs(after - before) < _MIN_MILLISECONDS or not _is_large(before, after):
            yield Measured(1)
            continue
        rose = after > before
        if figure == "median":
            p = _rank_p(sample, values, rose)
        else:
            slow = values > np.quantile(values, 0.95)
            was, now = sample.means(slow)
            p = sample.p_of_share(slow) if (now > was) == rose else 1
        text, term = wording.of_duration(before, after, figure), _term("duration", sample, values, rose)
        yield Measured(p, Difference(term=term, field="duration", text=text, worse=rose, before=before, after=after))


def scores(table: pa.Table, totals: SideTotals, lower_is_better: frozenset[str]) -> Iterator[Measured]:
    """Only scored runs count, so that a side whose feedback is still to come doesn't look different."""
    names = Counter[str](table["score"].to_pylist() if table.num_rows else ())
    for name, _ in names.most_common(MAX_SCORE_NAMES):
        given = table.filter(pc.field("score") == name)
        sample, field = sample_of(given, "its_user", "its_session"), f"score.{name}"
        labels = list(_labels(name, sample, column(given, "last_label")))
        yield from (each for each in labels if each.difference and each.difference.worse)
        if known := _known(sample, column(given, "mean")):
            sample, values = known
            sampled = sample.means(values)
            before, after = totals.a.scores.get(name, sampled[0]), totals.b.scores.get(name, sampled[1])
            rose, found = after > before, None
            if abs(after - before) > _MIN_SCORE_CHANGE * values.std() and (sampled[1] > sampled[0]) == rose:
                text, term = wording.of_score(name, before, after), _term(field, sample, values, rose)
                worse = rose == (name in lower_is_better)
                found = Difference(term=term, field=field, text=text, worse=worse, before=before, after=after)
            yield Measured(sample.p_of_mean(values), found)
        yield from (each for each in labels if not (each.difference and each.difference.worse))


def _labels(name: str, sample: Sample, labels: NDArray[Any]) -> Iterator[Measured]:
    labelled = labels != ""
    sample, labels = sample.among(labelled), labels[labelled]
    if not (sample.runs_a and sample.runs_b):
        return
    counts = Counter[str](labels)
    for label in sorted(counts, key=lambda each: (each.lower() not in BAD_LABELS, -counts[each], each))[:_MAX_LABELS]:
        has = labels == label
        before, after = sample.means(has)
        found = Difference(
            term=write_term(f"score.{name}", label),
            field=f"score.{name}",
            text=wording.of_label(name, label, before, after),
            worse=label.lower() in (BAD_LABELS if after > before else GOOD_LABELS),
            before=before,
            after=after,
        )
        yield Measured(sample.p_of_share(has), found)
