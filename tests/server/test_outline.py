"""The call tree, the breakdown and the abridged step."""

import json
import subprocess
import sys
from functools import partial

import pytest
import sketch
from hypothesis import given
from hypothesis import strategies as st
from spanlane.analysis.breakdown import breakdown
from spanlane.analysis.call_tree import CallTree
from spanlane.analysis.outline import Outline
from spanlane.analysis.timing import Timing
from spanlane.ingest.prepare import prepare
from spanlane.runs import assemble
from spanlane.runs.prices import Prices
from spans import agent, llm, new_id, request, send, span, span_id, tool

FAILED = {"code": 2, "message": "no such city"}


def tree(server, run, **params):
    return server.get(f"/api/runs/{run}/tree", **params)


def shape(window):
    return [
        " " * row["depth"]
        + (f"{'+'.join(row['pattern'])} *{row['repeats']}" if row["repeats"] else row["step"]["name"])
        for row in window["rows"]
    ]


@pytest.fixture(scope="module")
def trip(server):
    """`flights` and `hotels` run side by side, and `flights` takes longer."""
    run = new_id()
    steps = [
        agent(run, 1, None, "planner", end=10),
        llm(run, 2, 1, start=0, end=1),
        tool(run, 3, 1, "ask", start=1, end=8),
        agent(run, 4, 3, "flights", start=1, end=8),
        llm(run, 5, 4, "gpt-4o-mini", (7, 3), start=2, end=8),
        agent(run, 6, 1, "hotels", start=1.5, end=5),
        tool(run, 7, 6, "酒店", start=2, end=4, status=FAILED),
        llm(run, 8, 1, start=8, end=9),
    ]
    send(server, steps)
    return run


def test_two_levels_show_with_the_totals_of_all_below(server, trip):
    window = tree(server, trip)
    assert shape(window) == [
        "invoke_agent planner",
        " chat gpt-4o",
        " execute_tool ask",
        " invoke_agent hotels",
        " chat gpt-4o",
    ]
    top, _, ask, hotels, _ = (row["totals"] for row in window["rows"])
    assert (top["spans"], top["input_tokens"], top["output_tokens"]) == (8, 207, 23)
    assert top["cost_usd"] == pytest.approx(server.get(f"/api/runs/{trip}")["cost_usd"])
    assert (ask["spans"], ask["input_tokens"]) == (3, 7)
    assert (hotels["errors"], hotels["input_tokens"], hotels["cost_usd"]) == (1, None, None)


def test_rows_open_close_and_page(server, trip):
    assert tree(server, trip, open=span_id(4))["total"] == 7
    assert tree(server, trip, open=span_id(4), closed=span_id(3))["total"] == 5
    assert shape(tree(server, trip, open=span_id(4), offset=3, limit=2)) == [
        "  invoke_agent flights",
        "   chat gpt-4o-mini",
    ]


def test_reveal_opens_the_way_and_gives_that_window(server, trip):
    window = tree(server, trip, reveal=span_id(5), closed=span_id(3), limit=3)
    assert (window["position"], window["offset"], window["path"]) == (4, 3, [span_id(1), span_id(3), span_id(4)])
    assert window["rows"][1]["step"]["span_id"] == span_id(5)


@pytest.mark.parametrize("params", [{"only": "errors"}, {"q": "酒店"}, {"q": "SUCH city", "only": "tools"}])
def test_a_filter_keeps_its_matches_and_their_ancestors(server, trip, params):
    window = tree(server, trip, **params)
    assert shape(window) == ["invoke_agent planner", " invoke_agent hotels", "  execute_tool 酒店"]
    assert [row["matches"] for row in window["rows"]] == [False, False, True]


@pytest.mark.parametrize(
    ("params", "code"),
    [({"only": "cats"}, 422), ({"open": "1"}, 422), ({"limit": 1001}, 422), ({"reveal": span_id(99)}, 404)],
)
def test_bad_parameters_are_refused(server, trip, params, code):
    assert server.http.get(f"/api/runs/{trip}/tree", params=params).status_code == code


def test_repeats_fold_around_a_failure(server):
    run = new_id()
    polls = [span(run, n, 1, "poll", start=n, status=FAILED if n == 102 else {}) for n in range(2, 107)]
    pairs = [span(run, n, 1, "ab"[n % 2], start=n) for n in range(200, 212)]
    send(server, [span(run, name="root", end=300), *polls, *pairs])
    window = tree(server, run)
    assert shape(window) == ["root", " poll *100", *[" poll"] * 5, " a+b *6"]
    assert tree(server, run, open=window["rows"][1]["key"])["total"] == 108
    assert tree(server, run, reveal=span_id(211))["position"] == 19


