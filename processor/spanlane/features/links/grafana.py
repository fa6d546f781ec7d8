"""A run's link to the Run dashboard."""

import time

from spanlane.runs.model import PATIENCE_SECONDS, RUNNING, Run

_MARGIN_MS = 100


def grafana_url(base: str, run: Run) -> str:
    start = run.started_at // 1_000_000
    end = start + round(run.duration_ms)
    if run.status == RUNNING:
        # Up to the present, unless the sender's clock is so far behind that the steps would shrink to a sliver.
        end = max(end, min(time.time_ns() // 1_000_000, end + PATIENCE_SECONDS * 1000))
    return f"{base}/d/spanlane-run?var-run_id={run.id}&from={max(0, start - _MARGIN_MS)}&to={end + _MARGIN_MS}"
