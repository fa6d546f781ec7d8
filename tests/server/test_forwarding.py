"""Records become OTLP again, and reach destinations that fail in every way."""

import base64
import gzip
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from serving import Server, eventually, stand_in
from spanlane.common.settings import Settings, StartupError
from spanlane.features.forward import Forwarding, sender
from spanlane.features.forward.targets import targets
from spanlane.ingest.prepare import into_columns, prepare
from spanlane.otlp.encode import to_json, to_protobuf
from spanlane.pipeline import Pipeline
from spanlane.store.arrival import from_columns
from spanlane.store.cursors import OwnCursor
from spanlane.store.engines.remote import RemoteEngine
from spanlane.store.tombstones import Tombstones
from spans import as_json, as_protobuf, event, log, new_id, pairs, request, send, span

OFFICIAL = {"traces": ExportTraceServiceRequest, "logs": ExportLogsServiceRequest}
LANGFUSE = "/api/public/otel/v1/traces"
DIRECT = {"no_proxy": "*"}

texts = st.text(max_size=8)
counts = st.integers(0, 3)
scalars = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.binary(max_size=4) | texts
values = st.recursive(scalars, lambda v: st.lists(v, max_size=2) | st.dictionaries(texts, v, max_size=2), max_leaves=4)
attributes = st.dictionaries(texts, values | st.just("long " * 50), max_size=3)
holder = {"attributes": attributes.map(pairs), "droppedAttributesCount": counts}
context = {"traceId": st.just("ab" * 16), "spanId": st.just("cd" * 8), "traceState": texts, "flags": counts}
times = st.integers(0, 2**63 - 1).map(str)
fixed = st.fixed_dictionaries
items = {
    "traces": fixed(
        holder
        | context
        | {
            "parentSpanId": st.sampled_from(["", "ef" * 8]),
            "name": texts,
            "kind": counts,
            "startTimeUnixNano": times,
            "endTimeUnixNano": times,
            "status": fixed({"code": st.integers(0, 2), "message": texts}),
            "events": st.lists(fixed(holder | {"name": texts, "timeUnixNano": times}), max_size=2),
            "links": st.lists(fixed(holder | context), max_size=2),
            "droppedEventsCount": counts,
            "droppedLinksCount": counts,
        }
    ),
    "logs": st.builds(
        lambda made, more: made | more,
        st.builds(log, st.sampled_from(["", "ab" * 16]), counts, texts, values),
        fixed(holder | {"severityNumber": counts, "severityText": texts, "observedTimeUnixNano": times}),
    ),
}


def decoded(body, signal, is_json=False):
    return prepare(body, signal, is_json, "")[0].records


def plain(records):
    """Where a value would be cut is no part of what is sent."""
    fields = [msgspec.structs.asdict(r) | {"origin": (r.origin.resource, r.origin.scope), "cuts": ()} for r in records]
    return sorted(map(repr, fields))


@pytest.mark.parametrize("signal", OFFICIAL)
@given(data=st.data())
def test_encoding_then_decoding_gives_the_same_records(signal, data):
    records = []
    for _ in range(2):
        scope = data.draw(fixed(holder | {"name": texts, "version": texts}))
        message = request([data.draw(items[signal])], signal, resource=data.draw(attributes), scope=scope)
        [[resource]] = message.values()
        resource["schemaUrl"] = data.draw(texts)
        records += decoded(as_protobuf(message), signal)
    official = OFFICIAL[signal].FromString(to_protobuf(records, signal))
    official.DiscardUnknownFields()
    assert plain(decoded(official.SerializeToString(), signal)) == plain(records)
    assert plain(decoded(to_json(records, signal), signal, True)) == plain(records)
    assert plain(decoded(as_protobuf(msgspec.json.decode(to_json(records, signal))), signal)) == plain(records)


@given(spans=st.lists(items["traces"], min_size=1, max_size=3), resource=attributes, data=st.data())
def test_columns_give_back_their_records(spans, resource, data):
    body = as_protobuf(request(spans, resource=resource)) + as_protobuf(request([span(new_id())]))
    arrival = prepare(body, "traces", False, "")[0]
    kept = [data.draw(st.booleans()) for _ in arrival.records]
    expected = plain(arrival.only(kept).records)
    into_columns(arrival)
    assert plain(from_columns(arrival.only(kept).columns)) == expected


