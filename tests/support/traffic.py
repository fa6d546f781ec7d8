"""Senders that behave as exporters do, and a ledger of what the server told them."""

import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import grpc
import httpx
from serving import eventually
from spans import PROTOBUF, agent, as_protobuf, llm, new_id, request

EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
_CHANNEL = [("grpc.enable_http_proxy", 0), ("grpc.initial_reconnect_backoff_ms", 100)]
_CHANNEL += [("grpc.max_reconnect_backoff_ms", 100)]


class Traffic:
    """Each run goes in three requests, root last. A request is repeated until it is acknowledged, and never after."""

    def __init__(self, server, senders=4, calls=5, text=lambda: "", pause=0.02):
        self.server, self._senders, self._calls, self._text, self._pause = server, senders, calls, text, pause
        self.acknowledged = Counter()
        """Spans, by run."""
        self.refusals = []
        self._finishing, self._abandoned = threading.Event(), threading.Event()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(self._senders)
        self._work = [self._pool.submit(self._send, n % 2) for n in range(self._senders)]
        return self

    def __exit__(self, *_):
        self._finishing.set()
        self._abandoned.set()
        self._pool.shutdown()
        for sender in self._work:
            sender.result()

    def flows(self, runs=8):
        """Wait until this many more runs have been begun."""
        goal = len(self.acknowledged) + runs
        eventually(lambda: len(self.acknowledged) >= goal, 60)

    def finish(self):
        """Send the rest of each run that has been begun, and stop."""
        self._finishing.set()
        for sender in self._work:
            sender.result(90)

    def check(self):
        """After `finish`: SQL has every acknowledged span once, and every run whole."""
        spans = 2 * self._calls + 1
        assert set(self.acknowledged.values()) == {spans}
        self.server.settle()
        runs = self.server.sql("SELECT id, span_count, input_tokens, status FROM runs WHERE app = 'traffic'")
        whole = [(run, spans, 200 * self._calls, "ok") for run in self.acknowledged]
        assert sorted(tuple(row.values()) for row in runs) == sorted(whole)
        stored = self.server.sql("SELECT TraceId, count() n FROM otel_traces WHERE ServiceName = 'traffic' GROUP BY 1")
        assert {row["TraceId"]: row["n"] for row in stored} == self.acknowledged

    def _send(self, over_grpc):
        with (
            httpx.Client(base_url=self.server.url, trust_env=False, timeout=60, verify=False) as client,
            grpc.insecure_channel(f"127.0.0.1:{self.server.grpc_port}", _CHANNEL) as channel,
        ):
            while not self._finishing.is_set():
                run = new_id()
                calls = [llm(run, n + 2, 1, attributes={"text": self._text()}) for n in range(2 * self._calls)]
                for part in calls[::2], calls[1::2], [agent(run, 1, None, "lead")]:
                    body = as_protobuf(request(part, app="traffic"))
                    while refusal := by_grpc(channel, body) if over_grpc else by_http(client, body):
                        self.refusals.append(refusal)
                        if self._abandoned.wait(0.1):
                            return
                    self.acknowledged[run] += len(part)
                    self._abandoned.wait(self._pause)


def by_http(client, body):
    try:
        reply = client.post("/v1/traces", content=body, headers=PROTOBUF)
    except httpx.TransportError as error:
        return repr(error)
    if reply.status_code == 200:
        return None
    assert (reply.status_code, reply.headers.get("retry-after")) == (503, "1"), reply.text
    return reply.text


def by_grpc(channel, body):
    try:
        channel.unary_unary(EXPORT)(body, timeout=60)
    except grpc.RpcError as error:
        assert error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED), error
        return error.details()
    return None
