"""Decode OTLP/JSON, leniently: a field of the wrong type is ignored, and protobuf's own JSON is read too."""

import base64
import binascii
import json
import re
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw, Struct

from spanlane.common.memo import Memo
from spanlane.normalize.record import BODY, Origin, Part, Record
from spanlane.otlp.attribute_cache import Pair
from spanlane.otlp.intake import Intake, scrubbed_origin
from spanlane.otlp.other_formats import check_empty, wrong_signal
from spanlane.otlp.request import BadRequest, Signal, TooLarge, check_depth, spell
from spanlane.otlp.structured import SpelledItems, may_be_a_history

Json = dict[str, Any]

_NULL = Raw(b"null")
_HEX = re.compile("[0-9a-fA-F]*").fullmatch
_ENUMS = {"OK": 1, "ERROR": 2, "INTERNAL": 1, "SERVER": 2, "CLIENT": 3, "PRODUCER": 4, "CONSUMER": 5}
_U32, _U64 = 1 << 32, 1 << 64
MAX_ITEMS, _MAX_PARSED = 6_000_000, 1_500_000


class _Scope(Struct, rename="camel"):
    scope: Raw = _NULL
    schema_url: Raw = _NULL
    spans: list[Raw] | None = None
    log_records: list[Raw] | None = None
    # These are the older names of `scope` and `log_records`.
    instrumentation_library: Raw = _NULL
    logs: list[Raw] | None = None

    def items(self, signal: str) -> list[Raw]:
        return (self.log_records or self.logs if signal == "logs" else self.spans) or []


class ResourceItems(Struct, rename="camel"):
    resource: Raw = _NULL
    schema_url: Raw = _NULL
    scope_spans: list[_Scope] | None = None
    scope_logs: list[_Scope] | None = None
    instrumentation_library_spans: list[_Scope] | None = None
    instrumentation_library_logs: list[_Scope] | None = None

    def scopes(self, signal: str) -> list[_Scope]:
        """A sender may repeat its records under the older name, which then doesn't count."""
        if signal == "logs":
            return self.scope_logs or self.instrumentation_library_logs or []
        return self.scope_spans or self.instrumentation_library_spans or []


class _Request(Struct, rename="camel"):
    resource_spans: list[ResourceItems] | None = None
    resource_logs: list[ResourceItems] | None = None


_envelope = msgspec.json.Decoder(_Request).decode
_parse = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode


def check_items(text: bytes | Raw, limit: int, what: str) -> None:
    """Parsed, three bytes of JSON can take a hundred, so its items are counted first, by the marks outside strings."""
    if len(text) <= limit or sum(map(bytes(text).count, b"{[,")) <= limit:
        return
    if re.match(rb'(?s)(?:(?:[^"{\[,]++|"(?:[^"\\]++|\\.)*+")*+[{\[,]){%d}+' % (limit + 1), memoryview(text)):
        raise TooLarge(f"{what} may hold {limit:,} JSON items; send smaller batches")


def _loads(text: bytes | Raw) -> Any:
    if len(text) > _MAX_PARSED:
        check_items(text, _MAX_PARSED, "a span, log record or resource")
    return _parse(text)


def decode(body: bytes, signal: Signal) -> tuple[list[Record], int]:
    check_items(body, MAX_ITEMS, "a request")
    try:
        if not re.match(rb'\s*\{\s*"resource_', body):
            with suppress(msgspec.DecodeError, UnicodeError):
                if decoded := _decode(body, signal):
                    return decoded
        strict = repaired(body)
        if strict.startswith(b"{") and (decoded := _decode(strict, signal)):
            return decoded
        check_empty(_parse(strict))
        return [], 0
    except RecursionError:
        raise BadRequest("the JSON is nested too deeply") from None
    except ValueError as error:
        raise BadRequest(f"the body is not an OTLP {signal} request in JSON: {error}") from None


