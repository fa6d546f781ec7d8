"""Each panel's real query results, through Grafana's own transformations, overrides, formats and types.

Nothing is drawn. `grafanalibs/application.mjs` stands in for the parts of Grafana that are in no package.
"""

import copy
import json
import subprocess
import sys
import time
from collections import defaultdict
from functools import cache
from itertools import groupby
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest
from grafana_frames import frame
from grafana_queries import all_queries, dashboards, panels
from serving import Server
from sketch import agent, chat, request, step, tool

LIBRARIES = Path(__file__).with_name("grafanalibs")
VERSIONS = {"oldest": "oldest-data", "newest": "@grafana/data"}
EVER = 0, int(time.time()) + 86400
SPANLANE = "http://localhost:4318"
ODD = 'a&b=c #1 "é" 100% tone="failed"}'
SKETCHES = {
    "nested": step(
        "flow",
        0,
        100,
        agent(
            "editor",
            0,
            100,
            chat(2, 10),
            tool("ask", 20, 80, agent("writer", 25, 75, tool("get", 30, 40, error="Timeout"), error="Timeout")),
            tool(ODD, 30, 50),
        ),
    ),
    # With more than nine lanes, an order by text would differ from the right one.
    "crowd": step("flow", 0, 200, *(agent(f"w{20 - n}", n, 100 + n) for n in range(12))),
    "odd": agent(ODD, 0, 50, chat(0, 9, attributes={"gen_ai.request.model": ODD, "user.id": ODD}), tool(ODD, 10, 20)),
    "agentless": step("flow", 0, 30, chat(0, 10, tokens=100), tool("alone", 10, 20, error="Down")),
}
IDS = {name: f"{n:032x}" for n, name in enumerate(SKETCHES, 1)}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("panels")) as server:
        subprocess.run([sys.executable, "-m", "spanlane", "demo"], env=server.env, check=True)
        unused = {"name": "spare", "version": "1.0.0", "description": "Never called", "inputs": [], "outputs": []}
        server.http.post("/api/skills", json=unused).raise_for_status()
        for name, top in SKETCHES.items():
            server.http.post("/v1/traces", json=request(top, trace=IDS[name])).raise_for_status()
        server.http.post("/v1/traces", json=request(step("GET /healthz", 0, 1), trace="f" * 32)).raise_for_status()
        server.settle()
        yield server


@pytest.fixture(scope="module")
def answer(store):
    @cache
    def ask(sql):
        return store.http.post(store.sql_url, params={"default_format": "JSON"}, content=sql).raise_for_status().json()

    return ask


@pytest.fixture(scope="module", params=VERSIONS)
def shown(request, answer, tmp_path_factory):
    """Every panel as one version of Grafana would prepare it. The Run dashboard is there once for each sketch."""
    program = tmp_path_factory.mktemp(request.param) / "panels.cjs"
    bundler = ["node_modules/.bin/esbuild", "panels.mjs", "--bundle", "--platform=node", "--main-fields=module,main"]
    subprocess.run(
        [*bundler, f"--outfile={program}", f"--alias:@grafana/data={VERSIONS[request.param]}"],
        cwd=LIBRARIES,
        check=True,
    )
    boards, cases = dashboards(), []
    for run in SKETCHES:
        for (board, _), queries in groupby(all_queries(IDS[run], *EVER), lambda query: (query.board, query.title)):
            queries = list(queries)
            panel = queries[0].owner
            if "targets" in panel and (board == "run" or run == "nested"):
                declared = boards[board]["templating"]["list"]
                variables = {each["name"]: each.get("allValue") or each["query"] for each in declared}
                frames = [
                    frame(answer(query.sql), query.ref_id, target["format"])
                    for query, target in zip(queries, panel["targets"], strict=True)
                ]
                case = {"name": f"{board}: {panel['title']}", "run": run, "panel": panel, "frames": frames}
                cases.append(case | {"variables": variables | {"run_id": IDS[run]}, "range": [s * 1000 for s in EVER]})
    return [
        case | result | {"version": request.param} for case, result in zip(cases, node(program, cases), strict=True)
    ]


@pytest.fixture(scope="module")
def steps(store):
    rows = store.sql("SELECT run_id, span_id, name, agent, tool, model FROM all_steps")
    return {(row["run_id"], row["span_id"]): row for row in rows}


def node(program, given):
    return json.loads(subprocess.check_output(["node", program], input=json.dumps(given), text=True))


def frames_of(shown, kind, run):
    [case] = [c for c in shown if c["name"].startswith("run: ") and (c["panel"]["type"], c["run"]) == (kind, run)]
    return case["frames"]


