"""SQL as its clients meet it: when they leave, when the engine is busy, and in a terminal or spreadsheet."""

import csv
import io
import json
import uuid
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from types import SimpleNamespace

import httpx
import pytest
from fastapi import FastAPI
from fastapi.testclient import TestClient
from hypothesis import given
from hypothesis import strategies as st
from serving import eventually
from spanlane.api import operations
from spanlane.api.auth import VIEWER_OF_ALL
from spanlane.cli.sql_output import defuse
from spanlane.cli.terminal import safe
from spanlane.sqlport.app import create_app
from spanlane.store.engines.engine import TOO_MANY_QUERIES, StoreError
from test_cli import spanlane

ENDLESS = "SELECT max(number) FROM system.numbers"


@contextmanager
def asking(server, door, sql):
    """A client that sends a query, and leaves at the end of the block."""
    connection = HTTPConnection("127.0.0.1", server.port if door == "api" else server.sql_port)
    if door == "api":
        connection.request("POST", "/api/sql", json.dumps({"sql": sql}), {"Content-Type": "application/json"})
    else:
        connection.request("POST", "/", sql)
    try:
        yield
    finally:
        connection.close()


@pytest.mark.parametrize("door", ["api", "port"])
def test_queries_whose_clients_left_free_the_embedded_engine(server, door):
    def is_busy():
        try:
            httpx.post(server.sql_url, content="SELECT 1", timeout=1, trust_env=False)
        except httpx.ReadTimeout:
            return True

    with ExitStack() as clients:
        for _ in range(4):  # Two run, and two wait.
            clients.enter_context(asking(server, door, ENDLESS))
        eventually(is_busy)
    assert server.sql("SELECT toUInt8(1) AS n") == [{"n": 1}]


def test_a_query_whose_client_left_stops_on_a_clickhouse_server(remote_server):
    mark = uuid.uuid4().hex

    def running():
        return remote_server.sql(f"SELECT query FROM system.processes WHERE endsWith(query, '{mark}\\'')")

    with asking(remote_server, "api", f"{ENDLESS} WHERE toString(number) != '{mark}'"):
        eventually(running)
    eventually(lambda: not running())


def test_busy_is_a_503_that_says_when_to_retry():
    def busy(*_):
        raise StoreError("Too many simultaneous queries", TOO_MANY_QUERIES)

    async def admit(*_):
        return None

    engine, api = SimpleNamespace(user_sql=busy), FastAPI()
    api.include_router(operations.router(engine, rebuild_all=None))
    api.dependency_overrides = {each.dependency: lambda: None for each in VIEWER_OF_ALL}
    for reply in (
        TestClient(api).post("/api/sql", json={"sql": "SELECT 1"}),
        TestClient(create_app(engine, admit)).post("/", content="SELECT 1"),
    ):
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "5")


CELLS = r"SELECT '=1+1' AS `@a`, -5, '-1.5e3', '+cmd|x', 'a,\"=b', ' =A1', -inf, NULL, 'x\x1b[2J\xc2\x9b\r'"


def test_csv_is_safe_unless_raw(server):
    def output(*flags):
        return spanlane("sql", CELLS, "--format", "CSVWithNames", *flags, env=server.env).out

    names, row = csv.reader(io.StringIO(output()))
    assert names[0] == "'@a"
    assert row == ["'=1+1", "-5", "-1.5e3", "'+cmd|x", 'a,"=b', "' =A1", "-inf", r"\N", r"x\u001b[2J\u009b\u000d"]
    assert output("--raw") == server.http.post("/api/sql", json={"sql": CELLS, "format": "CSVWithNames"}).text


def test_no_text_format_passes_a_control_character(server):
    def output(name):
        return defuse(server.http.post("/api/sql", json={"sql": CELLS, "format": name}).content, name).decode()

    for name in ("TSV", "TSVRaw", "TSKV", "Values", "JSON", "JSONEachRow", "Pretty", "Vertical", "Markdown", "XML"):
        text = output(name)
        assert "=1+1" in text and safe(text) == text.replace("\r\n", "\n"), name
    assert output("TSV").startswith("'=1+1\t-5\t-1.5e3\t'+cmd|x\ta,\"=b\t' =A1\t-inf\t\\N\tx\\x1b[2J\\xc2\\x9b")


@given(st.text())
def test_json_keeps_its_values(text):
    assert json.loads(defuse(json.dumps([text], ensure_ascii=False).encode(), "JSONCompactEachRow")) == [text]
