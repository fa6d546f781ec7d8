"""Problems' states, and the webhook that hears of new and regressed ones."""

import json
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from serving import Server, eventually, stand_in
from spanlane.common.settings import Settings
from spanlane.features.problems import notifier
from spanlane.features.problems.turns import Turns
from spanlane.store import cursors, derivation, problem_sightings
from spanlane.store.engines.remote import RemoteEngine
from spans import EPOCH, agent, new_id, send, tool

SECRET = "hunter-two"
ERROR = "the card of Maria <!channel> & sons was declined"


class Receiver(ThreadingHTTPServer):
    """Refuses a post with each status in `refusals`, and then takes them."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Hook)
        self.url = f"http://127.0.0.1:{self.server_port}/services/{SECRET}"
        self.posts, self.refusals = [], []

    def heard(self, app):
        return [(each["event"], each["id"]) for post in self.posts for each in post["problems"] if each["app"] == app]


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.server.refusals:
            status, wait = self.server.refusals.pop(0)
            self.send_response(status)
            self.send_header("Retry-After", wait)
        else:
            self.server.posts.append(body)
            self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as running:
        threading.Thread(target=running.serve_forever, args=[0.02], daemon=True).start()
        yield running
        running.shutdown()


def failing(name="refund", ago=0):
    run, start = new_id(), time.time() - EPOCH / 1e9 - ago
    failed = tool(run, 2, 1, name, start=start, status={"code": 2, "message": ERROR})
    return [agent(run, 1, None, "clerk", start=start), failed]


def fail(server, app, name="refund", ago=0):
    """Sends a run whose tool fails, and returns the problem's id."""
    spans = failing(name, ago)
    send(server, spans, app=app)
    server.settle()
    [problem] = server.get("/api/runs", id_prefix=spans[0]["traceId"])["runs"][0]["problems"]
    return problem


def choose(server, problem, state, **options):
    return server.http.put(f"/api/problems/{problem}/state", json={"state": state}, **options)


def state(server, problem):
    listed = server.get(f"/api/problems/{problem}")["state"]
    assert server.sql(f"SELECT state FROM problems WHERE id = '{problem}'") == [{"state": listed}]
    return listed


def test_only_a_run_that_starts_later_regresses_a_resolved_problem(either):
    app = new_id()
    problem = fail(either, app, ago=-3600)  # Its sender's clock is an hour fast.
    assert state(either, problem) == "open"
    assert choose(either, problem, "resolved").json()["state"] == "resolved"
    fail(either, app, ago=60)
    assert state(either, problem) == "resolved"
    fail(either, app)
    assert state(either, problem) == "regressed"
    for chosen in ("resolved", "open", "ignored"):
        choose(either, problem, chosen).raise_for_status()
        assert state(either, problem) == chosen
    fail(either, app)
    assert state(either, problem) == "ignored"
    assert choose(either, problem, "regressed").status_code == 422
    assert choose(either, "0" * 12, "open").status_code == 404


def test_a_server_posts_each_event_once_across_a_restart(tmp_path, receiver):
    with Server(tmp_path, env={"SPANLANE_NOTIFY": receiver.url}) as server:
        receiver.refusals = [(503, "")]
        problem = fail(server, "shop")
        [post] = eventually(lambda: receiver.posts)
        assert f"New in shop: tool error in refund (1 run). spanlane problems show {problem}" in post["text"]
        assert "declined" not in json.dumps(post)
        choose(server, problem, "resolved").raise_for_status()
        server.stop()
        server.env |= {"SPANLANE_NOTIFY_TEXT": "1", "SPANLANE_PUBLIC_URL": "https://example.com/lane/"}
        server.start()
        server.http.post("/api/rebuild").raise_for_status()
        assert state(server, problem) == "resolved"
        fail(server, "shop")
        eventually(lambda: receiver.posts[1:])
        assert receiver.heard("shop") == [("new", problem), ("regressed", problem)]
        text = receiver.posts[1]["text"]
        assert "declined" in text and "&amp; sons" in text
        assert f"https://example.com/lane/#/problems/{problem}" in text
        assert "HTTP 503" in server.log() and SECRET not in server.log()


