"""Check values against a skill's fields, and fill its template.

The server's `skills/values.py` is a link to this file, so that both ends judge alike: import only the standard library.
"""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from typing import Any

Check = Callable[[Mapping[str, Any]], dict[str, Any]]

_TESTS: dict[str, Callable[[Any], bool]] = {
    "string": lambda value: isinstance(value, str),
    "integer": lambda value: isinstance(value, int) and not isinstance(value, bool),
    "number": lambda value: math.isfinite(value) if isinstance(value, float) else _TESTS["integer"](value),
    "boolean": lambda value: isinstance(value, bool),
    "array": lambda value: isinstance(value, (list, tuple)),
    "object": lambda value: isinstance(value, dict),
}
TYPES = tuple(_TESTS)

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


def compile_fields(fields: Iterable[Mapping[str, Any]]) -> Check:
    """The check gives a new dict with defaults filled in. Null counts as left out; an undeclared name is refused."""
    plan = {each["name"]: (_compile(each), is_required(each), each.get("default")) for each in fields}

    def check(values: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(values, (dict, Mapping)):
            raise ContractError("", f"must be an object with {', '.join(plan) or 'no fields'}, not {_kind(values)}")
        for name in values:
            if name not in plan:
                raise ContractError(str(name), f"is not in the contract, which has {', '.join(plan) or 'no fields'}")
        checked = {}
        for name, (convert, required, default) in plan.items():
            if (value := values.get(name)) is not None:
                checked[name] = convert(value)
            elif required:
                raise ContractError(name, "is required")
            elif default is not None:
                checked[name] = deepcopy(default) if isinstance(default, (list, dict)) else default
        return checked

    return check


def _compile(field: Mapping[str, Any]) -> Callable[[Any], Any]:
    name, kind, items, choices = field["name"], field["type"], field.get("items"), field.get("enum")
    fits, item_fits = _TESTS[kind], _TESTS[items] if items and kind == "array" else None

    def convert(value: Any) -> Any:
        if not fits(value):
            value = _whole(value, name, kind)
        if item_fits and not all(map(item_fits, value)):
            value = [v if item_fits(v) else _whole(v, f"{name}[{at}]", str(items)) for at, v in enumerate(value)]
        if choices and value not in choices:
            raise ContractError(name, f"must be one of {json.dumps(choices, ensure_ascii=False)}")
        return value

    return convert


def _whole(value: Any, path: str, kind: str) -> int:
    """The one conversion: as in JSON Schema, 5.0 is an integer."""
    if kind == "integer" and isinstance(value, float) and value.is_integer():
        return int(value)
    raise ContractError(path, f"must be {_a(kind)}, not {_kind(value)}")


def _kind(value: object) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return json.dumps(value)
    return _a(next((kind for kind, fits in _TESTS.items() if fits(value)), type(value).__name__))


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
