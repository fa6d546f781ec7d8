"""The SDK against a real server."""

import asyncio
import inspect
import itertools
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
import spanlane_sdk as sdk
from frameworks import tunnel
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from serving import Server, clean_environment, eventually
from spanlane.common.key_format import new_key
from spanlane_sdk import _batch_queue, _setup, _standard_spans
from test_live_frameworks import FRAMEWORKS, offline  # noqa: F401

TESTS = Path(__file__).parents[1]


@pytest.fixture(scope="module", autouse=True)
def connected(server):
    """On a provider of its own, and undone afterwards, because the suite shares this process."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "*")
        for name in ("processor", "tracer", "_settings"):
            patch.setattr(_setup, name, None)
        sdk.init("sdk", server.url, "", tracer_provider=TracerProvider())
        yield
        sdk.flush(30)


@pytest.fixture(autouse=True)
def nothing_swallowed(caplog):
    yield
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelname == "ERROR"] == []
    assert not trace.get_current_span().get_span_context().is_valid


def stored(server, run_id):
    assert sdk.flush(30)
    return server.events(run_id)


def detail(server, scope):
    assert sdk.flush(30)
    return server.get(f"/api/runs/{scope.run_id}/spans/{scope.span.get_span_context().span_id:016x}")


def kinds(events):
    return [event.get("debug_type", event["type"]) for event in events]


def python(code, url, **env):
    environment = clean_environment(SPANLANE_URL=url, no_proxy="*", **env)
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_a_run_has_what_its_scopes_recorded(server):
    @sdk.llm("gpt-4o-mini", provider="openai")
    def ask(messages, temperature=0):
        sdk.current().usage(40, 5, 30)
        return "Shipped"

    class Shop:
        @sdk.tool
        def look_up(self, order, *more, limit):
            calls.append(sdk.current())
            return {"order": order}

    calls = []
    with sdk.run("chat", session_id="s", user_id=7, input="Where?") as run, sdk.agent("orders"), sdk.step("plan"):
        assert ask([{"role": "user", "content": "Where?"}]) == "Shipped"
        assert Shop().look_up("A", "B", limit=2) == {"order": "A"}
    call = detail(server, calls[0])
    assert (call["kind"], call["agent"], call["output"]) == ("tool", "orders", '{"order":"A"}')
    assert json.loads(call["input"]) == {"order": "A", "more": ["B"], "limit": 2}
    expected = {"app": "sdk", "name": "chat", "session_id": "s", "user_id": "7", "status": "ok", "span_count": 5}
    expected |= {"llm_calls": 1, "input_tokens": 40, "output_tokens": 5, "cached_input_tokens": 30, "findings": []}
    assert expected.items() <= server.get(f"/api/runs/{run.run_id}").items()


def test_starts_and_stated_events_arrive_early_and_count_once(server):
    with sdk.run("chat") as run, sdk.agent("triage", input="Hello"):
        sdk.classification("greeting", codes=["a", "b"])
        path = f"/api/runs/{run.run_id}/events"
        eventually(lambda: len(server.http.get(path).json().get("events", ())) == 2)
        early = server.events(run.run_id)
        assert server.get(f"/api/runs/{run.run_id}")["status"] == "running"
    assert kinds(early) == ["agent_start", "classification"]
    *same, end = stored(server, run.run_id)
    assert (same, end["debug_type"]) == (early, "agent_end")


async def orchestrate():
    cache, together = sdk.SharedCache(), asyncio.Barrier(2)

    @sdk.tool
    def broken(code):
        raise KeyError(code)

    @sdk.agent
    def checker(text):
        with pytest.raises(KeyError):
            broken("价格")
        return cache["prices"], cache["prices"]

    @sdk.agent
    def failing():
        broken(1.5)

    async def work(name):
        sdk.routing(name, is_parallel=True)
        async with sdk.agent(name, input={"topic": name}):
            await together.wait()
            await asyncio.sleep(0.02)
            cache[name] = [1, 2]
            assert cache[name] == [1, 2]

    async with sdk.run("chat"), sdk.agent("lead", input="x" * 500):
        yield {"type": "thinking"}
        sdk.classification("research", rationale="why", codes=["a"], scores={"a": 0.5})
        await asyncio.gather(work("prices"), work("news"))
        with sdk.tool("consult", args='{"q": 1}') as call, ThreadPoolExecutor() as pool:
            call.output(pool.submit(sdk.carry(checker), "Check").result()[0])
        with pytest.raises(KeyError):
            failing()
        sdk.routing("writer")
        with sdk.agent("writer"):
            sdk.handoff("editor", {"draft": 1})
            with sdk.agent("editor"), sdk.agent("editor"):
                yield {"type": "content", "text": "Hi"}
        yield {"type": "done", "metadata": {"own": 1}}


async def collect(stream):
    return [event async for event in stream]


def test_the_stream_agrees_with_the_server(server):
    events = asyncio.run(collect(sdk.with_debug_events(orchestrate())))
    own = [event for event in events if event["type"] != "debug"]
    assert own[:2] == [{"type": "thinking"}, {"type": "content", "text": "Hi"}]
    assert own[2:] == events[-1:]
    metadata = events[-1]["metadata"]
    saved = {event["id"]: event for event in json.loads(json.dumps(metadata["debug_events"]))}
    assert metadata["own"] == 1
    assert sorted(saved) == sorted(event["id"] for event in events if event["type"] == "debug")
    assert saved == {event["id"]: event for event in stored(server, metadata["run_id"]) if not event["inferred"]}
    assert len(set(kinds(saved.values()))) == 8
    assert [kinds(saved.values()).count(kind) for kind in ("data_sharing", "error")] == [1, 2]


@pytest.mark.parametrize("is_async", [False, True])
def test_events_pass_while_the_stream_is_idle(is_async):
    seen, events = threading.Event(), []

    def work(headers):
        with sdk.continue_from(headers), sdk.agent("worker"):
            assert seen.wait(30)

    def reply():
        with sdk.run("chat"), ThreadPoolExecutor() as pool:
            pool.submit(work, sdk.headers()).result()
            yield {"type": "done"}

    async def reply_async():
        with sdk.run("chat"), ThreadPoolExecutor() as pool:
            await asyncio.wrap_future(pool.submit(work, sdk.headers()))
            yield {"type": "done"}

    async def read():
        async for event in sdk.with_debug_events(reply_async()):
            events.append(event)
            seen.set()

    if is_async:
        asyncio.run(read())
    else:
        for event in sdk.with_debug_events(reply()):
            events.append(event)
            seen.set()
    assert kinds(events) == ["agent_start", "agent_end", "done"]


def test_ready_sse_text_is_never_split():
    def reply():
        yield 'event: content\ndata: {"type": "content",'
        with sdk.agent("a\n\ndata: x"):
            yield ' "text": "done"}\n\n'
            yield ': hi\n\nid: 7\r\ndata: {"type": "done"}\r\n\r\n'
            yield "data: [DONE]\n\n"

    first, start, end, comment, done, last, _ = "".join(sdk.with_debug_events(reply(), sse=True)).split("\n\n")
    assert (first, comment, last) == (
        'event: content\ndata: {"type": "content", "text": "done"}',
        ": hi",
        "data: [DONE]",
    )
    debug = [json.loads(frame.removeprefix("data: ")) for frame in (start, end)]
    assert json.loads(done.removeprefix("id: 7\ndata: "))["metadata"]["debug_events"] == debug


def test_a_streams_exception_comes_after_its_events():
    def reply():
        with sdk.agent("a"):
            yield {"type": "content"}
            raise error

    error, events = ValueError("no"), []
    with pytest.raises(ValueError) as raised:
        events.extend(sdk.with_debug_events(reply()))
    assert raised.value is error
    assert kinds(events) == ["agent_start", "content", "error", "agent_end"]


def test_done_does_not_wait_for_ever():
    delivered = threading.Event()

    def reply():
        with sdk.agent("a"):
            yield {"type": "done"}
            assert delivered.wait(30)

    stream = sdk.with_debug_events(reply(), done_wait=0.01)
    assert kinds([next(stream), next(stream)]) == ["agent_start", "done"]
    delivered.set()
    assert kinds(stream) == ["agent_end"]


def test_a_reader_that_leaves_stops_the_stream():
    steps = []

    def reply():
        try:
            yield {"type": "content"}
            steps.append("ran ahead")
        finally:
            steps.append("closed")

    async def idle():
        try:
            with sdk.agent("a"):
                await asyncio.Event().wait()
            yield
        finally:
            steps.append("cancelled")

    async def leave():
        stream = sdk.with_debug_events(idle())
        await anext(stream)
        await stream.aclose()
        steps.append("left")

    stream = sdk.with_debug_events(reply())
    next(stream)
    stream.close()
    asyncio.run(leave())
    assert steps == ["closed", "cancelled", "left"]


def test_a_generator_keeps_its_protocol_and_its_context(server):
    @sdk.agent
    def talk():
        scopes.append(sdk.current())
        with sdk.step("inner") as inner:
            try:
                yield (yield "a")
            except KeyError:
                yield "caught"
            assert sdk.current() is inner
        return 3

    scopes, talking = [], talk()
    assert inspect.isgeneratorfunction(talk)
    assert next(talking) == "a"
    assert sdk.current().run_id is None
    with ThreadPoolExecutor() as pool:
        assert pool.submit(talking.send, "b").result() == "b"
    assert talking.throw(KeyError()) == "caught"
    with pytest.raises(StopIteration, match="3"):
        next(talking)
    closed = talk()
    next(closed)
    closed.close()
    assert [(step["status"], step["output"]) for step in (detail(server, s) for s in scopes)] == [
        ("ok", "3"),
        ("ok", "a"),
    ]


def test_an_async_generator_keeps_its_protocol_and_its_context(server):
    @sdk.llm("m")
    async def talk():
        scopes.append(sdk.current())
        try:
            yield (yield "a")
        except KeyError:
            yield "c"
        finally:
            await asyncio.sleep(0)
            cleaned.append(sdk.current())

    async def main():
        talking = talk()
        assert await anext(talking) == "a"
        assert sdk.current().run_id is None
        assert await asyncio.ensure_future(talking.asend("b")) == "b"
        assert await talking.athrow(KeyError()) == "c"
        await talking.aclose()
        abandoned = talk()
        await anext(abandoned)
        return abandoned

    scopes, cleaned = [], []
    asyncio.run(main())
    assert cleaned == scopes
    assert [detail(server, scope)["output"] for scope in scopes] == ["abc", "a"]


class Hostile:
    def __repr__(self):
        raise RuntimeError


def test_no_value_disturbs_the_app_or_loses_the_span(server):
    loop, unread = [], iter([1])
    loop += [loop] * 50
    values = [Hostile(), {Hostile(): b"\xff"}, loop, unread, "\ud800", 10**5000, float("nan"), "x" * 10**7, [0] * 10**6]
    with sdk.run("values") as run:
        for value in values:
            with sdk.tool("t", args=value) as call:
                assert sdk.agent(lambda given: given)(value) is value
                sdk.classification("i", own=value)
                call.output([value])
            step = detail(server, call)
            assert 0 < len(step["input"]) <= 200_000
            assert json.loads(step["output"])
    assert next(unread) == 1
    assert kinds(stored(server, run.run_id)).count("classification") == len(values)


def test_another_process_joins_the_run_and_flushes_at_exit(server):
    code = """import os, spanlane_sdk as sdk
