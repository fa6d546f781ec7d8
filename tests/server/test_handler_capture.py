"""Capture on the server's side: rules reach SDKs, and snapshots are stored within their limits."""

import json
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import httpx
import pytest
from serving import Server, eventually, stand_in
from spanlane.api.sender import MAX_SDK_STREAMS
from spanlane.runs.rounds import number_rounds
from spanlane.store.engines.remote import RemoteEngine
from spans import new_id, send, span, span_id

HANDLERS = [{"id": name, "hook": "on_llm_request"} for name in ("memory.inject", "memory.inject_more", "persona.apply")]
LIMITS = "--capture-steps", 3, "--capture-field-chars", 100, "--capture-run-bytes", 1000, "--capture-keep", 2
ADMIN_KEY = "the-admin-key"


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    """Two processes on one store, with keys and small limits."""
    folder = tmp_path_factory.mktemp("capture")
    with (
        stand_in(folder / "clickhouse") as store,
        Server(folder / "a", *store.flags, *LIMITS, key=ADMIN_KEY) as first,
        Server(folder / "b", *store.flags, *LIMITS, key=ADMIN_KEY) as second,
    ):
        yield first, second, store


def new_app(server):
    app = new_id()
    server.http.post("/v1/sdk/handlers", params={"app": app}, json={"handlers": HANDLERS}).raise_for_status()
    return app


def command(server, app, text, session=None, status=200, headers=None):
    body = {"command": text, "app": app, "session": session}
    reply = server.http.post("/api/capture/command", json=body, headers=headers)
    assert reply.status_code == status, reply.text
    return reply.json()


def state(server, app):
    return server.get("/api/capture", app=app)["apps"][0]


@contextmanager
def sdk(server, app, headers=None):
    with server.http.stream("GET", "/v1/sdk/capture", params={"app": app}, headers=headers) as reply:
        assert reply.status_code == 200
        yield (json.loads(line[6:])["rules"] for line in reply.iter_lines() if line.startswith("data: "))


def until(stream, check):
    return next(rules for _, rules in zip(range(6), stream, strict=False) if check(rules))


def key(server, role, app):
    made = server.http.post("/api/keys", json={"role": role, "apps": [app]}).json()
    return {"Authorization": f"Bearer {made['key']}"}, made["id"]


def handler(run, number, name="memory.inject", **fields):
    fields = {"id": name, "hook": "on_llm_request", "before": '{"prompt": "hi"}'} | fields
    return span(run, number, 1, name, {f"spanlane.handler.{k}": v for k, v in fields.items()}, start=number / 100)


def capture(server, app, session="s"):
    run = new_id()
    send(server, [span(run, attributes={"session.id": session}), handler(run, 2)], app=app)
    return run


def held(server, app):
    return {each["run_id"]: each["has_snapshots"] for each in server.get("/api/capture", app=app)["captures"]}


def stored(store, table, run, columns="*"):
    where = f"{'trace_id' if table == 'records' else 'run_id'} = '{run}'"
    sql = f"SELECT {columns} FROM spanlane_store.{table} FINAL WHERE {where} ORDER BY span_id"
    engine = RemoteEngine(store.url, None, None)
    try:
        return engine.query(sql).to_pylist()
    finally:
        engine.close()


def test_a_round_begins_when_a_handler_repeats_unless_it_is_stated():
    calls = [("in", "a", None), ("in", "b", None), ("out", "a", None), ("in", "a", None), ("in", "b", None)]
    assert number_rounds([*calls, ("in", "a", 7), ("in", "a", 7), ("in", "b", None)]) == [1, 1, 1, 2, 2, 7, 7, 7]


def test_a_skip_set_before_next_applies_and_ends_with_it(server):
    app = new_app(server)
    with sdk(server, app) as stream:
        assert next(stream) == []
        command(server, app, "disable PERSONA", "s")
        command(server, app, "next", "s")
        [rule] = until(stream, bool)
        assert (rule["mode"], rule["session"], rule["skips"]) == ("next", "s", ["persona.apply"])
        server.http.post(f"/v1/sdk/capture/{rule['id']}/used", params={"app": app}, json={}).raise_for_status()
        assert until(stream, lambda rules: not rules) == []
        assert (state(server, app)["skips"], state(server, app)["connected"]) == ([], 1)


