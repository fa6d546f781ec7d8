"""A store of runs that SQL makes up, for measuring the aggregates."""

import time
from contextlib import closing
from pathlib import Path

import chdb
from spanlane.store import derivation
from spanlane.store.schema import RUNS

from bench.harness import serving

_PARTS = 4
"""A store that is in use is never merged into one part, and reading several costs more."""


def fill(data: Path, runs: int) -> None:
    """Rows with no records or steps, which the aggregates never read. They span 30 days, and a tenth have a score.

    A fifth have one of 200 problems, of which a few are common.
    """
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
    number = "toUInt64(200 * pow(cityHash64(number, 7) % 10000 / 10000, 3))"
    occurrence = {
        "id": f"leftPad(lower(hex(cityHash64({number}) % 0xFFFFFFFFFFFF)), 12, '0')",
        "kind": "'tool_error'",
        "span_id": "leftPad(lower(hex(cityHash64(number, 8))), 16, '0')",
        "place": f"concat('write-', {number} % 13)",
        "type": "'LookupError'",
        "title": f"concat('write-', {number} % 13, ' failed: LookupError: order … was not found')",
        "message": "concat('order ', number, ' was not found')",
    }
    for name, value in occurrence.items():
        columns[f"`occurrences.{name}`"] = f"if(cityHash64(number, 6) % 5 = 0, [{value}], [])"
    columns["problems"] = columns["`occurrences.id`"]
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
