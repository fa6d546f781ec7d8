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
_NOT_IMPORTED = ("streams", _METRICS)
_IMPORT = ". Save it to a file, and read that with `spanlane import`"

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


def check_empty(request: Any, suggest_import: bool = True) -> None:
    """Given parsed JSON in which no span or log record was found, raise `ValueError` unless it is empty OTLP."""
    advice = _IMPORT if suggest_import else ""
    match request:
        case [{"traceId": _, "id": _}, *_] | {"traceId": _, "id": _}:
            raise ValueError("it looks like Zipkin's JSON")
        case [{"resourceSpans": _} | {"resourceLogs": _}, *_]:
            raise ValueError(f"it is a list of requests{advice}")
    if not isinstance(request, dict):
        raise ValueError("it is not a JSON object")
    unread = _unread_field(request, _ENVELOPE)
    if request and request.keys().isdisjoint(_ENVELOPE) and (unread or _METRICS not in request):
        reason = "it has neither resourceSpans nor resourceLogs"
    elif unread:
        reason = f"its content is in {unread[:100]!r}, which OTLP doesn't have there"
    else:
        return
    if field := next((field for field in _FORMATS if field in request), None):
        reason += f". It looks like {_FORMATS[field]}{'' if field in _NOT_IMPORTED else advice}"
    raise ValueError(reason)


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
