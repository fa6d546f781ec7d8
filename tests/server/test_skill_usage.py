"""Calls of skills, from plain OTLP spans to the usage that the API, SQL and the command give."""

import json
import subprocess
import sys

import pytest
from serving import Server, eventually
from spans import agent, llm, new_id, send, span, span_id, tool


def calls(reference, outcome=None, **more):
    return {"agent.skill": reference} | ({"spanlane.skill.outcome": outcome} if outcome else {}) | more


def usage(server, name, **params):
    server.settle()
    return server.get("/api/skills/usage", name=name, **params)


def register(server, name, version):
    skill = {"name": name, "version": version, "description": "A skill", "inputs": [], "outputs": []}
    server.http.post("/api/skills", json=skill).raise_for_status()


@pytest.fixture
def name():
    return f"skill_{new_id()[:12]}"


def test_a_call_counts_what_is_beneath_it_once(either, name):
    run, outer, inner = new_id(), f"{name}@1.0.0", f"{name}@2.0.0"
    total = {"gen_ai.usage.input_tokens": 1110, "gen_ai.usage.output_tokens": 3}
    items = [
        agent(run, 1, None, "writer", end=20),
        span(run, 2, 1, "outer", calls(outer, **total), start=1, end=10),
        llm(run, 3, 2, tokens=(10, 1), start=2),
        tool(run, 4, 2, "inner", attributes=calls(inner), start=3, end=9),
        llm(run, 5, 4, tokens=(100, 1), start=4),
        span(run, 6, 4, "again", calls(outer), start=5, end=8),
        llm(run, 7, 6, tokens=(1000, 1), start=6),
        llm(run, 8, 1, tokens=(10_000, 1), start=11),
        llm(run, 9, 99, tokens=(100_000, 1), start=12),
    ]
    for part in (items[3:], items):
        send(either, part)
        either.settle()
    rows = either.sql(f"SELECT * FROM skill_calls WHERE run_id = '{run}' ORDER BY started_at")
    assert [(r["version"], r["agent"], r["input_tokens"], r["output_tokens"], r["recursive"]) for r in rows] == [
        ("1.0.0", "writer", 1110, 3, False),
        ("2.0.0", "writer", 1100, 2, False),
        ("1.0.0", "writer", 1000, 1, True),
    ]
    steps = either.get(f"/api/runs/{run}/spans")["spans"]
    paid = sum(step["cost_usd"] for step in steps if step["span_id"] in map(span_id, (3, 5, 7)))
    first = usage(either, name)["usage"][0]
    assert (first["version"], first["calls"], first["cost_usd"]) == ("1.0.0", 2, pytest.approx(paid))


def test_usage_by_version_and_user(server, name):
    for version in ("1.0.0", "3.0.0"):
        register(server, name, version)
    old, new = new_id(), new_id()
    items = [
        agent(old, 1, None, "<b>", end=9),
        tool(old, 2, 1, name, attributes=calls(f"{name}@1.0.0", "ok"), start=1, end=2),
        tool(old, 3, 1, name, attributes=calls(f"{name}@1.0.0", "invalid_input"), start=2, end=4),
        tool(old, 4, 1, name, attributes=calls(f"{name}@1.0.0", "made up"), start=4, end=7, status={"code": 2}),
    ]
    send(server, items, app="shop")
    send(server, [span(new, attributes=calls(f"{name}@2.0.0"), start=60)], app="bank")
    found = usage(server, name)
    one, two = found["usage"]
    assert (one["calls"], one["failures"], one["p50_ms"], one["cost_usd"]) == (3, 2, 2000, None)
    assert (one["registered"], one["last_called_at"]) == (True, "2025-06-15T15:06:44Z")
    assert one["users"] == [{"app": "shop", "agent": "<b>", "calls": 3, "failures": 2}]
    assert (two["registered"], two["users"]) == (False, [{"app": "bank", "agent": None, "calls": 1, "failures": 0}])
    assert found["unused"] == [f"{name}@3.0.0"]
    [stored] = server.sql(f"SELECT created_at FROM skills WHERE skill = '{name}' AND version = '3.0.0'")
    assert stored["created_at"].replace(" ", "T")[:19] == server.get(f"/api/skills/{name}@3.0.0")["created_at"][:19]
    lately = usage(server, name, since="2025-06-15T15:07:00Z")
    assert (lately["usage"], set(lately["unused"])) == ([two], {f"{name}@1.0.0", f"{name}@3.0.0"})

    for wanted, runs in {name: [new, old], f"{name}@1.0.0": [old], f"{name}@1": []}.items():
        assert [run["id"] for run in server.get("/api/runs", skill=wanted)["runs"]] == runs
    steps = server.get(f"/api/runs/{old}/spans")["spans"]
    assert [step["skill_outcome"] for step in steps] == [None, "ok", "invalid_input", "error"]
    assert server.get(f"/api/runs/{old}/spans/{span_id(3)}")["skill"] == f"{name}@1.0.0"

    command = [sys.executable, "-m", "spanlane", "skills", "usage", name]
    shown = subprocess.check_output(command, env=server.env | {"COLUMNS": "160"}, text=True)
    assert all(text in shown for text in ("shop/<b>", f"{name}@2.0.0", f"{name}@3.0.0"))


