"""Every route with every kind of key. A new route fails here until it has a rule."""

import httpx
import pytest
from serving import Server
from spans import JSON, agent, as_json, new_id, request, span_id

KINDS = {
    "ingest": {"role": "ingest", "apps": ["shop"]},
    "viewer": {"role": "viewer", "apps": ["shop"]},
    "other viewer": {"role": "viewer", "apps": ["bank"]},
    "full viewer": {"role": "viewer"},
    "admin": {"role": "admin", "apps": ["shop"]},
    "other admin": {"role": "admin", "apps": ["bank"]},
    "full admin": {"role": "admin"},
}
VIEWERS = {"viewer", "other viewer", "full viewer"}
ADMINS = {"admin", "other admin", "full admin"}

# For each kind of rule: who gets in, and who is told that there is no such thing. The rest get 403.
ANYONE = None
SEND = {"ingest", *ADMINS}, set()
READ = VIEWERS | ADMINS, set()
READ_ALL = {"full viewer", "full admin"}, set()
READ_RUN = {"viewer", "full viewer", "admin", "full admin"}, {"other viewer", "other admin"}
ADMIN = ADMINS, set()
ADMIN_ALL = {"full admin"}, set()
ADMIN_RUN = {"admin", "full admin"}, {"other admin"}

RULES = {
    "GET /healthz": ANYONE,
    "GET /readyz": ANYONE,
    "POST /v1/traces": SEND,
    "POST /v1/logs": SEND,
    "GET /v1/sdk/capture": SEND,
    "POST /v1/sdk/handlers": SEND,
    "POST /v1/sdk/capture/{rule_id}/used": SEND,
    "POST /api/skills": ADMIN,
    "POST /api/skills/preview": ADMIN,
    "GET /api/skills": READ,
    "GET /api/skills/{ref}": READ,
    "GET /api/skills/{ref}/schema": READ,
    "GET /api/skills/{ref}/diff/{other}": READ,
    "GET /api/skills/{ref}/graph": READ,
    "GET /v1/sdk/skills/{ref}": SEND,
    "POST /v1/sdk/skills": SEND,
    "GET /api/skills/{ref}/testers": ADMIN,
    "GET /api/skills/{ref}/tests": ADMIN,
    "POST /api/skills/{ref}/tests": ADMIN,
    "GET /v1/sdk/skill-tests": SEND,
    "POST /v1/sdk/skill-tests": SEND,
    "POST /v1/sdk/skill-testers": SEND,
    "POST /v1/sdk/skill-declarations": SEND,
    "GET /api/capture": ADMIN,
    "POST /api/capture/command": ADMIN,
    "GET /metrics": READ_ALL,
    "POST /api/sql": READ_ALL,
    "POST /api/rebuild": ADMIN_ALL,
    "GET /api/backup": ADMIN_ALL,
    "GET /api/me": READ,
    "DELETE /api/me": READ,
    "GET /api/apps": READ,
    "GET /api/keys": ADMIN,
    "POST /api/keys": ADMIN_ALL,  # as the key asked for below covers all apps
    "DELETE /api/keys/{key_id}": ADMIN_RUN,
    "DELETE /api/runs/{run_id}": ADMIN_RUN,
    "DELETE /api/sessions/{session_id}": ADMIN,
    "DELETE /api/users/{user_id}": ADMIN,
    "GET /api/sessions": READ,
    "GET /api/skills/usage": READ,
    "GET /api/sessions/{session_id}": READ_RUN,
    "GET /api/runs": READ,
    "GET /api/stats": READ,
    "GET /api/problems": READ,
    "GET /api/problems/{problem_id}": READ_RUN,
    "PUT /api/problems/{problem_id}/state": ADMIN_RUN,
    "GET /api/map": READ,
    "GET /api/fields": READ,
    "GET /api/prompts": READ,
    "GET /api/changes": READ,
    "GET /api/bad-scores": READ,
    "GET /api/runs/{run_id}/spans/{span_id}/prompt": READ_RUN,
    "GET /api/runs/{run_id}": READ_RUN,
    "GET /api/runs/{run_id}/events": READ_RUN,
    "GET /api/runs/{run_id}/export": READ_RUN,
    "GET /api/runs/{run_id}/stream": READ_RUN,
    "GET /api/stream": READ,
    "GET /api/runs/{run_id}/scores": READ_RUN,
    "POST /api/runs/{run_id}/scores": READ_RUN,
    "DELETE /api/runs/{run_id}/scores": READ_RUN,
    "GET /api/runs/{run_id}/compare/{other_id}": READ_RUN,
    "GET /api/runs/{run_id}/compare/{other_id}/diff": READ_RUN,
    "GET /api/runs/{run_id}/nearest-success": READ_RUN,
    "GET /api/runs/{run_id}/spans/{span_id}/prompt-diff": READ_RUN,
    "GET /api/runs/{run_id}/handlers": READ_RUN,
    "GET /api/runs/{run_id}/handlers/blame": READ_RUN,
    "GET /api/runs/{run_id}/agents": READ_RUN,
    "GET /api/runs/{run_id}/tree": READ_RUN,
    "GET /api/runs/{run_id}/replay": READ_RUN,
    "GET /api/runs/{run_id}/breakdown": READ_RUN,
    "GET /api/runs/{run_id}/recording": READ_RUN,
    "GET /api/runs/{run_id}/rerun": READ_RUN,
    "GET /api/runs/{run_id}/spans": READ_RUN,
    "GET /api/runs/{run_id}/spans/{span_id}": READ_RUN,
    "GET /api/runs/{run_id}/links/langfuse": ADMIN_RUN,
    "GET /api/runs/{run_id}/links/grafana": READ_RUN,
    "GET /go/{run_id}/langfuse": ADMIN_RUN,
    "GET /go/{run_id}/grafana": READ_RUN,
}
BODIES = {
    "POST /api/runs/{run_id}/scores": {"name": "helpful", "value": 1},
    "POST /api/sql": {"sql": "SELECT 1"},
    "PUT /api/problems/{problem_id}/state": {"state": "open"},
    "POST /api/keys": {"role": "viewer"},
}


