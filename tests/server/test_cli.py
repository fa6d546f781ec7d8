"""The real command, run as a process against a real server."""

import gzip
import json
import re
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest
import spans as otlp
import typer
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from rich.cells import cell_len
from serving import Server, clean_environment
from spanlane.cli import app as cli_app
from spanlane.cli.importing.otlp_files import zstd
from spanlane.otlp.request import MAX_BYTES

NOW = time.time_ns() - 60 * 10**9


def spanlane(*args, env, stdin=b"", code=0):
    command = [sys.executable, "-m", "spanlane", *map(str, args)]
    done = subprocess.run(command, input=stdin, capture_output=True, env=clean_environment(**env), timeout=120)
    done.out, done.err = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == code, done.err
    assert "Traceback" not in done.err
    return done


@pytest.fixture(scope="module")
def cli(server):
    return lambda *args, env=None, **options: spanlane(*args, env={**server.env, **(env or {})}, **options)


@pytest.fixture(scope="module")
def demo(cli, server):
    """The id of a demo run, by a word in its kind."""
    sent = json.loads(cli("demo", "--json").out)["runs"]
    server.settle()
    return lambda word: [run["id"] for run in sent if word in run["kind"]][-1]


@pytest.fixture
def dead_url():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def new_id():
    return uuid.uuid4().hex


def attributes(values):
    return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]


def span(trace, number=1, parent=None, name="step", start=NOW, **fields):
    return {
        "traceId": trace,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(start + number * 1000),
        "endTimeUnixNano": str(start + 10**9),
        **fields,
    }


def request(*spans, app="cli-test", **dump):
    resource = {"attributes": attributes({"service.name": app})}
    return json.dumps({"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}, **dump).encode()


def proto_request(trace, number):
    message = ExportTraceServiceRequest()
    message.resource_spans.add().scope_spans.add().spans.add(
        trace_id=bytes.fromhex(trace),
        span_id=number.to_bytes(8, "big"),
        name="step",
        start_time_unix_nano=NOW,
        end_time_unix_nano=NOW + 1000,
    )
    return message.SerializeToString()


def framed(bodies):
    return b"".join(len(body).to_bytes(4, "big") + body for body in bodies)


def tree_of(output):
    """The tree's rows without their details: what precedes the first wide gap after each mark."""
    return [match[0] for match in re.finditer(r"^[│├└─ ]*[●◆▸→?»+✗] \S+( \S+)*", output, re.MULTILINE)]


def test_help_loads_nothing_heavy():
    listing = "import sys, spanlane.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", listing], capture_output=True, text=True, check=True).stdout.split()
    assert "typer" in loaded
    assert not {"httpx", "chdb", "grpc", "fastapi", "opentelemetry", "google.protobuf"} & set(loaded)


def test_docs_name_every_command_and_option():
    page = (Path(__file__).parents[2] / "docs/reference/cli.md").read_text()
    for name, command in typer.main.get_command(cli_app).commands.items():
        assert f"## {name}\n" in page
        for flag in (flag for param in command.params for flag in param.opts if flag.startswith("--")):
            assert f"`{flag}" in page, f"{name} {flag}"


@pytest.mark.parametrize("args", [["runs"], ["show"], ["sql", "SELECT 1"], ["import", "-"], ["demo"], ["rebuild"]])
def test_without_a_server_it_says_how_to_start_one(args, dead_url):
    done = spanlane(*args, env={"SPANLANE_URL": dead_url}, stdin=request(span(new_id())), code=1)
    assert dead_url in done.err
    assert "spanlane serve" in done.err


def test_a_url_without_a_scheme_is_explained(dead_url):
    done = spanlane("runs", env={"SPANLANE_URL": dead_url.removeprefix("http://")}, code=1)
    assert "SPANLANE_URL" in done.err


def test_serve_reports_a_startup_error_from_its_environment(tmp_path):
    ports = {f"SPANLANE_{name}": "0" for name in ("PORT", "GRPC_PORT", "SQL_PORT")}
    done = spanlane("serve", "--data", tmp_path, env={**ports, "SPANLANE_PRICES": str(tmp_path / "gone.yaml")}, code=1)
    assert "gone.yaml" in done.err


