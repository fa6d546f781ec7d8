"""A big run that is loaded from its stored generation reads the same as one assembled on the spot."""

from sketch import agent, chat, request, spans_of, tool, view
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
