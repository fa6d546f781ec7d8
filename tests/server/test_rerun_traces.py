"""The trace that a rerun sends is marked, can be found, and stays out of everything that describes production."""

import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from serving import clean_environment
from spanlane.client.connection import Client
from spanlane.rerun import marks
from spans import agent, llm, new_id, send, tool


def failing(run):
    return [
        agent(run, 1, None, "a", attributes={"session.id": f"of-{run}"}, end=3),
        llm(run, 2, 1),
        tool(run, 3, 1, "pay", start=1, status={"code": 2, "message": "order 7 is locked"}),
    ]


def send_rerun(server, original, app, live=False):
    """The program knows itself by another name than production does."""
    run = new_id()
    pairs = marks.environment({}, original, marks.new_id(), app=app, live=live).variables["OTEL_RESOURCE_ATTRIBUTES"]
    send(server, failing(run), app=f"{app}-laptop", resource=dict(pair.split("=") for pair in pairs.split(",")))
    server.settle()
    return run


@pytest.fixture
def pair(either):
    app, original = new_id(), new_id()
    send(either, failing(original), app=app)
    return app, original, send_rerun(either, original, app)


def listed(server, **query):
    return [run["id"] for run in server.get("/api/runs", **query)["runs"]]


def test_a_rerun_is_listed_only_when_asked_for(either, pair):
    app, original, rerun = pair
    assert listed(either, app=f"{app}-laptop") == listed(either, app=f"{app}-laptop", traces="other") == []
    assert listed(either, filter=f"app:{app}-laptop -rerun_of:abc") == []
    for term in (f"rerun_of:{original[:12]}", "rerun_of:*", "traces:all", f"id:{rerun[:12]}"):
        assert listed(either, filter=f"app:{app}-laptop {term}") == [rerun]
    assert listed(either, id_prefix=rerun[:12]) == [rerun]
    assert either.get("/api/sessions", app=f"{app}-laptop")["sessions"] == []
    for view in ("runs", "steps", "agent_runs", "debug_events", "occurrences"):
        found = either.sql(f"SELECT DISTINCT run_id FROM {view} WHERE startsWith(app, '{app}')")
        assert found == [{"run_id": original}], view
    for view in ("all_runs", "all_steps"):
        assert either.sql(f"SELECT DISTINCT run_id FROM {view} WHERE rerun_of = '{original}'") == [{"run_id": rerun}]


def test_it_has_its_originals_problem_without_adding_to_it(either, pair):
    app, original, rerun = pair
    [problem] = either.get(f"/api/runs/{original}")["problems"]
    assert either.get(f"/api/runs/{rerun}")["problems"] == [problem]
    assert either.http.put(f"/api/problems/{problem}/state", json={"state": "resolved"}).is_success
    send_rerun(either, original, app)
    shown = either.get(f"/api/problems/{problem}")
    assert (shown["runs"], shown["state"], len(shown["examples"])) == (1, "resolved", 1)
    assert either.sql(f"SELECT toUInt8(runs) AS n FROM problems WHERE id = '{problem}'") == [{"n": 1}]
    assert either.get("/api/stats", filter=f"problem:{problem}")["totals"]["runs"] == 1


def test_erasing_a_run_erases_its_reruns_and_theirs(either, pair):
    app, original, rerun = pair
    second, unrelated = send_rerun(either, rerun, app), send_rerun(either, new_id(), app)
    assert set(either.http.delete(f"/api/runs/{original}").json()["run_ids"]) == {original, rerun, second}
    assert listed(either, app=f"{app}-laptop", traces="all") == [unrelated]


def test_only_a_fork_costs_anything(either, pair):
    app, original, rerun = pair
    runs = original, rerun, send_rerun(either, original, app, live=True)
    first, replayed, forked = (either.get(f"/api/runs/{run}") for run in runs)
    assert (replayed["cost_usd"], replayed["cost_source"], replayed["input_tokens"]) == (0, "replayed", 100)
    assert forked["cost_usd"] == first["cost_usd"] > 0


