"""In traffic whose faults are known, each fault is one problem and nothing else is."""

from planted import traffic
from spans import new_id, send


def test_each_planted_fault_is_one_problem_with_exactly_its_runs(server):
    app, (spans, planted) = new_id(), traffic(seed=1, healthy=60, each_fault=6)
    send(server, spans, app=app)
    server.settle()
    found = {}
    for problem in server.get("/api/problems", filter=f"app:{app}")["problems"]:
        runs = {run["id"] for run in server.get("/api/runs", filter=problem["term"])["runs"]}
        assert problem["runs"] == len(runs)
        found[problem["title"]] = next((fault for fault, ids in planted.items() if ids == runs), "a false alarm")
    assert sorted(found.values()) == sorted(planted), found
    assert server.get("/api/runs", filter=f"app:{app} status:ok")["total"] == 60 + 6 * len(planted)

    failed = server.sql(f"SELECT DISTINCT tool, error_inferred FROM steps WHERE app = '{app}' AND status = 'error'")
    inferred = {row["tool"]: row["error_inferred"] for row in failed}
    assert inferred == {"renew": True, "reserve": True, "pay_fine": True, "order": False}
