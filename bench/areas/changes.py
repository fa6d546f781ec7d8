"""Comparing two sets of runs, among a million."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from bench.harness import Row, Scale, scratch, serving, timed
from bench.made_up_runs import fill

_SIDES = {
    "the last two releases": {},
    "before and after the middle": {"b": "since:15d"},
    "badly scored against the rest": {"b": "score.helpful<0.5"},
    "failed runs against the rest": {"b": "status:error"},
    "one agent's runs against the rest": {"b": "agent:agent-1"},
}


def measure(scale: Scale) -> Iterator[Row]:
    runs = scale(1_000_000)
    with scratch() as folder:
        fill(Path(folder, "data"), runs)
        with serving(Path(folder, "data")) as server:
            for name, sides in _SIDES.items():
                case, cpu, times = f"{name}, {runs:,} runs stored", server.cpu_seconds(), 3
                row = timed(case, partial(server.get, f"/api/changes?{urlencode(sides)}"), times)
                cost = {"ms CPU": 1000 * (server.cpu_seconds() - cpu) / (1 + times), "MB peak": server.peak_mb}
                yield Row(case, row.figures | cost, row.failure)
