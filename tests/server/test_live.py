"""Applying a stream gives what the API gives, however the spans arrive and the connection breaks."""

import json
import random
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from datetime import datetime
from pathlib import Path

import httpx
import pytest
import spanlane
from serving import Server, eventually, stand_in
from spanlane.features.live.feed import HUGE_RUN
from spanlane.features.live.hub import MAX_STREAMS
from spanlane.features.live.list_stream import Place
from spans import JSON, agent, as_json, new_id, request, send, tool
from truth import RECORDINGS, requests_of, truths_of

CASES = sorted(path.parent for path in RECORDINGS.glob("*/truth.json"))
CHAT = "https://chat.example.com"


def parse(lines):
    fields = {}
    for line in lines:
        if line:
            name, _, fields[name] = line.partition(": ")
        else:
            if "id" in fields:
                yield fields["id"], fields.get("event", "message"), json.loads(fields.get("data", "null"))
            fields = {}


@contextmanager
def stream(server, path, last_id=None, key=None, **params):
    headers = {"Last-Event-ID": last_id} if last_id else {}
    headers |= {"Authorization": f"Bearer {key}"} if key else {}
    with server.http.stream("GET", path, params=params, headers=headers, timeout=20) as reply:
        assert (reply.status_code, reply.headers["content-type"]) == (200, "text/event-stream; charset=utf-8")
        yield parse(reply.iter_lines())


class Subscriber:
    """It fails on any message that changes nothing."""

    def __init__(self, run_id):
        self.run_id, self.held, self.run, self.last_id, self.kinds = run_id, {}, None, None, []

    def open(self, server, **options):
        return stream(server, f"/api/runs/{self.run_id}/stream", self.last_id, **options)

    def apply(self, message):
        self.last_id, kind, data = message
        self.kinds.append(kind)
        if kind == "message":
            assert self.held.get(data["id"]) != data
            self.held[data["id"]] = data
        elif kind == "retract":
            del self.held[data["id"]]
        elif kind == "order":
            assert set(data["ids"]) == set(self.held)
            self.held = {id_: self.held[id_] for id_ in data["ids"]}
        elif kind == "run":
            assert data != self.run
            self.run = data
        else:
            self.held, self.run = {}, None

    def read(self, messages, server, at_most=-1):
        """Until it agrees with the API, or has read so many."""
        truth = server.events(self.run_id), server.get(f"/api/runs/{self.run_id}")
        while at_most and (self.events(), self.run) != truth:
            self.apply(next(messages))
            at_most -= 1

    def visit(self, server, at_most=-1):
        with self.open(server) as messages:
            self.read(messages, server, at_most)

    def events(self):
        return sorted(self.held.values(), key=lambda event: datetime.fromisoformat(event["time"]))


def pieces_of(rng, run_id):
    """A recorded run under a new id, as one request for each span and log record, shuffled, a span first."""
    case = rng.choice(CASES)
    recorded, pieces = rng.choice(truths_of(case))["trace_id"], []
    for signal, body in requests_of(case):
        [(outer, resources)] = json.loads(body).items()
        middle, inner = ("scopeSpans", "spans") if signal == "traces" else ("scopeLogs", "logRecords")
        for resource in resources:
            for scope in resource[middle]:
                for item in scope.get(inner, ()):
                    if item.get("traceId") == recorded:
                        one = scope | {inner: [item | {"traceId": run_id}]}
                        pieces.append((signal, {outer: [resource | {middle: [one]}]}))
    rng.shuffle(pieces)
    pieces.insert(0, pieces.pop([signal for signal, _ in pieces].index("traces")))
    return pieces[:14]