def links(shown):
    """Each link that can be clicked, with its panel, its field and the cells of its row."""
    for case in shown:
        for fields in case["frames"]:
            for field in fields:
                for row, cell in enumerate(field["cells"]):
                    # A chart draws nothing for its time column, for a gap or for a bar of no height.
                    drawn = cell and (
                        case["panel"]["type"] != "timeseries" or (field["type"] == "number" and cell["value"])
                    )
                    for link in cell["links"] if drawn else ():
                        yield case, field, [each["cells"][row] for each in fields], link


def opened(link):
    """The run and the step that a link to the inspector opens."""
    url = urlsplit(link["href"].removeprefix(f"{SPANLANE}/#"))
    return unquote(url.path.removeprefix("/runs/")), dict(parse_qsl(url.query)).get("span")


def lanes(shown, run):
    """Stacks the series as the bar chart does, and keeps those that can be seen."""
    [[names, *series]] = frames_of(shown, "barchart", run)
    drawn = []
    for row, lane in enumerate(names["cells"]):
        reached, bars = 0, []
        for field in series:
            if (cell := field["cells"][row]) and cell["value"] is not None:
                start, reached = reached, reached + cell["value"]
                if field["custom"]["fillOpacity"]:
                    bars.append((field["title"], field["colour"], start, reached))
        drawn.append((lane["text"], bars))
    return drawn


NESTED = [
    ("1  editor", [("editor", "blue", 0, 100)]),
    ("2  editor · calls", [("gpt-4o-mini", "purple", 2, 10), ("ask", "green", 20, 80)]),
    ("3  editor · calls", [(ODD, "green", 30, 50)]),
    ("4  └─ writer", [("writer", "red", 25, 75)]),
    ("5  └─ writer · calls", [("get", "red", 30, 40)]),
]


def test_the_lanes_have_their_bars_in_order_and_in_colour(shown):
    assert lanes(shown, "nested") == NESTED
    assert lanes(shown, "crowd") == [(f"{n + 1}  w{20 - n}", [(f"w{20 - n}", "blue", n, 100 + n)]) for n in range(12)]


def test_the_lanes_on_the_clock_are_the_same(shown):
    frames = frames_of(shown, "state-timeline", "nested")
    zero = frames[0][0]["cells"][0]["value"]
    drawn = []
    for starts, ends, states in frames:
        cells = zip(states["cells"], starts["cells"], ends["cells"], strict=True)
        drawn.append(
            (states["title"], [(s["text"], s["colour"], a["value"] - zero, b["value"] - zero) for s, a, b in cells])
        )
    assert drawn == NESTED


@pytest.mark.parametrize("run", SKETCHES)
def test_a_bar_opens_its_own_step(shown, steps, run):
    [[_, *series]] = frames_of(shown, "barchart", run)
    bars = [field for field in series if field["custom"]["fillOpacity"]]
    targets = [opened(link) for bar in bars for cell in bar["cells"] if cell for link in cell["links"]]
    assert bars and len(set(targets)) == len(bars)
    for bar, target in zip(bars, targets, strict=True):
        assert target[0] == IDS[run]
        assert bar["title"] == (steps[target]["tool"] or steps[target]["model"] or steps[target]["agent"])


def test_the_graph_shows_a_failed_agent_in_red(shown):
    nodes = frames_of(shown, "nodeGraph", "nested")[0]
    [ids] = [field["cells"] for field in nodes if field["name"] == "id"]
    arcs = [field for field in nodes if field["name"].startswith("arc__")]
    rings = {
        cell["value"]: [arc["colour"] for arc in arcs if arc["cells"][row]["value"]] for row, cell in enumerate(ids)
    }
    assert rings == {"editor": ["green"], "writer": ["red"]}


def test_a_span_of_the_waterfall_has_the_address_of_its_step(shown):
    [fields] = frames_of(shown, "traces", "nested")
    columns = {field["name"]: [cell["value"] for cell in field["cells"]] for field in fields}
    addresses = [[tag["value"] for tag in tags if tag["value"].startswith(SPANLANE)] for tags in columns["tags"]]
    assert addresses == [[f"{SPANLANE}/#/runs/{IDS['nested']}?span={span}"] for span in columns["spanID"]]


def test_no_panel_sets_a_field_option_that_it_would_ignore(shown):
    assert {case["name"]: case["ignored"] for case in shown if case["ignored"]} == {}


