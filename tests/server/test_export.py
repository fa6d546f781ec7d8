"""Exports: the raw one is the same run, and the redacted one has its shape and none of its words."""

import io
import json
import re
import socket
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest
from playwright.sync_api import expect
from serving import Server
from sketch import PRICES, view
from spanlane.cli.importing import otlp_files
from spanlane.features.export.document import document
from spanlane.features.export.redact import Redaction
from spanlane.features.export.turns import HEAVY_RECORDS, MAX_WAITING
from spanlane.ingest.prepare import prepare
from spanlane.normalize import normalize
from spanlane.runs import assemble
from spans import JSON, agent, as_json, event, llm, log, new_id, pairs, request, send, span, span_id, tool
from truth import RECORDINGS, requests_of

CASES = sorted(path.parent for path in RECORDINGS.glob("*/truth.json"))
MARK = "zq7secret"
HANDLER = "spanlane.handler."


def records_in(body):
    """As `spanlane import` would send them."""
    records = []
    for each in otlp_files.read(io.BytesIO(body)):
        whole = b'{"%b":[%b]}' % (otlp_files.JSON_KEYS[each.signal].encode(), each.body)
        records += prepare(whole, each.signal, True, "")[0].records
    return records


def shape(shown):
    run, agents = shown["run"], shown["agents"]
    totals = "status models llm_calls tool_calls input_tokens output_tokens cached_input_tokens cost_usd"

    def told(kind, *fields):
        events = (each for each in shown["events"] if each["debug_type"] == kind)
        return sorted(((each["agent"], *map(each["data"].get, fields)) for each in events), key=str)

    return {name: run[name] for name in totals.split()} | {
        "agents": sorted(
            ((a["agent"], a["parent_agent"], a["depth"], a["called_by"], a["status"] == "error") for a in agents),
            key=str,
        ),
        "handoffs": told("handoff", "from_agent", "to_agent"),
        "tools": told("tool_result", "tool", "success", "called_agent"),
    }


def unordered(value):
    return sorted(map(json.dumps, value)) if type(value) is list else value


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_recordings(case):
    traces = defaultdict(list)
    for signal, body in requests_of(case):
        for record in prepare(body, signal, True, "")[0].records:
            traces[record.trace_id].append(record)
    for run_id, records in traces.items():
        spans = list(map(normalize, records))
        run, original = assemble(run_id, "", spans, PRICES), view(spans, run_id)
        if not run.steps:
            continue
        raw = b"".join(document([r for r in records if not r.is_log], [r for r in records if r.is_log]))
        assert view(map(normalize, records_in(raw)), run_id) == original

        redaction = Redaction(run, spans, records)
        redacted = b"".join(document(redaction.spans(records), redaction.logs()))
        again = view(map(normalize, records_in(redacted)), run_id)
        wanted = shape(original)
        renamed = {name: redaction._tool_name(name) for name in run.run.tools}
        tools = [[agent_name, renamed[name], *rest] for agent_name, name, *rest in wanted["tools"]]
        renamed = dict(zip(original["run"]["agents"], again["run"]["agents"], strict=True))
        assert all(new == old or re.fullmatch(r"agent-\d+", new) for old, new in renamed.items())
        wanted["tools"] = [[renamed.get(by), name, ok, renamed.get(called)] for by, name, ok, called in tools]
        wanted["agents"] = [[renamed[name], renamed.get(above), *rest] for name, above, *rest in wanted["agents"]]
        wanted["handoffs"] = [[renamed.get(name, name) for name in each] for each in wanted["handoffs"]]
        for name, got in shape(again).items():
            assert unordered(got) == unordered(wanted[name]), (name, run_id)
        said = {text for s in spans for text in (s.facts.input, s.facts.output) if text and len(text) > 30}
        assert [text for text in said if json.dumps(text)[1:-1].encode() in redacted] == []
        ids = {text for s in spans for text in (s.facts.session, s.facts.user) if text} - {run_id}
        assert [text for text in ids if json.dumps(text).encode() in redacted] == []


def redacted_names(items):
    records = records_in(as_json(request(items)))
    spans = list(map(normalize, records))
    redaction = Redaction(assemble(records[0].trace_id, "", spans, PRICES), spans, records)
    return b"".join(document(redaction.spans(records), redaction.logs())).decode()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_no_word_added_to_the_span_names_of_a_recording_is_exported(case):
    traces = defaultdict(list)
    for signal, body in requests_of(case):
        for record in prepare(body, signal, True, "")[0].records:
            if not record.is_log:
                record.name += f" {MARK}" if " " in record.name else f"_{MARK}"
            traces[record.trace_id].append(record)
    for run_id, records in traces.items():
        spans = list(map(normalize, records))
        redaction = Redaction(assemble(run_id, "", spans, PRICES), spans, records)
        assert MARK.encode() not in b"".join(document(redaction.spans(records), redaction.logs()))


