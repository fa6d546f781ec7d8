"""Send every span of a provider, whoever made it: its start at once, and the whole when it ends."""

import os
import time
from collections.abc import Mapping
from copy import copy
from typing import Any, NamedTuple
from weakref import ref

from opentelemetry.context import Context, create_key, get_value
from opentelemetry.exporter.otlp.proto.http.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.logs import LogRecord
from opentelemetry.sdk.logs import ReadableLogRecord
from opentelemetry.sdk.logs.export import LogRecordExportResult
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.trace import NonRecordingSpan, set_span_in_context
from opentelemetry.trace import Span as AnySpan
from opentelemetry.util.re import parse_env_headers

from spanlane_sdk import _capture
from spanlane_sdk._batch_queue import BatchQueue
from spanlane_sdk._guard import guarded
from spanlane_sdk._values import label

EXIT_SECONDS = 2.0
TEST = create_key("spanlane-skill-test")
"""Holds the run's id while an online test of a skill runs."""
_ENVIRONMENT, _TESTING = "deployment.environment.name", "skill-test"
_LIVE_LINGER, _SPAN_LINGER = 0.01, 0.02
_START_VALUE_LIMIT = 8000


class Early(NamedTuple):
    """A stated event, sent ahead of its span."""

    span: AnySpan
    name: str
    time: int
    attributes: Mapping[str, Any]
    on_span: bool


class Processor(SpanProcessor):
    def __init__(self, url: str, key: str, resource: Resource, live: bool) -> None:
        self._url, self._resource, self._live = url, resource, live
        self._headers = _foreign_headers() | ({"authorization": f"Bearer {key}"} if key else {})
        self._test_resource = resource.merge(Resource({_ENVIRONMENT: _TESTING}))
        found = resource.attributes
        self.environment = label(found.get(_ENVIRONMENT) or found.get("deployment.environment", ""))
        self._stopped = False
        self._open()
        # A child has none of the threads, and must share neither queues nor connections.
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._open)

    def _open(self) -> None:
        self._span_exporter = OTLPSpanExporter(f"{self._url}/v1/traces", headers=self._headers)
        self._log_exporter = OTLPLogExporter(f"{self._url}/v1/logs", headers=self._headers)
        self._spans = BatchQueue(self._send_spans, _SPAN_LINGER)
        self._early = BatchQueue(self._send_early, _LIVE_LINGER)

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if get_value(TEST, parent_context):
            span.set_attribute(_ENVIRONMENT, _TESTING)
        elif _capture.rules.current or _capture.messages:
            _capture.started(span)
        if self._live and span.get_span_context().trace_flags.sampled:
            # Weakly, so that waiting starts keep no finished span's content alive.
            self._early.put(ref(span))

    def on_end(self, span: ReadableSpan) -> None:
        if _capture.messages:
            _capture.ended(span)
        if span.context and span.context.trace_flags.sampled:
            characters = sum([len(value) for value in (span.attributes or {}).values() if type(value) is str])
            self._spans.put(span, characters)

    def state(self, event: Early) -> None:
        if (self._live or not event.on_span) and event.span.get_span_context().trace_flags.sampled:
            self._early.put(event)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        deadline = time.monotonic() + timeout_millis / 1000
        spans = self._spans.flush(timeout_millis / 1000)
        return self._early.flush(deadline - time.monotonic()) and spans

    def shutdown(self) -> None:
        if not self._stopped:
            self._stopped = True
            self.force_flush(int(EXIT_SECONDS * 1000))

    def _send_spans(self, spans: list[ReadableSpan]) -> bool:
        return self._span_exporter.export([self._as_ours(span) for span in spans]) is SpanExportResult.SUCCESS

    def _as_ours(self, span: ReadableSpan) -> ReadableSpan:
        """The app's name is for spanlane alone: the provider's other exporters keep theirs."""
        if span.resource is not (resource := self._resource_of(span)):
            span = copy(span)
            span._resource = resource
        return span

    def _resource_of(self, span: object) -> Resource:
        tested = (getattr(span, "attributes", None) or {}).get(_ENVIRONMENT) == _TESTING
        return self._test_resource if tested else self._resource

    def _send_early(self, items: list[ref[Span] | Early]) -> bool:
        records = (
            (_stated(item), item.span) if isinstance(item, Early) else (_start(span := item()), span) for item in items
        )
        batch = [ReadableLogRecord(record, self._resource_of(of)) for record, of in records if record]
        return not batch or self._log_exporter.export(batch) is LogRecordExportResult.SUCCESS


def _foreign_headers() -> dict[str, str]:
    """Blanks for the headers that exporters add from the environment, which hold another backend's credentials."""
    settings = (os.environ.get(f"OTEL_EXPORTER_OTLP_{signal}HEADERS", "") for signal in ("", "TRACES_", "LOGS_"))
    return {name: "" for setting in settings for name in parse_env_headers(setting, liberal=True)}


@guarded
def _start(span: Span | None) -> LogRecord | None:
    """Read late, since many instrumentations name and describe a span just after starting it."""
    if span is None or span.end_time is not None:
        return None
    attributes = {
        key: value
        for key, value in (span.attributes or {}).items()
        if not isinstance(value, (str, bytes)) or len(value) <= _START_VALUE_LIMIT
    }
    attributes["spanlane.span.name"] = label(span.name)
    if span.parent:
        attributes["spanlane.span.parent_id"] = f"{span.parent.span_id:016x}"
    return _record(span, "spanlane.span.start", span.start_time, attributes)


def _stated(event: Early) -> LogRecord | None:
    span = event.span
    if event.on_span and isinstance(span, Span) and span.end_time is not None and not span.dropped_events:
        return None
    return _record(span, event.name, event.time, event.attributes)


def _record(span: AnySpan, name: str, when: int | None, attributes: Mapping[str, Any]) -> LogRecord:
    within = set_span_in_context(NonRecordingSpan(span.get_span_context()), Context())
    return LogRecord(timestamp=when, context=within, event_name=name, attributes=attributes)
