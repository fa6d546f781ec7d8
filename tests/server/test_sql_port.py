"""The SQL port over the embedded engine, through real HTTP and real clients."""

import gzip
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import datetime
from types import SimpleNamespace

import clickhouse_connect
import httpx
import pyarrow as pa
import pytest
import uvicorn
from clickhouse_connect.driver.exceptions import DatabaseError
from spanlane.sqlport import create_app
from spanlane.store.engines import confinement
from spanlane.store.engines.embedded import EmbeddedEngine

KEY = "open-sesame"
SECRET = "canary-7f3a"
VIEWS = {
    "calls": "SELECT * FROM spanlane_store.calls",
    "greedy": "SELECT length(groupArray(number)) FROM numbers(100000000)",
    "endless": "SELECT max(number) FROM system.numbers",
}


async def guard(headers, key):
    if "origin" in headers:
        return 403, "Other origins are refused."
    return None if key == KEY else (401, "A key is needed.")


def fill(engine):
    engine.execute("CREATE DATABASE spanlane_store")
    engine.execute(f"CREATE TABLE spanlane_store.keys ENGINE = MergeTree ORDER BY () AS SELECT '{SECRET}' AS key")
    engine.execute(
        "CREATE TABLE spanlane_store.calls (agent LowCardinality(String), tokens Nullable(UInt64), at DateTime64(3),"
        "tags Map(String, String)) ENGINE = MergeTree ORDER BY at"
    )
    engine.execute("INSERT INTO spanlane_store.calls VALUES ('a\\'b\\\\', NULL, 1.5, {'k': 'v'}), ('c', 7, 2, {})")
    for name, select in VIEWS.items():
        engine.execute(f"CREATE VIEW spanlane.{name} DEFINER = CURRENT_USER SQL SECURITY DEFINER AS {select}")


