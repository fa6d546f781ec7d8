"""A contract's fields as JSON Schema."""

from typing import Any

from pydantic.alias_generators import to_camel

from spanlane.features.skills.model import Field
from spanlane.features.skills.values import LIMITS, Shape, inner


def json_schema(fields: list[Field]) -> dict[str, Any]:
    whole = _schema({"type": "object", "properties": fields})
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | whole


def _schema(shape: Shape) -> dict[str, Any]:
    kind = shape["type"]
    schema = {key: shape[key] for key in ("type", "description", "default", "enum") if key in shape}
    if kind == "any":
        del schema["type"]
    for key in LIMITS.get(kind, ()):
        if key in shape:
            schema[to_camel(key.replace("length", "items") if kind == "array" else key)] = shape[key]
    if "items" in shape:
        schema["items"] = _schema(inner(shape, "items"))
    if "values" in shape:
        schema["additionalProperties"] = _schema(inner(shape, "values"))
    if "properties" in shape:
        schema["properties"] = {field["name"]: _schema(field) for field in shape["properties"]}
        schema["required"] = [field["name"] for field in shape["properties"] if field["required"]]
        schema["additionalProperties"] = False
    return schema