@pytest.mark.parametrize("ending", ["off", "on 0.05s"])
def test_a_later_capture_does_not_revive_a_skip(server, ending):
    app = new_app(server)
    for text in ("on", "disable persona", ending):
        command(server, app, text)
    eventually(lambda: not state(server, app)["rules"])
    assert command(server, app, "next")["state"]["apps"][0]["rules"][0]["skips"] == []


def test_a_sessions_skip_reaches_only_that_session(server):
    app = new_app(server)
    command(server, app, "on 1h")
    command(server, app, "disable persona", "s")
    command(server, app, "disable memory.inject global", "s")
    with sdk(server, app) as stream:
        rules = [(rule["session"], rule["skips"]) for rule in next(stream)]
    assert rules == [("s", ["memory.inject", "persona.apply"]), (None, ["memory.inject"])]
    assert "global" in command(server, app, "enable memory", "s", 422)["detail"]
    command(server, app, "enable memory global", "s")
    assert state(server, app)["skips"] == [{"handler": "persona.apply", "session": "s"}]
    assert command(server, app, "enable-all")["state"]["apps"][0]["skips"] == []


@pytest.mark.parametrize("text", ["enable-all", "enable-all session", "enable persona SESSION"])
def test_ending_a_sessions_skips_leaves_those_of_others(server, text):
    app = new_app(server)
    for words, session in [("persona session", "a"), ("persona session", "b"), ("memory.inject global", "a")]:
        command(server, app, f"disable {words}", session)
    answer = command(server, app, text, "a")
    left = [{"handler": "persona.apply", "session": "b"}, {"handler": "memory.inject", "session": None}]
    assert answer["state"]["apps"][0]["skips"] == left
    assert ("enable-all global" in answer["message"]) == text.startswith("enable-all")
    assert command(server, app, "enable-all global", "a")["state"]["apps"][0]["skips"] == []


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("disable memory", "memory.inject\nmemory.inject_more"),
        ("disable nothing", "No known handler"),
        ("disable", "Name the handler"),
        ("disable session", "No known handler matches 'session'"),
        ("disable persona session", "none is named"),
        ("enable-all session", "none is named"),
        ("enable-all persona", "takes nothing"),
        ("on 25h", "24h"),
        ("next week", "takes nothing"),
        ("dance", "enable-all"),
    ],
)
def test_a_bad_command_says_why_and_changes_nothing(server, text, says):
    app = new_app(server)
    before = state(server, app)
    assert says in command(server, app, text, status=422)["detail"]
    assert state(server, app) == before


def test_handlers_are_steps_and_the_list_counts_rounds(either):
    app, run = new_id(), new_id()
    send(either, [span(run), handler(run, 2), handler(run, 3, status="skipped")], app=app)
    either.settle()
    assert either.get("/api/runs", app=app)["runs"][0]["hooks"] == {"on_llm_request": 2}
    steps = either.sql(f"SELECT kind, status FROM steps WHERE run_id = '{run}' ORDER BY span_id")
    assert [tuple(step.values()) for step in steps] == [("step", "ok"), ("handler", "ok"), ("handler", "skipped")]
    assert held(either, app) == {run: True}

    def cli(*words):
        line = [sys.executable, "-m", "spanlane", *words, "--app", app]
        return subprocess.run(line, env=either.env, capture_output=True, text=True, check=True).stdout

    assert "on_llm_request \N{MULTIPLICATION SIGN} 2" in cli("runs")
    assert "1 run" in cli("debug", "clear")
    assert held(either, app) == {run: False}