PROGRAM = """
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
provider.get_tracer("app").start_span("invoke_agent a", attributes={"gen_ai.operation.name": "invoke_agent"}).end()
"""


def test_an_unchanged_program_sends_its_marks_to_the_server(server, monkeypatch):
    monkeypatch.setenv("SPANLANE_URL", server.url)
    base = clean_environment(SPANLANE_URL=server.url, OTEL_RESOURCE_ATTRIBUTES="service.version=7,", no_proxy="*")
    original, rerun_id = new_id(), marks.new_id()
    added = marks.environment(base, original, rerun_id, app="a shop, of=ours").with_key(base)
    subprocess.run([sys.executable, "-c", PROGRAM], env=base | added, check=True)
    [found] = marks.find(Client(), rerun_id, 30)
    run = server.get(f"/api/runs/{found}")
    assert (run["rerun_of"], run["rerun_id"], run["release"]) == (original, rerun_id, "7")
    assert marks.find(Client(), marks.new_id(), 0) == []


@pytest.mark.parametrize(
    ("given", "traces", "keeps_headers"),
    [
        ({"ENDPOINT": "https://collector.example"}, "http://lane.example:4318/v1/traces", False),
        ({"TRACES_ENDPOINT": "https://collector.example/x"}, "http://lane.example:4318/v1/traces", False),
        ({"ENDPOINT": "collector.example:4317"}, "http://lane.example:4317", False),
        ({"ENDPOINT": "http://[broken"}, "http://lane.example:4318/v1/traces", False),
        ({"ENDPOINT": "http://localhost:9/"}, "http://localhost:9/v1/traces", True),
        ({"ENDPOINT": "http://lane.example:9", "PROTOCOL": "grpc"}, "http://lane.example:9", True),
    ],
)
def test_another_collector_gets_no_trace_and_spanlane_none_of_its_headers(given, traces, keeps_headers):
    base = {f"OTEL_EXPORTER_OTLP_{name}": value for name, value in (given | {"HEADERS": "k=theirs"}).items()}
    base["SPANLANE_URL"] = "http://lane.example:4318/"
    child = base | marks.environment(base, new_id(), marks.new_id()).with_key(base)
    assert child["OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"] == traces
    assert "collector.example" not in "".join(child.values())
    assert ("k=theirs" in child.values()) == keeps_headers


AGENT = """
import os

import agents
from agents.tracing.processors import default_exporter
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
OpenAIAgentsInstrumentor().instrument(tracer_provider=provider, exclusive_processor=False)
default_exporter().endpoint = os.environ["TRACE_STORE"]
print(agents.Runner.run_sync(agents.Agent("greeter", model="gpt-4o"), "Hi").final_output)
"""


def test_openai_agents_sends_a_rerun_to_spanlane_and_not_to_its_own_trace_store(server):
    posted = []

    class TraceStore(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(204)
            self.end_headers()

    def said(role, words):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": words}]}])

    original = new_id()
    messages = {"gen_ai.input.messages": said("user", "Hi"), "gen_ai.output.messages": said("assistant", "Hello")}
    send(server, [agent(original, 1, None, "greeter"), llm(original, 2, 1, attributes=messages)])
    server.settle()

    def rerun(*python_flags):
        command = [
            sys.executable,
            "-m",
            "spanlane",
            "rerun",
            original,
            "--",
            sys.executable,
            *python_flags,
            "-c",
            AGENT,
        ]
        url = f"http://127.0.0.1:{store.server_port}"
        subprocess.run(command, env=clean_environment(SPANLANE_URL=server.url, TRACE_STORE=url), check=True)

    with HTTPServer(("127.0.0.1", 0), TraceStore) as store:
        threading.Thread(target=store.serve_forever, daemon=True).start()
        rerun()
        assert posted == []
        server.settle()
        [run] = server.get("/api/runs", filter=f"rerun_of:{original}")["runs"]
        assert (run["llm_calls"], run["cost_usd"], run["output_summary"]) == (1, 0, "Hello")
        rerun("-E")  # This Python ignores the hook, which shows that the store would have been reached.
        assert posted
        store.shutdown()
