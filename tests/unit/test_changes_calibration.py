"""How often a comparison reports chance, and whether it finds a small real change, on seeded traffic."""

import numpy as np
import pyarrow as pa
import pytest
from spanlane.features.changes.findings import examine
from spanlane.store.stats.model import Figures
from spanlane.store.stats.sides import SEPARATOR, Totals

TRAITS = [f"{field}{SEPARATOR}{field}-{n}" for field in ("tool", "problem", "tag") for n in range(10)]


def traffic(chance, runs, users):
    """A few users have most runs. Each user and each session has its own habits, cost, speed and taste."""
    session = np.repeat(np.arange(runs), chance.geometric(1 / 3, runs))[:runs]
    weights = 1 / np.arange(1, users + 1) ** 0.8
    user = chance.choice(users, runs, p=weights / weights.sum())[session]

    def habit(columns=1):
        return 1.2 * chance.normal(size=(users, columns))[user] + 0.7 * chance.normal(size=(runs, columns))[session]

    has = habit(len(TRAITS)) + chance.normal(size=(runs, len(TRAITS))) > np.linspace(0, 5, len(TRAITS))
    cost, duration, taste = (habit()[:, 0] + chance.normal(size=runs) for _ in range(3))
    return {
        "id": [str(n) for n in range(runs)],
        "user": [f"user-{n}" for n in user],
        "user_key": user + 1,
        "session_key": session,
        "cost": np.exp(cost) / 100,
        "duration": np.exp(duration) * 1000,
        "traits": [[TRAITS[n] for n in np.flatnonzero(row)] for row in has],
        "span_count": np.ones(runs),
        "prompt_agents": [["clerk"]] * runs,
        "prompt_versions": [[f"v{n % 2}"] for n in user],
        "mean": np.where(chance.random(runs) < 0.3, taste > -2, np.nan),
    }


def compare(runs, in_b):
    runs = runs.append_column("in_b", pa.array(in_b))
    cost, duration, score = (runs[name].to_numpy() for name in ("cost", "duration", "mean"))
    scores = runs.select(["in_b", "mean", "user_key", "session_key"]).filter(np.isfinite(score))
    scores = scores.rename_columns(["in_b", "mean", "its_user", "its_session"])
    scores = scores.append_column("score", pa.repeat("helpful", len(scores)))
    scores = scores.append_column("last_label", pa.array(np.where(scores["mean"].to_numpy(), "up", "down")))
    a, b = (
        Figures(p50_ms=np.median(duration[side]), p95_ms=np.quantile(duration[side], 0.95)) for side in (~in_b, in_b)
    )
    return examine(runs, scores, Totals(a, b, (cost[~in_b].mean(), cost[in_b].mean())), set(), frozenset())


def false_alarms(unit, share, users, splits, size=1000):
    chance, alarms = np.random.default_rng([users, splits]), 0
    for split in range(splits):
        if split % 25 == 0:
            runs = pa.table(traffic(chance, size, users))
        keys = np.arange(size) if unit == "run" else runs[f"{unit}_key"].to_numpy()
        in_b = (chance.random(keys.max() + 1) < share)[keys]
        alarms += bool(0 < in_b.sum() < size and any(compare(runs, in_b)))
    return alarms


@pytest.mark.parametrize("unit", ["run", "session", "user"])
def test_at_most_one_random_split_in_a_hundred_shows_anything(unit):
    assert false_alarms(unit, 0.5, 200, 50) + false_alarms(unit, 0.1, 20, 50) <= 1


def planted(users, seed, same_users):
    chance = np.random.default_rng(seed)
    runs = traffic(chance, 3000, users)
    in_b = np.arange(3000) >= 1500
    if not same_users:
        runs["user_key"] = runs["user_key"] + users * in_b
    for n in chance.choice(np.flatnonzero(in_b), 30, replace=False):
        runs["traits"][n].append(f"tool{SEPARATOR}cancel_order")
    return [shift.trait.value for shift in compare(pa.table(runs), in_b).shifts]


@pytest.mark.parametrize(("users", "same_users"), [(1, True), (10, True), (100, True), (1000, True), (1000, False)])
def test_a_change_from_none_to_two_percent_of_1500_runs_is_found(users, same_users):
    for seed in range(3):
        assert planted(users, seed, same_users) == ["cancel_order"]