def test_rules_reach_another_process_and_outlive_a_restart(pair):
    first, second, _ = pair
    app = new_app(second)
    with sdk(second, app) as stream:
        eventually(lambda: state(first, app)["connected"] == 1)
        command(first, app, "disable persona")
        command(first, app, "on 1h")
        [rule] = until(stream, bool)
        assert second.stop() == 0
        list(stream)  # A stream that was cut off, and not ended, would raise.
    second.start()
    with sdk(second, app) as stream:
        assert [(each["id"], each["skips"]) for each in next(stream)] == [(rule["id"], ["persona.apply"])]


def test_keys_hold_to_their_apps_and_a_revoked_one_loses_its_stream(pair):
    server = pair[0]
    mine, other = new_app(server), new_app(server)
    (admin, _), (ingest, ingest_id) = key(server, "admin", mine), key(server, "ingest", mine)
    [rule] = command(server, other, "next")["state"]["apps"][0]["rules"]
    capture(server, other)
    server.settle()
    command(server, other, "off", status=403, headers=admin)
    seen = command(server, None, "off", headers=admin)["state"]
    assert ([each["app"] for each in seen["apps"]], seen["captures"]) == ([mine], [])
    server.http.post(f"/v1/sdk/capture/{rule['id']}/used", params={"app": other}, headers=ingest).raise_for_status()
    assert state(server, other)["rules"] == [rule]
    with sdk(server, other, ingest) as stream:
        assert next(stream) == []
        server.http.delete(f"/api/keys/{ingest_id}").raise_for_status()
        assert len(list(zip(range(4), stream, strict=False))) < 4


def test_streams_are_bounded(pair):
    server = pair[0]
    limits = httpx.Limits(max_connections=None)
    with httpx.Client(headers=server.http.headers, limits=limits, trust_env=False) as client, ExitStack() as streams:
        url = f"{server.url}/v1/sdk/capture?app=many"
        codes = [streams.enter_context(client.stream("GET", url)).status_code for _ in range(MAX_SDK_STREAMS + 1)]
    assert (codes[0], codes[-1]) == (200, 503)


def test_snapshots_leave_the_span_scrubbed_and_within_the_limits(pair):
    server, _, store = pair
    run, secret = new_id(), "sk-" + "a1B2" * 8
    texts = [json.dumps({"prompt": f"private {secret}", "system_prompt": "语" * 101 + end}) for end in "ab"]
    steps = [handler(run, 2, before=texts[0], after=texts[1]), handler(run, 3, before="{cut", after=texts[0])]
    steps += [handler(run, number) for number in (4, 5, 6)]
    for batch in (steps[:2], steps, steps):
        send(server, batch, app=run)
    first, second, _ = stored(store, "snapshots", run)
    before, after = json.loads(first["before"]), json.loads(first["after"])
    assert before["prompt"].startswith("private [redacted:")
    assert (before["system_prompt"]["$cut"], before["system_prompt"]["length"]) == ("语" * 100, 102)
    assert before["system_prompt"]["hash"] != after["system_prompt"]["hash"]
    assert (json.loads(second["before"]), json.loads(second["after"])["$omitted"]) == ({"text": "{cut"}, "size")
    # What is forwarded is read from these records.
    spans = {row["span_id"]: dict(row["attributes"]) for row in stored(store, "records", run, "span_id, attributes")}
    assert "private" not in str(spans) and spans[span_id(2)]["spanlane.handler.snapshots"] == "true"
    assert (spans[span_id(5)], spans[span_id(6)]) == ({"spanlane.handler.limit": "steps"}, {})
    server.http.delete(f"/api/runs/{run}").raise_for_status()
    assert stored(store, "snapshots", run) == stored(store, "captured", run) == []


def test_old_and_cleared_captures_lose_only_their_snapshots(pair):
    server = pair[0]
    app, other = new_id(), new_id()
    kept = capture(server, other)
    old, mine, theirs = (capture(server, app, session) for session in "aab")
    eventually(lambda: held(server, app) == {old: False, mine: True, theirs: True})
    command(server, app, "clear", "a")
    assert held(server, app) == {old: False, mine: False, theirs: True}
    assert held(server, other) == {kept: True}
    assert server.get(f"/api/runs/{old}")["hooks"] == {"on_llm_request": 1}
