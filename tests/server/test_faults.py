"""Faults under load: senders get answers that they retry, and service resumes by itself."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pyarrow as pa
from serving import Server, eventually, stand_in
from spanlane.common.settings import Settings
from spanlane.ingest.prepare import prepare
from spanlane.pipeline import Pipeline
from spanlane.store import cursors, derive
from spanlane.store.engines.embedded import EmbeddedEngine
from spans import agent, as_json, new_id, request, tool
from traffic import Traffic


def test_the_store_vanishes_and_returns(tmp_path):
    with (
        stand_in(tmp_path / "store") as store,
        Server(tmp_path / "data", *store.flags) as server,
        Traffic(server) as traffic,
    ):
        traffic.flows()
        store.stop()
        eventually(lambda: len(traffic.refusals) > 40)
        assert server.http.get("/readyz").status_code == 503
        store.start()
        traffic.flows()
        traffic.finish()
        traffic.check()
        assert server.http.get("/readyz").status_code == 200
        assert (server.log().count("Could not store"), "Traceback" in server.log()) == (1, False), server.log()


def test_ruinous_queries_fail_alone_and_a_stop_drains(tmp_path):
    ruinous = [
        "SELECT groupArray(toString(number)) FROM numbers(10000000000)",
        "SELECT groupArray(number) FROM numbers(10000000000)",
        "SELECT sum(number) FROM system.numbers SETTINGS max_execution_time = 0.3",
        "SELECT repeat('x', 1000000) || toString(number) FROM numbers(100000)",
    ]
    with Server(tmp_path) as server, Traffic(server) as traffic, ThreadPoolExecutor(2) as pool:
        traffic.flows()
        for reply in pool.map(lambda sql: server.http.post("/api/sql", json={"sql": sql}), ruinous):
            assert (reply.status_code, "exceeded" in reply.text.lower()) == (400, True), reply.text
        traffic.flows()
        assert server.stop() == 0
        with closing(EmbeddedEngine(tmp_path)) as engine:
            rows = engine.query("SELECT id, span_count FROM spanlane.all_runs").to_pylist()
            assert {row["id"]: row["span_count"] for row in rows} == traffic.acknowledged
            assert cursors.unfinished(engine) == []
        server.start()
        traffic.finish()
        traffic.check()


def test_a_run_too_heavy_for_a_row_keeps_its_first_spans(tmp_path, monkeypatch):
    monkeypatch.setattr(derive, "_ROW_BYTES", 20_000)
    monkeypatch.setattr(derive, "_RECORDS_A_QUERY", 70)
    heavy, light = new_id(), new_id()
    spans = [agent(run, 1, None, "lead", end=999) for run in (heavy, light)]
    spans += [tool(heavy, n, 1, f"tool{n}", start=n) for n in range(2, 301)]
    with closing(Pipeline(Settings(data=tmp_path))) as pipeline:
        pipeline.writer.submit(prepare(as_json(request(spans)), "traces", True, "")[0]).result()
        assert pipeline.deriver.rebuild() == 2
        rows = pipeline.engine.query(
            "SELECT span_count, findings.kind, bitShiftRight(generation, 32) FROM spanlane_store.runs FINAL ORDER BY 1"
        )
    (one, _, _), (kept, findings, read) = (row.values() for row in rows.to_pylist())
    assert (one, 1 < kept < 300, "run_too_large" in findings, read) == (1, True, True, 300)


def test_an_insert_outlasts_a_moment_without_memory(tmp_path):
    with closing(EmbeddedEngine(tmp_path)) as engine, ThreadPoolExecutor(1) as pool:
        engine.execute("CREATE TABLE spanlane.short (memory UInt8) ENGINE = Set")
        engine.execute("INSERT INTO spanlane.short VALUES (1)")
        greedy = "length(range(n + 200000000 * (n IN spanlane.short)))"
        engine.execute(f"CREATE TABLE spanlane.t (n UInt8, m UInt64 DEFAULT {greedy}) ENGINE = MergeTree ORDER BY n")
        inserted = pool.submit(engine.insert, "spanlane.t", pa.table({"n": [1]}))
        refusals = "SELECT sum(value) FROM system.errors WHERE name = 'MEMORY_LIMIT_EXCEEDED'"
        before = engine.query(refusals)[0][0].as_py()
        eventually(lambda: engine.query(refusals)[0][0].as_py() > before)
        engine.execute("TRUNCATE TABLE spanlane.short")
        inserted.result()
        assert engine.query("SELECT m FROM spanlane.t").to_pylist() == [{"m": 1}]
