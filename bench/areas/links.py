"""A click on each link, for a run of a usual size and of ten times that, against a local stand-in for Langfuse."""

import json
import threading
from collections.abc import Iterator
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from bench.harness import Refused, Row, Scale, Server, in_parallel, serving, timed
from bench.workload import long_run


class _Langfuse(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.wfile.write(b'HTTP/1.0 200 OK\r\n\r\n{"data": [{"id": "bench"}]}')


def _from_langfuse(body: bytes) -> bytes:
    """The dearest run to link: every other source of its trace id is tried first."""
    request = ExportTraceServiceRequest.FromString(body)
    request.resource_spans[0].scope_spans[0].scope.name = "langfuse-sdk"
    return request.SerializeToString()


def _click(server: Server, path: str) -> None:
    if not (link := json.loads(server.get(path)))["available"]:
        raise Refused(link["reason"])


def measure(scale: Scale) -> Iterator[Row]:
    with HTTPServer(("127.0.0.1", 0), _Langfuse) as langfuse:
        threading.Thread(target=langfuse.serve_forever, daemon=True).start()
        settings = {
            "LANGFUSE_BASE_URL": f"http://127.0.0.1:{langfuse.server_port}",
            "LANGFUSE_PUBLIC_KEY": "public",
            "LANGFUSE_SECRET_KEY": "secret",
            "SPANLANE_GRAFANA_URL": "http://127.0.0.1:3000",
        }
        with serving(**settings) as server:
            for spans in (scale(200), scale(2000)):
                run_id, traffic = long_run(spans)
                server.ingest(spans, partial(in_parallel, server.export, list(map(_from_langfuse, traffic.bodies)), 1))
                for place in ("langfuse", "grafana"):
                    click = partial(_click, server, f"/api/runs/{run_id}/links/{place}")
                    yield timed(f"GET /api/runs/ID/links/{place}, {spans:,} spans", click)
        langfuse.shutdown()
