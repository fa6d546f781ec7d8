"""Other tools' JSON, converted to OTLP/JSON for `spanlane import`."""

from collections.abc import Callable
from typing import Any

from spanlane.cli.importing.formats import console, jaeger
from spanlane.cli.importing.formats.attributes import Json


def to_requests(document: Any) -> list[Any]:
    """The OTLP requests that a parsed document stands for. One of no known format is returned as it is."""
    match document:
        case [{"traceId": _, "id": _}, *_]:  # Zipkin's spans are refused together, by name.
            return [document]
        case [dict(), *_]:
            return [request for item in document for request in to_requests(item)]
        case {"batches": list(resources)}:  # Tempo's first API, and Grafana's download.
            return [{"resourceSpans": resources}]
        case {"trace": {"resourceSpans": _} as request} | {"result": {"resourceSpans": _} as request}:
            return [request]  # Tempo's second API, and Jaeger's third.
        case {"data": [{"spans": _}, *_] as traces}:
            return to_requests(traces)
        case {"data": None | [], "errors": [{"msg": reason}, *_]}:
            raise ValueError(f"it is an error from Jaeger: {reason}")
        case {"spans": [{"spanID": _}, *_]}:
            return [_converted(jaeger.to_request, document, "Jaeger's JSON")]
        case {"context": {"trace_id": _}}:
            return [_converted(console.span_request, document, "a console exporter's span")]
        case {"body": _, "severity_number": _}:
            return [_converted(console.log_request, document, "a console exporter's log record")]
    return [document]


def _converted(convert: Callable[[Json], Json], document: Json, name: str) -> Json:
    try:
        return convert(document)
    except KeyError as error:
        raise ValueError(f"it looks like {name}, but lacks {error}") from error
    except (TypeError, AttributeError, ValueError, OverflowError) as error:
        raise ValueError(f"it looks like {name}, but a field is not as expected: {error}") from error