def repaired(body: bytes) -> bytes:
    """Strict JSON from what exporters also write: half a surrogate pair, a bare NaN, snake_case field names."""

    def camel(pairs: list[tuple[str, Any]]) -> Json:
        return {re.sub("_(.)", lambda m: m[1].upper(), key) if "_" in key else key: value for key, value in pairs}

    check_items(body, _MAX_PARSED, "a request that is not strict OTLP/JSON")
    text = body.decode("utf-8-sig", "replace")
    value = json.loads(text, object_pairs_hook=camel, parse_constant=str, parse_float=_finite, strict=False)
    return json.dumps(value, ensure_ascii=False).encode("utf-8", "replace")


def _finite(text: str) -> float | str:
    return text if abs(float(text)) == float("inf") else float(text)


def _decode(body: bytes, signal: Signal) -> tuple[list[Record], int] | None:
    """None if the body has no span or log record where OTLP keeps them."""
    request, intake, logs = _envelope(body), Intake(_pair), signal == "logs"
    if request.resource_spans if logs else request.resource_logs:
        raise wrong_signal("traces" if logs else "logs", signal)
    read = _log if logs else _span
    for resource in request.resource_spans or request.resource_logs or ():
        shared = bytes(resource.resource), bytes(resource.schema_url)
        for scope in resource.scopes(signal):
            if items := scope.items(signal):
                intake.expect_records(len(items))
                named = scope.instrumentation_library if scope.scope == _NULL else scope.scope
                intake.read(items, read, _origins[*shared, bytes(named), bytes(scope.schema_url)])
    return intake.finish(read) if intake.records or intake.rejected else None


def _object(value: Any) -> Json:
    return value if type(value) is dict else {}


def _objects(value: Any) -> list[Json]:
    return [item for item in value if type(item) is dict] if type(value) is list else []


def _text(value: Any) -> str:
    return value if type(value) is str else ""


def _unsigned(value: Any, limit: int) -> int:
    if not value:
        return 0
    try:
        number = int(value)
    except (TypeError, ValueError):
        try:
            number = int(float(value))
        except (TypeError, ValueError, OverflowError):
            number = _ENUMS.get(_text(value).rpartition("_")[2].upper(), 0)
    return number if 0 <= number < limit else 0


def _id(value: Any) -> str:
    text = _text(value)
    if _HEX(text):
        return text.lower()
    try:
        return base64.b64decode(text, validate=True).hex() if text.endswith("=") else ""
    except ValueError:
        return ""


def _value(value: Any, intake: Intake, depth: int = 0) -> Any:
    """The value of an AnyValue. One that doesn't parse as its declared type is kept as it was written."""
    check_depth(depth)
    if type(value) is not dict:
        return value if type(value) is not list else [_value(item, intake, depth + 1) for item in value]
    for kind, inner in value.items():
        if inner is None:
            continue
        if kind in ("arrayValue", "kvlistValue"):
            items = _objects(_object(inner).get("values"))
            intake.expect_values(len(items))
            if kind == "arrayValue":
                return _array(items, intake, depth + 1)
            return {_text(pair.get("key")): _value(pair.get("value"), intake, depth + 1) for pair in items}
        if kind.endswith("Value"):
            with suppress(TypeError, ValueError, OverflowError, binascii.Error):
                if kind == "intValue" and type(inner) is str:
                    return int(inner)
                if kind == "doubleValue":
                    return float(inner)
                if kind == "bytesValue":
                    return base64.b64decode(inner, validate=True)
            return inner if type(inner) not in (dict, list) else spell(inner)[0]
    return None


def _array(items: list[Json], intake: Intake, depth: int) -> list[Any]:
    if may_be_a_history(len(items), depth) and "kvlistValue" in items[0]:
        return _spelled.spell(map(_encode, items), depth, lambda index: _value(items[index], intake, depth))
    return [_value(item, intake, depth) for item in items]


def _pair(spelled: tuple[str, str, str | None], _: Intake) -> tuple[str, str, str | None]:
    return spelled


