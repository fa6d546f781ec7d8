"""Real frameworks run against a scripted model, and their stock exporter sends to a real server."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from frameworks import tunnel
from truth import mismatches

FRAMEWORKS = Path(__file__).parents[1] / "frameworks"


@pytest.fixture(scope="module")
def offline():
    """The prefix that runs a command with only loopback, where this machine permits it."""
    prefix = [FRAMEWORKS / "offline"]
    permitted = shutil.which("unshare") and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    return prefix if permitted else []


@pytest.mark.parametrize("case", ["openai-agents+openinference", "pydantic-ai"])
def test_the_server_reports_what_the_agents_did(case, server, offline):
    telemetry_off = dict(line.split("=") for line in (FRAMEWORKS / "quiet.env").read_text().split())
    # Not tmp_path, which can be too long for a Unix socket's address.
    with tempfile.TemporaryDirectory() as folder, tunnel.exit_to(urlsplit(server.url).port, f"{folder}/otlp"):
        rig = {"RIG_CASE": case, "RIG_OUT": folder, "RIG_TUNNEL": f"{folder}/otlp", "PYTHONPATH": str(FRAMEWORKS)}
        subprocess.run(
            [*offline, sys.executable, FRAMEWORKS / case.partition("+")[0] / "program.py"],
            # None of the developer's own keys, proxies or exporter settings.
            env={"PATH": os.environ["PATH"], **telemetry_off, **rig},
            cwd=folder,
            check=True,
            timeout=300,
        )
        truths = json.loads(Path(folder, "truth.json").read_text(encoding="utf-8"))["runs"]

    assert {"relay", "handback", "three_deep", "failed"} <= {truth["scenario"] for truth in truths}
    wrong = []
    for truth in truths:
        path = f"/api/runs/{truth['trace_id']}"
        found = mismatches(server.get(path), server.get(f"{path}/events")["events"], truth)
        wrong += [f"{truth['scenario']}: {mismatch}" for mismatch in found]
    assert wrong == []
