"""Recognize JSON that isn't OTLP. OTLP ignores unknown fields, so such a body would pass for an empty request."""

from typing import Any

from spanlane.otlp.request import BadRequest, Signal

_METRICS = "resourceMetrics"
_FORMATS = {
    "batches": "Tempo's JSON",
    "trace": "Tempo's JSON",
    "data": "Jaeger's JSON",
    "processes": "Jaeger's JSON",
    "result": "an answer of Jaeger's API",
    "streams": "Loki's JSON",
    "context": "the output of a console exporter",
    _METRICS: "OTLP metrics",
}
"""By a field at the top level."""

_SPAN_SCOPE = {"scope": None, "instrumentationLibrary": None, "spans": None}
_LOG_SCOPE = {"scope": None, "instrumentationLibrary": None, "logRecords": None, "logs": None}
_ENVELOPE: dict[str, Any] = {
    "resourceSpans": {"resource": None, "scopeSpans": _SPAN_SCOPE, "instrumentationLibrarySpans": _SPAN_SCOPE},
    "resourceLogs": {"resource": None, "scopeLogs": _LOG_SCOPE, "instrumentationLibraryLogs": _LOG_SCOPE},
}
"""The fields that may hold an object or a list, with the fields of their items where those are envelopes too."""


def wrong_signal(held: str, route: Signal) -> BadRequest:
    if held == "metrics":
        return BadRequest(f"the body holds OTLP metrics, not {route}: spanlane stores only traces and logs")
    return BadRequest(f"the body holds {held}: send those to /v1/{held}")


def check_empty(request: Any) -> None:
    """Given parsed JSON in which no span or log record was found, raise `ValueError` unless it is empty OTLP."""
    if not isinstance(request, dict):
        first = request[0] if isinstance(request, list) and request else None
        if isinstance(first, dict) and "traceId" in first and "id" in first:
            raise ValueError("it looks like Zipkin's JSON")
        raise ValueError("it is not a JSON object")
    unread = _unread_field(request, _ENVELOPE)
    if request and request.keys().isdisjoint(_ENVELOPE) and (unread or _METRICS not in request):
        reason = "it has neither resourceSpans nor resourceLogs"
    elif unread:
        reason = f"its content is in {unread[:100]!r}, which OTLP doesn't have there"
    else:
        return
    name = next((name for field, name in _FORMATS.items() if field in request), None)
    raise ValueError(f"{reason}. It looks like {name}" if name else reason)


def _unread_field(holder: dict[str, Any], known: dict[str, Any]) -> str | None:
    """The path of the first unknown field that could hold records."""
    for field, value in holder.items():
        if field not in known:
            if value and isinstance(value, dict | list):
                return field
        elif known[field] and isinstance(value, list):
            for item in value:
                if isinstance(item, dict) and (inner := _unread_field(item, known[field])):
                    return f"{field}.{inner}"
    return None
