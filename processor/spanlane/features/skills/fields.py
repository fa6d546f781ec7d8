"""Check a contract's inputs or outputs, however nested, and put them in one spelling."""

import re
from typing import Any

from spanlane.features.skills.document import typed
from spanlane.features.skills.model import Field, Invalid
from spanlane.features.skills.parts import blaming, items_at, mapping_at, suggest, text_at
from spanlane.features.skills.samples import MAX_SIZE, size
from spanlane.features.skills.values import LENGTHS, LIMITS, RANGES, TYPES, Shape, bounds, compile_fields, inner

MAX_ENUM, MAX_NUMBER, MAX_LENGTH = 1000, 1e308, 2**53

_SHAPE_KEYS = ("type", "description", "enum", "items", "properties", "values", *LENGTHS, *RANGES)
_FIELD_KEYS = ("name", "required", "default", *_SHAPE_KEYS)
_PARAMETER = re.compile(r"[^\W\d]\w{0,127}")


def read_fields(value: Any, path: str) -> list[Field]:
    fields = _fields(value, path, nested=False)
    if sum(map(size, fields)) > MAX_SIZE:
        raise Invalid(path, f"these need over {MAX_SIZE:,} characters and values to be filled. Lower a min_length")
    return fields


def fitted(value: Any, shape: Shape) -> Any:
    """The value, with each bare word in it read as the type that the shape has in that place."""
    if isinstance(value, list):
        return [fitted(item, inner(shape, "items")) for item in value]
    if isinstance(value, dict):
        properties = {each["name"]: each for each in shape.get("properties", ())}
        return {key: fitted(item, properties.get(key) or inner(shape, "values")) for key, item in value.items()}
    return typed(value, shape["type"])


def _fields(value: Any, path: str, nested: bool) -> list[Field]:
    if nested and isinstance(value, dict):
        raise Invalid(path, "give a list of fields, such as [{name: id, type: integer}]")
    fields: dict[str, Field] = {}
    for where, item in items_at(value, path):
        field = _field(mapping_at(item, where, _FIELD_KEYS), where, nested)
        if fields.setdefault(field["name"], field) is not field:
            raise Invalid(f"{where}.name", f"{field['name']} is declared twice. Rename or remove one")
    return list(fields.values())


def _field(given: dict[str, Any], path: str, nested: bool) -> Field:
    name, default = text_at(given.get("name"), f"{path}.name"), given.get("default")
    if nested and not 0 < len(name) <= 128:
        raise Invalid(f"{path}.name", "give a name of up to 128 characters")
    if not nested and not _PARAMETER.fullmatch(name):
        raise Invalid(f"{path}.name", "give up to 128 letters, digits and _, with no digit first, such as max_words")
    shape, required = _shape(given, path), typed(given.get("required"), "boolean")
    if required is not None and not isinstance(required, bool):
        raise Invalid(f"{path}.required", "write true or false, without quotes. Each field says it of itself")
    if required and default is not None:
        raise Invalid(f"{path}.default", "a required field never uses its default. Remove it, or set required: false")
    field = {"name": name, "type": shape["type"], "required": default is None if required is None else required} | shape
    if default is not None:
        field["default"] = _value(default, f"{path}.default", shape)
    return field


def _shape(given: dict[str, Any], path: str) -> Field:
    kind = _type(given.get("type"), f"{path}.type")
    shape: Field = {"type": kind}
    if description := text_at(given.get("description"), f"{path}.description"):
        shape["description"] = description
    for key, owner in (("items", "array"), ("properties", "object"), ("values", "object")):
        if given.get(key) is not None and kind != owner:
            raise Invalid(f"{path}.{key}", f"only an {owner} has {key}. Remove it, or set type: {owner}")
    if given.get("properties") is not None:
        if given.get("values") is not None:
            raise Invalid(f"{path}.values", "an object has either named properties or values under any key. Keep one")
        shape["properties"] = _fields(given["properties"], f"{path}.properties", nested=True)
        if not shape["properties"]:
            raise Invalid(f"{path}.properties", "list at least one field, or remove it")
    for key in ("items", "values"):
        if given.get(key) is not None and (each := _each(given[key], f"{path}.{key}")) != "any":
            shape[key] = each
    shape |= _limits(given, path, kind)
    if given.get("enum") is not None:
        if kind in ("array", "object", "any"):
            raise Invalid(f"{path}.enum", "only strings, numbers and booleans can be listed. Remove it")
        choices = [_value(item, where, shape) for where, item in items_at(given["enum"], f"{path}.enum", MAX_ENUM)]
        if not choices:
            raise Invalid(f"{path}.enum", "list at least one value, or remove it")
        shape["enum"] = list(dict.fromkeys(choices))
    return shape


def _type(value: Any, path: str) -> str:
    if (kind := text_at(value, path)) not in TYPES:
        raise Invalid(path, f"{'there is no such type' if kind else 'give a type'}. {suggest(kind, TYPES)}")
    return kind


def _each(given: Any, path: str) -> Any:
    """A shape that has only a type is spelled as that type."""
    if isinstance(given, str):
        return _type(given, path)
    shape = _shape(mapping_at(given, path, _SHAPE_KEYS), path)
    return shape["type"] if len(shape) == 1 else shape


def _limits(given: dict[str, Any], path: str, kind: str) -> Field:
    limits: Field = {}
    for key in (*LENGTHS, *RANGES):
        if (limit := typed(given.get(key))) is None:
            continue
        if key not in (allowed := LIMITS.get(kind, {})):
            fix = f"Use one of: {', '.join(allowed)}" if allowed else "Remove it"
            raise Invalid(f"{path}.{key}", f"the type {kind} has no {key}. {fix}")
        if key in LENGTHS and not (type(limit) is int and 0 <= limit <= MAX_LENGTH):
            raise Invalid(f"{path}.{key}", "give a whole number from 0 up, such as 1000, without quotes")
        if type(limit) not in (int, float) or abs(limit) > MAX_NUMBER:
            raise Invalid(f"{path}.{key}", "give a number up to 1e308, such as 1000 or 0.5, without quotes")
        limits[key] = limit
        low, high = bounds(limits | {"type": kind})
        if low > high:
            raise Invalid(f"{path}.{key}", "no value lies between the limits. Change one of them")
    return limits


def _value(given: Any, path: str, shape: Field) -> Any:
    value = fitted(given, shape)
    with blaming(lambda place: path + place.removeprefix("value"), "Change the value or the field"):
        compile_fields([shape | {"name": "value"}])({"value": value})
    return value
