"""The overview's aggregates, over a million runs of 100,000 users."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import Row, Scale, in_parallel, scratch, serving, timed
from bench.made_up_runs import fill

_FIRST_SCREEN = ("/api/stats?every=auto", "/api/stats?by=release&sort=-first_seen")
"""The overview draws its totals and charts once these have answered."""
_AT_ONCE = ("/api/stats?every=auto", "/api/stats?by=tool", "/api/stats?by=user", "/api/map", "/api/problems")
_BREAKDOWNS = ("release", "prompt", "model", "agent", "tool", "tag", "meta.plan", "user", "session")


def measure(scale: Scale) -> Iterator[Row]:
    runs = scale(1_000_000)
    with scratch() as folder:
        fill(Path(folder, "data"), runs)
        with serving(Path(folder, "data")) as server:
            if (counted := json.loads(server.get("/api/stats"))["totals"]["runs"]) != runs:
                raise RuntimeError(f"Stored {runs:,} runs, and the totals have {counted:,}")
            cases: dict[str, tuple[str, ...]] = {f"the first screen, {runs:,} runs stored": _FIRST_SCREEN}
            for field in _BREAKDOWNS:
                cases[f"by {field}"] = (f"/api/stats?by={field}&sort=-cost",)
            cases["the map"] = ("/api/map",)
            cases["the fields"] = ("/api/fields",)
            cases["users that begin with a prefix"] = ("/api/fields?field=user&prefix=user-1",)
            cases["five queries at once"] = _AT_ONCE
            for case, paths in cases.items():
                cpu, times = server.cpu_seconds(), 3
                row = timed(case, partial(in_parallel, server.get, paths, len(paths)), times)
                cost = {"ms CPU": 1000 * (server.cpu_seconds() - cpu) / (1 + times), "MB peak": server.peak_mb}
                yield Row(case, row.figures | cost, row.failure)
