"""Coding agents' runs, as a server shows them."""

import random
from collections import Counter

from recorded import traces_of
from sketch import view
from spanlane.ingest.prepare import prepare
from test_coding_agents import _sent, each_case, runs_of, session_named
from truth import requests_of


@each_case
def test_a_server_lists_searches_exports_and_erases_them(case, server):
    requests = list(requests_of(case)) * 2
    random.Random(1).shuffle(requests)
    for signal, body in requests:
        server.http.post(f"/v1/{signal}", content=body, headers={"Content-Type": "application/json"}).raise_for_status()
    server.settle()
    _, truth = session_named(case.name, "tool_error")
    [whole] = runs_of(case, truth)
    run_id, session_id = whole["run"]["id"], truth["session_id"]
    assert server.get(f"/api/runs/{run_id}") == whole["run"]
    assert server.get("/api/runs", session_id=session_id)["runs"] == [whole["run"]]
    session = server.get(f"/api/sessions/{session_id}")
    assert (session["run_count"], session["input_tokens"]) == (1, truth["input_tokens"])
    for step in whole["steps"]:
        assert server.get(f"/api/runs/{run_id}/spans/{step['span_id']}")["attributes"]
    assert server.get("/api/runs", q="gone.", session_id=session_id)["runs"][0]["id"] == run_id

    exported = _sent(server.http.get(f"/api/runs/{run_id}/export", params={"raw": "true"}).content)
    sent = sum((_sent(body) for signal, body in requests_of(case) if signal == "logs"), Counter())
    assert exported <= sent
    assert exported.total() == len(traces_of(case)[run_id])

    redacted = server.http.get(f"/api/runs/{run_id}/export").content
    copy = view(prepare(redacted, "traces", True, "")[0].spans, run_id)["run"]
    for name in ("status", "agents", "llm_calls", "tool_calls", "input_tokens", "cost_usd"):
        assert copy[name] == whole["run"][name]
    assert b"notes.txt" not in redacted

    server.http.delete(f"/api/sessions/{session_id}").raise_for_status()
    assert server.http.get(f"/api/runs/{run_id}").status_code == 404
