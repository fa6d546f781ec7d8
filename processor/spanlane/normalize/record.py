"""A span or log record as it arrived. Every attribute value is text, with its OTLP type kept beside it."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from spanlane.normalize.model import Rerun
from spanlane.normalize.own_keys import RERUN_APP, RERUN_ID, RERUN_LIVE, RERUN_OF

NO_TRACE = "0" * 32
BODY = "spanlane.log.body"
"""The attribute that holds a log record's body."""

STATUS_ERROR = 2
REMOTE_PARENT = 0x300

INT, DOUBLE, BOOL, BYTES, JSON, EMPTY = "i", "d", "b", "y", "j", "n"
"""Types other than string. Bytes are base64; arrays and maps are JSON."""

_READERS: dict[str, Callable[[str], Any]] = {
    INT: int,
    DOUBLE: lambda text: float(text) if text[-1].isdigit() else text,  # JSON has no NaN or Infinity
    BOOL: lambda text: text == "true",
    BYTES: str,
    JSON: msgspec.json.decode,
    EMPTY: lambda _: None,
}


class Part(Struct, omit_defaults=True, gc=False):
    """Whatever carries attributes beside a span: an event, a link, a resource or a scope."""

    attributes: dict[str, str] = {}
    types: dict[str, str] = {}
    dropped: int = 0
    name: str = ""
    time: int = 0
    trace_id: str = ""
    span_id: str = ""
    trace_state: str = ""
    flags: int = 0
    version: str = ""
    schema_url: str = ""


class Origin:
    """The resource and scope that many records share, with their stored forms."""

    __slots__ = ("environment", "release", "rerun", "resource", "resource_json", "scope", "scope_json", "service")

    def __init__(self, resource: Part, scope: Part) -> None:
        self.resource, self.scope = resource, scope
        self.resource_json, self.scope_json = msgspec.json.encode(resource), msgspec.json.encode(scope)
        found = resource.attributes
        self.service = found.get("service.name", "")[:256] or "unknown_service"
        self.environment = (found.get("deployment.environment.name") or found.get("deployment.environment", ""))[:256]
        self.release = (found.get("service.version") or found.get("langfuse.release", ""))[:256] or None
        self.rerun = _rerun(found) if found.get(RERUN_OF) else None


def _rerun(resource: dict[str, str]) -> Rerun:
    rerun_id, app = (resource.get(key, "")[:256] or None for key in (RERUN_ID, RERUN_APP))
    return Rerun(resource[RERUN_OF][:32].lower(), rerun_id, app, resource.get(RERUN_LIVE) == "true")


class Cut(Struct, gc=False):
    """The value of a long attribute in pieces, which later records of its run are likely to repeat."""

    key: str
    ids: Sequence[bytes]
    """For each piece, the first 8 bytes of its SHA-256."""
    pieces: Sequence[bytes]
    """Each is scrubbed and is valid UTF-8. Joined, they are the attribute's text."""
    event: int = -1
    """The index of the event that has the attribute, or -1 if it is the record's own."""


class Record(Struct, gc=False):
    """For a log record, `name` is the event name, `end` the observed time, and `kind` and `message` the severity."""

    origin: Origin
    is_log: bool
    trace_id: str
    span_id: str
    parent_id: str
    name: str
    kind: int
    start: int
    end: int
    status: int
    message: str
    flags: int
    trace_state: str
    attributes: dict[str, str]
    types: dict[str, str]
    events: list[Part]
    links: list[Part]
    dropped_attributes: int
    dropped_events: int
    dropped_links: int
    fingerprint: int = 0
    """This tells a repeat of this record from another record with the same ids."""
    size: int = 0
    cuts: Sequence[Cut] = ()


def typed(attributes: dict[str, str], types: dict[str, str]) -> dict[str, Any]:
    """Attributes as JSON values."""
    return {key: _READERS[types[key]](text) if key in types else text for key, text in attributes.items()}
