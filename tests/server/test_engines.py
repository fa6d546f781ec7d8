"""One suite for both engines. The server is the stand-in: no real ClickHouse server is involved."""

import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pytest
from serving import free_port, stand_in
from spanlane.store.engines.embedded import EmbeddedEngine
from spanlane.store.engines.engine import StoreError
from spanlane.store.engines.remote import RemoteEngine

AWKWARD = [
    "",
    "a'b\\",
    '"`',
    "\t\n\r",
    "\0x\0",
    "\\N",
    "NULL",
    "\\t\\x41",
    "{text:String}",
    "%s %(a)s",
    "é漢🙂",
    "';--",
]


@pytest.fixture(scope="module")
def server_address(tmp_path_factory):
    with stand_in(tmp_path_factory.mktemp("standin")) as clickhouse:
        address = f"127.0.0.1:{clickhouse.port}"
        with closing(RemoteEngine(f"http://{address}")) as admin:
            admin.execute("CREATE DATABASE spanlane")
            admin.execute("CREATE USER reader IDENTIFIED BY 'open-sesame' SETTINGS readonly = 2")
            admin.execute("GRANT SELECT ON spanlane.* TO reader")
        yield address


@pytest.fixture(scope="class", params=["embedded", "server"])
def engine(request, tmp_path_factory):
    if request.param == "embedded":
        opened = EmbeddedEngine(tmp_path_factory.mktemp("data"))
    else:
        address = request.getfixturevalue("server_address")
        opened = RemoteEngine(f"http://{address}", f"http://reader:open-sesame@{address}")
    with closing(opened):
        opened.execute("CREATE DATABASE spanlane_store")
        yield opened


def create(engine, name, columns):
    engine.execute(f"CREATE TABLE spanlane_store.{name} ({columns}) ENGINE = MergeTree ORDER BY tuple()")
    return f"spanlane_store.{name}"


class TestEitherEngine:
    def test_rows_go_in_by_name_and_come_back(self, engine):
        table = create(
            engine,
            "kinds",
            "id FixedString(2), raw String, unset UInt8 DEFAULT 7, tokens Nullable(UInt64), at DateTime64(9),"
            "tags Map(LowCardinality(String), String), steps Nested(kind String, cost Nullable(Float64))",
        )
        rows = {
            "steps.kind": [["llm", "tool"]],
            "steps.cost": [[0.5, None]],
            "tags": pa.array([[("k", "v")]], pa.map_(pa.string(), pa.string())),
            "at": pa.array([1_700_000_000_123_456_789], pa.timestamp("ns", "UTC")),
            "tokens": pa.array([None], pa.uint64()),
            "raw": [b"\xff\x00"],
            "id": [b"\x00\xfe"],
        }
        engine.insert(table, pa.table(rows))
        stored = engine.query(f"SELECT * REPLACE (hex(raw) AS raw, toString(at) AS at) FROM {table}")
        assert stored.to_pylist() == [
            {
                "id": b"\x00\xfe",
                "raw": "FF00",
                "unset": 7,
                "tokens": None,
                "at": "2023-11-14 22:13:20.123456789",
                "tags": [("k", "v")],
                "steps.kind": ["llm", "tool"],
                "steps.cost": [0.5, None],
            }
        ]

    @pytest.mark.parametrize("text", AWKWARD)
    def test_parameters_are_exact(self, engine, text):
        found = engine.query(
            "SELECT {text:String} AS a, {list:Array(String)} AS b", {"text": text, "list": [text, text]}
        )
        assert found.to_pylist() == [{"a": text, "b": [text, text]}]

    def test_numbers_and_names_are_parameters_too(self, engine):
        found = engine.query(
            "SELECT number + {f:Float64} AS n FROM system.{t:Identifier} "
            "WHERE number IN {ns:Array(UInt64)} AND empty({none:Array(String)}) LIMIT {k:UInt32}",
            {"f": -0.5, "t": "numbers", "ns": [3, 5, 9], "none": [], "k": 2},
        )
        assert found["n"].to_pylist() == [2.5, 4.5]

    def test_a_list_may_hold_twenty_thousand_ids(self, engine):
        ids = [f"{n:032x}" for n in range(20_000)]
        assert engine.query("SELECT arrayJoin({ids:Array(String)}) AS id", {"ids": ids})["id"].to_pylist() == ids

    def test_an_empty_result_has_no_rows(self, engine):
        assert engine.query("SELECT 1 WHERE 0").num_rows == 0

    def test_a_refusal_carries_its_code_and_breaks_nothing(self, engine):
        table = create(engine, "strict", "n UInt8")
        with pytest.raises(StoreError, match="missing") as refused:
            engine.execute("SELECT * FROM spanlane_store.missing")
        assert refused.value.code == 60
        with pytest.raises(StoreError, match="typo"):
            engine.insert(table, pa.table({"n": [1], "typo": [1]}))
        engine.insert(table, pa.table({"n": [2]}))
        assert engine.query(f"SELECT n FROM {table}")["n"].to_pylist() == [2]

    def test_threads_read_their_own_writes(self, engine):
        table = create(engine, "shared", "n Int64")

        def write_and_read(n):
            engine.insert(table, pa.table({"n": [n]}))
            return engine.query(f"SELECT n FROM {table} WHERE n = {{n:Int64}}", {"n": n})["n"].to_pylist()

        with ThreadPoolExecutor(6) as threads:
            assert list(threads.map(write_and_read, range(30))) == [[n] for n in range(30)]

    def test_users_read_views_but_not_the_tables_under_them(self, engine):
        table = create(engine, "hidden", "n Int64")
        engine.insert(table, pa.table({"n": [4]}))
        engine.execute(
            f"CREATE VIEW spanlane.shown DEFINER = CURRENT_USER SQL SECURITY DEFINER AS SELECT n FROM {table}"
        )
        assert engine.user_sql("SELECT n FROM shown", "CSV").body == b"4\n"
        for sql in (f"SELECT n FROM {table}", "DROP VIEW shown"):
            with pytest.raises(StoreError) as refused:
                engine.user_sql(sql, "CSV")
            assert refused.value.code in (164, 497)

    def test_users_parameters_and_settings_apply(self, engine):
        result = engine.user_sql(
            "SELECT {s:String} AS s, {a:Array(String)} AS a FROM numbers(3)",
            "JSONEachRow",
            {"s": "a\\tb", "a": "['c\\'d']"},
            {"limit": "1"},
        )
        assert result.body == b'{"s":"a\\tb","a":["c\'d"]}\n'

    @pytest.mark.parametrize(
        ("sql", "named", "body"),
        [
            ("select 1 as n format JSONEachRow; -- the end", "JSONEachRow", b'{"n":1}\n'),
            ("SELECT 1 FORMAT TSV SETTINGS limit = 1", "TSV", b"1\n"),
            ("SELECT ' FORMAT JSON SETTINGS a'", "CSV", b'" FORMAT JSON SETTINGS a"\n'),
            ("SELECT 1 AS format -- FORMAT JSON", "CSV", b"1\n"),
            ("SELECT 1 AS format ORDER BY format DESC", "CSV", b"1\n"),
        ],
    )
    def test_a_result_names_its_format(self, engine, sql, named, body):
        result = engine.user_sql(sql, "CSV")
        assert (result.format, result.body) == (named, body)