def test_a_server_with_keys(tmp_path):
    with Server(tmp_path, key=new_id()) as keyed:
        for command in ("runs", "demo"):
            assert "SPANLANE_API_KEY" in spanlane(command, env={"SPANLANE_URL": keyed.url}, code=1).err
        [sent] = json.loads(spanlane("demo", "--runs", 1, "--json", env=keyed.env).out)["runs"]
        assert sent["id"] in spanlane("show", sent["id"], env=keyed.env).out


def test_loopback_bypasses_proxies_and_the_demo_ignores_otel_settings(cli, server, dead_url):
    env = dict.fromkeys(["http_proxy", "HTTP_PROXY", "ALL_PROXY"], dead_url)
    env |= {"no_proxy": "", "NO_PROXY": "", "OTEL_SDK_DISABLED": "true"}
    sent = json.loads(cli("demo", "--runs", 7, "--json", env=env).out)["runs"]
    assert len(sent) == 7
    assert all(server.get(f"/api/runs/{run['id']}")["llm_calls"] for run in sent)


@pytest.mark.parametrize(
    ("kind", "status", "agents", "tool_calls", "handoffs"),
    [
        ("one agent", "ok", ["orders"], 1, 0),
        ("relay", "ok", ["triage", "billing", "refunds"], 2, 2),
        ("handback", "ok", ["triage", "orders"], 1, 2),
        ("nested", "ok", ["editor", "researcher", "fact_checker"], 4, 0),
        ("parallel", "ok", ["planner", "flights", "hotels", "weather"], 3, 0),
        ("Chinese", "ok", ["路由", "行情分析", "财报分析"], 2, 0),
        ("session", "ok", ["policy"], 0, 0),
        ("recovers", "ok", ["orders"], 2, 0),
        ("run that fails", "error", ["triage", "billing"], 1, 1),
        ("paused", "paused", ["refunds"], 1, 0),
    ],
)
def test_demo_runs_are_read_as_scripted(server, demo, kind, status, agents, tool_calls, handoffs):
    run = server.get(f"/api/runs/{demo(kind)}")
    events = server.get(f"/api/runs/{demo(kind)}/events")["events"]
    assert (run["status"], sorted(run["agents"]), run["tool_calls"]) == (status, sorted(agents), tool_calls)
    assert sum(event["debug_type"] == "handoff" for event in events) == handoffs
    assert run["cost_usd"] > 0
    assert bool(run["cached_input_tokens"]) == (kind == "session")


def test_show_nests_agents_under_the_tools_that_ran_them(cli, demo):
    assert tree_of(cli("show", demo("nested")[:10].upper()).out) == [
        "● editor",
        "├─ ◆ claude-sonnet-4-5",
        "├─ ▸ ask_researcher",
        "│  └─ ● researcher",
        "│     ├─ ◆ claude-haiku-4-5",
        "│     ├─ ▸ web_search",
        "│     ├─ ◆ claude-haiku-4-5",
        "│     ├─ ▸ ask_fact_checker",
        "│     │  └─ ● fact_checker",
        "│     │     ├─ ◆ claude-haiku-4-5",
        "│     │     ├─ ▸ fetch_page",
        "│     │     └─ ◆ claude-haiku-4-5",
        "│     └─ ◆ claude-haiku-4-5",
        "└─ ◆ claude-sonnet-4-5",
    ]


def test_show_tells_a_handoff_and_where_the_failure_began(cli, demo):
    assert tree_of(cli("show", demo("run that fails")).out) == [
        "● triage",
        "├─ ◆ gpt-4o-mini",
        "└─ → handoff to billing",
        "● billing",
        "├─ ◆ gpt-4.1",
        "├─ ▸ list_charges",
        "└─ ◆ gpt-4.1",
        "   └─ ✗ RateLimitError: 429: this project has used its tokens for the minute",
    ]


