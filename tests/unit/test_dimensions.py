"""A run's release, tags, metadata and path."""

import random

import pytest
from recorded import each_case, run_of, traces_of
from sketch import PRICES, TRACE, Sketch, agent, chat, step, tool, view
from spanlane.ingest.prepare import prepare
from spanlane.runs import assemble
from spans import as_json, request, span


def sent(*spans, app="shop", resource=None):
    return prepare(as_json(request(spans, app=app, resource=resource)), "traces", True, "")[0].spans


def kinds(run):
    return [finding["kind"] for finding in run["findings"]]


@pytest.mark.parametrize(
    "attributes",
    [
        {"tag.tags": ["beta", "eu"], "metadata": '{"plan": "pro", "seats": 3, "none": null}'},
        {"langfuse.trace.tags": ["beta", "eu"], "langfuse.trace.metadata": '{"plan": "pro", "seats": 3}'},
        {"langfuse.trace.tags": '["beta","eu"]', "langfuse.trace.metadata.plan": '"pro"', "metadata": {"seats": 3}},
        {"langsmith.span.tags": "beta, seq:step:2, eu", "langsmith.metadata.plan": "pro", "mlflow.traceTag.seats": "3"},
        {
            "ai.telemetry.metadata.tags": ["beta", "eu"],
            "ai.telemetry.metadata.plan": "pro",
            "traceloop.association.properties.seats": 3,
            "traceloop.association.properties.langgraph_step": 3,
        },
    ],
)
@pytest.mark.parametrize("parent", [None, 9])
def test_each_convention_gives_tags_and_metadata_on_any_span(attributes, parent):
    run = view(sent(span(TRACE, 1, parent, attributes=attributes), span(TRACE, 9)))["run"]
    assert (run["tags"], run["metadata"]) == (["beta", "eu"], {"plan": "pro", "seats": "3"})


def test_the_span_nearest_the_root_wins():
    inner = step("inner", 0, 1, attributes={"metadata": {"plan": "free", "step": "2"}, "tag.tags": ["b", "a"]})
    run = Sketch(step("top", 0, 2, inner, attributes={"metadata": {"plan": "pro"}, "tag.tags": ["a"]})).run
    assert (run["tags"], run["metadata"]) == (["a", "b"], {"plan": "pro", "step": "2"})


def test_the_release_is_the_apps_own():
    called = sent(span(TRACE, 2, 1), app="search", resource={"service.version": "9"})
    stated = span(TRACE, attributes={"langfuse.release": "r7"})
    assert view(sent(span(TRACE)) + called)["run"]["release"] is None
    assert view(sent(stated) + called)["run"]["release"] == "r7"
    assert view(sent(stated, resource={"service.version": "2.1"}))["run"]["release"] == "2.1"


@pytest.mark.parametrize(
    ("tags", "keys", "name", "value", "is_cut"),
    [(50, 50, 200, 500, False), (51, 1, 9, 1, True), (1, 51, 9, 1, True), (1, 1, 201, 1, True), (1, 1, 9, 501, True)],
)
def test_a_run_says_when_it_passed_a_limit(tags, keys, name, value, is_cut):
    names = [str(number).ljust(name, "x") for number in range(60)]
    attributes = {"tag.tags": names[:tags], "metadata": dict.fromkeys(names[:keys], "v" * value)}
    run = Sketch(step("top", 0, 2, step("again", 0, 1, attributes=attributes), attributes=attributes)).run
    assert kinds(run) == (["metadata_cut"] if is_cut else [])
    assert [len(tag) for tag in run["tags"]] == [min(name, 200)] * min(tags, 50)
    assert [len(text) for text in run["metadata"].values()] == [min(value, 500)] * min(keys, 50)


def test_a_path_is_in_order_with_repeats_folded():
    ask = tool("ask", 30, 60, agent("billing", 31, 59, tool("refund", 40, 50)))
    run = Sketch(agent("triage", 0, 99, tool("search", 1, 10), tool("search", 11, 20), ask, tool("search", 70, 80))).run
    assert run["path"] == ["agent:triage", "tool:search", "tool:ask", "agent:billing", "tool:refund", "tool:search"]


@pytest.mark.parametrize("names", ["ab", "ba"])
def test_parallel_work_has_one_order(names):
    one, two = names
    overlapping = agent("top", 0, 99, tool(one, 10, 50), tool(two, 11, 40))
    one_reply = agent("top", 0, 99, chat(1, 5, asks=names), tool(one, 10, 11), tool(two, 12, 13))
    for top in (overlapping, one_reply):
        assert Sketch(top).run["path"] == ["agent:top", "tool:a", "tool:b"]
    team = step("top", 0, 99, agent(one, 1, 90, tool(one, 60, 70)), agent(two, 2, 80, tool(two, 10, 20)))
    assert Sketch(team).run["path"] == ["agent:a", "tool:a", "agent:b", "tool:b"]


def test_a_long_path_is_cut_with_a_note():
    run = Sketch(step("top", 0, 2000, *(tool(f"t{number}", number, number + 1) for number in range(1001)))).run
    assert (len(run["path"]), kinds(run)) == (1000, ["path_cut"])


@each_case
def test_a_recordings_path_has_all_its_agents_and_tools_in_any_order_of_arrival(case):
    for run_id, spans in traces_of(case).items():
        run = run_of(case, run_id).run
        assert set(run.path) == {f"agent:{name}" for name in run.agents} | {f"tool:{name}" for name in run.tools}
        assert not run.tags
        again = assemble(run_id, "", random.Random(1).sample(spans, len(spans)), PRICES).run
        assert (again.path, again.metadata, again.release) == (run.path, run.metadata, run.release)
