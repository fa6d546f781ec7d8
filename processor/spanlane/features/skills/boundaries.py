"""A skill's suite: its examples, and inputs at the edges of its contract."""

from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any, Literal, NamedTuple

from spanlane.features.skills.model import Field, Skill

Expected = dict[str, Any] | Literal["accepted", "rejected"] | None
"""An example's output, or what the contract says of the input."""

_UNICODE = "Zoë 早上好 مرحبا 👩‍👩‍👧 e\u0301"
_SAFE_INTEGER = 2**53 - 1
_PLAIN: dict[str, Any] = {"string": "text", "integer": 1, "number": 1.5, "boolean": True, "array": [], "object": {}}
_WRONG: dict[str, Any] = {"string": 1, "integer": 1.5, "number": "1", "boolean": "true", "array": {}, "object": []}
_EDGES: dict[str, dict[str, Any]] = {
    "string": {"empty": "", "Unicode": _UNICODE, "10,000 characters": "long text " * 1000},
    "integer": {"zero": 0, "very large": _SAFE_INTEGER, "very negative": -_SAFE_INTEGER},
    "number": {"zero": 0, "very large": 1e308, "very negative": -1e308, "very small": 5e-324},
    "boolean": {"true": True, "false": False},
    "array": {"empty": []},
    "object": {"empty": {}, "Unicode": {_UNICODE: _UNICODE}},
}


class Case(NamedTuple):
    name: str
    input: dict[str, Any]
    expected: Expected


def suite(skill: Skill) -> list[Case]:
    """Each boundary case changes one thing in a valid input. Fields take turns, so that a cut leaves some of each."""
    examples = [Case(f"example {n}", each["input"], each["output"]) for n, each in enumerate(skill.examples, 1)]
    valid = {field["name"]: _plain(field) for field in skill.inputs if field["required"]}
    if examples:
        valid = examples[0].input
    undeclared = _other_than([field["name"] for field in skill.inputs], "undeclared")
    first = [Case("an undeclared input", valid | {undeclared: 1}, "rejected")]
    if not examples:
        first.append(Case("only what is required", valid, "accepted"))
    turns = zip_longest(*(_around(field, valid) for field in skill.inputs))
    return [*examples, *first, *filter(None, chain.from_iterable(turns))]


def _around(field: Field, valid: dict[str, Any]) -> Iterator[Case]:
    name, kind = field["name"], field["type"]

    def case(title: str, value: object, expected: Expected) -> Case:
        return Case(f"{name}: {title}", valid | {name: value}, expected)

    without = {key: value for key, value in valid.items() if key != name}
    yield Case(f"{name}: missing", without, "rejected" if field["required"] else "accepted")
    yield case("wrong type", _WRONG[kind], "rejected")
    if choices := field.get("enum"):
        yield case("last choice", choices[-1], "accepted")
        if kind in ("string", "integer", "number"):
            yield case("not a choice", _other_than(choices, "other" if kind == "string" else 1), "rejected")
        return
    for title, value in _EDGES[kind].items():
        yield case(title, value, "accepted")
    if items := field.get("items"):
        yield case("item of the wrong type", [_WRONG[items]], "rejected")
        yield case("1,000 items", [_PLAIN[items]] * 1000, "accepted")


def _plain(field: Field) -> Any:
    if field.get("enum"):
        return field["enum"][0]
    return [_PLAIN[field["items"]]] if field.get("items") else _PLAIN[field["type"]]


def _other_than(taken: list[Any], value: Any) -> Any:
    while value in taken:
        value += "_" if isinstance(value, str) else 1
    return value