class Fresh(dict):
    """The things that a path names, all of the app `shop`, made anew for each try because some routes delete them."""

    def __init__(self, server, keys):
        self.server, self.keys = server, keys

    def __missing__(self, name):
        if name == "key_id":
            return self.server.http.post("/api/keys", json=KINDS["viewer"]).json()["id"]
        if name in ("ref", "other"):
            self.server.http.post(
                "/api/skills", json={"name": "a", "version": "1.0.0", "inputs": [], "outputs": []}
            ).raise_for_status()
            return "a@1.0.0"
        if name == "problem_id":
            run = self["failed_run_id"]
            self.server.settle()
            return self.server.get(f"/api/runs/{run}")["problems"][0]
        if name == "span_id":
            return span_id(1)
        run = new_id()
        spans = [agent(run, 1, None, "a", attributes={"session.id": run, "user.id": run})]
        if name == "failed_run_id":
            spans[0]["status"] = {"code": 2}
        headers = JSON | {"Authorization": f"Bearer {self.keys['ingest']}"}
        self.server.http.post("/v1/traces", content=as_json(request(spans)), headers=headers).raise_for_status()
        if name == "session_id":
            self.server.settle()
        return run


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("roles"), key="the-admin-key") as server:
        yield server, {kind: server.http.post("/api/keys", json=body).json()["key"] for kind, body in KINDS.items()}


def test_every_route_has_a_rule(locked):
    paths = locked[0].get("/openapi.json")["paths"]
    assert {f"{method.upper()} {path}" for path, methods in paths.items() for method in methods} == set(RULES)


@pytest.mark.parametrize("route", RULES)
def test_each_key_gets_what_its_rule_says(locked, route):
    server, keys = locked
    (method, path), rule = route.split(), RULES[route]
    body = BODIES.get(route, {}) if method in ("POST", "PUT") else None
    got, right = {}, {}
    with httpx.Client(base_url=server.url, trust_env=False) as client:
        for kind, key in [("none", None), ("wrong", "not-a-key"), *keys.items()]:
            headers = {"Authorization": f"Bearer {key}"} if key else {}
            with client.stream(method, path.format_map(Fresh(server, keys)), json=body, headers=headers) as reply:
                got[kind] = reply.status_code if reply.status_code in (401, 403, 404, 500) else "in"
            if rule is ANYONE or kind in rule[0]:
                right[kind] = "in"
            else:
                right[kind] = 401 if kind not in keys else 404 if kind in rule[1] else 403
    assert got == right


def test_what_has_no_route_is_closed_too(locked):
    server, keys = locked
    for path in ("/docs", "/openapi.json", "/nothing"):
        assert httpx.get(server.url + path, trust_env=False).status_code == 401
        assert server.http.get(path, headers={"Authorization": f"Bearer {keys['ingest']}"}).status_code == 403


def test_the_sql_port_takes_only_readers_of_all_apps(locked):
    server, keys = locked
    for kind, key in keys.items():
        reply = httpx.post(server.sql_url, content="SELECT 1", auth=("grafana", key), trust_env=False)
        assert reply.status_code == (200 if kind in READ_ALL[0] else 403), kind
    reply = server.http.post(server.sql_url, content="SELECT * FROM spanlane_store.keys")
    assert reply.status_code == 403
