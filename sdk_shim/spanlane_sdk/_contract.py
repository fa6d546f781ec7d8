"""Check values against a skill's fields, and fill its template.

The server's `skills/values.py` is a link to this file, so that both ends judge alike: import nothing else of the SDK.
"""

import dataclasses
import json
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from typing import Any

from pydantic_core import CoreSchema, ErrorDetails, SchemaValidator, ValidationError, core_schema

Shape = Mapping[str, Any]
"""What a value must be like: a `type`, and what narrows it. A field is a shape with a name."""
Check = Callable[[Mapping[str, Any]], dict[str, Any]]

_TESTS: dict[str, Callable[[Any], bool]] = {
    "string": lambda value: isinstance(value, str),
    "integer": lambda value: isinstance(value, int) and not isinstance(value, bool),
    "number": lambda value: math.isfinite(value) if isinstance(value, float) else _TESTS["integer"](value),
    "boolean": lambda value: isinstance(value, bool),
    "array": lambda value: isinstance(value, (list, tuple)),
    "object": lambda value: isinstance(value, dict),
    "any": lambda value: True,
}
TYPES = tuple(_TESTS)

LENGTHS = {"min_length": "at least", "max_length": "at most"}
RANGES = {"minimum": "at least", "exclusive_minimum": "above", "maximum": "at most", "exclusive_maximum": "below"}
LIMITS = {"string": LENGTHS, "array": LENGTHS, "integer": RANGES, "number": RANGES}
"""The limits that each type can have, with the words for each."""

_UNDECLARED = ("extra_forbidden", "invalid_key")

_BRACES = re.compile(r"\{\{|\}\}|\{(\w[\w-]*)\}")


class ContractError(ValueError):
    """A value breaks the contract. The message never repeats the value, which may be private."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.field, self.problem = field, problem

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}" if self.field else self.problem


def is_required(field: Mapping[str, Any]) -> bool:
    return bool(field.get("required", field.get("default") is None))


def inner(shape: Shape, key: str) -> Shape:
    """The shape of an array's `items` or of an object's `values`. A contract may give just its type, or nothing."""
    given = shape.get(key) or "any"
    return {"type": given} if isinstance(given, str) else given


def bounds(shape: Shape) -> tuple[Any, Any]:
    """The lowest and highest number or length that is allowed. Where there is no limit, it is infinite."""
    if LIMITS.get(shape["type"]) is not RANGES:
        return shape.get("min_length") or 0, math.inf if shape.get("max_length") is None else shape["max_length"]
    whole, low, high = shape["type"] == "integer", [-math.inf], [math.inf]
    if (limit := shape.get("minimum")) is not None:
        low.append(math.ceil(limit) if whole else limit)
    if (limit := shape.get("exclusive_minimum")) is not None:
        low.append(math.floor(limit) + 1 if whole else math.nextafter(limit, math.inf))
    if (limit := shape.get("maximum")) is not None:
        high.append(math.floor(limit) if whole else limit)
    if (limit := shape.get("exclusive_maximum")) is not None:
        high.append(math.ceil(limit) - 1 if whole else math.nextafter(limit, -math.inf))
    return max(low), min(high)


def limits_in_words(shape: Shape) -> str:
    """Such as `at least 1 and at most 5 items`, or nothing if the shape has no limits."""
    keys = [(key, words) for key, words in LIMITS.get(shape["type"], {}).items() if shape.get(key) is not None]
    said = " and ".join(f"{words} {shape[key]}" for key, words in keys)
    if said and (unit := {"string": "character", "array": "item"}.get(shape["type"])):
        return f"{said} {unit}{'s' * (shape[keys[-1][0]] != 1)}"
    return said


def by_name(value: Any) -> Any:
    """A dataclass or a Pydantic model as a dict. Any other value stays as it is."""
    if isinstance(value, dict):
        return value
    if dataclasses.is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    return value.model_dump() if hasattr(type(value), "model_dump") else value


def compile_fields(fields: Iterable[Shape]) -> Check:
    """The check gives a new dict with defaults filled in. Null counts as left out; an undeclared name is refused."""
    whole: Shape = {"type": "object", "properties": list(fields)}
    validate, complete = SchemaValidator(_schema(whole)).validate_python, _completer(whole)
    names = [each["name"] for each in whole["properties"]]

    def check(values: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(values, (dict, Mapping)):
            raise ContractError("", f"must be an object with {_names(whole)}, not {_kind(values)}")
        given = dict(values)
        try:
            validate(given)
        except ValidationError as error:
            faults = error.errors(include_url=False)
        else:
            given = complete(given) if complete else given
            return {name: given[name] for name in names if given.get(name) is not None}
        # A misspelt name is also a missing one, and the misspelling says more.
        raise _explained(min(faults, key=lambda fault: fault["type"] not in _UNDECLARED), whole)

    return check


def _schema(shape: Shape) -> CoreSchema:
    """The shape for pydantic-core. Its own types are not JSON's, so `admit` sees each value first."""
    kind, choices = shape["type"], shape.get("enum")
    fits, has_properties = _TESTS[kind], kind == "object" and shape.get("properties") is not None
    low, high = (None if limit in (-math.inf, math.inf) else limit for limit in bounds(shape))

    def admit(value: Any) -> Any:
        if has_properties and isinstance(value := by_name(value), dict):
            return {name: item for name, item in value.items() if item is not None or name not in properties}
        if not fits(value) and not (kind == "integer" and _is_whole(value)):
            raise ContractError("", f"must be {_a(kind)}, not {_kind(value)}")
        if choices and value not in choices:
            raise ContractError("", f"must be one of {json.dumps(choices, ensure_ascii=False)}")
        return int(value) if kind == "integer" else value

    schema: CoreSchema = core_schema.any_schema()
    if has_properties:
        if not isinstance(shape["properties"], list):
            raise TypeError("properties must be a list of fields, each with a name and a type")
        properties = {
            each["name"]: core_schema.typed_dict_field(_schema(each), required=is_required(each))
            for each in shape["properties"]
        }
        schema = core_schema.typed_dict_schema(properties, extra_behavior="forbid")
    elif kind == "object" and shape.get("values"):
        schema = core_schema.dict_schema(values_schema=_schema(inner(shape, "values")))
    elif kind == "array":
        items = _schema(inner(shape, "items")) if shape.get("items") else None
        schema = core_schema.list_schema(items, min_length=low, max_length=high, fail_fast=True)
    elif kind == "string" and limits_in_words(shape):
        schema = core_schema.str_schema(min_length=low, max_length=high)
    elif kind == "integer" and limits_in_words(shape):
        schema = core_schema.int_schema(ge=low, le=high)
    elif kind == "number" and limits_in_words(shape):
        schema = core_schema.float_schema(ge=low, le=high)
    return core_schema.no_info_before_validator_function(admit, schema)


