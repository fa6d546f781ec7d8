"""Agents that run side by side are not nested, and a downstream service's span does not end its caller's run."""

import asyncio
import itertools
import json
from pathlib import Path

import pytest
import spanlane_sdk as sdk
from serving import Server
from sketch import Sketch, agent, chat, step, tool, view
from spanlane.ingest.prepare import prepare
from spans import agent as agent_span
from spans import as_json, llm, new_id, request, span
from spans import tool as tool_span
from test_sdk import collect, connected, stored  # noqa: F401

NAMES = ("alpha", "beta", "gamma")
REMOTE, FAILED = 0x301, {"code": 2}


def fan_out(tools=("search",) * 3):
    """Each agent's tool encloses the next agent in time."""
    return [agent(name, 1 + n, 42 - 10 * n, tool(tools[n], 1.5 + n, 41.5 - 10 * n)) for n, name in enumerate(NAMES)]


def nesting(run):
    return [
        (name, parent, len(beside)) for name, parent, beside in run.data("agent_start", "parent_agent", "parallel_with")
    ]


@pytest.mark.parametrize("tools", [("search",) * 3, ("find_beta", "find_gamma", "search")])
def test_a_parent_agent_beats_a_siblings_tool(tools):
    run = Sketch(agent("lead", 0, 50, *fan_out(tools)))
    assert nesting(run)[1:] == [(name, "lead", 2) for name in NAMES]
    assert {called for _, called in run.data("tool_result", "called_agent")} == {None}


def test_siblings_are_parallel_before_their_parent_arrives():
    assert nesting(Sketch(agent("lead", 0, 50, *fan_out()), without=[1])) == [(name, None, 2) for name in NAMES]


def test_a_parents_own_slow_tool_did_not_run_the_agent_beside_it():
    run = Sketch(agent("lead", 0, 50, tool("search", 1, 45), agent("helper", 2, 40, chat(3, 39))))
    assert run.data("tool_result", "called_agent") == [("lead", None)]


def test_time_alone_decides_only_where_no_routing_is_stated():
    def parents(on_root=(), on_tool=()):
        head = agent("head", 2, 100, chat(3, 9), tool("consult", 10, 90, events=on_tool))
        run = Sketch(
            step("flow", 0, 100, step("plan", 0, 1, events=on_root), head, agent("vault", 11, 89, chat(12, 80)))
        )
        return run.data("agent_start", "parent_agent")[1]

    routing = [("agent.routing", {"to_agent": "vault"})]
    assert parents() == parents(on_tool=routing) == ("vault", "head")
    assert parents(on_root=routing) == ("vault", None)


def agreed_starts(server, stream):
    """The parent and the number of neighbours of each agent, once the server's events are seen to equal the SDK's."""
    metadata = json.loads(json.dumps(asyncio.run(collect(sdk.with_debug_events(stream)))[-1]["metadata"]))
    events = {event["id"]: event for event in stored(server, metadata["run_id"]) if not event["inferred"]}
    assert events == {event["id"]: event for event in metadata["debug_events"]}
    starts = {event["agent"]: event["data"] for event in events.values() if event["debug_type"] == "agent_start"}
    return {name: (data["parent_agent"], len(data["parallel_with"])) for name, data in starts.items()}


def ending_in(order):
    """A wait for each name. They all overlap, and end in this order."""
    turns = {name: asyncio.Event() for name in order}
    following = dict(itertools.pairwise(order))
    together = asyncio.Barrier(len(order))

    async def wait(name):
        await together.wait()
        await (asyncio.sleep(0.02) if name == order[0] else turns[name].wait())
        await asyncio.sleep(0.004)
        if name in following:
            turns[following[name]].set()

    return wait


