"""The demo's findings, as a server shows them."""

import json
import subprocess
import sys

from spans import llm, new_id, send, tool
from test_findings import KINDS


def test_the_demo_shows_its_findings_once_each(server):
    command = [sys.executable, "-m", "spanlane", "demo", "--no-story", "--json"]
    sent = json.loads(subprocess.run(command, env=server.env, check=True, stdout=subprocess.PIPE).stdout)["runs"]
    found = [finding["kind"] for run in sent for finding in server.get(f"/api/runs/{run['id']}")["findings"]]
    assert sorted(found) == sorted([*KINDS, "unrecovered_tool"])


def test_the_api_and_sql_say_what_each_finding_is_about(server):
    run = new_id()
    send(server, [tool(run, 1, None, "refund", status={"code": 2}, end=9), llm(run, 2, 1, tokens=(None, None))])
    server.settle()
    [listed] = server.get("/api/runs", id_prefix=run)["runs"]
    in_sql = server.sql(f"SELECT kind, about FROM findings WHERE run_id = '{run}'")
    for findings in (listed["findings"], server.get(f"/api/runs/{run}")["findings"], in_sql):
        about = {finding["kind"]: finding["about"] for finding in findings}
        assert about.pop("failure_origin") == "agent"
        assert set(about.values()) == {"data"}
