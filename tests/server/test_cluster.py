"""Several processes on one store, and as much of replication as can be checked without Keeper."""

import random
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit
from xml.etree import ElementTree

import httpx
import pyarrow as pa
import pytest
from recorded import CASES, traces_of
from serving import Server, clean_environment, eventually, stand_in
from sketch import view
from spanlane.store import schema
from spanlane.store.engines.engine import StoreError
from spanlane.store.engines.remote import RemoteEngine
from spanlane.store.engines.wire import to_arrow_stream
from truth import requests_of, truths_of
from two_processes import round_robin

CONFIG = Path(__file__).parents[2] / "deploy/cluster/cluster.xml"
CLUSTER = "spanlane_cluster"
FILES = [*(f"migration_{version}" for version in range(1, schema.VERSION + 1)), "views"]


@pytest.fixture(scope="module")
def clickhouse(tmp_path_factory):
    """Knows the shipped cluster, with every host on loopback, and has no Keeper."""
    folder = tmp_path_factory.mktemp("cluster")
    shipped = ElementTree.parse(CONFIG)
    config = ElementTree.Element("clickhouse")
    config.extend([shipped.find("remote_servers"), shipped.find("macros")])
    replica = "<replica><host/><port>9000</port></replica>"
    config[0].append(ElementTree.fromstring(f"<sharded><shard>{replica}</shard><shard>{replica}</shard></sharded>"))
    config[0].append(ElementTree.fromstring(f"<lone><shard>{replica}</shard></lone>"))
    for element in config.iter():
        if element.attrib.pop("from_env", None) or element.tag == "host":
            element.text = "127.0.0.1"
    (folder / "config.d").mkdir()
    ElementTree.ElementTree(config).write(folder / "config.d/cluster.xml")
    with stand_in(folder) as running:
        yield running


@pytest.fixture
def engine(clickhouse):
    """On an empty store."""
    with closing(RemoteEngine(clickhouse.url)) as opened:
        for database in ("spanlane", "spanlane_store"):
            opened.execute(f"DROP DATABASE IF EXISTS {database} SYNC")
        yield opened


def code_of(engine, statement):
    with pytest.raises(StoreError) as refused:
        engine.execute(statement)
    return refused.value.code


def test_runs_split_between_processes_come_out_once_and_right_though_one_dies(clickhouse, engine, tmp_path):
    engine.execute("CREATE USER doomed")
    for database in ("spanlane", "spanlane_store"):
        engine.execute(f"GRANT ALL ON {database}.* TO doomed")
    rng = random.Random(2)
    *cases, last = rng.sample(CASES, 4)
    requests = [request for case in cases for request in requests_of(case)]
    requests += rng.sample(requests, len(requests) // 2)
    rng.shuffle(requests)

    def send(url, request):
        http.post(f"{url}/v1/{request[0]}", content=request[1]).raise_for_status()

    with (
        httpx.Client(headers={"Content-Type": "application/json"}, trust_env=False, timeout=120) as http,
        Server(tmp_path, "--clickhouse", clickhouse.url.replace("//", "//doomed:@")) as doomed,
        Server(tmp_path, *clickhouse.flags) as survivor,
        round_robin(doomed.url, survivor.url) as url,
    ):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda request: send(url, request), requests))
        for server in (doomed, survivor):
            assert server.metric("spanlane_records_stored_total")
            server.settle()
        # From here it acknowledges spans and can't store their runs, so it surely dies with work undone.
        engine.execute(f"REVOKE INSERT ON {schema.RUNS} FROM doomed")
        for request in requests_of(last):
            send(doomed.url, request)
        doomed.kill()
        undone = {truth["trace_id"] for truth in truths_of(last)}

        def listed():
            return {row["run_id"] for row in survivor.sql("SELECT run_id FROM runs")}

        assert not undone & listed()
        eventually(lambda: undone <= listed(), 60)

        wanted = {
            truth["trace_id"]: view(traces_of(case)[truth["trace_id"]], truth["trace_id"])
            for case in (*cases, last)
            for truth in truths_of(case)
        }
        for name, columns, expected in [
            ("runs", "status, span_count, llm_calls, agents", lambda shown: [shown["run"]]),
            ("steps", "span_id, kind, agent, status", lambda shown: shown["steps"]),
            ("debug_events", "id, debug_type, agent", lambda shown: shown["events"]),
            ("findings", "kind, span_id, message", lambda shown: shown["run"]["findings"]),
        ]:
            rows = survivor.sql(f"SELECT run_id, {columns} FROM {name}")
            assert sorted(repr(list(row.values())) for row in rows if row["run_id"] in wanted) == sorted(
                repr([run_id, *map(row.get, columns.split(", "))])
                for run_id, shown in wanted.items()
                for row in expected(shown)
            ), name
        spans = {
            row["TraceId"]: int(row["n"])
            for row in survivor.sql("SELECT TraceId, count() n FROM otel_traces GROUP BY 1")
        }
        for run_id, shown in wanted.items():
            assert survivor.get(f"/api/runs/{run_id}") == shown["run"]
            assert spans[run_id] == shown["run"]["span_count"]


