"""A big run that is loaded from its stored generation reads the same as one assembled on the spot."""

from contextlib import closing

from serving import Server
from sketch import agent, chat, request, spans_of, tool, view
from spanlane.common.settings import Settings
from spanlane.pipeline import Pipeline
from spanlane.store import stored_runs
from spanlane.store.schema import RUNS
from spans import new_id, span_id


def test_a_loaded_run_is_the_assembled_run(either):
    turns = [
        agent(
            f"a{n % 3}",
            9 * n,
            9 * n + 12,
            chat(9 * n, 9 * n + 1),
            tool("f", 9 * n + 2, 9 * n + 3, args={"n": n}, error="E"),
        )
        for n in range(400)
    ]
    run, top = new_id(), agent("lead", 0, 4000, *turns, events=[("agent.routing", {"to_agent": "a0"})])
    either.http.post("/v1/traces", json=request(top, trace=run)).raise_for_status()
    either.settle()
    right = view(spans_of(top), run)
    assert either.get(f"/api/runs/{run}") == right["run"]
    assert either.get(f"/api/runs/{run}/spans", limit=5000)["spans"] == right["steps"]
    assert either.get(f"/api/runs/{run}/agents")["agents"] == right["agents"]
    assert either.events(run) == right["events"]
    assert either.get(f"/api/runs/{run}/spans/{span_id(4)}")["input"] == '{"n": 0}'

    late = request(tool("late", 1, 2), trace=run)
    either.http.post("/v1/traces", json=late).raise_for_status()
    assert either.get(f"/api/runs/{run}")["span_count"] == right["run"]["span_count"] + 1


def test_each_step_of_a_loaded_run_has_its_own_content(either):
    """The steps are read by pages at first, and then all at once."""
    tools = [tool("f", n, n + 0.5, args={"n": n}) for n in range(2000)]
    run = new_id()
    either.http.post("/v1/traces", json=request(agent("lead", 0, 2001, *tools), trace=run)).raise_for_status()
    either.settle()
    steps = [each for each in either.get(f"/api/runs/{run}/spans", limit=5000)["spans"] if each["kind"] == "tool"]
    for n in (1999, 254, 255, *range(0, 2000, 250)):
        shown = either.get(f"/api/runs/{run}/spans/{steps[n]['span_id']}")
        assert shown["input"] == f'{{"n": {n}}}'
        assert shown["read_as"]


def test_events_are_read_in_pages_of_one_generation(tmp_path, monkeypatch):
    run, tools = new_id(), [tool("f", n, n + 0.5, args={"n": n}) for n in range(6)]
    with Server(tmp_path) as server:
        server.http.post("/v1/traces", json=request(agent("lead", 0, 7, *tools), trace=run)).raise_for_status()
        server.settle()
    with closing(Pipeline(Settings(data=tmp_path))) as pipeline:
        engine, (assembled, batch) = pipeline.engine, pipeline.reader.latest(run, None)
        loaded, expected = stored_runs.load(engine, run, None, batch), [(e.id, bytes(e.data)) for e in assembled.events]
        for size in (1, 5, len(expected), len(expected) + 1):
            monkeypatch.setattr(stored_runs, "_EVENTS_A_QUERY", size)
            assert [(e.id, bytes(e.data)) for e in stored_runs.load_events(engine, loaded, None)] == expected

        query = engine.query

        def replaced_after(sql, params=None):
            page = query(sql, params)
            if "arraySlice(`events.id`, 1," in sql:
                engine.execute(f"INSERT INTO {RUNS} SELECT * REPLACE (generation + 1 AS generation) FROM {RUNS} FINAL")
                engine.execute(f"OPTIMIZE TABLE {RUNS} FINAL")
            return page

        monkeypatch.setattr(stored_runs, "_EVENTS_A_QUERY", 5)
        monkeypatch.setattr(engine, "query", replaced_after)
        assert stored_runs.load_events(engine, loaded, None) is None
