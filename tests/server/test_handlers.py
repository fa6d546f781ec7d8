"""A captured chain through the API and the command, as any language would send it."""

import json
import subprocess
import sys

import pytest
from spans import event, llm, new_id, send, span, span_id


def handler(run, number, name, before, after, end=None, **more):
    sides = {"before": before, "after": after}
    stated = {"id": name, "hook": "on_llm_request", "priority": -number} | more.pop("stated", {})
    stated |= {side: json.dumps({"kind": "request", "prompt": text}) for side, text in sides.items() if text}
    attributes = {f"spanlane.handler.{key}": value for key, value in stated.items()}
    return span(run, number, 1, name, attributes, start=number, end=end or number + 0.001, **more)


def command(server, *words):
    return subprocess.run([sys.executable, "-m", "spanlane", *words], env=server.env, capture_output=True, text=True)


@pytest.fixture(scope="module")
def captured(server):
    run = new_id()
    thrown = {"status": {"code": 2}, "events": [event("exception", {"exception.message": "no index"}, 3)]}
    steps = [
        span(run, 1, end=9),
        handler(run, 2, "mood.add", "hi", "🙂 hi", end=2.5),
        handler(run, 3, "rag.find", "🙂 hi!", "🙂 hi! \x1b[2Jfacts", **thrown),
        handler(run, 4, "mood.add", "again", "again"),
        span(run, 5, 1, attributes={"spanlane.handler.limit": "steps"}, start=5),
    ]
    send(server, steps)
    return run


def test_rounds(server, captured):
    chain = server.get(f"/api/runs/{captured}/handlers")
    first, second = chain["rounds"]
    assert [(each["round"], each["changed_fields"]) for each in (first, second)] == [(1, ["prompt"]), (2, [])]
    assert (first["entry"]["prompt"], first["final"]["prompt"]) == ("hi", "🙂 hi! \x1b[2Jfacts")
    marks = [(step["priority"], step["status"], step["slow"], bool(step["between"])) for step in first["steps"]]
    assert marks == [(-2, "ok", True, False), (-3, "error", False, True)]
    assert (chain["step_limit_reached"], chain["snapshots_removed"], chain["previous_run_id"]) == (True, False, None)


def test_blame_by_text(server, captured):
    (found,) = server.get(f"/api/runs/{captured}/handlers/blame", text="hi! ")["texts"]
    stretches = [(each["start"], each["end"], each["origin"], each["span_id"]) for each in found["stretches"]]
    assert stretches == [(3, 5, "entry", None), (5, 6, "between", span_id(3)), (6, 7, "handler", span_id(3))]


def test_the_command(server, captured):
    shown = command(server, "handlers", captured).stdout
    assert all(words in shown for words in ("round 2", "{+🙂 +}hi", "slow", "between handlers", "no index"))
    assert "\x1b" not in shown
    assert "rag.find  facts" in command(server, "handlers", captured, "--blame", "facts").stdout
    absent = command(server, "handlers", captured, "--blame", "absent")
    assert (absent.returncode, "not in what was recorded" in absent.stderr) == (1, True)


def test_removed_snapshots_are_stated(either):
    run, app = new_id(), new_id()
    send(either, [span(run, 1, end=9), handler(run, 2, "mood.add", "hi", "hi there")], app=app)
    assert either.get(f"/api/runs/{run}/handlers")["rounds"][0]["changed_fields"] == ["prompt"]
    either.http.post("/api/capture/command", json={"command": "clear", "app": app}).raise_for_status()
    chain = either.get(f"/api/runs/{run}/handlers")
    assert (chain["snapshots_removed"], chain["rounds"][0]["steps"][0]["edit"]["changed"]) == (True, None)
    assert either.get(f"/api/runs/{run}/handlers/blame") == {"texts": [], "snapshots_removed": True}


@pytest.mark.parametrize("odd", ["not json", "[1]", '{"$cut": 1}', '{"a":' * 600 + "1" + "}" * 600], ids=len)
def test_an_odd_snapshot_is_still_a_change(server, odd):
    run = new_id()
    send(server, [span(run, 1, end=9), handler(run, 2, "a.b", "hi", None, stated={"after": odd, "priority": "x"})])
    assert server.get(f"/api/runs/{run}/handlers")["rounds"][0]["steps"][0]["edit"]["changed"]
    assert not server.get(f"/api/runs/{run}/handlers/blame")["snapshots_removed"]


def test_a_skip_diverges_before_the_call_that_the_handler_wraps(server):
    a, b, app = new_id(), new_id(), new_id()
    send(server, [span(a, 1, end=9), handler(a, 2, "m.wrap", "hi", "yo", end=8), llm(a, 3, 2, "x", start=3)], app=app)
    skipped = handler(b, 2, "m.wrap", "hi", None, stated={"status": "skipped"})
    send(server, [span(b, 1, start=1, end=9), skipped, llm(b, 3, 1, "y", start=3)], app=app)
    server.settle()
    assert server.get(f"/api/runs/{b}/handlers")["previous_run_id"] == a
    assert server.get(f"/api/runs/{a}/compare/{b}")["first_divergence"]["reason"] == "B skipped the handler m.wrap"
