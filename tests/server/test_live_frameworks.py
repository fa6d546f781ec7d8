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
IN_STREAM = FRAMEWORKS.with_name("support") / "framework_in_stream.py"


@pytest.fixture(scope="module")
def offline():
    """The prefix that runs a command with only loopback, where this machine permits it."""
    prefix = [FRAMEWORKS / "offline"]
    permitted = shutil.which("unshare") and subprocess.run([*prefix, "true"], capture_output=True).returncode == 0
    return prefix if permitted else []


@pytest.mark.parametrize("case", ["openai-agents+openinference", "pydantic-ai"])
def test_the_server_and_the_stream_report_what_the_agents_did(case, server, offline):
    telemetry_off = dict(line.split("=") for line in (FRAMEWORKS / "quiet.env").read_text().split())
    # Not tmp_path, which can be too long for a Unix socket's address.
    with tempfile.TemporaryDirectory() as folder, tunnel.exit_to(urlsplit(server.url).port, f"{folder}/otlp"):
        rig = {"RIG_CASE": case, "RIG_OUT": folder, "RIG_TUNNEL": f"{folder}/otlp", "PYTHONPATH": str(FRAMEWORKS)}
        subprocess.run(
            [*offline, sys.executable, IN_STREAM, FRAMEWORKS / case.partition("+")[0] / "program.py"],
            # None of the developer's own keys, proxies or exporter settings.
            env={"PATH": os.environ["PATH"], **telemetry_off, **rig},
            cwd=folder,
            check=True,
            timeout=300,
        )
        truths = json.loads(Path(folder, "truth.json").read_text(encoding="utf-8"))["runs"]
        streams = json.loads(Path(folder, "streams.json").read_text(encoding="utf-8"))

    assert {"relay", "handback", "three_deep", "failed"} <= {truth["scenario"] for truth in truths}
    wrong = []
    for truth in truths:
        path = f"/api/runs/{truth['trace_id']}"
        found = mismatches(server.get(path), server.get(f"{path}/events")["events"], truth)
        wrong += [f"{truth['scenario']}: {mismatch}" for mismatch in found]
    assert wrong == []

    # Only the server knows Pydantic AI's pauses, or that its output functions are handoffs and no tools.
    inferred = {"paused", "relay", "handback", "failed", "output_function"} if case == "pydantic-ai" else set()
    for truth, stream in zip(truths, streams, strict=True):
        assert stream["run_id"] == truth["trace_id"]
        if truth["scenario"] not in inferred:
            assert gist(stream["debug_events"]) == gist(server.events(truth["trace_id"])), truth["scenario"]


def gist(events):
    fields = "parent_agent", "tool", "success", "called_agent", "tool_calls_count", "from_agent", "to_agent"
    return {
        event["id"]: (event["agent"], {key: event["data"][key] for key in fields if key in event["data"]})
        for event in events
        if event["debug_type"] != "routing"
    }