def test_orphans_go_under_the_root_and_a_remote_parent_makes_a_root(server):
    run = new_id()
    lost = [span(run, n, 900, f"lost {n}", start=n) for n in range(2, 32)]
    send(server, [span(run, 1, 800, "served", flags=0x300, end=40), *lost])
    rows = tree(server, run)["rows"]
    assert [(row["depth"], row["orphan"]) for row in rows] == [(0, False), *[(1, True)] * 30]


def test_time_and_money_by_agent_model_and_tool(server, trip):
    found = server.get(f"/api/runs/{trip}/breakdown")

    def figures(name):
        return [
            (row["name"], row["calls"], row["time_ms"], row["critical_ms"], row["input_tokens"]) for row in found[name]
        ]

    assert figures("agents") == [
        ("flights", 1, 7000, 7000, 7),
        ("hotels", 1, 3500, 0, None),
        ("planner", 1, 3000, 3000, 200),
    ]
    assert figures("models") == [("gpt-4o-mini", 1, 6000, 6000, 7), ("gpt-4o", 2, 2000, 2000, 200)]
    assert figures("tools") == [("ask", 1, 7000, 7000, 7), ("酒店", 1, 2000, 0, None)]
    path = [(int(step["span_id"], 16), step["critical_ms"]) for step in found["critical_path"]]
    assert path == [(2, 1000), (4, 1000), (5, 6000), (8, 1000), (1, 1000)]


def test_show_prints_the_breakdown(server, trip):
    command = [sys.executable, "-m", "spanlane", "show", trip, "--breakdown"]
    printed = subprocess.run(command, env=server.env, capture_output=True, text=True, check=True).stdout
    lines = [line.split() for line in printed.splitlines()]
    assert ["hotels", "1", "3.5s", "0.0ms", "-", "-"] in lines
    assert ["chat", "gpt-4o-mini", "2.0s", "6.0s", span_id(5)] in lines


def assembled(spans):
    return assemble("ab" * 16, "", prepare(json.dumps(request(spans)).encode(), "traces", True, "")[0].spans, Prices())


@given(st.lists(st.tuples(st.integers(1, 12), st.integers(0, 14), st.integers(0, 9), st.integers(0, 9)), min_size=1))
def test_any_links_show_each_step_once(links):
    run = assembled([span("ab" * 16, n, parent, start=at, end=at + took) for n, parent, at, took in links])
    calls = CallTree(run)
    rows = Outline(calls, "step").window(0, 1000).rows
    assert len({row.key for row in rows}) == len(rows) == len(run.steps)
    assert sum(row.totals.spans for row in rows if not row.depth) == len(run.steps)
    outline = Outline(calls)
    assert all(outline.window(0, 5, reveal=place).position is not None for place in range(len(run.steps)))
    assert sum(step.critical_ms for step in breakdown(run).critical_path) <= run.run.duration_ms + 0.01


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 12), st.integers(0, 9), st.integers(0, 9)), min_size=1))
def test_any_work_keeps_its_steps_and_fits_in_the_run(work):
    makers = [span, llm, partial(tool, name="ask_b"), partial(agent, name="a"), partial(agent, name="b")]
    run = assembled(
        [
            makers[kind]("ab" * 16, n, parent, start=at, end=at + took)
            for n, (kind, parent, at, took) in enumerate(work, 1)
        ]
    )
    timing = Timing(CallTree.of(run), run.agent_runs)
    assert sorted(child for place in timing.branches for child in timing.children[place]) == [*range(len(work))]
    found = breakdown(run)
    assert all(row.time_ms <= run.run.duration_ms + 0.01 for row in found.agents)
    assert sum(step.critical_ms for step in found.critical_path) <= run.run.duration_ms + 0.01


def shares(*tops):
    found = breakdown(assemble("ab" * 16, "", sketch.spans_of(*tops), Prices()))
    return {row.name: (row.time_ms, row.critical_ms) for row in found.agents + found.models + found.tools}


