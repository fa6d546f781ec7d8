"""A real Collector on deploy/collector.yaml."""

import json
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from serving import Server, clean_environment, eventually, free_port
from spans import agent, llm, log, new_id, post, span

ROOT = Path(__file__).parents[2]


class Collector:
    def __init__(self, folder, server, *overrides):
        self.grpc, address = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
        self.http = httpx.Client(base_url=f"http://{address}", trust_env=False, timeout=60)
        self.env = clean_environment(
            SPANLANE_URL=server.url,
            SPANLANE_API_KEY=server.key,
            COLLECTOR_GRPC=self.grpc,
            COLLECTOR_HTTP=address,
            COLLECTOR_QUEUE=str(folder / "queue"),
        )
        configs = ROOT / "deploy/collector.yaml", ROOT / "tests/interop/collector/no-telemetry.yaml", *overrides
        self.command = [ROOT / ".cache/interop/collector", *(f"--config={path}" for path in configs)]

    def answers(self):
        assert self.process.poll() is None
        with suppress(httpx.TransportError):
            return self.http.get("/")

    @contextmanager
    def running(self):
        with subprocess.Popen(self.command, env=self.env) as self.process:
            try:
                eventually(self.answers)
                yield self
            finally:
                self.process.terminate()

    def send_run(self):
        """Two spans and a log record."""
        run = new_id()
        post(self, [agent(run, 1, None, "triage"), llm(run, 2, 1)]).raise_for_status()
        post(self, [log(run, 2, "gen_ai.user.message", {"content": "où est-il?"})], "logs").raise_for_status()
        return run


@pytest.fixture(scope="module")
def keyed(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("keyed"), key="a-key-for-the-collector") as server:
        yield server


def spans_of(server, run):
    return int(server.sql(f"SELECT count() AS n FROM otel_traces WHERE TraceId = '{run}'")[0]["n"])


def is_whole(server, run):
    return spans_of(server, run) == 2 and "où est-il?" in server.http.get(f"/api/runs/{run}/spans/{2:016x}").text


def test_it_delivers_from_both_receivers(keyed, tmp_path):
    with Collector(tmp_path, keyed).running() as collector:
        run = collector.send_run()
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(collector.grpc, insecure=True)))
        with provider.get_tracer("test").start_as_current_span("by gRPC") as sent:
            pass
        provider.shutdown()
        eventually(lambda: is_whole(keyed, run) and spans_of(keyed, f"{sent.context.trace_id:032x}") == 1)


def test_it_retries_across_a_restart_of_spanlane(keyed, tmp_path, capfd):
    with Collector(tmp_path, keyed).running() as collector:
        keyed.kill()
        run = collector.send_run()
        eventually(lambda: "Will retry" in capfd.readouterr().err)
        keyed.start()
        eventually(lambda: is_whole(keyed, run), 90)


def test_a_backlog_larger_than_a_request_survives_a_kill_of_both(keyed, tmp_path):
    collector, large = Collector(tmp_path, keyed), new_id()
    keyed.kill()
    with collector.running():
        run = collector.send_run()
        for number in range(1, 73):
            post(collector, [span(large, number, attributes={"text": "word " * 200_000})]).raise_for_status()
        collector.process.kill()
    keyed.start()
    with collector.running():
        eventually(lambda: is_whole(keyed, run) and spans_of(keyed, large) == 72, 120)


@pytest.mark.parametrize("compression", ["", "zstd"])
@pytest.mark.parametrize("form", ["json", "proto"])
def test_import_reads_what_the_file_exporter_writes(keyed, tmp_path, form, compression):
    path, only_file = tmp_path / "export", {"exporters": ["file"]}
    override = {
        "exporters": {"file": {"path": str(path), "format": form, "compression": compression}},
        "service": {"pipelines": {"traces": only_file, "logs": only_file}},
    }
    (tmp_path / "file.yaml").write_text(json.dumps(override))
    with Collector(tmp_path, keyed, tmp_path / "file.yaml").running() as collector:
        runs = [collector.send_run(), collector.send_run()]
    assert [spans_of(keyed, run) for run in runs] == [0, 0]
    subprocess.run([sys.executable, "-m", "spanlane", "import", path], env=keyed.env, check=True)
    eventually(lambda: all(is_whole(keyed, run) for run in runs))
