"""Give a server one of everything, and check that a server has it. No check depends on what the normalizer infers."""

import json

from spans import agent, llm, log, post, send, span, span_id

ADMIN_KEY = "the-admin-key"
RUN, ERASED_RUN = "a1" * 16, "e2" * 16
PROMPT, ERASED_TEXT = "Où est <b>ma</b> commande? 早", "text that was erased"
TEXT = {"name": "text", "type": "string", "required": True}
SKILL = {"name": "shout", "version": "1.0.0", "inputs": [TEXT], "outputs": [TEXT], "template": "Say {text}"}
HANDLER = {"id": "memory.inject", "hook": "on_llm_request"}


def furnish(server):
    """Returns the keys that it made."""

    def post(path, body):
        return server.http.post(path, json=body).raise_for_status()

    keys = {
        name: post("/api/keys", {"role": "viewer", "apps": ["shop"], "name": name}).json()
        for name in ("live", "revoked")
    }
    server.http.delete(f"/api/keys/{keys['revoked']['id']}").raise_for_status()
    post("/api/skills", SKILL)
    post("/v1/sdk/handlers?app=shop", {"handlers": [HANDLER]})
    step = HANDLER | {"before": json.dumps({"prompt": "hi"}), "after": json.dumps({"prompt": "hi, remembered"})}
    spans = [
        agent(RUN, 1, None, "triage", attributes={"session.id": "visit", "prompt": PROMPT}),
        llm(RUN, 2, 1),
        span(RUN, 3, 1, "inject", {f"spanlane.handler.{name}": value for name, value in step.items()}),
    ]
    send(server, [*spans, span(ERASED_RUN, name=ERASED_TEXT)], app="shop")
    result = {"gen_ai.evaluation.name": "relevance", "gen_ai.evaluation.score.value": 0.5}
    send(server, [log(RUN, 2, "gen_ai.evaluation.result", attributes=result)], "logs", app="shop")
    post(f"/api/runs/{RUN}/scores", {"name": "helpful", "value": 1})
    server.settle()
    server.http.delete(f"/api/runs/{ERASED_RUN}").raise_for_status()
    return {name: made["key"] for name, made in keys.items()}


def check_furnished(server, keys):
    def status(path, key=ADMIN_KEY):
        return server.http.get(path, headers={"Authorization": f"Bearer {key}"}).status_code

    path = f"/api/runs/{RUN}"
    assert [status(path, keys[name]) for name in ("live", "revoked")] == [200, 401]
    assert status("/metrics", keys["live"]) == 403
    assert [run["id"] for run in server.get("/api/runs", id_prefix=RUN)["runs"]] == [RUN]
    assert server.sql(f"SELECT app, session_id, span_count FROM runs WHERE id = '{RUN}'") == [
        {"app": "shop", "session_id": "visit", "span_count": 3}
    ]
    assert {each["span_id"] for each in server.get(f"{path}/spans")["spans"]} == set(map(span_id, (1, 2, 3)))
    prompts = server.sql(f"SELECT SpanAttributes['prompt'] AS p FROM otel_traces WHERE TraceId = '{RUN}' AND p != ''")
    assert prompts == [{"p": PROMPT}]
    scores = {"helpful": 1, "relevance": 0.5}
    assert {score["name"]: score["value"] for score in server.get(f"{path}/scores")["scores"]} == scores
    assert {row["name"]: row["value"] for row in server.sql(f"SELECT * FROM scores WHERE run_id = '{RUN}'")} == scores
    assert "hi, remembered" in server.http.get(f"{path}/export?raw=true").text
    assert server.get("/api/skills/shout@1.0.0")["template"] == SKILL["template"]
    assert server.sql("SELECT version FROM skills WHERE skill = 'shout'") == [{"version": "1.0.0"}]
    assert server.http.post("/api/skills", json=SKILL | {"template": "Other {text}"}).status_code == 409
    capture = server.get("/api/capture", app="shop")
    assert [handler["id"] for handler in capture["apps"][0]["handlers"]] == [HANDLER["id"]]
    assert [(each["run_id"], each["has_snapshots"]) for each in capture["captures"]] == [(RUN, True)]
    post(server, [span(ERASED_RUN, 2)], app="shop").raise_for_status()
    assert status(f"/api/runs/{ERASED_RUN}") == 404
