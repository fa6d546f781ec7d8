"""Grafana cannot run here, so these check what it would be given: the JSON, and each query's answer on real runs."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from itertools import pairwise
from pathlib import Path
from random import Random

import pytest
from grafana_queries import SHIPPED, all_queries, dashboards, expand, panels
from release_story import send_story
from serving import Server
from sketch import MS, ZERO, agent, chat, request, step, tool

ROOT = Path(__file__).parents[2]
ODD = "a'b\\"
SKETCHED = ZERO // 10**9
EVER = 0, 2**32 - 1
QUERIES = [query.name for query in all_queries("")]


def _crowd():
    random = Random(1)
    starts = [random.uniform(0, 500) for _ in range(150)]
    turns = [
        agent(f"w{n % 3}", t, t + 80, *(tool("t", t + k, t + k + random.uniform(0, 9)) for k in range(5)))
        for n, t in enumerate(starts)
    ]
    return agent("boss", 0, 900, *turns, tool("late", 800, 810, error="Timeout"))


_HANDOFF = "agent.handoff", {"to_agent": "billing"}
_SHARING = "agent.data_sharing", {"to_agent": "absent", "data_key": "order"}
_UNPRICED = {"gen_ai.request.model": ODD, "session.id": ODD, "user.id": ODD}
_CACHED = {"gen_ai.usage.cache_read.input_tokens": 25}
SKETCHES = {
    "parallel": step(
        "flow",
        0,
        100,
        agent("flights", 0, 60, tool("a", 10, 40), tool("b", 20, 30), tool("instant", 40, 40)),
        agent("hotels", 5, 50, chat(10, 20)),
        agent("hotels", 30, 90, chat(35, 45)),
    ),
    "nested": step(
        "flow",
        0,
        100,
        agent("editor", 0, 100, tool("ask", 20, 80, agent("writer", 25, 75, tool("get", 30, 40, error="Timeout")))),
        agent("writer", 10, 15),
    ),
    "handoff": step(
        "flow",
        0,
        90,
        agent("triage", 0, 30, chat(5, 25), events=[_HANDOFF, _SHARING]),
        agent("billing", 30, 60),
        agent("triage", 60, 90),
    ),
    "odd": agent(ODD, 0, 50, chat(0, 9, attributes=_UNPRICED), tool(ODD, 10, 20, error="E"), step("bad", 30, 25)),
    "agentless": chat(0, 10, tokens=100, attributes=_CACHED),
    "crowd": _crowd(),
}
IDS = {name: f"{n:032x}" for n, name in enumerate(SKETCHES, 1)}


def send(server, run_id, top, app, environment=None):
    body = request(top, trace=run_id)
    named = {"service.name": app, "deployment.environment.name": environment}
    attributes = [{"key": key, "value": {"stringValue": text}} for key, text in named.items() if text]
    body["resourceSpans"][0]["resource"] = {"attributes": attributes}
    server.http.post("/v1/traces", json=body).raise_for_status()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """A server of its own, because dashboards query everything."""
    with Server(tmp_path_factory.mktemp("dashboards")) as server:
        subprocess.run([sys.executable, "-m", "spanlane", "demo", "--no-story"], env=server.env, check=True)
        unused = {"name": "spare", "version": "1.0.0", "description": "Never called", "inputs": [], "outputs": []}
        server.http.post("/api/skills", json=unused).raise_for_status()
        for name, top in SKETCHES.items():
            send(server, IDS[name], top, ODD if name == "odd" else name)
        costly = chat(0, 10, tokens=20_000_000)
        burning = agent("a", 0, 70_000, costly, tool("pay", 10, 20, error="Down"), error="Down")
        for n in range(5):
            send(server, f"a{n:031x}", burning, "burning", "production")
            send(server, f"b{n:031x}", burning, "rehearsal", "skill-test")
        for n in range(50):
            send(server, f"c{n:031x}", step("GET /healthz", 0, 1), "burning", "production")
        send_story(server)
        server.settle()
        yield server


def answer(server, query):
    reply = server.http.post(server.sql_url, params={"default_format": "JSON"}, content=query.sql)
    assert reply.is_success, f"{query.name}: {reply.text}"
    types = {c["name"]: re.sub(r"(LowCardinality|Nullable)\(", "", c["type"]) for c in reply.json()["meta"]}
    return {name: kind if "Array" in kind else re.match(r"\w+", kind)[0] for name, kind in types.items()}, reply.json()[
        "data"
    ]


def rows(server, name, run="odd", window=EVER, **chosen):
    [query] = [q for q in all_queries(IDS[run], *window, **chosen) if re.match(name, q.name)]
    return answer(server, query)[1]


def lanes(server, run):
    """Where the stacked chart puts each bar, with a time picker that misses the run."""
    drawn, reached = defaultdict(list), defaultdict(int)
    for row in rows(server, r"run: Swim lanes \(", run, (0, 1)):
        assert row["gap"] >= 0 and row["took"] >= 1
        start = reached[row["lane"]] + row["gap"]
        reached[row["lane"]] = start + row["took"]
        drawn[row["lane"]].append((row["bar"], row["tone"], start, reached[row["lane"]]))
    return list(drawn.items())


def is_number(kind):
    return bool(re.fullmatch(r"(U?Int|Float)\d+", kind))


def urls(node):
    return re.findall(r'"url": "([^"]*)"', json.dumps(node))


def test_the_json_is_current(tmp_path):
    subprocess.run([sys.executable, "-m", "dashboards", tmp_path], cwd=ROOT, check=True)
    fresh = {path.relative_to(tmp_path).as_posix(): path.read_bytes() for path in tmp_path.rglob("*.json")}
    shipped = ["alerts.json", *(f"json/{name}.json" for name in dashboards())]
    assert fresh == {name: (SHIPPED / name).read_bytes() for name in shipped}, "run `make dashboards`"


def test_an_unescaped_variable_is_refused():
    with pytest.raises(ValueError, match="unescaped"):
        expand("SELECT '$agent'", {"agent": ODD}, 0, 1)


@pytest.mark.parametrize("name", QUERIES)
def test_a_query_gives_what_its_panel_needs(store, name):
    run = "handoff" if name.endswith("edges") else "odd"
    window = {"spanlane-spend": (0, SKETCHED + 100), "spanlane-failing-tool": (0, SKETCHED + 100)}
    window = window.get(name.removeprefix("alerts: "), (None, None) if name.startswith("alerts") else EVER)
    [query] = [q for q in all_queries(IDS[run], *window) if q.name == name]
    types, found = answer(store, query)
    assert found
    assert all(source.startswith("spanlane.") for source in re.findall(r"FROM ([\w.]+)", query.sql))
    numbers = [column for column, kind in types.items() if is_number(kind)]
    texts = [column for column, kind in types.items() if kind == "String"]
    match query.kind:
        case "variable":
            assert list(types.values()) == ["String"]
        case "annotation":
            assert types == {"time": "DateTime64", "text": "String"}
        case "alert":
            assert numbers == ["value"] and list(types) == [*texts, "value"]
            assert len({tuple(row[label] for label in texts) for row in found}) == len(found)
        case "stat":
            assert len(found) == 1 and numbers == list(types)
        case "timeseries":
            assert numbers and list(types) == ["time", *texts, *numbers] and types["time"] == "DateTime"
            assert [row["time"] for row in found] == sorted(row["time"] for row in found)
            assert all(row[label] is not None for row in found for label in texts)
            assert query.owner["fieldConfig"]["defaults"]["unit"]
        case "barchart":
            assert numbers == ["gap", "took"]
            assert sorted(texts) == sorted(["lane", *query.owner["transformations"][0]["options"]["fields"]])
        case "state-timeline":
            assert list(types.items()) == [
                ("start", "DateTime64"),
                ("end", "DateTime64"),
                ("lane", "String"),
                ("state", "String"),
            ]
        case "nodeGraph":
            assert {"id", *(("source", "target") if query.ref_id == "edges" else ())} <= set(texts)
            assert len({row["id"] for row in found}) == len(found)
        case "traces":
            assert {"traceID", "spanID", "parentSpanID", "operationName", "serviceName"} <= set(texts)
            assert numbers == ["startTime", "duration", "statusCode"]
            assert types["tags"] == types["serviceTags"] == "Array(Map(String, String))"
        case other:
            assert other == "table"
    if query.kind in ("variable", "annotation", "alert"):
        return
    if query.kind == "traces":
        assert "fieldConfig" not in query.owner, "this panel ignores it"
        return
    config = query.owner["fieldConfig"]
    named = [override for override in config["overrides"] if override["matcher"]["id"] == "byName"]
    if query.kind in ("table", "stat"):
        assert {override["matcher"]["options"] for override in named} <= set(types)
    units = {o["matcher"]["options"]: p["value"] for o in named for p in o["properties"] if p["id"] == "unit"}
    for column in numbers:
        for pattern, unit in (("(?i)cost", "currencyUSD"), (r"Duration|p\d\d", "ms"), (" rate$", "percentunit")):
            if re.search(pattern, column):
                assert units.get(column, config["defaults"].get("unit")) == unit
    assert urls(config)
    assert set(re.findall(r"__(?:data\.fields|field\.labels)\.(\w+)", json.dumps(config))) <= set(texts)


def test_links_lead_to_dashboards_and_variables_that_exist():
    boards = {board["uid"]: board for board in dashboards().values()}
    variables = {uid: {variable["name"] for variable in board["templating"]["list"]} for uid, board in boards.items()}
    for uid, board in boards.items():
        for url in filter(None, urls(board)):
            assert set(re.findall(r"\$\{([a-z]\w*)", url)) <= variables[uid]
            if not url.startswith("${spanlane_url}/"):
                target = re.match(r"/d/([\w-]+)\?", url)[1]
                assert set(re.findall(r"var-(\w+)", url)) <= variables[target]
                assert "&from=" in url or "${__url_time_range}" in url
    for rule in (query.owner for query in all_queries("") if query.kind == "alert"):
        assert rule["panelId"] in [panel["id"] for panel in panels(boards[rule["dashboardUid"]])]


def test_the_run_dashboard_ignores_the_time_picker():
    early, late = ([q.sql for q in all_queries("x", end - 1, end) if q.board == "run"] for end in (1, SKETCHED))
    assert early and early == late
    shown = {panel["type"] for panel in dashboards()["run"]["panels"]}
    assert "barchart" in shown and not shown & {"state-timeline", "timeseries"}


def test_parallel_agents_and_calls_get_rows_of_their_own(store):
    assert lanes(store, "parallel") == [
        ("1  flights", [("flights", "agent", 0, 60)]),
        ("2  flights · calls", [("a", "tool", 10, 40), ("instant", "tool", 40, 41)]),
        ("3  flights · calls", [("b", "tool", 20, 30)]),
        ("4  hotels", [("hotels", "agent", 5, 50)]),
        ("5  hotels · calls", [("gpt-4o-mini", "llm", 10, 20)]),
        ("6  hotels", [("hotels", "agent", 30, 90)]),
        ("7  hotels · calls", [("gpt-4o-mini", "llm", 35, 45)]),
    ]


def test_a_nested_agent_is_indented_under_its_parent(store):
    assert lanes(store, "nested") == [
        ("1  editor", [("editor", "agent", 0, 100)]),
        ("2  editor · calls", [("ask", "tool", 20, 80)]),
        ("3  └─ writer", [("writer", "agent", 25, 75)]),
        ("4  └─ writer · calls", [("get", "failed", 30, 40)]),
        ("5  writer", [("writer", "agent", 10, 15)]),
    ]


def test_an_agent_keeps_its_lane_across_handoffs(store):
    assert lanes(store, "handoff") == [
        ("1  triage", [("triage", "agent", 0, 30), ("triage", "agent", 60, 90)]),
        ("2  triage · calls", [("gpt-4o-mini", "llm", 5, 25)]),
        ("3  billing", [("billing", "agent", 30, 60)]),
    ]


def test_a_call_without_an_agent_has_a_lane(store):
    assert lanes(store, "agentless") == [("1  no agent · calls", [("gpt-4o-mini", "llm", 0, 10)])]


def test_a_big_run_is_bounded_keeps_its_failure_and_has_no_overlaps(store):
    bars = [bar for _, lane in lanes(store, "crowd") for bar in lane]
    assert (len(bars), sum(tone == "agent" for _, tone, *_ in bars)) == (400, 100)
    assert ("late", "failed", 800, 810) in bars
    clocked = rows(store, "run: Swim lanes on the clock", "crowd")
    assert len(clocked) == 400
    assert all(a["end"] <= b["start"] for a, b in pairwise(clocked) if a["lane"] == b["lane"])


@pytest.mark.parametrize(
    ("run", "ties"),
    [
        ("handoff", [("triage", "absent", "data sharing ×1"), ("triage", "billing", "handoff ×1")]),
        ("nested", [("editor", "writer", "nested call ×1")]),
    ],
)
def test_every_edge_of_the_graph_has_its_nodes(store, run, ties):
    assert [(e["source"], e["target"], e["mainstat"]) for e in rows(store, "run: .*edges", run)] == ties
    assert {node["id"] for node in rows(store, "run: .*nodes", run)} == {name for tie in ties for name in tie[:2]}


def test_the_waterfall_is_in_milliseconds(store):
    [failed] = [span for span in rows(store, "run: Trace", "nested") if span["operationName"] == "get"]
    assert (failed["startTime"], failed["duration"], failed["statusCode"]) == (ZERO / MS + 30, 10, 2)
    assert {
        "key": "inspect",
        "value": f"http://localhost:4318/#/runs/{IDS['nested']}?span={failed['spanID']}",
    } in failed["tags"]


def test_no_link_or_mark_is_put_away_in_a_menu():
    assert "inControlsMenu" not in json.dumps(dashboards())


def test_the_graph_colours_its_arcs_with_options(store):
    [graph] = [panel for panel in panels(dashboards()["run"]) if panel["type"] == "nodeGraph"]
    colours = {arc["field"]: arc["color"] for arc in graph["options"]["nodes"]["arcs"]}
    send(store, "e" * 32, agent("broken", 0, 10, error="Down"), "broken", "skill-test")
    store.settle()
    [query] = [q for q in all_queries("e" * 32) if q.ref_id == "nodes"]
    [node] = answer(store, query)[1]
    assert {colour: node[field] for field, colour in colours.items()} == {"red": 1, "green": 0}


def test_a_link_to_a_filter_never_comes_from_an_unknown_value(store):
    for query in all_queries(IDS["agentless"], *EVER):
        if columns := re.findall(r"var-\w+=\$\{__(?:data\.fields|field\.labels)\.(\w+)", json.dumps(query.owner)):
            assert all(row[column] for row in answer(store, query)[1] for column in columns), query.name
    [nobody] = rows(store, "cost: Spend by agent", app="agentless")
    assert (nobody["Agent"], nobody["link_agent"]) == (None, "__all__")


def test_an_odd_name_breaks_nothing(store):
    odd = dict.fromkeys(("app", "agent", "model", "tool", "search"), ODD)
    for query in all_queries(ODD, *EVER, environment=ODD, release=ODD, status=ODD, **odd):
        answer(store, query)
    assert [run["run_id"] for run in rows(store, r"overview: Runs \(", **odd)] == [IDS["odd"]]
    assert [(row["Tool"], row["Failures"]) for row in rows(store, "agents: Tools", **odd)] == [(ODD, 1)]
    assert lanes(store, "odd")[0] == (f"1  {ODD}", [(ODD, "agent", 0, 50)])


def test_the_overview_leads_to_the_failing_call(store):
    [call] = rows(store, "overview: Failed tool calls", app="nested", status="ok")
    [span] = store.sql(f"SELECT span_id FROM steps WHERE run_id = '{IDS['nested']}' AND tool = 'get'")
    assert (call["run_id"], call["span_id"]) == (IDS["nested"], span["span_id"])
    assert int(call["link_from"]) <= ZERO // MS < ZERO // MS + 40 <= int(call["link_to"])
    assert not rows(store, "overview: Failed tool calls", app="nested", status="error")


def test_test_runs_show_only_when_chosen(store):
    assert rows(store, "overview: Totals", app="rehearsal")[0]["Runs"] == 0
    assert rows(store, "overview: Totals", app="rehearsal", environment="skill-test")[0]["Runs"] == 5
    for query in all_queries("", *EVER, app="rehearsal"):
        if query.board in ("overview", "agents", "cost", "releases") and query.kind in ("table", "timeseries"):
            assert not answer(store, query)[1], query.name


def test_unknown_is_not_zero(store):
    assert rows(store, "cost: Totals", app=ODD) == [
        {"Cost": None, "Calls": 1, "Cache hit rate": None, "Without a price": 1}
    ]
    assert rows(store, "cost: Totals", app="agentless")[0]["Cache hit rate"] == 0.25
    [nothing] = rows(store, "overview: Totals", window=(0, 1))
    assert nothing == dict.fromkeys(nothing) | {"Runs": 0, "Unpriced calls": 0}


def test_a_partial_cost_says_so(store):
    for panel in ("overview: Totals", "overview: Runs \\(", "run: Run$"):
        assert rows(store, panel, app=ODD)[0]["Unpriced calls"] == 1


def test_plain_traces_dilute_no_rate_and_are_counted(store):
    [totals] = rows(store, "overview: Totals", app="burning")
    assert (int(totals["Runs"]), totals["Error rate"]) == (5, 1)
    [plain] = [row for row in rows(store, "pipeline: Traces with no AI") if row["App"] == "burning"]
    assert int(plain["Traces"]) == 50


def test_the_pipeline_counts_every_span(store):
    received = sum(row["value"] for row in rows(store, "pipeline: Spans received"))
    assert received == store.sql("SELECT sum(span_count) AS n FROM all_runs")[0]["n"]


@pytest.mark.parametrize(
    ("rule", "at", "firing"),
    [
        ("error-rate", None, True),
        ("latency", None, True),
        ("spend", SKETCHED + 100, True),
        ("failing-tool", SKETCHED + 100, True),
        ("spend", SKETCHED + 7200, False),
        ("silence", None, False),
        ("silence", 86400, True),
    ],
)
def test_alerts_fire_on_trouble_and_never_on_test_runs(store, rule, at, firing):
    [query] = [q for q in all_queries("", 0, at) if q.title == f"spanlane-{rule}"]
    test = query.owner["data"][1]["model"]["conditions"][0]["evaluator"]
    sign = {"gt": 1, "lt": -1}[test["type"]]
    apps = {row.get("app") for row in answer(store, query)[1] if sign * (row["value"] - test["params"][0]) > 0}
    assert (("burning" if rule != "silence" else None) in apps) == firing
    assert not apps & {"rehearsal", *SKETCHES}