@pytest.mark.parametrize("name", ["refund for Ada Lovelace", "Lovelace", "refund_ada_lovelace"])
@pytest.mark.parametrize("key", ["langfuse.observation.type", "mlflow.spanType", "openinference.span.kind"])
@pytest.mark.parametrize("kind", ["agent", "tool"])
def test_a_name_that_only_a_span_has_is_withheld(name, key, kind):
    assert "ovelace" not in redacted_names([span(new_id(), 1, None, name, {key: kind})])


def test_declared_names_stay_unless_they_hold_text_or_an_id():
    run = new_id()
    items = [agent(run, 1, None, "Billing Agent", attributes={"user.id": "u-lovelace"}), tool(run, 2, 1, "get_order")]
    items += [agent(run, 3, 1, "refund for Lovelace"), agent(run, 4, 1, "helper-u-lovelace")]
    items += [tool(run, 5, 1, "find Lovelace"), llm(run, 6, 1, "/home/lovelace/model.gguf"), llm(run, 7, 1)]
    text = redacted_names(items)
    assert "ovelace" not in text and all(name in text for name in ("Billing Agent", "get_order", "gpt-4o"))


def test_a_tool_that_a_model_made_up_is_withheld_and_an_offered_one_that_failed_is_not():
    run, names = new_id(), ("email_ada_lovelace", "transfer_to_lovelace", "get_order")
    calls = [{"type": "tool_call", "id": name, "name": name} for name in names]
    asked = {
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": calls}]),
        "gen_ai.tool.definitions": json.dumps([{"type": "function", "name": "get_order"}]),
    }
    failed = [tool(run, 3 + n, 1, name, start=2, status={"code": 2}) for n, name in enumerate(names)]
    text = redacted_names([agent(run, 1, None, "clerk", end=9), llm(run, 2, 1, attributes=asked), *failed])
    assert "lovelace" not in text and "get_order" in text


def snapshot(prompt):
    cut = {"$cut": MARK, "length": 30_000, "hash": MARK}
    tools = [{"name": MARK, "parameters": {"properties": {MARK: {"type": MARK, "default": 4111111111}}}}]
    contexts = [{"role": "user", "content": MARK}, {"role": MARK}]
    return json.dumps({"kind": "request", "prompt": prompt, "system_prompt": cut, "contexts": contexts, "tools": tools})


@pytest.fixture(scope="module")
def marked(server):
    """A run with the marker everywhere but in the names of its app, agent, tool, model and handler."""
    run = new_id()
    messages = json.dumps([{"role": "user", "parts": [{"content": MARK, "type": "text"}, {"uri": f"https://{MARK}"}]}])
    keys = "user.id session.id metadata url.full input.value output.value logfire.msg gen_ai.tool.description "
    keys += "gen_ai.system_instructions gen_ai.tool.call.id gen_ai.response.id gen_ai.tool.call.result error.type"
    planted = dict.fromkeys([*keys.split(), MARK, f"gen_ai.usage.{MARK}", HANDLER + MARK], MARK) | {
        "gen_ai.input.messages": messages,
        "gen_ai.output.messages": messages,
        "gen_ai.tool.call.arguments": json.dumps({MARK: MARK}),
        "logfire.msg_template": "{x}",
    }
    failure = dict.fromkeys(["exception.type", "exception.message", "exception.stacktrace"], MARK)
    stated = dict.fromkeys(["event.id", "to_agent", "intent", "is_parallel", MARK], MARK)
    events = [event(MARK, planted), event("exception", failure)]
    events += [event(f"agent.{kind}", stated) for kind in ("handoff", "routing", "classification", "data_sharing")]
    link = {"traceId": new_id(), "spanId": span_id(1), "traceState": MARK, "attributes": pairs(planted)}
    rest = {"events": events, "links": [link], "traceState": f"a={MARK}", "status": {"code": 2, "message": MARK}}
    handler = {"id": "memory.recall", "hook": "on_llm_request", "before": snapshot(MARK), "after": snapshot(MARK * 2)}
    spans = [
        agent(run, 1, None, "planner", attributes=planted, end=9, **rest) | {"name": MARK},
        llm(run, 2, 1, attributes=planted, start=1, **rest) | {"name": MARK},
        tool(run, 3, 1, "search", attributes=planted, start=2, **rest) | {"name": MARK},
        span(run, 4, 1, "{x} " + MARK, planted, start=3, **rest),
        span(run, 5, 1, MARK, {HANDLER + key: text for key, text in handler.items()}, start=4),
        span(run, 6, 3, MARK, {"gen_ai.operation.name": "invoke_agent"}, start=2),
        llm(run, 7, 6, start=2),
        span(run, 8, 1, f"search {MARK}", {"gen_ai.operation.name": "execute_tool"}, start=5),
    ]
    origin = {"resource": {MARK: MARK}, "scope": {"name": MARK, "version": MARK, "attributes": pairs({MARK: MARK})}}
    send(server, spans, **origin)
    start = {"spanlane.span.name": MARK, "spanlane.span.parent_id": span_id(1)} | planted
    logs = [
        log(run, 2, MARK, MARK, planted) | {"severityText": MARK},
        log(run, 9, "spanlane.span.start", MARK, start, time=6),
        log(run, 10, "spanlane.span.start", MARK, start | {"spanlane.span.parent_id": MARK}, time=6),
        log(run, 99, "agent.routing", MARK, stated),
    ]
    send(server, logs, "logs", **origin)
    return run


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("elsewhere"), key="admin-" + new_id()) as running:
        yield running