def test_a_bad_url_stops_the_start_and_is_not_repeated(tmp_path):
    server = Server(tmp_path, "--notify", f"hooks.example.com/{SECRET}")
    done = subprocess.run(server.command, env=server.env, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1 and "--notify needs" in done.stderr and SECRET not in done.stderr


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notify")
    with (
        stand_in(folder / "clickhouse") as clickhouse,
        Server(folder / "unused", *clickhouse.flags) as server,
        closing(RemoteEngine(clickhouse.url, None, None)) as engine,
    ):
        known = fail(server, "before")
        Turns(engine).begin()
        yield server, engine, known


@pytest.fixture
def peers(shared, receiver, monkeypatch):
    """Has three notifiers of one store look at the same moment, twice. They don't pause between posts."""
    monkeypatch.setattr(notifier, "_LONGEST_PAUSE_SECONDS", 0)
    notifiers = [notifier.Notifier(shared[1], receiver.url, Settings()) for _ in range(3)]

    def look():
        with ThreadPoolExecutor() as pool:
            for _ in range(2):
                list(pool.map(notifier.Notifier.look, notifiers))

    return look


def test_peers_post_a_digest_once_and_leave_out_known_and_ignored_problems(shared, peers, receiver):
    server, _, known = shared
    assert fail(server, "before") == known
    choose(server, fail(server, "ignored"), "ignored").raise_for_status()
    names = [f"{first}_{second}" for first in ("get", "put", "list") for second in ("user", "cart", "bill", "item")]
    send(server, [span for name in names for span in failing(name)], app="many")
    server.settle()
    peers()
    [post] = receiver.posts
    assert (post["new"], len(set(receiver.heard("many")))) == (12, 12)
    assert post["text"].endswith("And 2 more: spanlane problems")


def test_each_return_after_resolving_is_posted_once(shared, peers, receiver):
    server, _, known = shared
    for count in (1, 2):
        choose(server, known, "resolved").raise_for_status()
        fail(server, "before", ago=60)
        peers()
        assert len(receiver.heard("before")) == count - 1
        for _ in range(2):
            fail(server, "before")
            peers()
        assert receiver.heard("before") == [("regressed", known)] * count


def test_new_problems_wait_for_a_refresh_and_for_the_end_of_their_run(shared, peers, receiver, monkeypatch):
    server = shared[0]
    root, failed = failing()
    send(server, [failed], app="going")
    problem = fail(server, "upgraded")
    with monkeypatch.context() as upgrade:
        upgrade.setattr(derivation, "version", lambda: 1)
        peers()
    assert receiver.posts == []
    peers()
    assert (receiver.heard("upgraded"), receiver.heard("going")) == ([("new", problem)], [])
    send(server, [root], app="going")
    server.settle()
    peers()
    assert len(receiver.heard("going")) == 1


def test_a_run_that_never_ends_is_seen_once_it_is_incomplete(shared):
    server, engine, _ = shared
    _, failed = failing()
    send(server, [failed], app="crashed")
    server.settle()
    [problem] = server.get(f"/api/runs/{failed['traceId']}")["problems"]

    def seen():
        return [each.id for each in problem_sightings.ended_since(engine, cursors.now() - 60 * cursors.SECOND)]

    assert problem not in seen()
    engine.execute(
        "INSERT INTO spanlane_store.runs SELECT * REPLACE (generation + 1 AS generation, now() - 610 AS received_at, "
        "now() - 610 AS assembled_at) FROM spanlane_store.runs WHERE app = 'crashed'"
    )
    engine.execute("OPTIMIZE TABLE spanlane_store.runs FINAL")
    assert problem in seen()
    server.http.delete(f"/api/runs/{failed['traceId']}").raise_for_status()
    assert problem not in seen()


def test_all_peers_obey_retry_after_and_then_post(shared, peers, receiver, monkeypatch):
    receiver.refusals = [(429, "120")]
    problem = fail(shared[0], "limited")
    peers()
    assert (receiver.refusals, receiver.posts) == ([], [])
    later = cursors.now() + 121_000_000
    monkeypatch.setattr(cursors, "now", lambda: later)
    peers()
    assert receiver.heard("limited") == [("new", problem)]