def test_show_names_a_source_that_is_not_the_agent_above(cli, server):
    run = new_id()
    stated = otlp.event("agent.handoff", {"from_agent": "Market", "to_agent": "Backtest"}, 4)
    inner = [otlp.agent(run, 2, 1, "Market", start=1), otlp.agent(run, 3, 1, "Backtest", start=5)]
    otlp.send(server, [otlp.agent(run, 1, None, "Lead", end=9, events=[stated]), *inner])
    assert tree_of(cli("show", run).out)[:4] == [
        "● Lead",
        "├─ ● Market",
        "├─ → handoff from Market to Backtest",
        "└─ ● Backtest",
    ]


def test_show_marks_parallel_agents(cli, demo):
    assert re.search(r"● flights +∥ (hotels, weather|weather, hotels)", cli("show", demo("parallel")).out)


def test_show_keeps_chinese_in_its_columns(cli, demo):
    output = cli("show", demo("Chinese"), env={"COLUMNS": "70"}).out
    steps = [row for row in output.splitlines() if re.search("[●◆▸]", row)]
    assert "classified as 个股分析" in output
    assert len(steps) == 10
    assert len({cell_len(row) for row in steps}) == 1
    assert cell_len(steps[0]) <= 70


def test_show_one_step_whole(cli, demo):
    spans = json.loads(cli("show", demo("session"), "--json").out)["spans"]
    [call] = [span["span_id"] for span in spans if span["kind"] == "llm"]
    output = cli("show", demo("session"), "--span", call[:8]).out
    assert re.search(r"^user +Who pays for the postage\?$", output, re.MULTILINE)
    assert re.search(r"^assistant +Any sturdy box", output, re.MULTILINE)
    assert "gen_ai.provider.name = anthropic" in output


def test_show_survives_cycles_and_deep_chains(cli):
    trace = new_id()
    chain = [span(trace, n, n - 1, f"link-{n}") for n in range(1, 2001)]
    loops = [span(trace, 3001, 3002, "loop-a"), span(trace, 3002, 3001, "loop-b"), span(trace, 3003, 3003, "loop-c")]
    cli("import", "-", stdin=request(*chain, *loops))
    names = re.findall(r"· ((?:link|loop)-\w+) ", cli("show", trace, "--all").out)
    assert sorted(names) == sorted(each["name"] for each in chain + loops)


def test_show_refuses_an_unknown_or_ambiguous_prefix(cli, server):
    prefix = new_id()[:30]
    cli("import", "-", stdin=request(span(prefix + "01"), span(prefix + "02")))
    server.settle()
    ambiguous = cli("show", prefix, code=1).err
    assert prefix + "01" in ambiguous
    assert prefix + "02" in ambiguous
    assert "no run" in cli("show", prefix + "f", code=1).err


def test_users_text_stays_text(cli, server):
    trace, app, text = new_id(), new_id(), "[red]x[/b] :smile: \x1b]0;title\x07 \x9b2J \u202e"
    agent = attributes({"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": text})
    failed = {"code": 2, "message": text}
    cli("import", "-", stdin=request(span(trace, name=text, attributes=agent, status=failed), app=app))
    server.settle()
    query = f"SELECT name FROM runs WHERE run_id = '{trace}'"
    show = ["show", trace]
    for args in (["runs", "--app", app], show, [*show, "--all"], [*show, "--span", "0"], ["sql", query]):
        output = cli(*args).out
        assert "[red]x[/b] :smile: \\u001b]0;title" in output
        assert not set("\x1b\x07\x9b\u202e") & set(output)
    as_json = cli("runs", "--app", app, "--json").out
    assert "\x9b" not in as_json
    assert json.loads(as_json)["runs"][0]["agents"] == [text]


def test_runs_filters_by_age_and_pages_past_the_apis_limit(cli, server):
    app, old = new_id(), new_id()
    recent = [span(new_id()) for _ in range(1001)]
    cli("import", "-", stdin=request(*recent, span(old, start=NOW - 3 * 3600 * 10**9), app=app))
    server.settle()

    def listed(*args):
        return sorted(
            run["id"] for run in json.loads(cli("runs", "--app", app, "--traces", "all", "--json", *args).out)["runs"]
        )

    assert listed("--since", "2h", "-n", 5000) == sorted(each["traceId"] for each in recent)
    assert listed("--until", "2h") == [old]
    assert "2h" in cli("runs", "--since", "lately", code=2).err


