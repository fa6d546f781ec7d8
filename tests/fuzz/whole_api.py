"""Run schemathesis on a server that holds the demo's runs, given SECONDS FOLDER."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from serving import Server

seconds, folder = sys.argv[1], Path(sys.argv[2])
FIELDS = [{"name": "text", "type": "string"}]
SKILL = {"name": "note", "inputs": FIELDS, "outputs": FIELDS, "template": "{text}"}


def real_values(server):
    subprocess.run([sys.executable, "-m", "spanlane", "demo"], env=server.env, check=True, capture_output=True)
    for version in ("1.0.0", "1.1.0"):
        server.http.post("/api/skills", json=SKILL | {"version": version}).raise_for_status()
    server.settle()
    runs = server.get("/api/runs")["runs"]
    run, other = [each for each in runs if each["session_id"]][:2]
    step = server.get(f"/api/runs/{run['id']}/spans")["spans"][0]
    ids = {"run_id": run["id"], "other_id": other["id"], "span_id": step["span_id"], "session_id": run["session_id"]}
    return ids | {"ref": "note@1.0.0", "other": "note@1.1.0"}


def is_stream(operation):
    return "text/event-stream" in operation["responses"].get("200", {}).get("content", {})


def open_stream(server, path, operation, values):
    """A stream has no end for schemathesis to wait for, so each parameter gets odd values and only the head is read."""
    for parameter in operation.get("parameters", ()):
        for odd in ("", "x", "-1", "9" * 30, "1e999", "0001-01-01T00:00:00+23:00", "f" * 14 + "_", "'\\{a:b}"):
            given = {"path": dict(values), "query": {"app": "demo"}, "header": {}}
            given[parameter["in"]][parameter["name"]] = odd
            url = path.format(**given["path"])
            with server.http.stream("GET", url, params=given["query"], headers=given["header"], timeout=10) as reply:
                assert reply.status_code < 500, (url, given)


with tempfile.TemporaryDirectory() as data, Server(data) as server:
    values, schema = real_values(server), server.get("/openapi.json")
    for path, operations in schema["paths"].items():
        for method, operation in list(operations.items()):
            if is_stream(operation):
                open_stream(server, path, operations.pop(method), values)
    (folder / "openapi.json").write_text(json.dumps(schema))
    # Mostly real ids, or little would get past a 404.
    config = [f"[dictionaries.{name}]\nvalues = [{json.dumps(value)}]" for name, value in values.items()]
    config += ["[parameters]", *(f'"path.{name}" = {{ dictionary = "{name}", probability = 0.9 }}' for name in values)]
    (folder / "schemathesis.toml").write_text("\n".join(config))
    command = [sys.executable, "-m", "schemathesis.cli", "run", "openapi.json", "--url", server.url]
    command += ["--checks", "not_a_server_error", "--phases", "coverage,fuzzing", "--max-examples", "25", "--no-shrink"]
    command += ["--request-timeout", "20", "--suppress-health-check", "all"]
    status = subprocess.run([*command, "--exclude-method", "DELETE", "--max-time", seconds], cwd=folder).returncode
    # Deletions come last, so that the rest had runs to read.
    server.get(f"/api/runs/{values['run_id']}")
    status |= subprocess.run([*command, "--include-method", "DELETE"], cwd=folder).returncode
    if "Traceback" in server.log():
        (folder / "fault-server.txt").write_text(server.log(), "utf-8")
sys.exit(status)
