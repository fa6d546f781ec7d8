"""A skill's suite: its examples, and inputs at the edges of its contract."""

import math
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any, Literal, NamedTuple

from spanlane.features.skills.model import Skill
from spanlane.features.skills.samples import MAX_SIZE, of_length, sample, size
from spanlane.features.skills.values import LIMITS, RANGES, Shape, bounds, inner

Expected = dict[str, Any] | Literal["accepted", "rejected"] | None
"""An example's output, or what the contract says of the input."""

_UNICODE = "Zoë 早上好 مرحبا 👩‍👩‍👧 e\u0301"
_SAFE_INTEGER = 2**53 - 1
_LONG_LIST = 1000
_WRONG: dict[str, Any] = {"string": 1, "integer": 1.5, "number": "1", "boolean": "true", "array": {}, "object": []}
_EDGES: dict[str, dict[str, Any]] = {
    "string": {"empty": "", "Unicode": _UNICODE, "10,000 characters": "long text " * 1000},
    "integer": {"zero": 0, "very large": _SAFE_INTEGER, "very negative": -_SAFE_INTEGER},
    "number": {"zero": 0, "very large": 1e308, "very negative": -1e308, "very small": 5e-324},
    "boolean": {"true": True, "false": False},
    "array": {"empty": []},
    "object": {"empty": {}, "Unicode": {_UNICODE: _UNICODE}},
    "any": {"a number": 1, "an object": {}},
}


class Case(NamedTuple):
    name: str
    input: dict[str, Any]
    expected: Expected


class _Variant(NamedTuple):
    """A value in which one thing, at `place`, was changed."""

    place: str
    title: str
    value: Any
    fits: bool


def suite(skill: Skill) -> list[Case]:
    """Each boundary case changes one thing in a valid input. Fields take turns, so that a cut leaves some of each."""
    examples = [Case(f"example {n}", each["input"], each["output"]) for n, each in enumerate(skill.examples, 1)]
    whole = {"type": "object", "properties": skill.inputs}
    valid = examples[0].input if examples else sample(whole)
    first = [Case("an undeclared input", _with_undeclared(whole, valid), "rejected")]
    if not examples:
        first.append(Case("only what is required", valid, "accepted"))
    changed = (
        Case(f"{each.place[1:]}: {each.title}", each.value, "accepted" if each.fits else "rejected")
        for each in _in_properties(whole, valid, "")
    )
    return [*examples, *first, *changed]


def _in_properties(shape: Shape, valid: dict[str, Any], place: str) -> Iterator[_Variant]:
    def around(field: Shape) -> Iterator[_Variant]:
        name, within = field["name"], f"{place}.{field['name']}"
        without = {key: value for key, value in valid.items() if key != name}
        yield _Variant(within, "missing", without, not field["required"])
        for each in _variants(field, sample(field) if valid.get(name) is None else valid[name], within):
            yield each._replace(value=valid | {name: each.value})

    return filter(None, chain.from_iterable(zip_longest(*map(around, shape["properties"]))))


def _variants(shape: Shape, valid: Any, place: str) -> Iterator[_Variant]:
    if shape["type"] in _WRONG:
        yield _Variant(place, "wrong type", _WRONG[shape["type"]], False)
    if "properties" in shape:
        yield _Variant(place, "an undeclared property", _with_undeclared(shape, valid), False)
        yield from _in_properties(shape, valid, place)
    elif "values" in shape:
        yield _Variant(place, "empty", {}, True)
        values = inner(shape, "values")
        for each in _variants(values, sample(values), f"{place}.key"):
            yield each._replace(value=valid | {"key": each.value})
    else:
        yield from (_Variant(place, *edge) for edge in (_choices if "enum" in shape else _edges)(shape))
    if "items" in shape and shape.get("max_length") != 0:
        first, *rest = valid or sample(shape)
        for each in _variants(inner(shape, "items"), first, f"{place}[0]"):
            yield each._replace(value=[each.value, *rest])


def _choices(shape: Shape) -> Iterator[tuple[str, Any, bool]]:
    yield "last choice", shape["enum"][-1], True
    if shape["type"] != "boolean":
        yield "not a choice", _other_than(shape["enum"], "other" if shape["type"] == "string" else 1), False


def _edges(shape: Shape) -> Iterator[tuple[str, Any, bool]]:
    """The values on both sides of each limit, and those of the type's usual edges that lie within the limits."""
    kind, (low, high) = shape["type"], bounds(shape)
    is_number, edges = LIMITS.get(kind) is RANGES, _EDGES[kind]
    if is_number:
        for word, limit, step in (("lowest", low, -1), ("highest", high, 1)):
            if math.isfinite(limit):
                beyond = limit + step if kind == "integer" else math.nextafter(limit, step * math.inf)
                yield f"the {word} allowed", limit, True
                yield "too low" if step < 0 else "too high", beyond, False
    elif kind in LIMITS:
        longest = MAX_SIZE // size(inner(shape, "items")) if kind == "array" else MAX_SIZE
        if low:
            yield "the shortest allowed", of_length(shape, low), True
            yield "too short", of_length(shape, low - 1), False
        if high <= longest:
            yield "the longest allowed", of_length(shape, high), True
            yield "too long", of_length(shape, high + 1), False
        if "items" in shape and longest >= _LONG_LIST:
            edges = edges | {"1,000 items": of_length(shape, _LONG_LIST)}
    for title, value in edges.items():
        if kind not in LIMITS or low <= (value if is_number else len(value)) <= high:
            yield title, value, True


def _with_undeclared(shape: Shape, valid: dict[str, Any]) -> dict[str, Any]:
    return valid | {_other_than([field["name"] for field in shape["properties"]], "undeclared"): 1}


def _other_than(taken: list[Any], value: Any) -> Any:
    while value in taken:
        value += "_" if isinstance(value, str) else 1
    return value
