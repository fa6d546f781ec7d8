"""Read a skill's fields off a function's type hints."""

import dataclasses
import inspect
import math
import typing
from collections.abc import Callable, Mapping, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin, get_type_hints

from spanlane_sdk._contract import LIMITS
from spanlane_sdk._guard import log

_TYPES: dict[object, str] = {str: "string", int: "integer", float: "number", bool: "boolean"}
_TYPES |= {list: "array", Sequence: "array", dict: "object", Mapping: "object"}
_NONE = inspect.Parameter.empty
_MAX_DEPTH, _MAX_PROPERTIES = 8, 2000

# annotated-types, Pydantic and msgspec all use these names, so none of them needs importing.
_MARKS = {"minimum": "ge", "exclusive_minimum": "gt", "maximum": "le", "exclusive_maximum": "lt"}


def from_hints(function: Callable[..., Any], parameters: list[inspect.Parameter], nested: bool) -> dict[str, Any]:
    """Raises `TypeError` for a hint that is missing or that no contract can express.

    Without `nested`, only the top level of each value is described, as in the versions that SDK 0.1.0 registered.
    """
    try:
        hints = get_type_hints(function, include_extras=True)
        if missing := [name for name in (*(each.name for each in parameters), "return") if name not in hints]:
            raise TypeError(f"{', '.join(missing)}: no type hint")
        reader = _Reader(nested, is_output=False)
        return {
            "description": (inspect.getdoc(function) or "").partition("\n\n")[0],
            "inputs": [reader.field(each.name, hints[each.name], each.default) for each in parameters],
            "outputs": _Reader(nested, is_output=True).outputs(hints["return"]),
        }
    except NameError as error:
        raise TypeError(f"a type hint can't be resolved: {error}") from error


class _Reader:
    def __init__(self, nested: bool, is_output: bool) -> None:
        self._nested, self._is_output = nested, is_output
        self._within: list[Any] = []
        self._room = _MAX_PROPERTIES

    def outputs(self, hint: Any) -> list[dict[str, Any]]:
        if hint is NoneType:
            return []
        if not (self._has_properties(hint) or dataclasses.is_dataclass(hint)):
            return [self.field("result", hint, _NONE)]
        return [self.field(*member) for member in self._members(hint)]

    def field(self, name: str, hint: Any, default: object) -> dict[str, Any]:
        shape, nullable = self._shape(hint)
        if shape["type"] == "any" and not self._within:
            raise TypeError(f"{name}: {hint} is not one of str, int, float, bool, list, dict, Literal or a TypedDict")
        field = {"name": name, "required": default is _NONE and not nullable and shape["type"] != "any"} | shape
        return field if default is _NONE or default is None else field | {"default": default}

    def _shape(self, hint: Any) -> tuple[dict[str, Any], bool]:
        """The shape, and whether the hint allows None."""
        hint, marks, nullable = _unwrapped(hint)
        arguments = get_args(hint)
        shape: dict[str, Any] = {}
        if get_origin(hint) is Literal and len(set(map(type, arguments))) == 1 and type(arguments[0]) in _TYPES:
            hint, shape["enum"] = type(arguments[0]), list(arguments)
        shape["type"] = kind = self._type(hint)
        if notes := [mark for mark in marks if isinstance(mark, str)]:
            shape["description"] = " ".join(notes)
        if not self._nested:
            if kind == "array" and arguments and (items := self._type(arguments[0])) != "any":
                shape["items"] = items
            return shape, nullable
        shape |= _limits(kind, marks)
        if len(self._within) < _MAX_DEPTH and not (self._has_properties(hint) and hint in self._within):
            self._within.append(hint)
            shape |= self._contents(kind, hint)
            self._within.pop()
        return shape, nullable

    def _contents(self, kind: str, hint: Any) -> dict[str, Any]:
        if self._has_properties(hint):
            try:
                members = self._members(hint)
            except NameError as error:
                log.warning("spanlane does not check what is in %s: %s", hint.__name__, error)
                return {}
            self._room -= len(members)
            return {"properties": [self.field(*member) for member in members]} if members and self._room >= 0 else {}
        if kind not in ("array", "object") or not get_args(hint):
            return {}
        shape, nullable = self._shape(get_args(hint)[-1])
        if nullable or shape["type"] == "any":
            return {}
        return {"items" if kind == "array" else "values": shape["type"] if len(shape) == 1 else shape}

    def _type(self, hint: Any) -> str:
        return "object" if self._has_properties(hint) else _TYPES.get(get_origin(hint) or hint, "any")

    def _has_properties(self, hint: Any) -> bool:
        if not self._nested or not isinstance(hint, type):
            return typing.is_typeddict(hint)
        # A test sends dicts, which a function that takes instances could not use, so only a result may have those.
        is_model = hasattr(hint, "model_fields") and not getattr(hint, "__pydantic_root_model__", False)
        return hasattr(hint, "__optional_keys__") or (self._is_output and (is_model or dataclasses.is_dataclass(hint)))

    def _members(self, owner: Any) -> list[tuple[str, Any, object]]:
        """Each member's name and hint, with None as the default of one that may be left out."""
        if hasattr(owner, "model_fields"):
            hints = {name: Annotated[f.annotation, f] for name, f in owner.model_fields.items() if not f.exclude}
            computed = {name: each.return_type for name, each in owner.model_computed_fields.items()}
            return [(name, hint, _NONE) for name, hint in (hints | computed).items()]
        members, optional = get_type_hints(owner, include_extras=self._nested), getattr(owner, "__optional_keys__", ())
        if self._nested and dataclasses.is_dataclass(owner):
            members = {each.name: members[each.name] for each in dataclasses.fields(owner)}
        # With postponed annotations, `__optional_keys__` misses Required and NotRequired, so those are read as well.
        return [
            (name, hint, None if name in optional and get_origin(hint) is not Required else _NONE)
            for name, hint in members.items()
        ]


def _unwrapped(hint: Any) -> tuple[Any, list[Any], bool]:
    """The bare type, the marks that `Annotated` put on it, and whether the value may be None or left out."""
    marks: list[Any] = []
    nullable = False
    while True:
        origin, arguments = get_origin(hint), get_args(hint)
        if origin in (Annotated, Required, NotRequired):
            hint, marks, nullable = arguments[0], [*arguments[1:], *marks], nullable or origin is NotRequired
        elif origin in (Union, UnionType) and len(arguments) == 2 and NoneType in arguments:
            hint, nullable = arguments[arguments[0] is NoneType], True
        else:
            return hint, marks, nullable


def _limits(kind: str, marks: list[Any]) -> dict[str, Any]:
    """Pydantic's `Field` keeps its limits in `metadata`."""
    found = {}
    for mark in marks:
        for each in (mark, *getattr(mark, "metadata", ())):
            for key in LIMITS.get(kind, ()):
                limit = getattr(each, _MARKS.get(key, key), None)
                if isinstance(limit, int) or (isinstance(limit, float) and math.isfinite(limit)):
                    found[key] = limit
    return found