def _attributes(
    holder: Json, intake: Intake, is_long: bool = False, event: int = -1
) -> tuple[dict[str, str], dict[str, str], int]:
    pairs: list[Pair] = []
    for pair in _objects(holder.get("attributes")):
        key, value = pair.get("key"), pair.get("value")
        if type(key) is not str:
            key = ""
        if type(value) is dict and type(text := value.get("stringValue")) is str:
            pairs.append((key, text, None))
        else:
            pairs.append((key, *spell(_value(value, intake))))
    texts, types = intake.attributes(pairs, is_long, event)
    return texts, types, _unsigned(holder.get("droppedAttributesCount"), _U32)


def _span(raw: Raw, origin: Origin, intake: Intake) -> Record:
    span = _object(_loads(raw))
    get = span.get
    status = _object(get("status"))
    trace_id = _id(get("traceId"))
    is_long = intake.is_long(trace_id, len(raw))
    attributes, types, dropped = _attributes(span, intake, is_long)
    return Record(
        origin,
        False,
        trace_id,
        _id(get("spanId")),
        _id(get("parentSpanId")),
        _text(get("name")),
        _unsigned(get("kind"), 256),
        _unsigned(get("startTimeUnixNano"), _U64),
        _unsigned(get("endTimeUnixNano"), _U64),
        _unsigned(status.get("code"), 256),
        _text(status.get("message")),
        _unsigned(get("flags"), _U32),
        _text(get("traceState")),
        attributes,
        types,
        [_event(event, intake, is_long, index) for index, event in enumerate(_objects(get("events")))],
        [_link(link, intake) for link in _objects(get("links"))],
        dropped,
        _unsigned(get("droppedEventsCount"), _U32),
        _unsigned(get("droppedLinksCount"), _U32),
    )


def _event(event: Json, intake: Intake, is_long: bool, index: int) -> Part:
    name, time = _text(event.get("name")), _unsigned(event.get("timeUnixNano"), _U64)
    return Part(*_attributes(event, intake, is_long, index), name, time)


def _link(link: Json, intake: Intake) -> Part:
    return Part(
        *_attributes(link, intake),
        trace_id=_id(link.get("traceId")),
        span_id=_id(link.get("spanId")),
        trace_state=_text(link.get("traceState")),
        flags=_unsigned(link.get("flags"), _U32),
    )


def _log(raw: Raw, origin: Origin, intake: Intake) -> Record:
    log = _object(_loads(raw))
    get = log.get
    if get("body"):
        log["attributes"] = [*_objects(get("attributes")), {"key": BODY, "value": log["body"]}]
    ids = _id(get("traceId")), _id(get("spanId")), ""
    attributes, types, dropped = _attributes(log, intake, intake.is_long_log(ids[0], ids[1], len(raw)))
    what = _text(get("eventName")), _unsigned(get("severityNumber"), 256)
    times = _unsigned(get("timeUnixNano"), _U64), _unsigned(get("observedTimeUnixNano"), _U64)
    rest = 0, _text(get("severityText")), _unsigned(get("flags"), _U32), ""
    return Record(origin, True, *ids, *what, *times, *rest, attributes, types, [], [], dropped, 0, 0)


def _origin(parts: tuple[bytes, bytes, bytes, bytes]) -> Origin:
    resource, resource_url, scope, scope_url = map(_loads, parts)
    scope, limits = _object(scope), Intake(_pair, scrub_now=True)
    return scrubbed_origin(
        Part(*_attributes(_object(resource), limits), schema_url=_text(resource_url)),
        Part(
            *_attributes(scope, limits),
            _text(scope.get("name")),
            version=_text(scope.get("version")),
            schema_url=_text(scope_url),
        ),
    )


_spelled = SpelledItems()
_origins: Memo[tuple[bytes, bytes, bytes, bytes], Origin] = Memo(_origin, lambda parts: sum(map(len, parts)))