@pytest.mark.parametrize("lead", ["lead", None])
@pytest.mark.parametrize("order", list(itertools.permutations(NAMES)), ids="-".join)
def test_the_server_agrees_with_the_sdk_in_whatever_order_tools_end(server, order, lead):
    wait = ending_in(order)

    async def work(name):
        async with sdk.agent(name), sdk.tool("search"):
            await wait(name)

    async def stream():
        async with sdk.run("chat"), sdk.agent(lead) if lead else sdk.step("fan out"):
            await asyncio.gather(*map(work, NAMES))
        yield {"type": "done"}

    starts = agreed_starts(server, stream())
    assert [starts[name] for name in NAMES] == [(lead, 2)] * 3


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_the_example_plans_a_weekend_in_lisbon_in_parallel(server, monkeypatch, order):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from examples.chat import agents

    wait, waits = ending_in(order), itertools.count(-1)

    async def work():
        # The concierge waits first, then the three specialists' tools, then the budget.
        nth = next(waits)
        await (wait(nth) if nth in order else asyncio.sleep(0.004))

    monkeypatch.setattr(agents, "_work", work)
    starts = agreed_starts(server, agents.reply(new_id(), "Plan a weekend in Lisbon"))
    specialists = dict.fromkeys(["flights", "hotels", "weather"], ("concierge", 2))
    assert starts == {"concierge": (None, 0), "budget": ("concierge", 0)} | specialists


RUN = new_id()


def outcome(**apps):
    spans = []
    for app, items in apps.items():
        spans += prepare(as_json(request(items, app=app)), "traces", True, "")[0].spans
    run = view(spans, RUN)["run"]
    return run["status"], run["app"], run["name"]


def served(start=12, end=18, **fields):
    return span(RUN, 4, 3, "GET /stock", start=start, end=end, flags=REMOTE, **fields)


@pytest.mark.parametrize("status", [{}, FAILED])
@pytest.mark.parametrize("call_at", [1, 13, 20], ids=["before", "meanwhile", "after"])
def test_a_downstream_span_neither_ends_nor_names_its_callers_run(call_at, status):
    hr, stock = [llm(RUN, 2, 1, start=call_at)], [served(status=status)]
    assert outcome(hr=hr, stock=stock) == ("running", "hr", "chat gpt-4o")
    for caller in agent_span(RUN, 1, None, "clerk", end=30), agent_span(RUN, 1, 99, "clerk", end=30, flags=REMOTE):
        whole = [*hr, caller, tool_span(RUN, 3, 1, "count", start=11, end=19)]
        assert outcome(hr=whole, stock=stock) == ("ok", "hr", "invoke_agent clerk")


def test_the_run_is_the_callers_when_each_app_has_its_own_key(tmp_path):
    with Server(tmp_path, key="the-admin-key") as server:
        for app, item in ("stock", served()), ("hr", llm(RUN, 2, 1, start=13)):
            key = server.http.post("/api/keys", json={"role": "ingest", "apps": [app]}).json()["key"]
            headers = {"Authorization": f"Bearer {key}"}
            server.http.post("/v1/traces", json=request([item], app=f"{app}-api"), headers=headers).raise_for_status()
        run = server.get(f"/api/runs/{RUN}")
        assert (run["status"], run["app"]) == ("running", "hr")


def test_a_service_that_calls_itself_is_still_at_work():
    assert outcome(hr=[llm(RUN, 2, 1, start=1), served()])[0] == "running"


def test_a_downstream_agent_that_fails_leaves_its_caller_to_recover():
    stock = [served(status=FAILED), llm(RUN, 5, 4, start=13, status=FAILED)]
    assert outcome(hr=[llm(RUN, 2, 1, start=1)], stock=stock)[:2] == ("running", "hr")


def test_a_true_root_decides_though_the_tool_between_is_lost_and_clocks_differ():
    hr = [agent_span(RUN, 1, None, "clerk", start=5, end=30)]
    assert outcome(hr=hr, stock=[served(start=1, status=FAILED)]) == ("ok", "hr", "invoke_agent clerk")


def test_a_run_that_begins_at_a_remote_parent_finishes_though_spans_are_lost():
    entry, finished = agent_span(RUN, 1, 99, "clerk", start=5, end=30, flags=REMOTE), ("ok", "hr", "invoke_agent clerk")
    assert outcome(hr=[entry]) == finished
    assert outcome(hr=[entry, llm(RUN, 2, 77, start=6)]) == finished
    assert outcome(hr=[entry], stock=[span(RUN, 5, 4, start=13)]) == finished
    early = [span(RUN, 4, 1, start=1, end=3, flags=REMOTE), span(RUN, 5, 77, start=2)]
    assert outcome(hr=[entry], stock=early) == finished
