"""The API and the SQL views, which must agree."""

import json
import re

import pytest
from jsonschema import Draft202012Validator
from spans import agent, event, llm, new_id, pairs, send, span, span_id, tool


def a_run(run, start=0):
    return [
        agent(run, 1, None, "triage", start=start, end=start + 9, attributes={"session.id": run, "user.id": "o'u\\"}),
        llm(run, 2, 1, start=start + 1),
        tool(run, 3, 1, "refund", start=start + 3, attributes={"gen_ai.tool.call.arguments": '{"n": 1}'}),
        span(run, 4, 99, start=start + 5),
    ]


def listed(server, **filters):
    return [run["id"] for run in server.get("/api/runs", **filters)["runs"]]


def test_filters(either):
    app, good, bad = new_id(), new_id(), new_id()
    send(either, a_run(good), app=app, resource={"deployment.environment.name": "prod"})
    send(either, [agent(bad, 1, None, "other", start=60, status={"code": 2})], app=app)
    either.settle()
    matching = {"environment": "prod", "status": "ok", "agent": "triage", "tool": "refund", "model": "gpt-4o"}
    matching |= {"finding": "orphan_span", "session_id": good, "user_id": "o'u\\", "id_prefix": good[:8].upper()}
    for name, value in (matching | {"until": "2025-06-15T17:07:00+02:00"}).items():
        assert listed(either, app=app, **{name: value}) == [good], name
    assert listed(either, app=app, since="2025-06-15T15:07:00") == listed(either, app=app, status="error") == [bad]
    assert listed(either, app=app, since="0001-01-01T00:00:00Z", until="9999-12-31T23:59:59Z") == [bad, good]
    assert listed(either, app=app, agent="' OR 1 --\0{app:String}") == []


def pages(server, path, name, **params):
    page = {"next": ""}
    while page["next"] is not None:
        page = server.get(path, cursor=page["next"], limit=2, **params)
        yield from page[name]


