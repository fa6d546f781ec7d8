"""Read a skill's fields off a function's type hints."""

import dataclasses
import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

_TYPES: dict[object, str] = {str: "string", int: "integer", float: "number", bool: "boolean"}
_TYPES |= {list: "array", Sequence: "array", dict: "object", Mapping: "object"}
_NONE = inspect.Parameter.empty


def from_hints(function: Callable[..., Any], parameters: list[inspect.Parameter]) -> dict[str, Any]:
    """Raises `TypeError` for a hint that is missing or that no contract can express."""
    try:
        hints = get_type_hints(function, include_extras=True)
        if missing := [name for name in (*(each.name for each in parameters), "return") if name not in hints]:
            raise TypeError(f"{', '.join(missing)}: no type hint")
        return {
            "description": (inspect.getdoc(function) or "").partition("\n\n")[0],
            "inputs": [_field(each.name, hints[each.name], each.default) for each in parameters],
            "outputs": _outputs(hints["return"]),
        }
    except NameError as error:
        raise TypeError(f"a type hint can't be resolved: {error}") from error


def _outputs(hint: Any) -> list[dict[str, Any]]:
    if hint is NoneType:
        return []
    if not (typing.is_typeddict(hint) or dataclasses.is_dataclass(hint)):
        return [_field("result", hint, _NONE)]
    optional = getattr(hint, "__optional_keys__", ())
    return [_field(name, inner, None if name in optional else _NONE) for name, inner in get_type_hints(hint).items()]


def _field(name: str, hint: Any, default: object) -> dict[str, Any]:
    field: dict[str, Any] = {"name": name, "required": default is _NONE}
    if default is not _NONE and default is not None:
        field["default"] = default
    while True:
        origin, inner = get_origin(hint), get_args(hint)
        if origin is Annotated:
            hint = inner[0]
            if notes := [note for note in inner[1:] if isinstance(note, str)]:
                field["description"] = " ".join(notes)
        elif origin in (Union, UnionType) and len(inner) == 2 and NoneType in inner:
            hint, field["required"] = inner[inner[0] is NoneType], False
        else:
            break
    if origin is Literal and len(set(map(type, inner))) == 1:
        hint, field["enum"] = type(inner[0]), list(inner)
    if not (kind := _type(hint)):
        raise TypeError(f"{name}: {hint} is not one of str, int, float, bool, list, dict, Literal or a TypedDict")
    if kind == "array" and inner and (items := _type(inner[0])):
        field["items"] = items
    return field | {"type": kind}


def _type(hint: Any) -> str | None:
    return "object" if typing.is_typeddict(hint) else _TYPES.get(get_origin(hint) or hint)