def command(server, *arguments):
    line = [sys.executable, "-m", "spanlane", *map(str, arguments)]
    return subprocess.run(line, env=server.env, capture_output=True, text=True, timeout=120)


def snapshots_in(body):
    [found] = [r.attributes for r in records_in(body) if HANDLER + "id" in r.attributes]
    return [json.loads(found[HANDLER + side]) for side in ("before", "after")]


def test_the_marker_is_nowhere(server, marked):
    body = server.http.get(f"/api/runs/{marked}/export").raise_for_status().content
    assert MARK.encode() not in body and b"4111111111" not in body
    again = view(map(normalize, records_in(body)))["run"]
    # The nameless agent takes the name of the tool that runs it.
    assert (again["status"], again["agents"], again["span_count"]) == ("error", ["planner", "search"], 10)
    before, after = snapshots_in(body)
    assert [field for field in before if before[field] != after[field]] == ["prompt"]
    assert before["contexts"][0]["role"] == "user"


def test_raw_is_the_same_run_elsewhere(server, elsewhere, marked, tmp_path):
    file, path = tmp_path / "run.json", f"/api/runs/{marked}"
    assert command(server, "export", marked, "--raw", "-o", file).returncode == 0
    assert file.stat().st_mode & 0o077 == 0
    done = command(elsewhere, "import", file)
    assert done.returncode == 0 and "8 spans and 4 log records" in done.stdout, done.stderr
    for part in ("", "/events", f"/spans/{span_id(2)}"):
        assert elsewhere.get(path + part) == server.get(path + part)
    again = elsewhere.http.get(f"{path}/export?raw=true").content
    assert snapshots_in(again) == [json.loads(snapshot(MARK)), json.loads(snapshot(MARK * 2))]
    missing = command(server, "export", new_id(), "-o", tmp_path / "none")
    assert "No such run" in missing.stderr and not (tmp_path / "none").exists()


def test_a_redacted_copy_alters_nothing_and_keeps_its_shape_elsewhere(server, elsewhere, tmp_path):
    run, file = new_id(), tmp_path / "run.json"
    send(server, [agent(run, 1, None, "clerk", end=9), tool(run, 2, 1, "look"), llm(run, 3, 1, start=2)])
    send(server, [log(run, 4, "spanlane.span.start", attributes={"spanlane.span.parent_id": span_id(1)})], "logs")
    path = f"/api/runs/{run}"
    before = server.http.get(f"{path}/export?raw=true").content
    file.write_bytes(server.http.get(f"{path}/export").content)
    done = command(server, "import", file)
    assert done.returncode == 1 and "redacted copy" in " ".join((done.stdout + done.stderr).split())
    assert server.http.get(f"{path}/export?raw=true").content == before
    assert command(elsewhere, "import", file).returncode == 0
    # Another version may word the same steps differently.
    file.write_bytes(file.read_bytes().replace(b"look", b"tool-1"))
    command(elsewhere, "import", file)
    for field in ("span_count", "agents", "tools", "llm_calls", "cost_usd"):
        assert elsewhere.get(path)[field] == server.get(path)[field]


def test_an_original_takes_the_place_of_its_redacted_copy():
    run = new_id()
    items = [agent(run, 1, None, "clerk", end=9), tool(run, 2, 1, "look"), llm(run, 3, 1, start=2)]
    original, copy = records_in(as_json(request(items))), records_in(redacted_names(items).encode())
    assert view(map(normalize, copy + original)) == view(map(normalize, original))


