"""One OTLP/HTTP request, and what its answer means."""

import time
from contextlib import suppress

import httpx
from google.protobuf import json_format
from google.protobuf.message import DecodeError
from isal import igzip
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from spanlane.common.retry_after import seconds_to_wait
from spanlane.features.forward.targets import Target

_TIMEOUT_SECONDS = 30
_MAX_ANSWER_BYTES = 64 << 10
_FINAL = {400, 413, 422, 500}
"""Answers about this request. Any other failure is about the destination, and would lose everything if skipped."""


class Refused(Exception):
    """Sending the same request again won't help."""

    def __init__(self, status: int) -> None:
        super().__init__(f"HTTP {status}")
        self.too_large = status == 413


class Later(Exception):
    """The destination takes nothing now. The text is ours: an answer or a library's error may repeat a header."""

    def __init__(self, reason: str, seconds: float = 0) -> None:
        super().__init__(reason)
        self.seconds = seconds


class Exporter:
    def __init__(self, target: Target) -> None:
        self._target = target
        ours = {"content-type": "application/x-protobuf", "content-encoding": "gzip", "accept-encoding": "identity"}
        self._http = httpx.Client(headers={"user-agent": "spanlane"} | target.headers | ours, timeout=_TIMEOUT_SECONDS)

    def export(self, body: bytes) -> int:
        """How many records the destination says that it rejected. No redirect is followed."""
        try:
            with self._http.stream("POST", self._target.url, content=igzip.compress(body, 1)) as reply:
                answer, deadline = b"", time.monotonic() + _TIMEOUT_SECONDS
                for chunk in reply.iter_raw():
                    answer += chunk
                    if len(answer) > _MAX_ANSWER_BYTES or time.monotonic() > deadline:
                        break
        except httpx.HTTPError as error:
            raise Later(type(error).__name__) from None
        media_type = reply.headers.get("content-type", "")
        if reply.status_code in _FINAL:
            raise Refused(reply.status_code)
        if not reply.is_success:
            raise Later(f"HTTP {reply.status_code}", seconds_to_wait(reply.headers))
        if answer and media_type.startswith("text/html"):
            raise Later("it answered with a web page")
        return self._rejected(answer, "json" in media_type)

    def close(self) -> None:
        self._http.close()

    def _rejected(self, answer: bytes, is_json: bool) -> int:
        traces, logs = ExportTraceServiceResponse(), ExportLogsServiceResponse()
        response = traces if self._target.signal == "traces" else logs
        with suppress(DecodeError, json_format.ParseError, ValueError):
            if is_json:
                json_format.Parse(answer, response, ignore_unknown_fields=True)
            else:
                response.ParseFromString(answer)
        return max(0, traces.partial_success.rejected_spans, logs.partial_success.rejected_log_records)
