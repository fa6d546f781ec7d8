"""The rules of assembly, each on the smallest run that shows it."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sketch import Sketch, agent, chat, log, spans_of, step, tool, view


def test_a_tool_that_only_sounds_like_a_transfer_is_a_tool():
    bank = agent(
        "bank", 0, 50, chat(1, 9, asks=["transfer_to_savings"]), tool("transfer_to_savings", 10, 20), chat(21, 40)
    )
    run = Sketch(step("day", 0, 100, bank, agent("auditor", 60, 90, chat(61, 80))))
    assert run.data("handoff") == []
    assert run.data("tool_result", "tool") == [("bank", "transfer_to_savings")]


def test_a_failed_transfer_is_a_failed_tool():
    desk = agent(
        "desk", 0, 50, chat(1, 9, asks=["transfer_to_sales"]), tool("transfer_to_sales", 10, 20, error="KeyError")
    )
    run = Sketch(step("day", 0, 100, desk, agent("sales", 60, 90, chat(61, 80))))
    assert run.data("handoff") == []
    assert run.data("tool_result", "success") == [("desk", False)]


def test_a_transfer_that_returns_to_its_caller_is_a_nested_call():
    call = tool("transfer_to_sales", 10, 50, agent("sales", 11, 49, chat(12, 40)))
    run = Sketch(agent("desk", 0, 100, chat(1, 9, asks=["transfer_to_sales"]), call, chat(60, 90)))
    assert run.data("handoff") == []
    assert run.data("tool_result", "called_agent") == [("desk", "sales")]


def test_a_target_whose_span_is_inside_its_source_takes_its_place():
    last = agent("c", 50, 98, chat(51, 90))
    middle = agent("b", 20, 99, chat(21, 30), tool("transfer_to_c", 31, 32), last)
    run = Sketch(agent("a", 0, 100, chat(1, 9), tool("transfer_to_b", 10, 11), middle))
    assert run.data("handoff", "to_agent") == [("a", "b"), ("b", "c")]
    assert run.data("agent_start", "parent_agent", "parallel_with") == [(name, None, []) for name in "abc"]
    assert [event["debug_type"] for event in run.events[:4]] == ["agent_start", "handoff", "agent_end", "agent_start"]


def test_a_name_that_no_tool_can_spell_goes_to_the_next_agent():
    desk = agent("前台", 0, 20, chat(1, 9, asks=["transfer_to___"]))
    run = Sketch(step("day", 0, 100, desk, agent("售后", 21, 90, chat(22, 80))))
    assert run.data("handoff", "to_agent") == [("前台", "售后")]


def test_a_stated_handoff_replaces_the_inferred_one():
    stated = [("agent.handoff", {"from_agent": "a", "to_agent": "b", "shared_data_summary": "the order"})]
    first = agent("a", 0, 20, chat(1, 9), tool("transfer_to_b", 10, 11), events=stated)
    run = Sketch(step("day", 0, 100, first, agent("b", 21, 90, chat(22, 80))))
    assert run.data("handoff", "shared_data_summary") == [("a", "the order")]
    assert [event["inferred"] for event in run.events if event["debug_type"] == "handoff"] == [False]
    assert run.run["tool_calls"] == 0


def turn(name, start, transfer=None, **options):
    tools = [tool(transfer, start + 21, start + 25)] if transfer else []
    return agent(name, start, start + 40, chat(start + 1, start + 20), *tools, **options)


def test_a_handback_needs_no_content():
    run = Sketch(step("day", 0, 200, turn("a", 0, "handoff"), turn("b", 50, "handoff"), turn("a", 100)))
    assert run.data("handoff", "to_agent") == [("a", "b"), ("b", "a")]


@pytest.mark.parametrize(("transfer", "left", "right"), [("transfer_to_z", "z", "z"), ("handoff", "c", "d")])
def test_chains_side_by_side_each_keep_their_handoff(transfer, left, right):
    one = step("left", 0, 200, turn("a", 0, transfer), turn(left, 60))
    two = step("right", 0, 200, turn("b", 2, transfer), turn(right, 50))
    assert Sketch(step("day", 0, 200, one, two)).data("handoff", "to_agent") == [("a", left), ("b", right)]


def test_a_handoff_span_that_failed_overrules_the_models_request():
    attributes = {"gen_ai.operation.name": "handoff", "gen_ai.handoff.to_agent": "B"}
    first = agent("a", 0, 40, chat(1, 9, asks=["transfer_to_b"]), step("x", 10, 12, attributes=attributes, error="E"))
    assert Sketch(step("day", 0, 200, first, turn("B", 50))).data("handoff") == []


@pytest.mark.parametrize("event_id", [{}, {"event.id": "e1"}])
def test_an_event_stated_as_a_log_record_too_counts_once(event_id):
    said = {"from_agent": "a", "to_agent": "b"} | event_id
    day = step("day", 0, 200, turn("a", 0, "transfer_to_b"), turn("b", 50), events=[("agent.handoff", said)])
    for without in ([], [1]):
        run = Sketch(day, logs=[log("agent.handoff", 1, 45, said)], without=without)
        assert run.data("handoff", "to_agent") == [("a", "b")]


def test_a_running_agent_may_yet_retry_a_failed_call():
    top = agent("a", 0, 100, chat(1, 9, error="RateLimitError"), chat(20, 90))
    start = log("spanlane.span.start", 1, 0, {"spanlane.span.name": "invoke_agent a"})
    live = Sketch(top, logs=[start], without=[1, 3])
    assert (live.run["status"], live.run["agents"], live.data("agent_end")) == ("running", ["a"], [])
    assert Sketch(top, logs=[start]).events == Sketch(top).events


@pytest.mark.parametrize("inner", ["LangGraph", "a"])
def test_a_graph_agent_that_inherits_its_callers_name_is_still_nested(inner):
    def graph(name, start, end, *more):
        def metadata(node):
            return {
                "metadata": {"lc_agent_name": "a", "langgraph_node": node, "ls_integration": "langchain_create_agent"}
            }

        model = step("model", start + 1, start + 9, chat(start + 2, start + 8), attributes=metadata("model"))
        return step(name, start, end, model, *more, attributes=metadata(None))

    run = Sketch(graph("a", 0, 100, tool("ask", 10, 90, graph(inner, 11, 89))))
    assert run.data("agent_start", "parent_agent") == [("a", None), (inner, "a")]


def test_routing_is_inferred_unless_it_is_stated():
    team = agent("x", 10, 60, chat(11, 50)), agent("y", 12, 70, chat(13, 50))
    assert Sketch(agent("lead", 0, 100, *team)).data("routing", "to_agent", "is_parallel") == [
        ("lead", "x", True),
        ("lead", "y", True),
    ]
    stated = [("agent.routing", {"to_agent": name, "is_parallel": False}) for name in "xy"]
    run = Sketch(agent("lead", 0, 100, *team, events=stated))
    assert run.data("routing", "from_agent", "is_parallel") == [("lead", "lead", False)] * 2


def test_an_agent_that_ran_during_a_slow_tool_is_parallel():
    slow = agent("digger", 0, 1000, chat(1, 9), tool("dig", 10, 990))
    run = Sketch(step("day", 0, 1000, slow, agent("cook", 300, 400, chat(301, 390))))
    assert run.data("agent_start", "parent_agent", "parallel_with") == [
        ("digger", None, ["cook"]),
        ("cook", None, ["digger"]),
    ]


def test_a_call_recorded_side_by_side_by_two_libraries_counts_once():
    run = Sketch(agent("a", 0, 100, chat(1, 50, scope="framework"), chat(2, 49, scope="client"), chat(3, 48, tokens=7)))
    assert (run.run["llm_calls"], run.run["input_tokens"]) == (2, 17)


def test_retries_beneath_one_model_span_each_count():
    run = Sketch(agent("a", 0, 100, chat(1, 90, chat(2, 10, tokens=None, error="Timeout"), chat(20, 89, tokens=None))))
    assert (run.run["llm_calls"], run.run["input_tokens"], run.run["status"]) == (2, 10, "ok")


def test_an_error_is_reported_once_where_it_began():
    inner = agent("inner", 11, 49, chat(12, 40, error="RateLimit"), error="RateLimit")
    run = Sketch(agent("outer", 0, 100, tool("ask", 10, 50, inner, error="RateLimit"), chat(60, 90), error="MaxTurns"))
    assert run.data("error", "type") == [("inner", "RateLimit"), ("outer", "MaxTurns")]
    assert run.run["error"] == "MaxTurns: it broke"


def test_a_pause_that_was_resumed_is_over():
    waits = tool("pay", 10, 11, error="GraphInterrupt")
    assert Sketch(agent("a", 0, 100, chat(1, 9), waits)).run["status"] == "paused"
    assert Sketch(agent("a", 0, 100, chat(1, 9), waits, tool("pay", 50, 60))).run["status"] == "ok"


def test_tools_without_spans_are_read_from_the_messages():
    answer = [{"role": "tool", "parts": [{"type": "tool_call_response", "id": "call-weigh", "response": "42 kg"}]}]
    run = Sketch(
        step("loop", 0, 100, chat(1, 9, asks=["weigh"]), chat(20, 30, attributes={"gen_ai.input.messages": answer}))
    )
    assert run.data("tool_result", "tool", "result_summary", "duration_ms") == [(None, "weigh", "42 kg", None)]
    assert run.events[0]["inferred"]


def test_spans_that_are_each_others_parents_are_all_kept():
    spans = spans_of(agent("a", 0, 100, tool("f", 1, 9, chat(2, 8))))
    spans[0].parent_id = spans[2].span_id
    run = view(spans)["run"]
    assert (run["span_count"], [finding["kind"] for finding in run["findings"]]) == (3, ["orphan_span"])


NAMES = st.sampled_from("abc")
TIMES = st.tuples(st.integers(0, 12), st.integers(0, 12))
ERRORS = st.sampled_from([None, None, None, "Boom", "GraphInterrupt", "ParentCommand"])


@st.composite
def odd_span(draw, children):
    name, (start, end), below = draw(NAMES), draw(TIMES), draw(children)
    make = draw(
        st.sampled_from(
            [
                lambda *a, **k: agent(name, *a, **k),
                lambda *a, **k: agent("", *a, **k),
                lambda *a, **k: tool(name, *a, **k),
                lambda *a, **k: tool(f"transfer_to_{name}", *a, **k),
                lambda *a, **k: tool("delegate_work_to_coworker", *a, args={"coworker": name}, **k),
                lambda *a, **k: chat(*a, asks=[f"transfer_to_{name}"], **k),
                lambda *a, **k: step("x", *a, events=[("agent.handoff", {"to_agent": name})], **k),
                lambda *a, **k: step("x", *a, attributes={"langsmith.metadata.lc_agent_name": name}, **k),
                chat,
            ]
        )
    )
    return make(start, end, *below, error=draw(ERRORS), scope=draw(NAMES))


@given(
    st.lists(
        st.recursive(odd_span(st.just([])), lambda inner: odd_span(st.lists(inner, max_size=4))), min_size=1, max_size=3
    ),
    st.integers(),
)
def test_any_spans_at_all_make_one_run_whatever_their_order(tops, seed):
    rng, spans = random.Random(seed), spans_of(*tops)
    spans = [span for span in spans if rng.random() < 0.9] or spans
    shown = view(spans)
    assert view(rng.sample(spans * 2, 2 * len(spans))) == shown
    ids = [event["id"] for event in shown["events"]]
    assert len(set(ids)) == len(ids)
    assert shown["run"]["span_count"] == len(spans)