DECLARING_APP = """
import sys, spanlane_sdk as sdk
sdk.skill(sys.argv[1] + "@1.0.0")(lambda: None)
sdk.init("shop", environment="production")
sys.stdin.readline()
sdk.skill(sys.argv[1] + "@2.0.0")(lambda self: None)
sys.stdin.read()
"""


def test_a_declared_version_is_listed_with_its_app(either, name):
    for version in ("1.0.0", "2.0.0", "3.0.0"):
        register(either, name, version)
    command = [sys.executable, "-c", DECLARING_APP, name]
    with subprocess.Popen(command, env=either.env, stdin=subprocess.PIPE, bufsize=0) as app:
        eventually(lambda: usage(either, name)["declared"])
        app.stdin.write(b"\n")
        eventually(lambda: usage(either, name)["unused"] == [f"{name}@3.0.0"])
    declared = [{"skill": name, "version": v, "app": "shop", "environment": "production"} for v in ("1.0.0", "2.0.0")]
    assert usage(either, name)["declared"] == declared
    rows = either.sql(f"SELECT length(declared_by) AS apps FROM skills WHERE skill = '{name}' ORDER BY version")
    assert [int(row["apps"]) for row in rows] == [1, 1, 0]
    for required, affected in [(True, declared), (False, [])]:
        inputs = [{"name": "size", "type": "integer", "required": required}]
        newer = {"name": name, "version": "4.0.0", "inputs": inputs, "outputs": []}
        assert either.http.post("/api/skills/preview", json=newer).json()["declared"] == affected
    command = [sys.executable, "-m", "spanlane", "skills", "usage", name]
    shown = subprocess.check_output(command, env=either.env | {"COLUMNS": "160"}, text=True)
    assert [f"{name}@2.0.0", "shop", "production"] in [line.split() for line in shown.splitlines()]


def test_a_span_marks_its_run_as_a_test(server, name):
    run, marked = new_id(), calls(f"{name}@1.0.0") | {"deployment.environment.name": "skill-test"}
    send(server, [span(run), span(run, 2, 1, attributes=marked)], resource={"deployment.environment.name": "prod"})
    assert usage(server, name) == {"usage": [], "declared": [], "unused": []}
    assert server.get(f"/api/runs/{run}")["environment"] == "skill-test"


def test_a_key_sees_only_its_apps(tmp_path, name):
    with Server(tmp_path, key="a-key-for-this-test") as server:
        for app in ("shop", "bank"):
            send(server, [span(new_id(), attributes=calls(f"{name}@1.0.0"))], app=app)
        assert usage(server, name)["usage"][0]["calls"] == 2
        key = server.http.post("/api/keys", json={"role": "viewer", "apps": ["shop"]}).json()["key"]
        [seen] = server.http.get("/api/skills/usage", headers={"Authorization": f"Bearer {key}"}).json()["usage"]
        assert (seen["calls"], [user["app"] for user in seen["users"]]) == (1, ["shop"])


def test_a_redacted_export_keeps_the_skill_and_outcome(server, name):
    run = new_id()
    items = [
        span(run, attributes=calls(f"{name}@1.0.0", "load_failed")),
        span(run, 2, 1, "x", calls("ann@example.org")),
    ]
    send(server, items)
    text = json.dumps(server.get(f"/api/runs/{run}/export"))
    assert f"{name}@1.0.0" in text and "load_failed" in text and "example.org" not in text