def test_what_only_lenient_json_lets_in_leaves_as_valid_otlp():
    odd = span(new_id(), attributes={"big": 2**70}, links=[{"traceId": "abc", "spanId": "1"}])
    [record] = decoded(to_protobuf(decoded(as_json(request([odd])), "traces", True), "traces"), "traces")
    assert (record.attributes, record.types, record.links[0].trace_id) == ({"big": str(2**70)}, {}, "")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"forward": ("langfuse",)}, "LANGFUSE_PUBLIC_KEY"),
        ({"forward": ("hunter2:4318",)}, "http://"),
        ({"forward": ("http://me:hunter2@127.0.0.1:1",)}, "password"),
        ({"forward": ("http://127.0.0.1:1",), "forward_headers": ("a=hunter2%0Ab",)}, "name=value"),
        ({"forward": ("http://127.0.0.1:1", "http://127.0.0.1:1/v1/traces")}, "twice"),
        ({"forward": ("http://localhost:1",), "port": 1}, "itself"),
    ],
)
def test_a_bad_setup_is_refused_without_repeating_it(settings, cause):
    with pytest.raises(StartupError, match=cause) as refusal:
        targets(Settings(**settings))
    assert "hunter2" not in str(refusal.value)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = gzip.decompress(self.rfile.read(int(self.headers["Content-Length"])))
        records = decoded(body, self.path.rpartition("/")[2])
        status, answer = self.server.answer(self.path, records)
        self.server.requests.append((self.path, self.headers, status))
        if status == 200:
            self.server.taken += [(self.path, record) for record in records]
        self.send_response(status)
        self.send_header("Location", f"http://localhost:{self.server.server_port}/elsewhere/v1/traces")
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *_):
        pass