class TestEmbedded:
    def test_a_folder_has_one_server_at_a_time(self, tmp_path):
        imports = "import pathlib, sys; from spanlane.store.engines.embedded import EmbeddedEngine"
        second = f"{imports}; EmbeddedEngine(pathlib.Path(sys.argv[1])).close()"
        command = [sys.executable, "-c", second, tmp_path]
        with closing(EmbeddedEngine(tmp_path)):
            refused = subprocess.run(command, capture_output=True, text=True)
        assert f"StoreError: Another spanlane server is using {tmp_path}" in refused.stderr
        subprocess.run(command, check=True)

    def test_the_folder_is_private_and_outlives_the_engine(self, tmp_path):
        data = tmp_path / "a b&c=d%20"
        with closing(EmbeddedEngine(data)) as first:
            first.execute("CREATE DATABASE spanlane_store")
            first.insert(create(first, "kept", "n Int64"), pa.table({"n": [1]}))
        with pytest.raises(StoreError, match="closed"):
            first.query("SELECT 1")
        with closing(EmbeddedEngine(data)) as second:
            assert second.query("SELECT n FROM spanlane_store.kept").to_pylist() == [{"n": 1}]
        assert stat.S_IMODE((data / "clickhouse").stat().st_mode) == 0o700
        assert list(tmp_path.iterdir()) == [data]

    def test_what_spills_to_disk_is_private_and_removed(self, tmp_path):
        with closing(EmbeddedEngine(tmp_path)) as opened:
            opened.query(
                "SELECT number FROM numbers(200000) ORDER BY -number SETTINGS max_bytes_before_external_sort = 1"
            )
            spill = Path(opened.query("SELECT path FROM system.disks WHERE name = 'default'")["path"][0].as_py())
            assert (spill / "tmp").is_dir()
            assert stat.S_IMODE(spill.stat().st_mode) == 0o700
        assert not spill.exists()

    def test_closing_stops_a_users_query(self, tmp_path):
        with ThreadPoolExecutor(1) as threads, closing(EmbeddedEngine(tmp_path)) as opened:
            endless = threads.submit(opened.user_sql, "SELECT max(number) FROM system.numbers", "CSV")
            running = "SELECT 1 FROM system.processes WHERE query LIKE 'SELECT max(number)%'"
            while not endless.done() and not opened.query(running).num_rows:
                time.sleep(0.01)
        assert endless.exception().code == 394

    def test_a_failure_to_open_blames_a_full_disk(self, tmp_path, monkeypatch):
        (tmp_path / "clickhouse").mkdir()
        (tmp_path / "clickhouse" / "metadata").write_text("in the way of the engine")
        monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
        with pytest.raises(StoreError, match="the disk is full"):
            EmbeddedEngine(tmp_path)


class TestServer:
    def test_sql_needs_a_reader(self, server_address):
        with closing(RemoteEngine(f"http://{server_address}")) as opened, pytest.raises(StoreError) as refused:
            opened.user_sql("SELECT 1", "CSV")
        assert "--clickhouse-reader" in str(refused.value)

    @pytest.mark.parametrize(
        "url",
        [
            "http://reader:hunter2@{up}",
            "http://reader:hunter2@{down}",
            "http://reader:hunter2/x@{up}",
            "http://reader:hunter2",
            "reader:hunter2@{up}",
        ],
    )
    def test_a_failure_never_shows_the_password(self, server_address, url, caplog):
        with pytest.raises(StoreError, match="ClickHouse") as refused:
            RemoteEngine(url.format(up=server_address, down=f"127.0.0.1:{free_port()}"))
        assert "hunter2" not in str(refused.value) + caplog.text

    def test_an_outage_is_a_store_error(self, tmp_path):
        with stand_in(tmp_path) as clickhouse:
            opened = RemoteEngine(clickhouse.url)
        with closing(opened), pytest.raises(StoreError) as failed:
            opened.insert("spanlane_store.any", pa.table({"n": [1]}))
        assert failed.value.code is None
