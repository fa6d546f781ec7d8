"""The overview's aggregates, over a million runs of 100,000 users."""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import chdb
from spanlane.store import derivation
from spanlane.store.schema import RUNS

from bench.harness import Row, Scale, in_parallel, scratch, serving, timed

_FIRST_SCREEN = ("/api/stats?every=auto", "/api/stats?by=release&sort=-first_seen")
"""The overview draws its totals and charts once these have answered."""
_BREAKDOWNS = ("release", "prompt", "model", "agent", "tool", "tag", "meta.plan", "user", "session")
_PARTS = 4
"""A store that is in use is never merged into one part, and reading several costs more."""


def _fill(data: Path, runs: int) -> None:
    """Rows with no records or steps, which the aggregates never read. They span 30 days, and a tenth have a score."""
    run_id = "lower(hex(sipHash128(number)))"
    columns = {
        "id": run_id,
        "generation": "1",
        "derivation": str(derivation.version()),
        "received_at": "now64(6)",
        "assembled_at": "now64(6)",
        "app": "concat('app-', number % 3)",
        "user_id": f"concat('user-', cityHash64(number, 1) % {max(runs // 10, 1)})",
        "session_id": "concat('session-', intDiv(number, 4))",
        "status": "if(cityHash64(number, 2) % 20 = 0, 'error', 'ok')",
        "started_at": f"subtractMilliseconds(now64(6), intDiv(number * {30 * 86_400_000}, {runs}))",
        "duration_ms": "cityHash64(number, 3) % 20000000 / 1000",
        "span_count": "8",
        "has_ai_step": "true",
        "agents": "['triage', concat('agent-', number % 7)]",
        "models": "[concat('model-', number % 5)]",
        "tools": "[concat('search-', number % 11), concat('write-', number % 13)]",
        "input_tokens": "cityHash64(number, 4) % 20000",
        "output_tokens": "cityHash64(number, 5) % 2000",
        "cost_usd": "cityHash64(number, 4) % 20000 / 1e6",
        "unpriced_calls": "0",
        "release": f"concat('1.', 9 - intDiv(number * 10, {runs}))",
        "tags": "[concat('tag-', number % 17)]",
        "metadata": "map('plan', concat('plan-', number % 3), 'region', concat('region-', number % 19))",
        "prompts": "map('triage', concat('t', number % 2), concat('agent-', number % 7), concat('v', number % 21))",
        "path": "['agent:triage', concat('tool:search-', number % 11), concat('agent:agent-', number % 7), "
        "concat('tool:write-', number % 13)]",
    }
    with serving(data):
        pass  # The server makes the tables.
    with closing(chdb.connect(str(data / "clickhouse"))) as engine:
        for part in range(_PARTS):
            engine.query(
                f"INSERT INTO {RUNS} ({', '.join(columns)}) SELECT {', '.join(columns.values())} "
                f"FROM numbers({runs}) WHERE intDiv(number * {_PARTS}, {runs}) = {part} "
                "SETTINGS min_insert_block_size_bytes = 0"
            )
        engine.query(
            "INSERT INTO spanlane_store.scores (run_id, source, id, name, value) "
            f"SELECT {run_id}, 'feedback', '1', 'helpful', number % 7 / 6 FROM numbers({runs}) WHERE number % 10 = 0"
        )
        while engine.query("SELECT 1 FROM system.merges").bytes():
            time.sleep(0.2)


def measure(scale: Scale) -> Iterator[Row]:
    runs = scale(1_000_000)
    with scratch() as folder:
        _fill(Path(folder, "data"), runs)
        with serving(Path(folder, "data")) as server:
            if (counted := json.loads(server.get("/api/stats"))["totals"]["runs"]) != runs:
                raise RuntimeError(f"Stored {runs:,} runs, and the totals have {counted:,}")
            cases: dict[str, tuple[str, ...]] = {f"the first screen, {runs:,} runs stored": _FIRST_SCREEN}
            for field in _BREAKDOWNS:
                cases[f"by {field}"] = (f"/api/stats?by={field}&sort=-cost",)
            cases["the map"] = ("/api/map",)
            cases["the fields"] = ("/api/fields",)
            cases["users that begin with a prefix"] = ("/api/fields?field=user&prefix=user-1",)
            for case, paths in cases.items():
                cpu, times = server.cpu_seconds(), 3
                row = timed(case, partial(in_parallel, server.get, paths, len(paths)), times)
                cost = {"ms CPU": 1000 * (server.cpu_seconds() - cpu) / (1 + times), "MB peak": server.peak_mb}
                yield Row(case, row.figures | cost, row.failure)