def test_a_wrapper_beside_the_work_does_not_take_its_time():
    beside = sketch.step("outer", 1, 99), sketch.step("inner", 2, 98), sketch.chat(10, 90)
    assert shares(sketch.agent("a", 0, 100, *beside)) == {"a": (100, 100), "gpt-4o-mini": (80, 80)}


def test_slow_work_beside_a_short_call_is_no_wrapper():
    assert shares(sketch.agent("a", 0, 100, sketch.step("query", 1, 99), sketch.chat(10, 20)))["gpt-4o-mini"] == (10, 0)
    assert shares(sketch.agent("a", 0, 100, sketch.tool("f", 1, 99), sketch.chat(10, 90)))["gpt-4o-mini"] == (80, 0)


@pytest.mark.parametrize("start", [8500, 4000])
def test_a_step_counts_until_the_sibling_that_overlaps_its_end_starts(start):
    beside = sketch.chat(0, 1000), sketch.agent("slow", 1000, 9000), sketch.agent("late", start, 9500)
    found = shares(sketch.agent("lead", 0, 9500, *beside))
    assert (found["slow"][1], found["late"][1], found["lead"][1]) == (start - 1000, 9500 - start, 1000)


def test_background_work_does_not_displace_a_chain():
    chain = sketch.chat(0, 40), sketch.chat(41, 80), sketch.chat(81, 100)
    found = shares(sketch.agent("a", 0, 100, sketch.tool("upload", 0, 90), *chain))
    assert (found["gpt-4o-mini"], found["upload"]) == ((98, 98), (90, 0))


def test_an_agents_parallel_tools_count_once_in_its_time():
    found = shares(sketch.agent("a", 0, 100, *[sketch.tool("f", 10, 90) for _ in range(3)]))
    assert found == {"a": (100, 100), "f": (240, 80)}


def test_a_tool_that_runs_while_the_model_call_is_open_takes_its_time():
    found = shares(sketch.agent("a", 0, 100, sketch.chat(0, 100), sketch.tool("f", 30, 99)))
    assert (found["gpt-4o-mini"], found["f"]) == ((100, 31), (69, 69))


def test_a_tool_without_a_span_is_found_at_the_call_that_asked_for_it(server):
    run = new_id()
    results = [{"type": "tool_call_response", "id": f"call-{name}", "response": "12"} for name in ("count", "weigh")]
    answered = {"gen_ai.input.messages": [{"role": "tool", "parts": results}]}
    steps = sketch.chat(0, 1, asks=["count", "weigh"]), sketch.chat(5, 6, attributes=answered)
    server.http.post("/v1/traces", json=sketch.request(sketch.agent("a", 0, 9, *steps), trace=run)).raise_for_status()
    window = tree(server, run, only="tools")
    assert window["matches"] == server.get(f"/api/runs/{run}")["tool_calls"] == 2
    assert [row["spanless_tools"] for row in window["rows"]] == [[], ["count", "weigh"]]
    assert tree(server, run, only="tools", q="WEIGH")["matches"] == 1
    tools = server.get(f"/api/runs/{run}/breakdown")["tools"]
    assert [(row["name"], row["calls"], row["time_ms"]) for row in tools] == [("count", 1, None), ("weigh", 1, None)]


def test_a_deep_chain_needs_no_recursion():
    run = assembled([span("ab" * 16, n, n - 1) for n in range(1, 3001)])
    calls = CallTree(run)
    assert Outline(calls).window(0, 1, reveal=calls.place(span_id(3000))).rows[0].depth == 2999
    assert breakdown(run).critical_steps == 1


def test_a_step_is_whole_unless_less_is_asked_for(server):
    run = new_id()
    parts = [{"type": "text", "content": "长" * 500}, {"type": "blob", "mime_type": "image/png", "content": "AAAA"}]
    send(
        server,
        [llm(run, 1, None, attributes={"gen_ai.input.messages": json.dumps([{"role": "user", "parts": parts}])})],
    )
    path = f"/api/runs/{run}/spans/{span_id(1)}"
    whole, less = server.get(path), server.get(path, max_chars=100)
    assert (whole["input_messages"][0]["parts"], "cut" in whole) == (parts, False)
    assert [part["content"] for part in less["input_messages"][0]["parts"]] == ["长" * 100, ""]
    assert {"path": ["input_messages", 0, "parts", 0, "content"], "length": 500} in less["cut"]
    assert len(less["attributes"]["gen_ai.input.messages"]) == 100