def test_a_document_may_be_larger_than_a_request(monkeypatch):
    run = new_id()
    spans = records_in(as_json(request(span(run, n, attributes={"a": "x" * 300_000}) for n in range(1, 21))))
    logs = records_in(as_json(request([log(run, 1, body="x")], "logs")))
    body = b"".join(document(spans, logs))
    monkeypatch.setattr(otlp_files, "MAX_BYTES", 2 << 20)
    read = list(otlp_files.read(io.BytesIO(body)))
    assert [sum(each.items for each in read if each.signal == signal) for signal in ("traces", "logs")] == [20, 1]
    for cut in (body[:-3], body[:1_500_000]):
        assert isinstance(list(otlp_files.read(io.BytesIO(cut)))[-1], otlp_files.Problem)


def test_a_big_run_is_exported_whole_from_many_pages(either):
    run, words = new_id(), {"gen_ai.tool.call.result": "x" * 1000}
    # Half of them start at one instant, and each model call is in two layers, of which the outer knows the provider.
    items = [tool(run, n, 1, "look", start=n % 2 and n, attributes=words) for n in range(10, 10_010)]
    items += [llm(run, 2, 1, attributes={"gen_ai.provider.name": "openai"}, end=3), llm(run, 3, 2, start=1)]
    items.append(agent(run, 1, None, "surveyor", end=20_000))
    send(either, items)
    send(either, items[:100])
    either.settle()
    for raw in (True, False):
        found = records_in(either.http.get(f"/api/runs/{run}/export", params={"raw": raw}).content)
        assert sorted(record.span_id for record in found) == sorted(item["spanId"] for item in items)
    [call] = [record.attributes for record in found if record.span_id == span_id(3)]
    assert (call["gen_ai.provider.name"], call["gen_ai.usage.input_tokens"]) == ("openai", "100")


def test_heavy_exports_take_turns_and_hold_up_no_light_one(server, marked):
    run, words = new_id(), {"gen_ai.tool.call.result": "x" * 2000}
    send(server, [tool(run, n, 1, "look", start=n, attributes=words) for n in range(2, HEAVY_RECORDS + 2)])
    path = f"/api/runs/{run}/export"
    with ThreadPoolExecutor(MAX_WAITING + 1) as pool, socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", server.port))
        stalled.sendall(f"GET {path}?raw=true HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        assert stalled.recv(12) == b"HTTP/1.1 200"
        replies = as_completed([pool.submit(server.http.get, path) for _ in range(MAX_WAITING + 1)])
        refused = next(replies).result()
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "10")
        assert server.http.get(f"/api/runs/{marked}/export").status_code == 200
        stalled.close()
        bodies = [reply.result().raise_for_status().content for reply in replies]
    assert len(set(bodies)) == 1 and len(records_in(bodies[0])) == HEAVY_RECORDS


def bearer(server, role, app):
    made = server.http.post("/api/keys", json={"role": role, "apps": [app]}).raise_for_status().json()
    return {"Authorization": f"Bearer {made['key']}"}


def test_a_shared_trace_gives_only_the_callers_part(elsewhere):
    run = new_id()
    for app, item in (("shop", agent(run, 1, None, "clerk")), ("bank", agent(run, 2, 1, "teller"))):
        headers = JSON | bearer(elsewhere, "ingest", app)
        elsewhere.http.post("/v1/traces", content=as_json(request([item])), headers=headers).raise_for_status()
    path, viewer = f"/api/runs/{run}/export", bearer(elsewhere, "viewer", "shop")
    for query, headers in (("", viewer), ("?raw=true", bearer(elsewhere, "admin", "shop"))):
        text = elsewhere.http.get(path + query, headers=headers).text
        assert "clerk" in text and "teller" not in text
    assert "teller" in elsewhere.http.get(path).text
    assert elsewhere.http.get(path + "?raw=true", headers=viewer).status_code == 403


def test_the_page_asks_twice_for_raw(page, server, marked):
    page.goto(f"{server.url}/#/runs/{marked}")
    for raw in (False, True):
        page.get_by_role("button", name="Export", exact=True).click()
        expect(page.get_by_role("link", name="Download redacted")).to_be_visible()
        expect(page.get_by_role("link", name="Download raw")).to_have_count(0)
        if raw:
            page.get_by_role("button", name="Raw…").click()
        with page.expect_download() as started:
            page.get_by_role("link", name="Download raw" if raw else "Download redacted").click()
        assert (MARK in started.value.path().read_text()) == raw


def test_the_page_offers_a_viewer_no_raw(page, elsewhere):
    run = new_id()
    send(elsewhere, [agent(run, 1, None, "clerk")], app="shop")
    page.set_extra_http_headers(bearer(elsewhere, "viewer", "shop"))
    page.goto(f"{elsewhere.url}/#/runs/{run}")
    page.get_by_role("button", name="Export", exact=True).click()
    expect(page.get_by_role("link", name="Download redacted")).to_be_visible()
    expect(page.get_by_role("button", name="Raw…")).to_have_count(0)