def exercise(rng, servers):
    subscriber = Subscriber(new_id())
    with ExitStack() as connection:
        messages = None
        for signal, body in pieces_of(rng, subscriber.run_id):
            rng.choice(servers).http.post(f"/v1/{signal}", content=as_json(body), headers=JSON).raise_for_status()
            if rng.random() < 0.5:
                connection.close()
                messages = None
            if rng.random() < 0.7:
                messages = messages or connection.enter_context(subscriber.open(rng.choice(servers)))
                subscriber.read(messages, servers[0], rng.choice([1, 1, 2, 3, -1]))
    subscriber.visit(rng.choice(servers))
    assert "reset" not in subscriber.kinds
    return subscriber.kinds


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("live"), "--allow-origin", f"{CHAT}/", key="the-admin-key") as server:
        yield server


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pair")
    with (
        stand_in(folder / "clickhouse") as store,
        Server(folder / "a", *store.flags) as one,
        Server(folder / "b", *store.flags, "--allow-origin", CHAT) as other,
    ):
        yield one, other


def new_key(server, app, role="viewer"):
    return server.http.post("/api/keys", json={"role": role, "apps": [app]}).json()


def test_recorded_runs_in_any_order_with_any_disconnections(locked):
    kinds = {kind for seed in range(25) for kind in exercise(random.Random(seed), [locked])}
    assert kinds == {"message", "retract", "order", "run"}


def test_a_subscriber_may_move_between_processes(pair):
    for seed in range(100, 103):
        exercise(random.Random(seed), pair)