@contextmanager
def serving(engine):
    server = uvicorn.Server(uvicorn.Config(create_app(engine, guard), log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            with httpx.Client(base_url=url, auth=("anyone", KEY), timeout=90, trust_env=False) as http:
                yield SimpleNamespace(
                    engine=engine, url=url, http=http, ask=lambda sql, **args: http.post("/", content=sql, params=args)
                )
        finally:
            server.should_exit = True
            thread.join()


# Per class, because a process can have only one embedded store open.
@pytest.fixture(scope="class")
def port(request, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    engine = EmbeddedEngine(data)
    fill(engine)
    if getattr(request, "param", None) == "restarted":
        engine.close()
        engine = EmbeddedEngine(data)
    with closing(engine), serving(engine) as served:
        served.data = data
        yield served


def code(response):
    return int(response.headers.get("X-ClickHouse-Exception-Code", 0))


class TestHttp:
    def test_a_query_comes_in_the_url_the_body_or_both(self, port):
        assert port.http.get("/", params={"query": "SELECT count() FROM calls"}).text == "2\n"
        assert port.ask("SELECT count() FROM calls;").text == "2\n"
        assert port.ask("FROM calls", query="SELECT count()").text == "2\n"
        assert (
            port.http.post("/", content=gzip.compress(b"SELECT 2"), headers={"Content-Encoding": "gzip"}).text == "2\n"
        )
        assert port.http.get("/").text == port.http.get("/ping", auth=None).text == "Ok.\n"

    @pytest.mark.parametrize("rows", [0, 2, 150_000])
    def test_a_result_of_any_size_is_one_document(self, port, rows):
        select = f"SELECT number FROM numbers({rows})"
        answer = port.ask(f"{select} FORMAT JSONCompact")
        assert answer.headers["content-type"] == "application/json"
        assert answer.json()["data"] == [[n] for n in range(rows)]
        assert port.ask(select, default_format="TSVWithNames").text.split() == ["number", *map(str, range(rows))]
        assert port.ask(select).text.split() == [*map(str, range(rows))]

    def test_totals_are_kept(self, port):
        answer = port.ask("select count() as n from calls group by agent with totals format JSON")
        assert answer.json()["totals"] == {"n": 2}

    def test_users_text_is_never_a_page(self, port):
        for answer in port.ask("SELECT '<script>' FORMAT RawBLOB"), port.ask("<script>"):
            assert "<script>" in answer.text
            assert answer.headers["content-type"].startswith("text/plain")
            assert answer.headers["x-content-type-options"] == "nosniff"

    @pytest.mark.parametrize(
        ("headers", "status"),
        [
            ({"Authorization": f"Bearer {KEY}"}, 200),
            ({"X-ClickHouse-User": "anyone", "X-ClickHouse-Key": KEY}, 200),
            ({}, 401),
            ({"Authorization": "Bearer wrong"}, 401),
            ({"Authorization": "Basic ?x"}, 400),
            ({"Authorization": f"Bearer {KEY}", "Origin": "http://elsewhere.test"}, 403),
        ],
    )
    def test_the_guard_decides(self, port, headers, status):
        assert port.http.post("/", content="SELECT 1", headers=headers, auth=None).status_code == status

    @pytest.mark.parametrize(
        ("body", "args", "status", "cause"),
        [
            ("SELECT 1", {"password": KEY}, 400, "never goes in a URL"),
            ("SELECT FROM FROM (", {}, 400, "Syntax error"),
            ("", {}, 400, "Empty query"),
            ("SELECT * FROM missing", {}, 404, "missing"),
            ("SELECT 1", {"default_format": "DataFrame"}, 404, "Unknown format"),
            ("SELECT 1", {"default_format": "a\nb"}, 404, "Unknown format"),
            ("SELECT 1", {"database": "spanlane_store"}, 404, "does not exist"),
            ("SELECT 1", {"limit = 1; SELECT 2 --": "1"}, 404, "Unknown setting"),
            ("SELECT 1", {"compress": "1"}, 501, "gzip"),
            (b"SELECT '\xff'", {}, 400, "UTF-8"),
            pytest.param("SELECT 1" + " " * 2**20, {}, 413, "1 MiB", id="large"),
        ],
    )
    def test_an_error_names_its_cause(self, port, body, args, status, cause):
        answer = port.ask(body, **args)
        assert answer.status_code == status
        assert answer.text.startswith(f"Code: {code(answer)}. DB::Exception: ")
        assert cause in answer.text
        assert KEY not in answer.text

    def test_a_compressed_request_is_bounded_and_must_be_whole(self, port):
        def status(body):
            return port.http.post("/", content=body, headers={"Content-Encoding": "gzip"}).status_code

        assert status(gzip.compress(b" " * 2**21)) == 413
        assert status(gzip.compress(b"SELECT 12345")[:-9]) == status(b"SELECT 1") == 400

    def test_nothing_carries_over_between_requests(self, port):
        select = "SELECT currentDatabase() FROM calls"
        assert port.ask(select, limit="1", session_id="same").text == "spanlane\n"
        assert port.ask(select, session_id="same").text == "spanlane\nspanlane\n"
        assert port.ask("SELECT {n:UInt8}", param_n="1").text == "1\n"
        assert code(port.ask("SELECT {n:UInt8}")) == 456

    def test_grafanas_driver_is_greeted_in_framing_then_told_to_expect_none(self, port):
        args = {"default_format": "Native", "client_protocol_version": "54460", "max_execution_time": "65"}
        greeting = port.ask("SELECT displayName(), version(), revision(), timezone()", **args).content
        assert greeting.startswith(b"\x01\x00\x02\xff\xff\xff\xff\x00\x04\x01\x0ddisplayName()\x06String\x00")
        assert greeting.endswith(b"\x0arevision()\x06UInt32\x00\x00\x00\x00\x00\x0atimezone()\x06String\x00\x03UTC")
        assert port.ask("SELECT 1", **args).content == b"\x01\x01\x011\x05UInt8\x01"


class TestClickHouseConnect:
    @pytest.fixture(params=[True, "gzip", False])
    def client(self, port, request):
        with clickhouse_connect.get_client(dsn=port.url, password=KEY, compress=request.param) as client:
            yield client

    def test_rows_frames_and_arrow(self, client):
        select = "SELECT * FROM calls ORDER BY at"
        assert client.query(select).result_rows == [
            ("a'b\\", None, datetime(1970, 1, 1, 0, 0, 1, 500_000), {"k": "v"}),
            ("c", 7, datetime(1970, 1, 1, 0, 0, 2), {}),
        ]
        assert list(client.query_df(select)["agent"]) == ["a'b\\", "c"]
        assert client.query_arrow(select)["tokens"].to_pylist() == [None, 7]
        assert client.query("SELECT number FROM numbers(150000)").result_columns == [list(range(150_000))]

    def test_parameters_and_settings(self, client):
        select = "SELECT agent FROM calls WHERE agent IN {names:Array(String)} ORDER BY agent"
        for names in ["a'b\\", "c"], ["a'b\\", "c", *(f"é\n{n}" for n in range(5000))]:
            found = client.query(select, {"names": names}, {"limit": 1, "max_execution_time": 5})
            assert found.result_rows == [("a'b\\",)]

    def test_an_empty_result_has_its_columns(self, client):
        select = "SELECT *, 1, (agent, [at]) AS pair FROM calls WHERE agent != {agent:String} -- a comment"
        full = client.query(select, {"agent": "c"})
        empty = client.query(select.replace("!=", "="), {"agent": "nobody"})
        assert (empty.result_rows, empty.column_names) == ([], full.column_names)
        assert [kind.name for kind in empty.column_types] == [kind.name for kind in full.column_types]
        assert client.query_arrow("SELECT agent FROM calls WHERE 0").column_names == ["agent"]

    def test_an_insert_is_refused(self, client):
        with pytest.raises(DatabaseError, match="read-only"):
            client.insert("calls", [["x"]], column_names=["agent"])


@pytest.mark.parametrize("port", ["new", "restarted"], indirect=True)
class TestConfinement:
    def test_the_views_can_be_found_and_read(self, port):
        assert port.ask("SHOW DATABASES").text == "spanlane\n"
        assert port.ask("SHOW TABLES").text.split() == sorted(VIEWS)
        assert port.ask("DESC TABLE calls").text.startswith("agent\tLowCardinality(String)")
        assert port.ask("SELECT count() FROM system.columns WHERE table = 'calls'").text == "4\n"
        assert port.ask("SELECT name FROM system.functions WHERE name = 'sum'").text == "sum\n"
        assert port.ask("SELECT count() FROM calls").text == "2\n"

    @pytest.mark.parametrize(
        "sql",
        [
            "SELECT * FROM spanlane_store.keys",
            "SELECT * FROM merge('spanlane_store', 'keys')",
            "SELECT * FROM mergeTreeIndex('spanlane_store', 'keys')",
            "SHOW CREATE TABLE spanlane_store.keys",
            "INSERT INTO spanlane_store.calls (agent) VALUES ('x')",
            "ALTER TABLE spanlane_store.calls DELETE WHERE 1",
            "TRUNCATE TABLE spanlane_store.calls",
            "DROP VIEW calls",
            "CREATE TABLE t (n UInt8) ENGINE = Memory",
            "CREATE TEMPORARY TABLE t (n UInt8)",
            "CREATE FUNCTION f AS () -> 1",
            f"GRANT SELECT ON *.* TO {confinement.READER}",
            "EXECUTE AS default SELECT * FROM spanlane_store.keys",
            "SYSTEM STOP MERGES",
            "KILL QUERY WHERE 1",
            "WITH 'x' AS agent INSERT INTO spanlane_store.calls (agent) SELECT agent",
            "SELECT 1 PARALLEL WITH TRUNCATE TABLE spanlane_store.calls",
            "SELECT 1 PARALLEL WITH KILL QUERY WHERE 1",
        ],
    )
    def test_the_store_cannot_be_read_or_changed(self, port, sql):
        answer = port.ask(sql)
        assert code(answer) in (80, 164, 497, 636), answer.text  # cannot combine, read-only, no grant, no such table
        assert port.ask("SELECT count() FROM calls").text == "2\n"

    @pytest.mark.parametrize(
        "sql",
        [
            "SELECT file('{dir}/canary')",
            "SELECT * FROM file('{dir}/canary', LineAsString)",
            "SELECT * FROM '{dir}/canary'",
            "SELECT * FROM default.`{dir}/canary`",
            "SELECT * FROM executable('cat {dir}/canary', LineAsString, 'line String')",
            "SELECT * FROM Python(SECRET)",
            "SELECT 1 FORMAT Template SETTINGS format_template_row = '{dir}/canary'",
            "INSERT INTO calls FROM INFILE '{dir}/canary' FORMAT CSV",
            "SELECT 1 INTO OUTFILE '{dir}/written'",
            "INSERT INTO FUNCTION file('{dir}/written', CSV) SELECT 1",
            "BACKUP DATABASE spanlane TO File('{dir}/written')",
            "\\! touch {dir}/written",
        ],
    )
    def test_files_are_out_of_reach(self, port, sql, tmp_path):
        (tmp_path / "canary").write_text(SECRET)
        answer = port.ask(sql.format(dir=tmp_path))
        assert answer.is_error
        assert SECRET not in answer.text
        assert [path.name for path in tmp_path.iterdir()] == ["canary"]

    @pytest.mark.parametrize(
        "source",
        [
            "url('http://{mock}/', CSV)",
            "s3('http://{mock}/bucket/key', NOSIGN, CSV)",
            "remote('{mock}', system.one)",
            "mysql('{mock}', 'd', 't', 'u', 'p')",
            "postgresql('{mock}', 'd', 't', 'u', 'p')",
        ],
    )
    def test_the_network_is_out_of_reach(self, port, source):
        with socket.create_server(("127.0.0.1", 0)) as mock:
            table = source.format(mock=f"127.0.0.1:{mock.getsockname()[1]}")
            for verb in "SELECT * FROM", "DESCRIBE":
                assert port.ask(f"{verb} {table}").status_code == 403
            mock.setblocking(False)
            with pytest.raises(BlockingIOError):
                mock.accept()

    @pytest.mark.parametrize(
        ("name", "value"),
        [
            ("readonly", "0"),
            ("max_memory_usage", "0"),
            ("max_result_bytes", "0"),
            ("max_threads", "64"),
            ("timeout_overflow_mode", "break"),
            ("max_insert_block_size_rows", "5"),  # another name of a fixed setting
            ("profile", "default"),
        ],
    )
    def test_limits_cannot_be_lifted(self, port, name, value):
        for answer in port.ask("SELECT 1", **{name: value}), port.ask(f"SELECT 1 SETTINGS {name} = '{value}'"):
            assert answer.status_code == 403, answer.text

    @pytest.mark.parametrize("seconds", ["0", "3600"])
    def test_the_time_limit_cannot_be_lifted(self, port, seconds):
        select = "SELECT getSetting('max_execution_time')"
        assert port.ask(select, max_execution_time=seconds).text == "60\n"
        assert port.ask(f"{select} SETTINGS max_execution_time = {seconds}").status_code == 403
        assert port.ask(f"{select} SETTINGS max_execution_time = DEFAULT").text.startswith(("60\n", "Code: 452"))
        nested = port.ask(f"SELECT * FROM ({select} SETTINGS max_execution_time = {seconds})")
        assert nested.status_code == 403 or 0 < float(nested.text) <= 60

    def test_limits_hold_inside_views(self, port):
        assert "Query memory limit exceeded" in port.ask("SELECT * FROM greedy").text
        assert port.ask("SELECT * FROM endless", max_execution_time="0.1").status_code == 408

    def test_a_result_is_bounded_as_sent(self, port):
        assert code(port.ask(f"SELECT number AS {'n' * 100} FROM numbers(1000000) FORMAT JSON")) == 396

    def test_a_request_is_one_statement(self, port):
        assert "Multi-statements are not allowed" in port.ask("SELECT 1; SELECT 2").text

    def test_system_tables_show_no_paths_and_no_queries_of_others(self, port):
        port.ask("SELECT a_colleagues_typo")
        assert "a_colleagues_typo" in str(port.engine.query("SELECT last_error_message FROM system.errors").to_pylist())
        for name in port.engine.query("SHOW TABLES FROM system")["name"].to_pylist():
            shown = port.ask(f"SELECT * FROM system.{name} LIMIT 1000").text
            assert "a_colleagues_typo" not in shown
            assert str(port.data) not in shown or name == "databases"
        assert port.ask("SELECT query FROM system.processes").text == ""


class TestLoad:
    def test_slow_queries_hold_up_only_other_queries(self, port, monkeypatch):
        monkeypatch.setattr(confinement, "MAX_WAIT_SECONDS", 0.01)
        running = "SELECT query_id FROM system.processes WHERE query LIKE 'SELECT max(number)%'"
        slow = "SELECT max(number) FROM system.numbers"
        with ThreadPoolExecutor(2) as threads:
            asked = [threads.submit(port.ask, slow) for _ in range(2)]
            while port.engine.query(running).num_rows < 2 and not any(future.done() for future in asked):
                time.sleep(0.01)
            refused = port.ask("SELECT 1")
            port.engine.insert("spanlane_store.calls", pa.table({"agent": ["late"]}))
            port.engine.execute(f"KILL QUERY WHERE query_id IN ({running})")
        assert (refused.status_code, code(refused)) == (503, 202)
        assert port.ask("SELECT count() FROM calls").text == "3\n"
