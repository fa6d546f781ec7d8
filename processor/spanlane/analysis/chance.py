"""Whether two sets of runs differ by more than chance, when the runs of one user or session are alike.

Each test first treats runs as independent, and then divides its evidence by the design effect, which is how much
larger the variance is between whole clusters than between runs (Rao and Scott's correction).
"""

import math

import numpy as np
from numpy.typing import NDArray

Flags = NDArray[np.bool_]
Numbers = NDArray[np.float64]
Keys = NDArray[np.int64]

FALSE_ALARM_RATE = 0.005
"""The chance that any test of one comparison passes when nothing differs. The tests share it equally."""
_MAX_IMBALANCE = 3
"""In standard deviations."""


def _numbered(keys: Keys) -> Keys:
    return np.unique(keys, return_inverse=True)[1].astype(np.int64)


class Sample:
    """The runs of both sides. A cluster is a user, or else a session.

    A user whose runs are spread evenly over both sides can't make them differ by being unusual. Each of that user's
    sessions is a cluster, so that a change is found even in an app with a handful of users.
    """

    def __init__(self, in_b: Flags, users: Keys, sessions: Keys) -> None:
        """A run with no user has the key 0, and a run with no session has a key of its own."""
        self.in_b, self.users, self.sessions = in_b, users, sessions
        self.runs_b = int(in_b.sum())
        self.runs_a = len(in_b) - self.runs_b
        user, session = _numbered(users), _numbered(sessions)
        visit = _numbered(user * len(in_b) + session)
        runs, later = np.bincount(user), np.bincount(user, in_b)
        share = self.runs_b / max(len(in_b), 1)
        variance = share * (1 - share) * np.bincount(user, np.bincount(visit)[visit])
        fewer = np.minimum(later, runs - later)
        even = (fewer > 0) & ((later - share * runs) ** 2 <= _MAX_IMBALANCE**2 * variance)
        self.on_both_sides: Flags = (fewer > 0)[user] & (users != 0)
        """For each run, whether its user has runs on both sides."""
        self._clusters = _numbered(np.where(even[user] | (users == 0), visit, -1 - user))
        self._one_sided = np.bincount(self._clusters, in_b) * np.bincount(self._clusters, ~in_b) == 0
        self._weights = np.where(in_b, 1 / max(self.runs_b, 1), -1 / max(self.runs_a, 1))

    def among(self, chosen: Flags) -> "Sample":
        return Sample(self.in_b[chosen], self.users[chosen], self.sessions[chosen])

    def by_session(self) -> "Sample":
        return Sample(self.in_b, np.zeros_like(self.users), self.sessions)

    def means(self, values: Numbers | Flags) -> tuple[float, float]:
        return float(values[~self.in_b].mean()), float(values[self.in_b].mean())

    def p_of_share(self, has: Flags) -> float:
        """The p-value of the difference between the shares of each side that have a trait."""
        if not (self.runs_a and self.runs_b) or has.all() or not has.any():
            return 1
        (observed, pooled), (observed_by_run, pooled_by_run) = self._variances(has.astype(np.float64))
        design_effect = max(1, observed / observed_by_run, pooled / pooled_by_run)
        hits_b = int(has[self.in_b].sum())
        counts = int(has.sum()) - hits_b, self.runs_a, hits_b, self.runs_b
        return p_of_counts(*(count / design_effect for count in counts))

    def p_of_mean(self, values: Numbers) -> float:
        """The p-value of the difference between the sides' means."""
        if not (self.runs_a and self.runs_b) or values.min() == values.max():
            return 1
        values = values / np.abs(values).max()
        clustered, by_run = self._variances(values)
        variance = max(*clustered, *by_run)
        return math.erfc(abs(float((values * self._weights).sum())) / math.sqrt(2 * variance))

    def _variances(self, values: Numbers) -> tuple[tuple[float, float], tuple[float, float]]:
        """Two estimates of the variance of the difference of means, first by cluster and then by run.

        The observed one is too small when a small side happens to lack the rare values, and the pooled one when it
        happens to have them, so a test uses the larger.
        """
        residuals = values - values.mean()
        weighted, squares = residuals * self._weights, np.bincount(self._clusters, residuals**2)
        pooled = np.where(self._one_sided, np.bincount(self._clusters, residuals) ** 2, squares)
        pairs = self.runs_a * self.runs_b
        return (
            (float((np.bincount(self._clusters, weighted) ** 2).sum()), float(pooled.sum()) / pairs),
            (float((weighted**2).sum()), float(squares.sum()) / pairs),
        )


def p_of_counts(hits_a: float, runs_a: float, hits_b: float, runs_b: float) -> float:
    """The G-test of two shares of independent runs, with Yates's correction."""
    runs, hits = runs_a + runs_b, hits_a + hits_b
    share = hits / runs
    excess = hits_b - share * runs_b
    if abs(excess) <= 0.5:
        return 1
    excess -= math.copysign(0.5, excess)
    cells = (
        (share * runs_b, excess),
        (share * runs_a, -excess),
        ((1 - share) * runs_b, -excess),
        ((1 - share) * runs_a, excess),
    )
    g = 2 * sum((expected + extra) * math.log1p(extra / expected) for expected, extra in cells)
    return math.erfc(math.sqrt(max(g, 0) / 2))