def _explained(fault: ErrorDetails, shape: Shape) -> ContractError:
    path = ""
    for step in fault["loc"]:
        if shape["type"] == "array":
            path, shape = f"{path}[{step}]", inner(shape, "items")
            continue
        path = f"{path}.{step}" if path else str(step)
        if shape.get("properties") is None:
            shape = inner(shape, "values")
        else:
            shape = next((each for each in shape["properties"] if each["name"] == step), shape)
    if isinstance(refusal := fault.get("ctx", {}).get("error"), ContractError):
        return ContractError(path, refusal.problem)
    if fault["type"] in _UNDECLARED:
        return ContractError(path, f"is not in the contract, which has {_names(shape)}")
    if fault["type"] == "missing":
        return ContractError(path, "is required")
    if fault["type"].endswith(("too_short", "too_long")):
        return ContractError(path, f"must have {limits_in_words(shape)}")
    if fault["type"].endswith("than_equal"):
        return ContractError(path, f"must be {limits_in_words(shape)}")
    return ContractError(path, f"is not valid: {fault['msg']}")


def _completer(shape: Shape) -> Callable[[Any], Any] | None:
    """A function that fills a valid value's defaults and makes its 5.0 a 5, or None if the shape needs neither.

    The caller's value is never changed, and is copied only where something in it must differ.
    """
    if shape["type"] == "integer":
        return lambda value: int(value) if isinstance(value, float) else value
    if shape["type"] == "array" and (of_item := _completer(inner(shape, "items"))):

        def complete_items(items: Any) -> Any:
            completed = list(map(of_item, items))
            return items if all(map(operator.is_, items, completed)) else completed

        return complete_items
    if shape["type"] != "object":
        return None
    of_value, properties = _completer(inner(shape, "values")), shape.get("properties") or ()
    of_property = {each["name"]: complete for each in properties if (complete := _completer(each))}
    defaults = {each["name"]: each["default"] for each in properties if each.get("default") is not None}

    def complete_object(values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        changed = {name: deepcopy(default) for name, default in defaults.items() if values.get(name) is None}
        for name, value in values.items():
            complete = of_property.get(name, of_value)
            if complete and value is not None and (completed := complete(value)) is not value:
                changed[name] = completed
        return values | changed if changed else values

    return complete_object if of_value or of_property or defaults else None


def _is_whole(value: object) -> bool:
    """As in JSON Schema, 5.0 is an integer."""
    return isinstance(value, float) and value.is_integer()


def _names(shape: Shape) -> str:
    return ", ".join(each["name"] for each in shape["properties"]) or "no fields"


def _kind(value: object) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return json.dumps(value)
    return _a(next((kind for kind in TYPES if kind != "any" and _TESTS[kind](value)), type(value).__name__))


def _a(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeiouAEIOU' else 'a'} {noun}"


def placeholders(template: str) -> list[str]:
    """Each name once, in order. Braces around anything but a name are plain text."""
    return list(dict.fromkeys(name for name in _BRACES.findall(template) if name))


def fill(template: str, values: Mapping[str, Any]) -> str:
    """Text goes in as it is, an absent value as nothing, and any other as JSON. Values are never searched."""

    def replace(found: re.Match[str]) -> str:
        value = values.get(found[1], "") if found[1] else found[0][0]
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    return _BRACES.sub(replace, template)
