"""Every panel, variable and alert query, through the driver that Grafana's data source uses."""

import json
import subprocess
import sys
import time
from pathlib import Path

import pytest
from grafana_queries import all_queries
from release_story import send_story
from serving import Server, eventually
from spans import EPOCH, llm, new_id, send, span, tool

DRIVER = Path(__file__).parents[2] / ".cache/interop/grafanadriver"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("demo"), key="a-key-for-grafana") as server:
        subprocess.run([sys.executable, "-m", "spanlane", "demo"], env=server.env, check=True)
        unused = {"name": "spare", "version": "1.0.0", "description": "Never called", "inputs": [], "outputs": []}
        server.http.post("/api/skills", json=unused).raise_for_status()
        # The demo has no finding, no unpriced model, no plain trace, and no tool that fails enough for its alert.
        run, start = new_id(), time.time() - EPOCH / 10**9 - 30
        send(server, [tool(run, number, 99, "search", start=start, status={"code": 2}) for number in range(1, 6)])
        send(server, [llm(run, 6, 99, "house-model", start=start)])
        send(server, [span(new_id(), name="GET /healthz", start=start)])
        send_story(server)
        eventually(lambda: server.sql("SELECT kind FROM findings"), 90)
        server.settle()
        yield server


def ask(server, queries):
    command = [DRIVER, f"127.0.0.1:{server.sql_port}"]
    return json.loads(subprocess.check_output(command, input=json.dumps(queries), env=server.env, text=True))


def with_rows(server, queries):
    """The names of those that find rows. The driver must read each as the API does."""
    found = set()
    for query, answer in zip(queries, ask(server, [query.sql for query in queries]), strict=True):
        assert answer["error"] == "", query.name
        expected = server.http.post("/api/sql", json={"sql": query.sql, "format": "JSON"}).raise_for_status().json()
        assert answer["columns"] == [column["name"] for column in expected["meta"]], query.name
        assert answer["rows"] == len(expected["data"]), query.name
        if answer["rows"]:
            found.add(query.name)
    return found


def test_every_query_gives_rows(demo):
    unseen = {query.name for query in all_queries("")}
    for run in demo.get("/api/runs")["runs"]:
        unseen -= with_rows(demo, [query for query in all_queries(run["id"]) if query.name in unseen])
    assert unseen == set()


def test_empty_results_keep_their_columns(tmp_path):
    queries = all_queries(new_id())
    with Server(tmp_path) as empty:
        assert with_rows(empty, queries) < {query.name for query in queries}


def test_an_error_reaches_the_driver(demo):
    [answer] = ask(demo, ["SELECT no_such_column FROM runs"])
    assert "no_such_column" in answer["error"]