sdk.init("sdk"); sdk.init("sdk")
with sdk.continue_from({"Traceparent": os.environ["PARENT"]}), sdk.agent("remote"):
    if os.fork() == 0:
        with sdk.agent("forked"): pass
        os._exit(not sdk.flush(30))
    assert os.wait()[1] == 0
"""
    with sdk.agent("local") as local:
        python(code, server.url, PARENT=sdk.headers()["traceparent"])
    starts = [event for event in stored(server, local.run_id) if event["debug_type"] == "agent_start"]
    assert {e["agent"]: e["data"]["parent_agent"] for e in starts} == {
        "local": None,
        "remote": "local",
        "forked": "remote",
    }


@pytest.mark.parametrize("headers", [None, {}, {"traceparent": "nonsense"}])
def test_bad_headers_change_nothing(headers):
    with sdk.run("a") as outer, sdk.continue_from(headers), sdk.step("b") as inner:
        assert inner.run_id == outer.run_id


def test_a_server_that_never_answers_holds_up_nothing():
    code = """import spanlane_sdk as sdk
sdk.init()
for n in range(11_000):
    assert sdk.tool(abs)(-n) == n
print(sdk.flush(0.01))
"""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert python(code, url, OTEL_EXPORTER_OTLP_TIMEOUT="3600") == ["False"]


def test_the_queue_is_bounded_in_size():
    sent, stuck = [], threading.Event()
    batches = _batch_queue.BatchQueue(lambda batch: stuck.wait(30) and not sent.extend(batch), 0)
    for n in range(10):
        batches.put(n, _batch_queue.MAX_CHARACTERS // 2)
    stuck.set()
    assert not batches.flush(30)
    assert sent[:2] == [0, 1] and len(sent) <= 3


@pytest.mark.parametrize(
    "key", ["two words", "line\nbreak", "clé", new_key("ingest")[:-1], "x" + new_key("admin")], ids=itertools.count()
)
def test_a_malformed_key_fails_at_set_up(key):
    with pytest.raises(ValueError, match="API key") as raised:
        sdk.init(api_key=key)
    assert key not in str(raised.value)


@pytest.mark.parametrize("url", ["localhost:4318", "http://", "ftp://host"])
def test_a_malformed_url_fails_at_set_up(url):
    with pytest.raises(ValueError, match="URL"):
        sdk.init(url=url)


def test_keys_are_sent(tmp_path):
    code = "import spanlane_sdk as sdk\nsdk.init()\nwith sdk.run('r'): pass\nprint(sdk.flush(30))"
    with Server(tmp_path, key="an-admin-key-of-any-shape-at-all") as locked:
        issued = locked.http.post("/api/keys", json={"role": "ingest", "apps": ["shop"]}).json()["key"]
        keys = f" {issued}\n", locked.key, new_key("ingest")
        assert [python(code, locked.url, SPANLANE_API_KEY=key) for key in keys] == [["True"], ["True"], ["False"]]


def test_another_backends_credentials_are_not_sent():
    class Recorder(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(str(self.headers))
            self.rfile.read(int(self.headers["Content-Length"]))
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")

    seen, code = [], "import spanlane_sdk as sdk\nsdk.init()\nwith sdk.run('r'): sdk.flush(30)\nsdk.flush(30)"
    with HTTPServer(("127.0.0.1", 0), Recorder) as mock:
        threading.Thread(target=mock.serve_forever, daemon=True).start()
        python(code, f"http://127.0.0.1:{mock.server_port}", OTEL_EXPORTER_OTLP_HEADERS="X-Team=theirs")
        mock.shutdown()
    assert len(seen) == 2 and "theirs" not in "".join(seen)


def test_beside_a_frameworks_own_instrumentation(server, offline):  # noqa: F811
    telemetry_off = dict(line.split("=") for line in (FRAMEWORKS / "quiet.env").read_text().split())
    with (
        tempfile.TemporaryDirectory() as folder,
        tunnel.exit_to(server.port, f"{folder}/otlp"),
        subprocess.Popen(
            [*offline, sys.executable, TESTS / "support/sdk_beside_framework.py", f"{folder}/otlp"],
            env={"PATH": os.environ["PATH"], "PYTHONPATH": str(TESTS), **telemetry_off},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as program,
    ):
        path = f"/api/runs/{program.stdout.readline().strip()}"
        during = server.get(path)
        theirs = json.loads(program.communicate("\n", 120)[0])
    assert (during["status"], during["agents"]) == ("running", ["lead", "researcher"])
    run = server.get(path)
    assert (run["app"], run["status"], run["llm_calls"], run["tool_calls"]) == ("ours", "ok", 2, 1)
    assert theirs == ["theirs"] * run["span_count"]
    assert [e["agent"] for e in server.events(run["id"]) if e["debug_type"] == "classification"] == ["researcher"]


def test_a_framework_fills_the_stream_with_no_server_and_no_init(offline):  # noqa: F811
    code = """
