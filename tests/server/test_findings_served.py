"""The demo's findings, as a server shows them."""

import json
import subprocess
import sys

from test_findings import KINDS


def test_the_demo_shows_its_findings_once_each(server):
    command = [sys.executable, "-m", "spanlane", "demo", "--no-story", "--json"]
    sent = json.loads(subprocess.run(command, env=server.env, check=True, stdout=subprocess.PIPE).stdout)["runs"]
    found = [finding["kind"] for run in sent for finding in server.get(f"/api/runs/{run['id']}")["findings"]]
    assert sorted(found) == sorted([*KINDS, "unrecovered_tool"])
