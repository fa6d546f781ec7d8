"""Ingest with no destination, with one that is up, and with one that is down and then returns."""

import re
import threading
import time
from collections.abc import Iterator
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bench.harness import PROTOBUF, Row, Scale, Server, in_parallel, seconds_of, serving
from bench.workload import recorded_runs

_PATIENCE_SECONDS = 600


class _Sink(ThreadingHTTPServer):
    status = 200


class _Discard(BaseHTTPRequestHandler):
    server: _Sink

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_: object) -> None:
        pass


def _wait_for(server: Server, spans: int) -> None:
    deadline, sent = time.monotonic() + _PATIENCE_SECONDS, rb"\nspanlane_forwarded_total\S+ (\S+)"
    while sum(map(float, re.findall(sent, server.get("/metrics")))) < spans:
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {_PATIENCE_SECONDS} s for forwarding")
        time.sleep(0.1)


def measure(scale: Scale) -> Iterator[Row]:
    traffic = recorded_runs(scale(100_000), PROTOBUF)

    def send(server: Server, forwarded: int = 0) -> None:
        in_parallel(server.export, traffic.bodies, 8)
        _wait_for(server, forwarded)

    with serving() as server:
        yield Row(f"Off, {traffic.spans:,} spans", server.ingest(traffic.spans, partial(send, server)))
    with _Sink(("127.0.0.1", 0), _Discard) as sink:
        threading.Thread(target=sink.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{sink.server_port}"
        forwarding = partial(serving, SPANLANE_FORWARD=url, no_proxy="*")
        with forwarding() as server:
            yield Row("Stored and forwarded", server.ingest(traffic.spans, partial(send, server, traffic.spans)))
        sink.status = 503
        with forwarding() as server:
            yield Row("Destination down", server.ingest(traffic.spans, partial(send, server)))
            sink.status = 200
            _wait_for(server, 1)
            seconds = seconds_of(partial(_wait_for, server, traffic.spans))
            yield Row("Catching up", {"spans/s": traffic.spans / seconds, "MB peak": server.peak_mb})
        sink.shutdown()