import asyncio, json, spanlane_sdk as sdk
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

trace.set_tracer_provider(TracerProvider())
Agent.instrument_all()
researcher = Agent(TestModel(), name="researcher")

@researcher.tool_plain
@sdk.tool
def search(query: str) -> str:
    sdk.classification("lookup")
    return "found"

async def reply():
    with sdk.agent("lead"):
        await researcher.run("Find it")
    yield {"type": "done"}

async def read():
    return [event async for event in sdk.with_debug_events(reply())]

async def main():
    print(json.dumps(await asyncio.gather(read(), read(), researcher.run("Unseen")), default=str))

asyncio.run(main())
"""
    quiet = dict(line.split("=") for line in (FRAMEWORKS / "quiet.env").read_text().split())
    env = {"PATH": os.environ["PATH"], **quiet}
    ran = subprocess.run([*offline, sys.executable, "-c", code], env=env, capture_output=True, check=True, timeout=120)
    assert b"spanlane could not" not in ran.stderr
    for *events, done in json.loads(ran.stdout)[:2]:
        assert [(event["debug_type"], event["agent"]) for event in events] == [
            ("agent_start", "lead"),
            ("agent_start", "researcher"),
            ("classification", "researcher"),
            ("tool_result", "researcher"),
            ("agent_end", "researcher"),
            ("agent_end", "lead"),
        ]
        assert done["metadata"]["debug_events"] == events
        assert events[1]["data"]["parent_agent"] == "lead"
        assert (events[3]["data"]["args"], events[3]["data"]["result_summary"]) == ({"query": "a"}, "found")


def test_a_transfer_tool_that_runs_its_target_is_a_handoff():
    def framework(operation, key, name, **more):
        tracer = trace.get_tracer("framework", tracer_provider=provider)
        return tracer.start_as_current_span(name, attributes={"gen_ai.operation.name": operation, key: name, **more})

    def reply():
        with (
            framework("invoke_agent", "gen_ai.agent.name", "Desk"),
            framework("execute_tool", "gen_ai.tool.name", "transfer_to_late_fees"),
            framework("invoke_agent", "gen_ai.agent.name", "Late Fees"),
        ):
            yield {"type": "done"}

    _standard_spans.observe(provider := TracerProvider())
    events = list(sdk.with_debug_events(reply()))
    assert kinds(events) == ["agent_start", "handoff", "agent_end", "agent_start", "agent_end", "done"]
    assert events[3]["data"] == {"input_summary": None, "parent_agent": None, "parallel_with": []}


@pytest.mark.parametrize("example", range(2))
def test_the_documented_examples_run(example, server):
    code = re.findall(
        r"^```python\n(.*?)^```", (TESTS.parent / "docs/reference/sdk.md").read_text("utf-8"), re.M | re.S
    )[example]
    run = server.get(f"/api/runs/{python(code, server.url)[-1]}")
    assert (run["app"], run["status"], run["agents"][-1]) == ("shop", "ok", "orders")
