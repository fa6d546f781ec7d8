"""Prompt versions through the API."""

import json

import pytest
from prompt_runs import send_two_versions
from serving import Server
from spans import agent, llm, new_id, send, span_id
from test_keys import holding, make, send_as


def test_each_version_leads_to_its_runs_its_text_and_its_edit(server):
    app = f"app:{send_two_versions(server)}"
    [clerk] = server.get("/api/prompts", filter=app)["agents"]
    new, old = clerk["versions"]
    assert (clerk["agent"], new["runs"], new["failed"], old["runs"], old["failed"]) == ("clerk", 2, 1, 3, 0)
    for version in (new, old):
        runs = server.get("/api/runs", filter=f"{app} {version['term']}")["runs"]
        assert [run["prompts"] for run in runs] == [{"clerk": version["id"]}] * version["runs"]

    call = "/api/runs/{run_id}/spans/{span_id}".format(**new["example"])
    prompt = server.get(f"{call}/prompt")
    assert "$80" in prompt["system"] and list(prompt["tools"]) == ["refund"]
    against = {"against_run": old["example"]["run_id"], "against_span": old["example"]["span_id"]}
    diff = server.get(f"{call}/prompt-diff", **against)
    edits = [(piece["op"], piece["text"]) for piece in diff["system"] if piece["op"] != "same"]
    assert (edits, diff["tools"]) == ([("removed", "50"), ("added", "80")], [])
    assert server.http.get(f"{call}/prompt-diff", params={"against_run": against["against_run"]}).status_code == 422

    cut = server.get("/api/prompts", filter=app, limit=1)
    assert cut["more"] and [version["id"] for version in cut["agents"][0]["versions"]] == [old["id"]]
    assert server.get("/api/prompts", filter=f"{app} agent:nobody") == {"agents": [], "more": False}
    assert server.http.get("/api/prompts", params={"filter": "promt:x"}).status_code == 422


def test_a_shared_version_counts_a_run_once_and_has_each_agents_smallest_run_as_its_example(either):
    version, large, small = new_id(), new_id(), new_id()
    stated = {"gen_ai.prompt.name": "shared", "gen_ai.prompt.version": version}

    def turn(run, number, parent, name):
        return [agent(run, number, parent, name), llm(run, number + 1, number, attributes=stated)]

    send(either, [*turn(large, 1, None, "lead"), *turn(large, 3, 1, "helper"), *turn(small, 1, None, "lead")])
    either.http.post(f"/api/runs/{small}/scores", json={"name": "helpful", "value": 0.25}).raise_for_status()
    either.settle()
    term = "prompt:" + either.get(f"/api/runs/{small}")["prompts"]["lead"]
    listed = {each["agent"]: each["versions"] for each in either.get("/api/prompts", filter=term)["agents"]}
    assert {name: (only["runs"], only["scores"], only["example"]) for name, [only] in listed.items()} == {
        "lead": (2, {"helpful": 0.25}, {"run_id": small, "span_id": span_id(2)}),
        "helper": (2, {"helpful": 0.25}, {"run_id": large, "span_id": span_id(4)}),
    }


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("prompts"), key="an-admin-key-for-tests") as running:
        yield running


def test_a_key_sees_only_its_own_apps_prompts_even_in_a_shared_trace(locked):
    def part(run, number, parent, topic):
        system = {"gen_ai.system_instructions": json.dumps([{"type": "text", "content": f"Discuss the {topic}."}])}
        stated = {"metadata": json.dumps({topic: topic}), "tag.tags": json.dumps([topic])}
        return [agent(run, number, parent, topic, attributes=stated), llm(run, number + 1, number, attributes=system)]

    shared, private = new_id(), new_id()
    send_as(locked, make(locked, "ingest", "hr"), *part(shared, 1, None, "salary"), *part(private, 1, None, "salary"))
    send_as(locked, make(locked, "ingest", "stock"), *part(shared, 3, 1, "shelves"))
    locked.settle()
    stock, hr = (holding(make(locked, "viewer", app)) for app in ("stock", "hr"))

    def get(headers, path, **query):
        return locked.http.get(path, params=query, headers=headers)

    [shelves], [salary] = (get(key, "/api/prompts").json()["agents"] for key in (stock, hr))
    [own], [theirs] = shelves["versions"], salary["versions"]
    assert (shelves["agent"], own["runs"], own["tokens"]) == ("shelves", 1, 110)
    assert (salary["agent"], theirs["runs"], theirs["tokens"]) == ("salary", 2, 220)
    assert own["example"] == {"run_id": shared, "span_id": span_id(4)}
    for term in (theirs["term"], "app:hr", "salary", "tag:salary", "meta.salary:*"):
        assert [len(get(key, "/api/prompts", filter=term).json()["agents"]) for key in (stock, hr)] == [0, 1], term

    call = f"/api/runs/{shared}/spans/{span_id(4)}"
    assert "shelves" in get(stock, f"{call}/prompt").text
    for run in (shared, private):
        other, against = f"/api/runs/{run}/spans/{span_id(2)}", {"against_run": run, "against_span": span_id(2)}
        assert [get(key, f"{other}/prompt").status_code for key in (stock, hr)] == [404, 200]
        assert get(stock, f"{call}/prompt-diff", **against).status_code == 404