def test_paging_gives_everything_once(either):
    app, runs = new_id(), [new_id() for _ in range(5)]
    send(either, [each for n, run in enumerate(runs) for each in a_run(run, n // 3)], app=app)
    either.settle()
    for path, params in [("", {"app": app}), (f"/{runs[0]}/events", {}), (f"/{runs[0]}/spans", {})]:
        name = path.rpartition("/")[2] or "runs"
        whole = either.get(f"/api/runs{path}", **params)[name]
        assert len(whole) > 2
        assert list(pages(either, f"/api/runs{path}", name, **params)) == whole


@pytest.mark.parametrize("query", ["limit=0", "limit=1001", "status=fine", "since=soon", "cursor=x", "agnet=a"])
def test_a_bad_parameter_is_named(server, query):
    reply = server.http.get(f"/api/runs?{query}")
    assert (reply.status_code, reply.json()["detail"].partition(":")[0]) == (422, query.partition("=")[0])


def test_step_detail(either):
    run = new_id()
    send(either, [*a_run(run), span(run, 3, 1, "twin", start=4)])
    path = f"/api/runs/{run.upper()}/spans/{span_id(3)}"
    step = either.get(path)
    assert (step["kind"], step["agent"], json.loads(step["input"])) == ("tool", "triage", {"n": 1})
    assert either.get(path, nth=1)["name"] == "twin"
    for missing in (f"{path}?nth=2", f"/api/runs/{run}/spans/x", f"/api/runs/{new_id()}", "/api/runs/x'/events"):
        assert either.http.get(missing).status_code == 404


def test_replies_match_the_openapi_document(server):
    run = new_id()
    other, skill = new_id(), {"name": f"s_{run}", "version": "1.0.0", "description": "A skill"}
    reference = f"{skill['name']}@1.0.0"
    server.http.post("/api/skills", json=skill | {"inputs": [], "outputs": []}).raise_for_status()
    failed = span(run, 5, 1, attributes={"agent.skill": reference}, status={"code": 2, "message": "no stock"})
    send(server, [*a_run(run), *a_run(other), failed])
    server.settle()
    named = {"run_id": run, "other_id": other, "span_id": span_id(2), "session_id": run}
    named |= {"ref": reference, "other": "1.0.0", "problem_id": server.get(f"/api/runs/{run}")["problems"][0]}
    queries = {"/api/runs/{run_id}/compare/{other_id}/diff": {"a": span_id(2), "b": span_id(2)}}
    document = server.get("/openapi.json")
    schemas = document["components"]["schemas"]
    assert set(re.findall(r'"#/components/schemas/(\w+)"', json.dumps(document))) <= schemas.keys()
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
    checked = 0
    for path, methods in document["paths"].items():
        reply = methods.get("get", {}).get("responses", {}).get("200", {})
        reference = reply.get("content", {}).get("application/json", {}).get("schema", {}).get("$ref")
        if reference:
            found = server.get(path.format_map(named), **queries.get(path, {}))
            Draft202012Validator({"$ref": reference, "components": document["components"]}).validate(found)
            checked += 1
    assert checked >= 20
    assert "https://" not in server.http.get("/docs").raise_for_status().text


def test_health_and_metrics(server):
    assert (server.get("/healthz"), server.get("/readyz")) == ({"status": "ok"}, {"status": "ready"})
    before = server.metric("spanlane_records_stored_total")
    send(server, a_run(new_id()))
    assert server.metric("spanlane_records_stored_total") == before + 4


def test_views_agree_with_the_api_and_hold_no_repeats(either):
    run = new_id()
    for items in (a_run(run)[1:], a_run(run), a_run(run)[:2]):
        send(either, items)
        either.settle()

    def agree(view, items, names, order):
        rows = either.sql(f"SELECT {names} FROM {view} WHERE run_id = '{run}' ORDER BY {order}")
        assert rows == [{name: item[name] for name in names.split(", ")} for item in items] != []

    found = either.get(f"/api/runs/{run}")
    assert either.get("/api/runs", id_prefix=run)["runs"] == [found]
    findings = sorted(found["findings"], key=lambda finding: finding["span_id"])
    agree("findings", findings, "kind, span_id, message, about", "span_id")
    for finding in findings:
        del finding["about"]
    columns = found.keys() - {"started_at", "occurrences", "rerun_id"}
    agree("all_runs", [found], ", ".join(columns), "id")
    agree("runs", [found], ", ".join(columns - {"rerun_of"}), "id")
    steps = either.get(f"/api/runs/{run}/spans")["spans"]
    agree("steps", steps, "span_id, kind, agent, model, tool, status, input_tokens, cost_usd", "started_at")
    agree("debug_events", either.events(run), "id, debug_type, agent, span_id, inferred", "position")
    agree("agent_runs", either.get(f"/api/runs/{run}/agents")["agents"], "agent, status, duration_ms", "agent_run")
    assert len(either.sql(f"SELECT SpanId FROM otel_traces WHERE TraceId = '{run}'")) == 4


def test_otel_traces_has_the_collectors_columns_and_spellings(either):
    run = new_id()
    values = {"s": "é", "i": -1, "b": True, "y": b"hi", "l": [1, "a"], "m": {"k": 1}, "n": None}
    values |= {"whole": 1.0, "small": 0.00001, "tiny": 1e-7, "large": 1e20, "huge": 1e21}
    texts = ["é", "-1", "true", "aGk=", '[1,"a"]', '{"k":1}', "", "1", "0.00001", "1e-7", "1" + "0" * 20, "1e+21"]
    link = {"traceId": run, "spanId": span_id(7), "traceState": "l=1", "attributes": pairs({"b": 2})}
    more = {"kind": 3, "traceState": "a=b", "status": {"code": 2, "message": "no"}, "links": [link]}
    item = span(run, 2, 1, "call", values, events=[event("e", {"a": 1}, 0.5)], **more)
    send(either, [item], app="shop", scope={"name": "lib", "version": "1.2"})
    (row,) = either.sql(f"SELECT * FROM otel_traces WHERE TraceId = '{run}'")
    assert row == {
        "Timestamp": "2025-06-15 15:06:40.000000000",
        "TraceId": run,
        "SpanId": span_id(2),
        "ParentSpanId": span_id(1),
        "TraceState": "a=b",
        "SpanName": "call",
        "SpanKind": "Client",
        "ServiceName": "shop",
        "ResourceAttributes": {"service.name": "shop"},
        "ScopeName": "lib",
        "ScopeVersion": "1.2",
        "SpanAttributes": dict(zip(values, texts, strict=True)),
        "Duration": 10**9,
        "StatusCode": "Error",
        "StatusMessage": "no",
        "Events.Timestamp": ["2025-06-15 15:06:40.500000000"],
        "Events.Name": ["e"],
        "Events.Attributes": [{"a": "1"}],
        "Links.TraceId": [run],
        "Links.SpanId": [span_id(7)],
        "Links.TraceState": ["l=1"],
        "Links.Attributes": [{"b": "2"}],
    }


@pytest.mark.parametrize("view", ["runs", "steps", "debug_events", "findings", "agent_runs", "otel_traces"])
def test_looking_up_one_run_uses_an_index(server, view):
    send(server, a_run(new_id()))
    server.settle()
    column = "TraceId" if view == "otel_traces" else "run_id"
    query = {"sql": f"SELECT * FROM {view} WHERE {column} = '{'0' * 31}1'", "format": "JSON"}
    assert server.http.post("/api/sql", json=query).json()["statistics"]["rows_read"] == 0
