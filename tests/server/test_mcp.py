"""The MCP server through the official client, on both transports, with a key for one app."""

import json
import sys
from contextlib import asynccontextmanager

import anyio.from_thread
import httpx
import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from serving import Server
from sketch import agent, chat, request, step, tool
from spanlane.api.runs import RunFilters
from spanlane.mcp_server.compact import ANSWER_LIMIT

GOOD, BAD, BIG, SECRET, PLAIN = (digit * 32 for digit in "12345")
HUGE = "一 line of output\n" * 2500


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    runs = [
        ("shop", GOOD, agent("clerk", 0, 9, chat(0, 1), tool("book", 2, 3, result="a zeppelin seat"))),
        ("shop", BAD, agent("clerk", 0, 9, chat(0, 1), tool("book", 2, 3, error="Timeout"), error="Timeout")),
        ("shop", BIG, agent("reader", 0, 99, tool("cat", 0, 1, result=HUGE), *(chat(n, n + 1) for n in range(1, 60)))),
        ("shop", PLAIN, step("GET /healthz", 0, 1)),
        ("bank", SECRET, agent("teller", 0, 9, tool("book", 2, 3, result="a zeppelin loan"))),
    ]
    with Server(tmp_path_factory.mktemp("mcp"), key="the-admin-key") as server:

        def key(role, app):
            return server.http.post("/api/keys", json={"role": role, "apps": [app]}).json()["key"]

        for app, trace, top in runs:
            headers = {"Authorization": f"Bearer {key('ingest', app)}"}
            server.http.post("/v1/traces", json=request(top, trace=trace), headers=headers).raise_for_status()
        server.settle()
        yield server, key("viewer", "shop"), key("ingest", "shop")


@pytest.fixture(scope="module", params=["stdio", "http"])
def session(request, locked):
    server, key, _ = locked

    @asynccontextmanager
    async def connect():
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, trust_env=False, timeout=60) as http:
            if request.param == "http":
                target = streamable_http_client(f"{server.url}/mcp", http_client=http)
            else:
                env = {"SPANLANE_URL": server.url, "SPANLANE_API_KEY": key}
                target = StdioServerParameters(command=sys.executable, args=["-m", "spanlane", "mcp"], env=env)
            async with Client(target) as client:
                yield client

    with anyio.from_thread.start_blocking_portal() as portal, portal.wrap_async_context_manager(connect()) as client:
        yield portal, client


@pytest.fixture
def call(session):
    portal, client = session

    def call(name, fails=False, **arguments):
        result = portal.call(client.call_tool, name, arguments)
        [block] = result.content
        assert result.is_error == fails, block.text
        assert len(block.text) <= ANSWER_LIMIT
        return block.text if fails else json.loads(block.text)

    return call


def test_plain_traces_are_counted_and_shown_on_request(call):
    assert call("search_runs")["left_out"] == 1
    assert [(run["id"], run["unpriced_calls"]) for run in call("search_runs", traces="other")["runs"]] == [(PLAIN, 0)]


def test_an_unknown_argument_is_refused_with_the_nearest(call):
    assert "no argument 'userId'. The nearest is 'user_id'" in call("search_runs", fails=True, userId="ada")
    assert "The nearest is 'cursor'" in call("show_run", fails=True, run_id=GOOD, curser="1")


def test_search_takes_every_filter_of_the_api(session, call):
    portal, client = session
    [schema] = [each.input_schema for each in portal.call(client.list_tools).tools if each.name == "search_runs"]
    assert schema["properties"].keys() >= RunFilters.model_fields.keys()
    assert schema["additionalProperties"] is False
    assert [run["id"] for run in call("search_runs", id_prefix=BAD[:4])["runs"]] == [BAD]
    for name in ("user_id", "environment", "skill", "score", "score_label"):
        assert call("search_runs", **{name: "nobody"})["count"] == 0
    for name in ("score_min", "score_max"):
        assert call("search_runs", **{name: 0})["count"] == 0


def test_filters_ages_and_short_ids(call):
    found = call("search_runs", filter="status:error", sort="-duration", until="1h")
    assert (found["total"], [run["id"] for run in found["runs"]]) == (1, [BAD])
    assert call("search_runs", since="1h")["total"] == 0
    assert "Did you mean status?" in call("search_runs", fails=True, filter="staus:error")
    assert call("show_run", run_id=BAD[:8])["run"]["id"] == BAD
    assert "No run's id" in call("show_run", fails=True, run_id=SECRET[:8])
    assert "Several spans" in call("show_step", fails=True, run_id=BAD[:8], span_id="0")


def test_every_tool_says_that_it_only_reads(session):
    portal, client = session
    hints = {each.name: each.annotations.read_only_hint for each in portal.call(client.list_tools).tools}
    assert hints == dict.fromkeys(
        [
            "search_runs",
            "run_stats",
            "what_changed",
            "list_problems",
            "show_problem",
            "show_run",
            "show_step",
            "compare_runs",
            "how_to_rerun",
        ],
        True,
    )