def test_a_burst_resumes_after_a_restart_that_no_stream_holds_up(tmp_path):
    subscriber, big = Subscriber(run := new_id()), new_id()
    with Server(tmp_path) as server, socket.socket() as stalled:
        send(server, [tool(run, n, 1, "look", start=n, attributes={"gen_ai.agent.name": "early"}) for n in (2, 3, 4)])
        subscriber.visit(server, 2)
        send(server, [agent(run, 1, None, "late", end=9)])

        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        stalled.connect(("127.0.0.1", server.port))
        stalled.sendall(f"GET /api/runs/{big}/stream?wait=true HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
        wordy = {"gen_ai.tool.call.result": "語" * 300}
        send(server, [tool(big, n, 1, "look", start=n, attributes=wordy) for n in range(2, 9002)])
        with stream(server, f"/api/runs/{big}/stream") as messages:
            assert next(data for _, kind, data in messages if kind == "run")["tool_calls"] == 9000
            assert server.stop() == 0
            assert list(messages) == []
        assert "ERROR" not in server.log()  # which is what running out of patience with a connection logs

        server.start()
        subscriber.visit(server)
    assert "reset" not in subscriber.kinds


def test_a_run_is_followed_as_it_grows_huge(locked):
    subscriber, late = Subscriber(run := new_id()), Subscriber(run)
    send(locked, [tool(run, 2, 1, "look")])
    with subscriber.open(locked) as messages:
        subscriber.read(messages, locked)
        late.visit(locked)
        send(locked, [tool(run, n, 1, "look", start=n) for n in range(3, HUGE_RUN + 2)])
        for count, more in ((HUGE_RUN, [tool(run, HUGE_RUN + 2, 1, "last", start=HUGE_RUN + 2)]), (HUGE_RUN + 1, [])):
            while subscriber.run["span_count"] < count:
                subscriber.apply(next(messages))
            assert (subscriber.events(), subscriber.run) == (locked.events(run), locked.get(f"/api/runs/{run}"))
            send(locked, more)
    assert "reset" not in subscriber.kinds

    with late.open(locked) as messages:  # Its view was never a generation, so it starts afresh.
        assert next(messages)[1] == "reset"
        cut = [next(messages) for _ in range(150)]
    with stream(locked, f"/api/runs/{run}/stream", cut[-1][0]) as messages:
        assert next(messages)[2] == subscriber.events()[150]
    hidden = {"Authorization": f"Bearer {new_key(locked, 'another')['key']}"}
    assert locked.http.get(f"/api/runs/{run}/stream", headers=hidden).status_code == 404

    other = JSON | {"Authorization": f"Bearer {new_key(locked, 'bank', 'ingest')['key']}"}
    part = as_json(request([tool(run, HUGE_RUN + 3, 1, "joined", start=HUGE_RUN + 3)]))
    locked.http.post("/v1/traces", content=part, headers=other).raise_for_status()
    with stream(locked, f"/api/runs/{run}/stream") as messages:
        assert next(data for _, kind, data in messages if kind == "run")["tools"] == ["look", "last", "joined"]


@pytest.mark.parametrize("last_id", ["nonsense", f"1-{'0' * 16}_", f"{'f' * 15}-{'0' * 16}_"])
def test_an_id_that_names_no_known_state_resets(server, last_id):
    subscriber = Subscriber(new_id())
    send(server, [agent(subscriber.run_id, 1, None, "line\u2028and\x85line\n")])
    subscriber.last_id, subscriber.held = last_id, {"stale": {"time": "2025-01-01T00:00:00Z"}}
    subscriber.visit(server)
    assert subscriber.kinds == ["reset", "message", "message", "run"]


def test_a_hidden_run_is_like_one_that_has_not_arrived(locked):
    subscriber, key = Subscriber(run := new_id()), new_key(locked, "mine")["key"]
    send(locked, [agent(run, 1, None, "secret")], app="theirs")
    for run_id in (run, new_id()):
        reply = locked.http.get(f"/api/runs/{run_id}/stream", headers={"Authorization": f"Bearer {key}"})
        assert (reply.status_code, reply.json()) == (404, {"detail": "No such run"})
    with subscriber.open(locked, key=key, wait=True) as messages:
        headers = JSON | {"Authorization": f"Bearer {new_key(locked, 'mine', 'ingest')['key']}"}
        locked.http.post("/v1/traces", content=as_json(request([agent(run, 2, 1, "own")])), headers=headers)
        while not subscriber.run:
            subscriber.apply(next(messages))
    assert {event["agent"] for event in subscriber.events()} == {"own"}


def test_erasing_and_revoking_end_streams(locked):
    subscriber, key = Subscriber(run := new_id()), new_key(locked, "test")
    send(locked, [agent(run, 1, None, "a")])
    with subscriber.open(locked) as messages, stream(locked, "/api/stream", key=key["key"]) as runs:
        subscriber.read(messages, locked)
        locked.http.delete(f"/api/runs/{run}").raise_for_status()
        locked.http.delete(f"/api/keys/{key['id']}").raise_for_status()
        [(last_id, kind, _)] = messages
        list(runs)
    reply = locked.http.get(f"/api/runs/{run}/stream?wait=true", headers={"Last-Event-ID": last_id})
    assert (kind, reply.status_code) == ("reset", 404)


def follow_list(sender, servers, **options):
    def add(run_ids, app="listed"):
        send(sender, [agent(run, 1, None, "a") for run in run_ids], app=app)

    add([new_id()])
    sender.settle()
    with stream(servers[0], "/api/stream", **options) as messages:
        last_id, got, sent = next(messages)[0], [], []
    for turn in range(4):
        add([new_id()], "another")
        add(fresh := [new_id() for _ in range(3)])
        sent += fresh
        with stream(servers[turn % len(servers)], "/api/stream", last_id, **options) as messages:
            for _ in range(2 if turn < 3 else 6):
                last_id, _, run = next(message for message in messages if message[2])
                got.append(run["id"])
    assert sorted(got) == sorted(sent)
    with stream(servers[-1], "/api/stream", last_id, **options) as messages:
        send(sender, [tool(sent[0], 2, 1, "look")], app="listed")
        kind, run = next(message[1:] for message in messages if message[2])
    assert (kind, run) == ("run", sender.get(f"/api/runs/{sent[0]}"))


def test_the_list_resumes_within_the_callers_apps(locked):
    follow_list(locked, [locked], key=new_key(locked, "listed")["key"])
    assert locked.http.get("/api/stream", headers={"Last-Event-ID": "x"}).status_code == 422
    assert locked.http.get("/api/stream?colour=red").status_code == 422


def test_the_list_has_what_other_processes_store(pair):
    follow_list(pair[0], pair, app="listed")


def test_a_place_in_the_list_keeps_room_for_an_insert_that_appears_late():
    place = Place(0, (), 0)
    for stamp in (100, 120, 115, 140):
        place = Place.parse(str(place.after(stamp, "a" * 32, slack=10)))
    assert place == Place(110, (115, 120), 140, "a" * 32)


def test_streams_past_the_limit_are_refused(locked):
    ask = f"GET /api/runs/{new_id()}/stream?wait=true HTTP/1.1\r\nAuthorization: Bearer {locked.key}\r\n\r\n"

    def status(stack):
        connection = stack.enter_context(socket.create_connection(("127.0.0.1", locked.port)))
        connection.sendall(ask.encode())
        return connection.recv(12)[-3:]

    with ExitStack() as stack:
        assert [status(stack) for _ in range(MAX_STREAMS + 1)] == [b"200"] * MAX_STREAMS + [b"503"]
    with ExitStack() as stack:
        eventually(lambda: status(stack) == b"200")


def test_allowed_origins_read_with_a_key_and_never_by_cookie(locked):
    def ask(method="GET", path="/api/runs", origin=CHAT, **headers):
        reply = httpx.request(method, locked.url + path, headers=headers | {"Origin": origin}, trust_env=False)
        assert "access-control-allow-credentials" not in reply.headers
        return reply.status_code, reply.headers.get("access-control-allow-origin")

    form = {"data": {"spanlane_key": locked.key}, "headers": {"Accept": "text/html"}, "trust_env": False}
    cookie = httpx.post(f"{locked.url}/docs", **form).headers["set-cookie"].partition(";")[0]
    key = {"Authorization": f"Bearer {locked.key}"}
    assert ask("OPTIONS", f"/api/runs/{new_id()}/stream") == (204, CHAT)
    assert [ask(**key), ask(), ask(Cookie=cookie)] == [(200, CHAT), (401, CHAT), (403, CHAT)]
    assert ask(origin=f"{CHAT}.example.org", **key) == ask(path="/api/keys", **key) == (200, None)


def test_with_keys_off_only_allowed_origins_read_and_none_writes(pair):
    def status(server, method, path):
        return server.http.request(method, path, headers={"Origin": CHAT, "Sec-Fetch-Site": "cross-site"}).status_code

    assert [status(server, "GET", "/api/runs") for server in pair] == [403, 200]
    closed = ("DELETE", f"/api/runs/{new_id()}"), ("POST", "/api/sql"), ("POST", "/v1/traces"), ("GET", "/metrics")
    assert {status(pair[1], *route) for route in closed} == {403}


def test_any_page_may_load_the_web_files(locked, server):
    name = next(Path(spanlane.__file__).with_name("web").glob("*.js")).name
    for each in (locked, server):
        with httpx.Client(base_url=each.url, headers={"Origin": "https://example.org"}, trust_env=False) as page:
            headers = page.get(f"/static/{name}").raise_for_status().headers
            assert headers["content-type"].startswith("text/javascript")
            assert (headers["access-control-allow-origin"], headers["cache-control"]) == ("*", "no-cache")
            assert page.get(f"/static/{name}", headers={"If-None-Match": headers["etag"]}).status_code == 304
            assert page.get("/static/%2e%2e/pipeline.py").status_code == 404


def test_tail_follows_through_a_restart(tmp_path):
    run = new_id()
    with Server(tmp_path) as server, ExitStack() as stack:

        def tail(*arguments):
            command = [sys.executable, "-m", "spanlane", "tail", *arguments]
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
            process = stack.enter_context(subprocess.Popen(command, env=server.env, **pipes))
            stack.callback(process.kill)
            assert "Watching" in process.stderr.readline()
            return process

        events, runs = tail(run), tail("--json", "--status", "ok")
        send(server, [tool(run, 2, 1, "look\x1b[2J")])
        assert "tool=look\\u001b[2J" in events.stdout.readline()
        server.stop()
        server.start()
        send(server, [agent(run, 1, None, "triage")])
        assert json.loads(runs.stdout.readline()) == {"event": "run", "data": server.get(f"/api/runs/{run}")}
        assert "tool_result     triage" in next(line for line in events.stdout if line.startswith("~"))
        server.http.delete(f"/api/runs/{run}").raise_for_status()
        assert events.wait(30) == 1
        assert "No such run" in events.stderr.read()