class Destination(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.status, self.taken, self.requests = f"http://127.0.0.1:{self.server_port}", 200, [], []
        self.answer = lambda path, records: (self.status, b"")

    def records(self, path="/v1/traces"):
        return [record for where, record in self.taken if where == path]

    def names(self, path="/v1/traces"):
        return sorted(record.name for record in self.records(path))


@pytest.fixture
def destination():
    with Destination() as running:
        threading.Thread(target=running.serve_forever, args=(0.05,), daemon=True).start()
        yield running
        running.shutdown()


def test_each_destination_gets_its_own_signals_and_headers(destination, tmp_path):
    keys = {"LANGFUSE_BASE_URL": destination.url, "LANGFUSE_PUBLIC_KEY": "pk", "LANGFUSE_SECRET_KEY": "hunter2"}
    env = DIRECT | keys | {"SPANLANE_FORWARD_HEADERS": "X-Key=a%20hunter3"}
    flags = "--forward", "langfuse", "--forward", destination.url, "--forward", f"{destination.url}/moved"
    destination.answer = lambda path, _: (307 if path.startswith("/moved") else 200, b"")
    run, secret = new_id(), "sk-ant-api03-" + "aB3" * 20
    spans = [span(run, attributes={"n": 1.5, "said": secret}, events=[event("e", {"list": [1, "a"]})])]
    with Server(tmp_path, *flags, env=env) as server:
        send(server, [span(new_id())], resource={"spanlane.rerun.of": run})  # A rerun goes nowhere.
        send(server, spans)
        send(server, [log(run, 1, "spanlane.span.start"), log(run, 1, "note", {"a": 1})], "logs")
        eventually(lambda: server.metric("spanlane_forwarded_total") == 3)
        eventually(lambda: server.metric("spanlane_forward_failures_total"))
        assert "HTTP 307" in eventually(lambda: "Cannot forward" in server.log() and server.log())
        assert "hunter" not in server.log() + server.http.get("/metrics").text
        # Each store has its own mark for a secret.
        mark = server.get(f"/api/runs/{run}/spans/{spans[0]['spanId']}")["attributes"]["said"]
        assert mark.startswith("[redacted:")
    stored = plain(decoded(as_json(request(spans)).replace(secret.encode(), mark.encode()), "traces", True))
    assert plain(destination.records()) == plain(destination.records(LANGFUSE)) == stored
    assert secret not in str(stored)
    assert destination.names("/v1/logs") == ["note"]
    assert {(path, headers["authorization"], headers["x-key"]) for path, headers, _ in destination.requests} == {
        (LANGFUSE, "Basic " + base64.b64encode(b"pk:hunter2").decode(), None),
        ("/v1/traces", None, "a hunter3"),
        ("/v1/logs", None, "a hunter3"),
        ("/moved/v1/traces", None, None),
        ("/moved/v1/logs", None, None),
    }


def test_batches_that_wait_in_memory_go_as_stored_unless_erased(destination, tmp_path):
    busy, free = threading.Event(), threading.Event()

    def answer(*_):
        busy.set()
        free.wait(25)
        return 200, b""

    destination.answer = answer
    erased, many, talk, secret = new_id(), new_id(), new_id(), "sk-ant-api03-" + "aB3" * 20
    history = f"{secret}, " + "".join(f"turn {n}, " for n in range(3000))
    with Server(tmp_path, "--forward", destination.url, env=DIRECT) as server:
        send(server, [span(new_id(), name="first")])
        assert busy.wait(25)
        send(server, [span(many, n, name="many", attributes={"n": n, "said": secret}) for n in range(1, 121)])
        send(server, [span(erased, name="erased"), span(new_id(), name="beside")])
        send(server, [span(talk, n, name="talk", attributes={"said": f"{history}{n}"}) for n in range(1, 9)])
        server.settle()
        assert server.http.delete(f"/api/runs/{erased}").is_success
        free.set()
        eventually(lambda: server.metric("spanlane_forward_lag_seconds") == 0)
        assert destination.names() == ["beside", "first", *["many"] * 120, *["talk"] * 8]
        for run in (many, talk):
            stored = decoded(server.http.get(f"/api/runs/{run}/export", params={"raw": True}).content, "traces", True)
            assert plain(record for record in destination.records() if record.trace_id == run) == plain(stored)
    assert secret not in str(destination.records())


@pytest.mark.parametrize("signal", OFFICIAL)
def test_no_request_that_begins_after_an_erasure_holds_what_was_erased(destination, tmp_path, monkeypatch, signal):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(sender, "_REQUEST_RECORDS", 1)
    monkeypatch.setattr(sender, "_FRESH_SECONDS", 3600)
    busy, free = threading.Event(), threading.Event()

    def answer(*_):
        busy.set()
        free.wait(25)
        return 200, b""

    def item(n, user):
        if signal == "logs":
            return log("", 0, user, attributes={"user.id": user}, time=n) | {"spanId": ""}
        return span(str(n) * 32, name=user, attributes={"user.id": user})

    destination.answer = answer
    body = as_protobuf(request([item(1, "first"), item(2, "ada"), item(3, "last")], signal))
    with closing(Pipeline(Settings(data=tmp_path, forward=(destination.url,)))) as pipeline:
        pipeline.writer.submit(prepare(body, signal, False, "")[0]).result()
        assert busy.wait(25)
        pipeline.eraser.erase("user", ["ada"], None)
        free.set()
        eventually(lambda: "last" in destination.names(f"/v1/{signal}"))
    assert destination.names(f"/v1/{signal}") == ["first", "last"]


def test_a_backlog_outlives_a_crash_and_holds_only_what_came_while_configured(destination, tmp_path):
    flags, waiting = ("--forward", destination.url), span(new_id(), name="waiting")
    destination.status = 401
    with Server(tmp_path, *flags, env=DIRECT) as server:
        send(server, [waiting])
        eventually(lambda: destination.requests)
        assert server.metric("spanlane_forward_lag_seconds") > 0
        send(server, [waiting, span(new_id(), name="last")])
        server.kill()
    destination.status = 200
    with Server(tmp_path) as server:
        send(server, [span(new_id(), name="unconfigured")])
    for name in ("new", "newer"):
        with Server(tmp_path, *flags, env=DIRECT) as server:
            send(server, [span(new_id(), name=name)])
            eventually(lambda name=name: name in destination.names())
    assert set(destination.names()) == {"waiting", "last", "new", "newer"}
    assert destination.names().count("last") == destination.names().count("new") == 1


def test_refusals_takeover_and_receipts_on_a_shared_store(destination, tmp_path):
    partly = ExportTraceServiceResponse(partial_success={"rejected_spans": 1}).SerializeToString()
    hiccups = [503]

    def answer(_, records):
        names = {record.name for record in records}
        if len(records) > 2 or "huge" in names:
            return 413, b""
        if hiccups and destination.taken:
            return hiccups.pop(), b""
        return 400 if "bad" in names else destination.status, partly if "partly" in names else b""

    destination.answer = answer
    flags = "--forward", destination.url + LANGFUSE.removesuffix("/v1/traces")
    env = DIRECT | {"SPANLANE_FORWARD_HEADERS": "Authorization=Basic " + base64.b64encode(b"pk:sk").decode()}
    runs = {name: new_id() for name in ("good", "bad", "huge", "partly", "orphan", "erased")}
    with stand_in(tmp_path / "store") as store:
        engine = RemoteEngine(store.url, None, None)
        with Server(tmp_path, *store.flags, *flags, env=env) as first:
            send(first, [span(runs["good"], n, name=f"good{n}") for n in range(1, 8)])
            for name in ("bad", "huge", "partly"):
                send(first, [span(runs[name], name=name)])
                eventually(lambda: first.metric("spanlane_forward_lag_seconds") == 0)
            assert destination.names(LANGFUSE) == [*(f"good{n}" for n in range(1, 8)), "partly"]
            assert (first.metric("spanlane_forwarded_total"), first.metric("spanlane_forward_dropped_total")) == (7, 3)
            destination.status = 404
            send(first, [span(runs[name], name=name) for name in ("orphan", "erased")])
            eventually(lambda: destination.requests[-1][2] == 404)
            first.kill()
        engine.execute("DELETE FROM spanlane_store.records WHERE name = 'erased'")
        [tenant] = engine.query("SELECT DISTINCT tenant FROM spanlane_store.records")[0].to_pylist()
        destination.status = 200

        def reached(tenant=tenant, url=destination.url, key="pk"):
            off = Forwarding(
                engine, Settings(langfuse_url=url, langfuse_public_key=key), OwnCursor(), Tombstones(engine)
            )
            return {name for name, run in runs.items() if off.reached_langfuse(run, [tenant])}

        assert reached() == {"good"}
        with Server(tmp_path, *store.flags, *flags, env=env):
            eventually(lambda: "orphan" in destination.names(LANGFUSE))
        assert "erased" not in destination.names(LANGFUSE)
        assert reached() == {"good", "orphan"}
        assert reached(tenant="other") == reached(key="other") == reached(url=f"{destination.url}/other") == set()
        engine.close()
