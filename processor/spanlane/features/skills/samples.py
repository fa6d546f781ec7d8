"""Plain values that fit a shape."""

from typing import Any

from spanlane.features.skills.values import Shape, bounds, inner

MAX_SIZE = 100_000
"""The most characters and values that a sample may have."""

_PLAIN: dict[str, Any] = {"integer": 1, "number": 1.5, "boolean": True, "any": "text"}


def sample(shape: Shape) -> Any:
    kind = shape["type"]
    if "enum" in shape:
        return shape["enum"][0]
    if kind == "object":
        return {field["name"]: sample(field) for field in shape.get("properties", ()) if field["required"]}
    if kind in ("string", "array"):
        return of_length(shape, _nearest(shape, 4 if kind == "string" else int("items" in shape)))
    return _nearest(shape, _PLAIN[kind]) if kind in ("integer", "number") else _PLAIN[kind]


def of_length(shape: Shape, length: int) -> Any:
    """A string or an array of this length, whether or not its limits allow that."""
    if shape["type"] == "string":
        return ("text " * (length // 5 + 1))[:length]
    return [sample(inner(shape, "items"))] * length


def size(shape: Shape) -> int:
    """About how many characters and values a sample has, with all that is optional in it."""
    if shape["type"] == "object":
        fields = sum(len(field["name"]) + size(field) for field in shape.get("properties", ()))
        return 1 + fields + size(inner(shape, "values"))
    if shape["type"] == "array":
        return 1 + max(int(bounds(shape)[0]), 1) * size(inner(shape, "items"))
    return 1 + int(shape.get("min_length", 0))


def _nearest(shape: Shape, wanted: float) -> Any:
    low, high = bounds(shape)
    return min(max(wanted, low), high)