def test_how_to_rerun_says_what_the_run_page_does(call, locked):
    told = locked[0].get(f"/api/runs/{BAD}/rerun")
    assert bool(told["command"]) != bool(told["lacks"])
    assert call("how_to_rerun", run_id=BAD[:8]) == {key: value for key, value in told.items() if value}
    assert "No run" in call("how_to_rerun", fails=True, run_id=SECRET[:8])


def test_stats_keep_to_the_key_and_lead_to_their_runs(call):
    answer = call("run_stats", by="status")
    [failed] = [group for group in answer["groups"] if group["key"] == "error"]
    assert answer["totals"]["runs"] == call("search_runs")["count"]
    assert failed["runs"] == call("search_runs", filter=failed["term"])["count"] > 0
    assert "Did you mean release?" in call("run_stats", fails=True, by="relase")


def test_from_a_problem_to_its_step_and_its_runs(call):
    [problem] = call("list_problems")["problems"]
    assert "book" in problem["title"] and (problem["runs"], problem["state"]) == (1, "open")
    [example] = call("show_problem", problem_id=problem["id"][:6])["examples"]
    assert call("show_step", run_id=example["run_id"], span_id=example["span_id"])["tool"] == "book"
    assert [(run["id"], run["problems"]) for run in call("search_runs", filter=problem["term"])["runs"]] == [
        (BAD, [problem["id"]])
    ]
    assert [call("list_problems", state=state)["total"] for state in ("resolved", "all")] == [0, 1]
    assert "open, resolved" in call("list_problems", fails=True, state="fixed")


def test_changes_keep_to_the_key_and_say_when_runs_are_few(call):
    answer = call("what_changed", a="status:ok", b="status:error")
    assert (answer["enough"], answer["worse"], "few" in answer["note"]) == (False, False, True)
    assert [answer["totals"][side]["runs"] for side in "ab"] == [2, 1]
    assert "Did you mean release?" in call("what_changed", fails=True, b="relase:2")


def test_from_a_finding_to_its_step(call):
    [listed] = call("search_runs", finding="failure_origin")["runs"]
    findings = call("show_run", run_id=listed["id"])["run"]["findings"]
    [finding] = [each for each in findings if each["kind"] == "failure_origin"]
    step = call("show_step", run_id=BAD, span_id=finding["span_id"])
    assert (step["tool"], step["events"][0]["attributes"]["exception.type"]) == ("book", "Timeout")


def test_text_search_keeps_to_the_key(call):
    assert [run["id"] for run in call("search_runs", query="zeppelin")["runs"]] == [GOOD]


def test_compare_gives_the_first_divergence(call):
    answer = call("compare_runs", run_id=GOOD, other_run_id=BAD)
    assert (int(answer["first_divergence"]["b"], 16), answer["b"]["status"]) == (3, "error")
    assert answer["lead"] in answer
    alone = call("compare_runs", run_id=BAD)
    assert (alone["a"]["status"], alone["b"]["id"]) == ("ok", BAD)
    assert {"masked_count", "unrecorded_count"} <= answer.keys()
    assert {row["b"]["name"] for row in answer["steps"]} == {"clerk", "book"}


def test_another_app_stays_hidden(call):
    assert {run["id"] for run in call("search_runs")["runs"]} == {GOOD, BAD, BIG}
    assert "No such run" in call("show_run", fails=True, run_id=SECRET)
    assert "No such run" in call("show_step", fails=True, run_id=SECRET, span_id=f"{2:016x}")
    assert "No such run" in call("compare_runs", fails=True, run_id=GOOD, other_run_id=SECRET)


def test_what_is_big_comes_in_pieces(call):
    first = call("show_run", run_id=BIG)
    assert [len(page["steps"]) for page in (first, call("show_run", run_id=BIG, cursor=first["next"]))] == [40, 21]
    step = {"run_id": BIG, "span_id": f"{2:016x}"}
    assert call("show_step", **step)["output"].endswith("…")
    text, piece = "", {"next_offset": 0}
    while "next_offset" in piece:
        piece = call("show_step", **step, part="output", offset=piece["next_offset"])
        text += piece["text"]
    assert text == HUGE


def test_bad_input_is_named(call):
    assert "run_id" in call("show_run", fails=True, run_id="../keys")
    assert "since" in call("search_runs", fails=True, since="last week")


def test_the_gate_stands_before_it(locked):
    server, _, ingest = locked
    tries = {}, {"Authorization": f"Bearer {ingest}"}
    replies = [httpx.post(f"{server.url}/mcp", json={}, headers=headers, trust_env=False) for headers in tries]
    assert [reply.status_code for reply in replies] == [401, 403]
