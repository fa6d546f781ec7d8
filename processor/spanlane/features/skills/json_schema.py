"""A contract's fields as JSON Schema."""

from typing import Any

from spanlane.features.skills.model import Field


def json_schema(fields: list[Field]) -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "properties": {field["name"]: _property(field) for field in fields},
        "required": [field["name"] for field in fields if field["required"]],
        "additionalProperties": False,
    }


def _property(field: Field) -> dict[str, Any]:
    schema = {key: field[key] for key in ("type", "description", "default", "enum") if key in field}
    return schema | ({"items": {"type": field["items"]}} if "items" in field else {})
