"""The problems of a million runs."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench.harness import Row, Scale, scratch, serving, timed
from bench.made_up_runs import fill


def measure(scale: Scale) -> Iterator[Row]:
    runs = scale(1_000_000)
    with scratch() as folder:
        fill(Path(folder, "data"), runs)
        with serving(Path(folder, "data")) as server:
            commonest = json.loads(server.get("/api/problems"))["problems"][0]["id"]
            cases = {
                f"the list, {runs:,} runs stored": "/api/problems?state=open,regressed",
                "the last day's, by users": "/api/problems?filter=since:24h&sort=-users",
                "the commonest one": f"/api/problems/{commonest}",
                "its runs": f"/api/runs?filter=problem:{commonest}",
            }
            for case, path in cases.items():
                cpu, times = server.cpu_seconds(), 3
                row = timed(case, partial(server.get, path), times)
                cost = {"ms CPU": 1000 * (server.cpu_seconds() - cpu) / (1 + times), "MB peak": server.peak_mb}
                yield Row(case, row.figures | cost, row.failure)
