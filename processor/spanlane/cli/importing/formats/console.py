"""What Python's console exporters print: an indented JSON object for each record, among the program's own output."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from spanlane.cli.importing.formats.attributes import Json, any_value, key_values
from spanlane.otlp.request import MAX_BYTES

RECORD_START = re.compile(rb'\{"name": "(?:[^"\\]|\\.)*+", ?"context": \{"trace_id"|\{"body": .*"severity_number": ')
"""The start of a record that is on one line."""
SPAN_CONTEXT = re.compile(rb'"context": \{\s*"trace_id": "0x')
"""Text that has this is a span, however damaged, and not the program's own output."""
JAVASCRIPT = re.compile(rb"^ +traceId: (?:\x1b\[\d+m)?'[0-9a-f]{32}'", re.MULTILINE)
"""Node prints a span for people to read: it cuts long texts and lists short, and leaves out what is nested deeply."""

_LOG_PREFIX = re.compile(rb"(?:([\w.-]+) +\| )?(?:\d{4}-\d\d-\d\dT[\d:.]+Z )?")
"""The container's name and the time, which Docker and kubectl can put before each line."""
_FIRST_FIELDS = (b'    "name": "', b'    "body": ')
_INNER_LINE = re.compile(rb'(?:    )+(?:".*|[\[\]{}]+,?|(?:-?[\d.e+-]+|true|false|null|NaN|-?Infinity),?)\s*')
_EPOCH = datetime.fromtimestamp(0, UTC)


def joined(lines: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
    """The same numbered lines, with the lines of each record joined into one."""
    opened: set[bytes | None] = set()
    records: dict[bytes | None, tuple[int, bytearray]] = {}
    for number, line in lines:
        prefix = _LOG_PREFIX.match(line)
        assert prefix
        container, text = prefix[1], line[prefix.end() :]
        if container in opened and text.startswith(_FIRST_FIELDS):
            if container in records:  # The record before was cut short.
                yield _finished(*records[container])
            records[container] = number - 1, bytearray(b"{")
        # The program may have left its own line unfinished before the record's opening brace.
        if text[-64:].rstrip().endswith(b"{") and not text.startswith((b" ", b"\t")):
            opened.add(container)
        else:
            opened.discard(container)

        if container not in records:
            yield number, text
        elif text.startswith(b"}"):
            first, record = records.pop(container)
            yield _finished(first, record + b"}")
        elif _INNER_LINE.fullmatch(text) and len(record := records[container][1]) <= MAX_BYTES:
            record += text.strip()
    for first, record in records.values():
        yield _finished(first, record)


def _finished(number: int, record: bytearray) -> tuple[int, bytes]:
    return number, bytes(record) + b"\n"


def span_request(span: Json) -> Json:
    status = span.get("status") or {}
    converted = _ids(span["context"]) | {
        "parentSpanId": _id(span.get("parent_id")),
        "name": span["name"],
        "kind": span.get("kind", "").replace(".", "_"),
        "startTimeUnixNano": _nanoseconds(span["start_time"]),
        "endTimeUnixNano": _nanoseconds(span["end_time"]),
        "status": {"code": status.get("status_code"), "message": status.get("description")},
        "attributes": key_values(span.get("attributes")),
        "events": [
            {"name": event["name"], "timeUnixNano": _nanoseconds(event["timestamp"]), **_attributes(event)}
            for event in span.get("events") or ()
        ],
        "links": [_ids(link["context"]) | _attributes(link) for link in span.get("links") or ()],
    }
    return {"resourceSpans": [{"resource": _resource(span), "scopeSpans": [{"spans": [converted]}]}]}


def log_request(log: Json) -> Json:
    # Older releases print the severity as "<SeverityNumber.INFO: 9>".
    severity = re.sub(r"\D", "", str(log["severity_number"]))
    converted = _ids(log) | {
        "timeUnixNano": _nanoseconds(log.get("timestamp")),
        "observedTimeUnixNano": _nanoseconds(log.get("observed_timestamp")),
        "severityNumber": int(severity or 0),
        "severityText": log.get("severity_text"),
        "eventName": log.get("event_name"),
        "body": any_value(log["body"]),
        "attributes": key_values(log.get("attributes")),
    }
    return {"resourceLogs": [{"resource": _resource(log), "scopeLogs": [{"logRecords": [converted]}]}]}


def _attributes(holder: Json) -> Json:
    return {"attributes": key_values(holder.get("attributes"))}


def _resource(record: Json) -> Json:
    """Older releases print the attributes alone."""
    resource = record.get("resource") or {}
    return {"attributes": key_values(resource.get("attributes", resource))}


def _id(text: str | None) -> str:
    return (text or "").removeprefix("0x")


def _ids(context: Json) -> Json:
    return {"traceId": _id(context["trace_id"]), "spanId": _id(context["span_id"])}


def _nanoseconds(time: str | None) -> int:
    return (datetime.fromisoformat(time) - _EPOCH) // timedelta(microseconds=1) * 1000 if time else 0
