"""A run's recording, through the API and the client."""

import json

from serving import Server
from spanlane.api.recording import MAX_STEPS
from spanlane.client.connection import Client
from spanlane.rerun.saved import fetch
from spans import agent, llm, new_id, send, span


def test_a_long_conversation_comes_whole_in_one_small_reply(server, monkeypatch):
    run, history, spans = new_id(), [], []
    for n in range(40):
        history.append({"role": "user", "parts": [{"type": "text", "content": f"Question {n}. " * 100}]})
        reply = {"role": "assistant", "parts": [{"type": "text", "content": f"Answer {n}."}]}
        content = {"gen_ai.input.messages": json.dumps(history), "gen_ai.output.messages": json.dumps([reply])}
        spans.append(llm(run, n + 2, 1, attributes=content, start=n, end=n + 0.5))
        history.append(reply)
    send(server, [agent(run, 1, None, "clerk", end=50), *spans])
    monkeypatch.setenv("SPANLANE_URL", server.url)
    client = Client()
    found = fetch(client, run)
    assert [call.request for call in found.calls] == [history[: 2 * n + 1] for n in range(40)]
    assert (found.input, found.answer, found.lacks) == ("Question 0. " * 100, "Answer 39.", [])
    assert len(client.request("GET", f"/api/runs/{run}/recording").content) < 1.5 * len(json.dumps(history))


def test_a_run_of_too_many_steps_is_refused(tmp_path):
    run = new_id()
    with Server(tmp_path) as server:
        send(server, [agent(run, 1, None, "clerk"), *(span(run, n + 2, 1) for n in range(MAX_STEPS))])
        for route in ("recording", "rerun"):
            reply = server.http.get(f"/api/runs/{run}/{route}")
            assert (reply.status_code, f"{MAX_STEPS:,} steps" in reply.text) == (422, True)