def test_processes_may_start_at_once(engine):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(schema.migrate, [engine] * 6))
    assert schema.stored_version(engine) == schema.VERSION
    views = re.findall(r"VIEW spanlane\.(\w+)", "".join(schema.statements("views")))
    assert sorted(engine.query("SHOW TABLES FROM spanlane")[0].to_pylist()) == sorted(views)


def test_the_cluster_ddl_is_sound_as_far_as_keeper(engine):
    reached = set()
    for name in FILES:
        for plain, replicated in zip(schema.statements(name), schema.statements(name, CLUSTER), strict=True):
            engine.execute(f"EXPLAIN AST {replicated}")
            if "CREATE DATABASE" in plain:
                assert code_of(engine, replicated) == 392  # ON CLUSTER is off in this engine.
                reached.add("database")
            elif "CREATE TABLE" in plain:
                for setting in ("fsync_after_insert = 1", "after_fetch = 1", "replicated_deduplication_window = 0"):
                    assert setting in replicated, "a table needs SETTINGS {durable}"
                # Outside a Replicated database, the default path in Keeper needs the table's UUID spelled out.
                table = re.sub(
                    r"(CREATE TABLE IF NOT EXISTS \S+)", r"\1 UUID '11111111-1111-1111-1111-111111111111'", replicated
                )
                table = re.sub(r"(Replicated\w*MergeTree)(?:\((.*?)\))?", with_path, table)
                assert code_of(engine, table) == 225, replicated  # No Keeper: all else has been checked by then.
                assert code_of(engine, re.sub(r"ORDER BY \(?", r"\g<0>no_", table)) == 47
                reached.add("table")
            else:
                assert replicated == plain
            engine.execute(plain)
    assert reached == {"database", "table"}


def with_path(found):
    return f"{found[1]}('/clickhouse/tables/t/{{shard}}', '{{replica}}'{f', {found[2]}' if found[2] else ''})"


@pytest.mark.parametrize(("cluster", "quorum"), [(CLUSTER, "2"), (None, "auto")])
def test_every_statement_asks_for_the_quorum_and_waits_its_turn(clickhouse, engine, cluster, quorum):
    schema.migrate(engine)
    refusals, seen = [], []

    def refuse(path, body):
        seen.append(dict(parse_qsl(urlsplit(path).query)))
        return refusals and (500, b"Code: %d. DB::Exception: refused" % refusals.pop())

    row = pa.table({"writer": pa.array([7], pa.uint64())})
    with round_robin(clickhouse.url, intercept=refuse) as url, closing(RemoteEngine(url, None, cluster)) as remote:
        seen.clear()
        refusals += [286, 286]
        remote.insert(schema.WRITERS, row)
        refusals += [289]
        assert remote.query(f"SELECT writer FROM {schema.WRITERS}")[0].to_pylist() == [7]
        remote.execute(f"DELETE FROM {schema.WRITERS} WHERE writer = 7")
        refusals += [319]  # The quorum wasn't reached in time, so the sender must hear of it.
        with pytest.raises(StoreError, match="319"):
            remote.insert(schema.WRITERS, row)
    needed = {
        "insert_quorum": quorum,
        "insert_quorum_parallel": "0",
        "select_sequential_consistency": "1",
        "lightweight_deletes_sync": "2",
    }
    assert [{name: settings.get(name) for name in needed} for settings in seen] == [needed] * 7


@pytest.mark.parametrize(("cluster", "why"), [("a'b\\", "no cluster"), ("sharded", "2 shard"), ("lone", "1 server")])
def test_an_unfit_cluster_is_refused(clickhouse, cluster, why):
    with pytest.raises(StoreError, match=why):
        RemoteEngine(clickhouse.url, None, cluster)


def test_replicated_tables_are_refused_without_the_flag(clickhouse):
    """The stand-in can't hold such tables, so the proxy answers for its catalogue."""
    catalogue = to_arrow_stream(pa.table({"name": [schema.RUNS], "engine": ["ReplicatedReplacingMergeTree"]}))
    with (
        round_robin(clickhouse.url, intercept=lambda _, body: b"system.tables" in body and (200, catalogue)) as url,
        closing(RemoteEngine(url)) as remote,
        pytest.raises(StoreError, match=r"is replicated\. Name its cluster"),
    ):
        schema.migrate(remote)


@pytest.mark.parametrize(("remote", "why"), [(True, "is not replicated"), (False, "needs --clickhouse")])
def test_the_flag_is_refused_where_nothing_would_be_replicated(clickhouse, engine, tmp_path, remote, why):
    schema.migrate(engine)
    command = [sys.executable, "-m", "spanlane", "serve", "--clickhouse-cluster", CLUSTER, *clickhouse.flags * remote]
    command += ["--port", "0", "--grpc-port", "0", "--sql-port", "0"]
    ended = subprocess.run(command, cwd=tmp_path, env=clean_environment(), capture_output=True, text=True, timeout=60)
    assert (ended.returncode, why in ended.stderr) == (1, True), ended.stderr


def test_reads_through_a_view_are_sequential_too(engine):
    engine.execute("CREATE DATABASE spanlane")
    engine.execute(
        "CREATE VIEW spanlane.asked DEFINER = CURRENT_USER SQL SECURITY DEFINER AS "
        "SELECT value FROM system.settings WHERE name = 'select_sequential_consistency'"
    )
    assert engine.query("SELECT * FROM spanlane.asked")[0].to_pylist() == ["1"]
