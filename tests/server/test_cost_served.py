"""The source of a cost, as a server shows it."""

from sketch import request
from spanlane.cli.units import total_cost
from spans import new_id
from test_cost import mixed_run


def test_the_source_of_a_cost_is_stored_and_shown(server):
    run = new_id()
    server.http.post("/v1/traces", json=request(mixed_run(), trace=run)).raise_for_status()
    right = {"cost_usd": 0.5789, "cost_source": "mixed", "unpriced_calls": 1}
    assert right.items() <= server.get(f"/api/runs/{run}").items()
    server.settle()
    assert server.sql(f"SELECT cost_usd, cost_source, unpriced_calls FROM runs WHERE id = '{run}'") == [right]
    steps = server.sql(
        f"SELECT cost_source, unpriced_calls FROM steps WHERE run_id = '{run}' ORDER BY started_at, kind DESC"
    )
    sources = [(None, 0), ("billed", 0), ("estimated", 0), ("estimated", 0), ("unknown", 1)]
    assert [tuple(row.values()) for row in steps] == sources
    assert total_cost(right, explained=True) == "$0.5789+ from mixed sources (1 call with no price)"
