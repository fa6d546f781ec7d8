"""Prompt versions through the API."""

from prompt_runs import send_two_versions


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
    assert (edits, diff["tools"]) == ([("removed", "5"), ("added", "8")], [])
    assert server.http.get(f"{call}/prompt-diff", params={"against_run": against["against_run"]}).status_code == 422

    cut = server.get("/api/prompts", filter=app, limit=1)
    assert cut["more"] and [version["id"] for version in cut["agents"][0]["versions"]] == [old["id"]]
    assert server.get("/api/prompts", filter=f"{app} agent:nobody") == {"agents": [], "more": False}
    assert server.http.get("/api/prompts", params={"filter": "promt:x"}).status_code == 422
