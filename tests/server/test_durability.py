"""What was acknowledged survives crashes, outages and late spans, and goes only when retention says so."""

import itertools
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SpanExportResult
from serving import Server, eventually, stand_in
from spanlane.common.settings import Settings, StartupError
from spanlane.ingest.prepare import prepare
from spanlane.pipeline import Pipeline
from spanlane.store import cursors, schema
from spanlane.store.engines.embedded import EmbeddedEngine
from spans import agent, as_json, llm, log, new_id, post, request, send, span


def span_counts(server):
    return {row["id"]: row["span_count"] for row in server.sql("SELECT id, span_count FROM all_runs")}


def export_until_refused(server, exporter, acknowledged):
    tracer = TracerProvider(shutdown_on_exit=False).get_tracer("test")
    while server.process.poll() is None:
        with tracer.start_as_current_span("root") as root:
            children = [tracer.start_span("child") for _ in range(9)]
            for child in children:
                child.end()
        if exporter.export([*children, root]) == SpanExportResult.SUCCESS:
            acknowledged.append(f"{root.context.trace_id:032x}")
    exporter.shutdown()


def interrupt_traffic(server, how):
    acknowledged = []
    exporters = [HttpExporter(f"{server.url}/v1/traces", timeout=1) for _ in range(2)]
    exporters += [GrpcExporter(f"http://127.0.0.1:{server.grpc_port}", timeout=1) for _ in range(2)]
    with ThreadPoolExecutor(4) as pool:
        senders = [pool.submit(export_until_refused, server, each, acknowledged) for each in exporters]
        try:
            eventually(lambda: len(acknowledged) >= 30)
        finally:
            outcome = how()
    assert [sender.result() for sender in senders] == [None] * 4
    return acknowledged, outcome


def test_every_acknowledged_run_survives_a_kill(tmp_path, store_flags):
    with Server(tmp_path / "data", *store_flags) as server:
        acknowledged, _ = interrupt_traffic(server, server.kill)
        server.start()
        assert {server.get(f"/api/runs/{run}")["span_count"] for run in acknowledged[-8:]} == {10}
        eventually(lambda: dict.fromkeys(acknowledged, 10).items() <= span_counts(server).items(), 60)
        send(server, [span(acknowledged[-1], 1, 2)])
        eventually(lambda: span_counts(server)[acknowledged[-1]] == 11)


def test_a_second_server_is_refused_and_a_stop_leaves_nothing_to_do(tmp_path):
    with Server(tmp_path) as server:
        second = Server(tmp_path)
        refused = subprocess.run(second.command, env=second.env, capture_output=True, text=True, timeout=60)
        assert (refused.returncode, "Another spanlane server" in refused.stderr) == (1, True)
        acknowledged, code = interrupt_traffic(server, server.stop)
        assert (code, "Traceback" in server.log()) == (0, False)
    with closing(EmbeddedEngine(tmp_path)) as engine:
        assert set(acknowledged) <= set(engine.query("SELECT id FROM spanlane.all_runs")["id"].to_pylist())
        assert cursors.unfinished(engine) == []
        engine.execute(f"INSERT INTO spanlane_store.format SELECT {schema.VERSION + 1}, now()")
    with pytest.raises(StartupError, match="Upgrade spanlane"):
        Pipeline(Settings(data=tmp_path))


def test_two_servers_share_a_store_and_outlast_its_outage(tmp_path):
    run = new_id()
    with (
        stand_in(tmp_path / "store") as store,
        Server(tmp_path / "a", *store.flags) as first,
        Server(tmp_path / "b", *store.flags) as second,
    ):
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(send, itertools.cycle([first, second]), [[span(run, n, 1)] for n in range(2, 10)]))
        store.stop()
        refusal = post(first, [span(run)])
        assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
        paths = "/healthz", "/readyz", "/api/runs", f"/api/runs/{run}"
        assert [first.http.get(path).status_code for path in paths] == [200, 503, 503, 503]
        assert first.http.post("/api/sql", json={"sql": "SELECT 1"}).status_code == 503
        store.start()
        send(first, [span(run)])
        first.settle()
        second.settle()
        assert second.sql("SELECT span_count, status FROM all_runs") == [{"span_count": 9, "status": "ok"}]


def test_a_late_parent_leaves_one_run_and_no_stale_finding(either):
    run, yesterday = new_id(), -86400

    def state():
        either.settle()
        return either.sql(f"SELECT toString(toDate(started_at)) d, findings.kind k FROM all_runs WHERE id = '{run}'")

    send(either, [span(run, 1), span(run, 3, 2)])
    assert state() == [{"d": "2025-06-15", "k": ["orphan_span"]}]
    send(either, [span(run, 2, 1, start=yesterday, end=1)])
    (row,) = state()
    assert (row["d"], "orphan_span" in row["k"]) == ("2025-06-14", False)


def test_a_big_run_grows_whole(either):
    run = new_id()
    for first, last in itertools.pairwise([2, 1200, 1210, 1220]):
        send(either, [llm(run, n, 1, start=n) for n in range(first, last)])
        assert either.get(f"/api/runs/{run}")["llm_calls"] == last - 2
    either.settle()
    query = f"SELECT llm_calls, status FROM all_runs WHERE id = '{run}'"
    assert either.sql(query) == [{"llm_calls": 1218, "status": "running"}]
    send(either, [agent(run, 1, None, "long", end=2000)])
    either.settle()
    assert either.sql(query) == [{"llm_calls": 1218, "status": "ok"}]


def test_age_counts_from_the_last_arrival(tmp_path, store_flags, monkeypatch):
    old, revived, fresh = new_id(), new_id(), new_id()
    settings = Settings(data=tmp_path / "data", clickhouse=store_flags[1] if store_flags else None)

    def store(*requests):
        with closing(Pipeline(settings)) as pipeline:
            for items, signal in requests:
                pipeline.writer.submit(prepare(as_json(request(items, signal)), signal, True, "")[0]).result()

    with monkeypatch.context() as past:
        past.setattr(cursors, "now", lambda now=cursors.now: now() - 40 * 86400 * cursors.SECOND)
        store(([span(old, 2, 1), span(revived, 2, 1)], "traces"), ([log(old, 2, body="x")], "logs"))
    store(([span(revived, 3, 1), span(fresh)], "traces"))
    with closing(Pipeline(settings)) as pipeline:
        statuses = {old: "incomplete", revived: "running", fresh: "ok"}
        rows = pipeline.engine.query("SELECT id, status FROM spanlane.all_runs").to_pylist()
        assert {row["id"]: row["status"] for row in rows} == statuses
        assert {run: pipeline.reader.run(run, None).run.status for run in statuses} == statuses
    with Server(settings.data, *store_flags, "--retention-days", 30) as server:
        eventually(lambda: span_counts(server) == {revived: 2, fresh: 1})
        assert server.http.get(f"/api/runs/{old}").status_code == 404
        assert len(server.sql("SELECT SpanId FROM otel_traces")) == 3
        assert server.http.post("/api/rebuild").json() == {"runs": 2}
        send(server, [span(old)])
        eventually(lambda: span_counts(server).get(old) == 1)