def test_every_panel_has_data_and_names_for_it(shown):
    filled = {case["name"] for case in shown if any(field["cells"] for fields in case["frames"] for field in fields)}
    assert {case["name"] for case in shown} - filled <= {"run: Findings"}
    titles = {(case["name"], field["title"]) for case in shown for fields in case["frames"] for field in fields}
    assert [(name, title) for name, title in titles if not title or "${" in title] == []


def test_columns_that_only_feed_links_are_hidden(shown):
    tables = [case for case in shown if case["panel"]["type"] == "table"]
    helpers = [(case, field) for case in tables for field in case["frames"][0] if field["name"].startswith("link_")]
    assert helpers
    for case, field in helpers:
        custom = field["custom"]
        hidden = custom.get("hidden") if case["version"] == "oldest" else custom.get("hideFrom", {}).get("viz")
        assert hidden, f"{case['name']}: {field['name']}"


def test_a_link_to_the_inspector_opens_the_run_and_step_of_its_row(shown, steps):
    runs, to_steps = {run for run, _ in steps}, set()
    for case, field, row, link in links(shown):
        if link["href"].startswith(f"{SPANLANE}/#/runs/"):
            run, span = opened(link)
            own = [case["variables"]["run_id"], *field["labels"].values(), *(cell["value"] for cell in row if cell)]
            assert run in runs and run in own, (case["name"], link)
            if span:
                assert (run, span) in steps and span in own, (case["name"], link)
                to_steps.add(case["name"].partition(" (")[0])
    assert to_steps >= {"overview: Failed tool calls", "run: Failed steps", "run: Debug events", "run: Swim lanes"}


def test_a_link_to_a_filtered_page_of_the_inspector_finds_runs(shown, store):
    pages = {link["href"].removeprefix(f"{SPANLANE}/#") for *_, link in links(shown) if "?filter=" in link["href"]}
    filters = set()
    for url in map(urlsplit, pages):
        chosen = dict(parse_qsl(url.query))["filter"]
        problem = url.path.partition("/problems/")[2]
        filters.add(f"{chosen} problem:{problem}" if problem else chosen)
    assert any("problem:" in chosen for chosen in filters) and any("100%" in chosen for chosen in filters)
    assert [chosen for chosen in filters if not store.get("/api/runs", filter=chosen, limit=1)["runs"]] == []


def test_a_link_to_a_dashboard_chooses_only_what_its_filters_offer(shown, steps, answer):
    offered = defaultdict(set)
    for query in all_queries("", *EVER):
        if query.kind == "variable":
            choices = [next(iter(row.values())) for row in answer(query.sql)["data"]]
            offered[f"/d/spanlane-{query.board}", f"var-{query.owner['name']}"] = {
                "$__all",
                query.owner["allValue"],
                *choices,
            }
    offered["/d/spanlane-run", "var-run_id"] = {run for run, _ in steps}
    # This filter lists the skills that were called, and the table of unused ones links to the others.
    offered["/d/spanlane-skills", "var-skill"].add("spare")
    wrong, chosen = set(), set()
    for case, field, row, link in links(shown):
        assert "${" not in unquote(link["href"]), (case["name"], link)
        url = urlsplit(link["href"])
        if url.path.startswith("/d/"):
            given = dict(parse_qsl(url.query, keep_blank_values=True))
            assert int(given.pop("from")) < int(given.pop("to")), (case["name"], link)
            own = ["", *field["labels"].values(), *(cell["value"] for cell in row if cell)]
            chosen |= set(given.values())
            wrong |= {
                (case["name"], name, text)
                for name, text in given.items()
                if text not in offered.get((url.path, name), own)
            }
    assert not wrong, sorted(wrong)
    assert ODD in chosen


def test_dashboard_links_are_in_the_top_bar():
    """Grafana moves a link that has any placement into a menu."""
    placed = [
        (name, link["title"]) for name, board in dashboards().items() for link in board["links"] if "placement" in link
    ]
    assert placed == []


def test_settings_have_the_types_of_grafanas_schema():
    planted = copy.deepcopy(dashboards()["run"]) | {"uid": "planted"}
    [chart] = [panel for panel in panels(planted) if panel["type"] == "barchart"]
    chart["options"] |= {"stacking": "stacked", "xFeild": "lane"}
    chart["fieldConfig"]["overrides"][0]["properties"].append({"id": "custom.fillOpacity", "value": "half"})
    refused = node(LIBRARIES / "types.mjs", [*dashboards().values(), planted])
    # The SDK gives every variable the `auto` settings of an interval, which do no harm.
    assert [line for line in refused if not line.startswith("planted") and '"list":[{"auto' not in line] == []
    assert [sum(mistake in line for line in refused) for mistake in ("stacked", "xFeild", "half")] == [1, 1, 1]
