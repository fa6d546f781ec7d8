"""Problems through the API, the filter language and SQL."""

from hashlib import sha256

import pytest
from serving import Server
from spans import JSON, agent, as_json, new_id, request, send, span_id, tool


def failing(message, user="u", start=0, name="pay"):
    run = new_id()
    return [
        agent(run, 1, None, "a", attributes={"user.id": user}, start=start, end=start + 3),
        tool(run, 2, 1, name, start=start + 1, status={"code": 2, "message": message}),
    ]


@pytest.fixture
def shop(either):
    """An app with three runs of one problem, one of another, and one of none."""
    app = new_id()
    runs = [failing(f"order {n}7 not found", f"u{n % 2}", 3600 * n) for n in range(3)]
    for number, spans in enumerate(runs):
        send(either, spans, app=app, resource={"service.version": f"1.{number}"})
    send(either, [*failing("user 7 not found"), agent(new_id(), 1, None, "a")], app=app)
    either.settle()
    return app, [spans[0]["traceId"] for spans in runs]


def test_failures_in_ok_runs_are_grouped_by_cause(either, shop):
    app, runs = shop
    page = either.get("/api/problems", filter=f"app:{app}")
    first, second = page["problems"]
    assert (first["title"], first["kind"], first["state"]) == ("pay failed: order … not found", "tool_error", "open")
    assert (first["runs"], first["users"], first["failed"], first["first_release"]) == (3, 2, 0, "1.0")
    assert (first["example"]["run_id"], first["example"]["span_id"]) == (runs[-1], span_id(2))
    assert (second["runs"], second["first_release"], sum(first["trend"])) == (1, None, 3)
    assert len(first["trend"]) == len(second["trend"]) and first["trend"][0] == first["trend"][-1] == 1
    listed = either.get("/api/runs", filter=f"problem:{first['id'][:8]}")["runs"]
    assert [run["id"] for run in listed] == runs[::-1]
    assert listed[0]["problems"] == [first["id"]]
    assert listed[0]["occurrences"] == either.get(f"/api/runs/{runs[-1]}")["occurrences"]

    detail = either.get(f"/api/problems/{first['id'][:8]}")
    assert [each["message"] for each in detail["examples"]] == [f"order {n}7 not found" for n in (2, 1, 0)]
    assert detail["releases"] == [{"release": f"1.{n}", "runs": 1} for n in (2, 1, 0)]


def test_sql_and_breakdowns_agree_with_the_list(either, shop):
    listed = either.get("/api/problems", filter=f"app:{shop[0]}")["problems"]
    either.http.put(f"/api/problems/{listed[1]['id']}/state", json={"state": "resolved"}).raise_for_status()
    listed[1]["state"] = "resolved"
    names = ["id", "kind", "title", "place", "type", "state", "runs", "failed", "users", "cost_usd", "first_release"]
    viewed = either.sql(f"SELECT {', '.join(names)} FROM problems WHERE app = '{shop[0]}' ORDER BY runs DESC")
    assert viewed == [{name: each[name] for name in names} for each in listed]
    seen = either.sql(f"SELECT run_id FROM occurrences WHERE problem_id = '{listed[0]['id']}' ORDER BY run_started_at")
    assert [row["run_id"] for row in seen] == shop[1]
    groups = either.get("/api/stats", filter=f"app:{shop[0]} problem:*", by="problem")["groups"]
    values = either.get("/api/fields", filter=f"app:{shop[0]}", field="problem")["values"]
    for found in (groups, values):
        assert [(each["title"], each["runs"]) for each in found] == [(each["title"], each["runs"]) for each in listed]


def test_an_erased_run_leaves_no_text_in_its_problem(either):
    app = new_id()
    kept, erased = failing("no such account"), failing("NO SUCH account", start=9)
    send(either, kept + erased, app=app)
    either.settle()
    either.http.delete(f"/api/runs/{erased[0]['traceId']}").raise_for_status()
    [problem] = either.get("/api/problems", filter=f"app:{app}")["problems"]
    assert problem["runs"] == 1
    assert "NO SUCH" not in str(either.get(f"/api/problems/{problem['id']}"))


def test_an_id_follows_from_the_app_and_the_cause_alone(tmp_path):
    """The states that people have set are kept under these ids, so a release must not change them."""
    pinned = sha256(b"shop\x1ftool_error\x1fpay\x1fLookupError\x1forder wa not found").hexdigest()[:12]
    spans = failing("LookupError: Order 17 was not found")
    with Server(tmp_path, key="the-admin-key") as server:
        key = server.http.post("/api/keys", json={"role": "ingest", "apps": ["shop"]}).json()["key"]
        headers = JSON | {"Authorization": f"Bearer {key}"}
        server.http.post("/v1/traces", content=as_json(request(spans, app="other")), headers=headers)
        server.settle()
        assert server.get(f"/api/runs/{spans[0]['traceId']}")["problems"] == [pinned]
        assert [each["id"] for each in server.get("/api/problems")["problems"]] == [pinned]


def test_a_filter_narrows_the_figures_and_not_the_history(either, shop):
    [problem] = either.get("/api/problems", filter=f"app:{shop[0]} release:1.2")["problems"]
    assert (problem["runs"], problem["first_release"]) == (1, "1.0")
    assert problem["first_seen"] < problem["last_seen"]
    assert len(either.get("/api/problems", filter=f'app:{shop[0]} "user 7"')["problems"]) == 1


def test_pages_sorts_and_refusals(either, shop):
    asked = {"filter": f"app:{shop[0]}", "sort": "runs", "limit": 1, "state": "open,regressed"}
    page = either.get("/api/problems", **asked)
    last = either.get("/api/problems", **asked, after=page["next"])
    assert [each["problems"][0]["runs"] for each in (page, last)] == [1, 3]
    assert (page["total"], last["next"]) == (2, None)
    assert either.get("/api/problems", filter=f"app:{shop[0]}", state="ignored")["problems"] == []
    assert either.get("/api/problems", filter="app:no-such-app")["problems"] == []
    for wrong in ({"sort": "size"}, {"state": "closed"}, {"after": "x"}, {"filter": "colour:red"}):
        assert either.http.get("/api/problems", params=wrong).status_code == 422
    assert either.http.get("/api/problems/nothing").status_code == 404