def test_runs_fits_the_terminal(cli, demo):
    rows = cli("runs", "--app", "demo-stocks", "-n", 1000, env={"COLUMNS": "80"}).out.splitlines()
    assert rows[0].split()[:3] == ["RUN", "STARTED", "STATUS"]
    assert any(row.startswith(demo("Chinese")[:8]) for row in rows)
    assert max(map(cell_len, rows)) <= 80


def test_sql_as_a_table_json_or_raw(cli):
    query = "SELECT '中文' AS word, number * 100 AS n, NULL AS nothing FROM numbers(2)"
    assert cli("sql", query).out.splitlines() == ["word    n  nothing", "中文    0  NULL", "中文  100  NULL"]
    assert json.loads(cli("sql", "--json", stdin=query.encode()).out)[1] == {"word": "中文", "n": 100, "nothing": None}
    assert cli("sql", query, "--format", "CSV").out == '"中文",0,\\N\n"中文",100,\\N\n'
    assert cli("sql", "-- a comment first\nSELECT 1, 2 FORMAT TSV").out == "1\t2\n"
    assert "no_such_view" in cli("sql", "SELECT * FROM no_such_view", code=1).err


def test_rebuild_keeps_a_run_as_it_was(cli, server, demo):
    before = server.get(f"/api/runs/{demo('relay')}")
    assert json.loads(cli("rebuild", "--json").out)["runs"] >= 12
    assert server.get(f"/api/runs/{demo('relay')}") == before


def json_bodies(trace, **dump):
    return [request(span(trace, number, name='} " {'), **dump) for number in (1, 2, 3)]


def proto_bodies(trace):
    return [proto_request(trace, number) for number in (1, 2, 3)]


FILES = {
    "json lines": lambda trace: b"\n".join(json_bodies(trace)) + b"\n",
    "saved on windows": lambda trace: b"\xef\xbb\xbf" + b"\r\n\r\n".join(json_bodies(trace)),
    "indented": lambda trace: b"\n".join(json_bodies(trace, indent=2)),
    "snake case": lambda trace: b"\n".join(json_bodies(trace)).replace(b"Spans", b"_spans"),
    "cut inside a character": lambda trace: b"\n".join(json_bodies(trace)).replace(b"cli-test", b"\\ud83d"),
    "gzip": lambda trace: gzip.compress(b"\n".join(json_bodies(trace))),
    "json, zstd by record": lambda trace: framed(map(zstd.compress, json_bodies(trace))),
    "json, zstd by file": lambda trace: b"".join(zstd.compress(body + b"\n") for body in json_bodies(trace)),
    "proto": lambda trace: framed(proto_bodies(trace)),
    "proto, zstd by record": lambda trace: framed(map(zstd.compress, proto_bodies(trace))),
    "proto, zstd by file": lambda trace: zstd.compress(framed(proto_bodies(trace))),
}


@pytest.mark.parametrize("form", FILES)
def test_import_reads_each_form(cli, server, tmp_path, form):
    trace, path = new_id(), tmp_path / "export"
    path.write_bytes(FILES[form](trace))
    assert cli("import", path).out.startswith("Imported 3 spans in ")
    assert server.get(f"/api/runs/{trace}")["span_count"] == 3


def test_import_tells_signals_apart(cli, tmp_path):
    trace, logs, metrics = new_id(), ExportLogsServiceRequest(), ExportMetricsServiceRequest()
    ids = {"trace_id": bytes.fromhex(trace), "span_id": (1).to_bytes(8, "big")}
    logs.resource_logs.add().scope_logs.add().log_records.add(time_unix_nano=NOW, **ids)
    metrics.resource_metrics.add().scope_metrics.add().metrics.add(name="calls").sum.data_points.add(as_int=1)
    (tmp_path / "pb").write_bytes(framed([logs.SerializeToString(), metrics.SerializeToString(), *proto_bodies(trace)]))
    json_logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"traceId": trace, "spanId": f"{1:016x}"}]}]}]}
    (tmp_path / "json").write_text(f'{json.dumps(json_logs)}\n{{"resourceMetrics": [{{}}]}}\n')
    done = cli("import", tmp_path / "pb", tmp_path / "json")
    assert done.out.startswith("Imported 3 spans and 2 log records")
    assert "Skipped 2 requests of metrics" in done.err


