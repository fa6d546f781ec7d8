"""Plain JSON values as OTLP/JSON's attributes."""

import base64
from typing import Any

Json = dict[str, Any]


def key_values(attributes: Json | None) -> list[Json]:
    return [{"key": key, "value": any_value(value)} for key, value in (attributes or {}).items()]


def any_value(value: Any) -> Json:
    match value:
        case str():
            return {"stringValue": value}
        case bool():
            return {"boolValue": value}
        case int():
            return {"intValue": str(value)}
        case float():
            return {"doubleValue": value}
        case bytes():
            return {"bytesValue": base64.b64encode(value).decode()}
        case list():
            return {"arrayValue": {"values": [any_value(item) for item in value]}}
        case dict():
            return {"kvlistValue": {"values": key_values(value)}}
    return {}