def test_import_names_bad_lines_and_keeps_the_rest(cli, server, tmp_path):
    trace, path = new_id(), tmp_path / "mixed.jsonl"
    one, two, three = json_bodies(trace)
    path.write_bytes(b"\n".join([one, two[:70], two, b"hello", b'{"spans": []}', b'{"resourceSpans": 7}', three]))
    done = cli("import", tmp_path / "missing", path, "--json", code=1)
    places = [(Path(problem["file"]).name, problem["place"]) for problem in json.loads(done.out)["problems"]]
    assert places == [("missing", ""), *(("mixed.jsonl", f"line {number}") for number in (2, 4, 5, 6))]
    assert f"{path}, line 2: " in done.err
    assert server.get(f"/api/runs/{trace}")["span_count"] == 3


def test_import_reports_spans_that_the_server_rejects(cli):
    done = cli("import", "-", stdin=request(span(new_id()), span("0" * 32)), code=1)
    assert "stdin, line 1: the server rejected 1 span: " in done.err
    assert done.out.startswith("Imported 1 span ")


@pytest.mark.parametrize("form", ["proto", "gzip"])
def test_import_keeps_what_precedes_a_cut(cli, server, form):
    trace = new_id()
    cli("import", "-", stdin=FILES[form](trace)[:-5], code=1)
    assert server.get(f"/api/runs/{trace}")["span_count"] == 2


def test_import_steps_over_an_oversized_line(cli):
    lines = [request(span(new_id(), name="x" * MAX_BYTES)), request(span(new_id()))]
    done = cli("import", "-", stdin=b"\n".join(lines), code=1)
    assert "line 1: larger than the 64 MiB" in done.err
    assert done.out.startswith("Imported 1 span ")


@contextmanager
def gateway(server, refuse):
    """In front of the server: answers with what `refuse` gives, or else passes the request on."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            headers = {"Content-Type": self.headers["Content-Type"]}
            answer = refuse(self.headers, body) or httpx.post(
                server.url + self.path, content=body, headers=headers, trust_env=False
            )
            self.send_response(answer.status_code)
            for name, value in answer.headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as front:
        threading.Thread(target=front.serve_forever, daemon=True).start()
        try:
            yield {"SPANLANE_URL": f"http://127.0.0.1:{front.server_port}"}
        finally:
            front.shutdown()


def test_import_retries_a_busy_server_with_its_key(cli, server):
    trace, keys = new_id(), []
    refusals = [httpx.Response(code, headers={"Retry-After": "0"}) for code in (429, 503)]

    def refuse(headers, _):
        keys.append(headers["Authorization"])
        return refusals.pop() if refusals else None

    with gateway(server, refuse) as env:
        cli("import", "-", stdin=FILES["json lines"](trace), env={**env, "SPANLANE_API_KEY": " sesame\n"})
    assert keys == ["Bearer sesame"] * 3
    assert server.get(f"/api/runs/{trace}")["span_count"] == 3


def test_import_gives_up_when_told_to_wait_too_long(cli, server):
    busy = httpx.Response(503, headers={"Retry-After": "3600"}, json={"message": "down for repairs"})
    with gateway(server, lambda *_: busy) as env:
        assert "down for repairs" in cli("import", "-", stdin=request(span(new_id())), env=env, code=1).err


def test_import_finds_the_line_that_spoils_a_batch(cli, server):
    trace, refusal = new_id(), httpx.Response(400, json={"message": "unwelcome"})
    lines = [request(span(trace, number, name=f"name-{number}")) for number in range(1, 8)]
    with gateway(server, lambda _, body: refusal if b"name-5" in body else None) as env:
        assert "stdin, line 5: unwelcome" in cli("import", "-", stdin=b"\n".join(lines), env=env, code=1).err
    assert server.get(f"/api/runs/{trace}")["span_count"] == 6
