"""Read `attribute#path` as if it were an attribute. Nothing is parsed until it is asked for."""

import re
from collections.abc import Iterable
from typing import Any

from spanlane.normalize.convention import ANY, POINTER
from spanlane.normalize.reprs import read_repr
from spanlane.normalize.values import dumps, loads, pruned

_is_repr = re.compile(r"\[?\{'|[A-Z]\w*\(\s*\w+=").match


def expanded(key: str, attributes: Iterable[str]) -> list[str]:
    """The keys that `llm.*.model` stands for among these attributes. The star is one part of a name."""
    attribute, mark, path = key.partition(POINTER)
    if ANY not in attribute:
        return [key]
    head, _, tail = attribute.partition(ANY)
    fits = re.compile(f"{re.escape(head)}[^.]+{re.escape(tail)}").fullmatch
    return [name + mark + path for name in attributes if fits(name)]


def _parse(text: str) -> Any:
    """JSON, or else a Python repr."""
    value = read_repr(text) if _is_repr(text) else None
    return loads(text) if value is None else value


def attribute_of(key: str) -> str:
    return key.partition(POINTER)[0]


def follow(value: Any, path: str) -> str:
    """The text at a path of names and list positions joined by dots, or an empty one. A name may have dots itself."""
    while path:
        if type(value) is str:
            value = _parse(value)
        step, _, rest = path.partition(".")
        if type(value) is dict:
            value, path = (value[path], "") if path in value else (value.get(step), rest)
        elif type(value) is list and step.removeprefix("-").isdecimal() and -len(value) <= int(step) < len(value):
            value, path = value[int(step)], rest
        else:
            return ""
    return value if type(value) is str else "" if value is None else dumps(pruned(value))


class Pointed(dict[str, str]):
    """A span's attributes, which also answer to paths into them."""

    __slots__ = ("_parsed",)

    def __init__(self, attributes: dict[str, str]) -> None:
        super().__init__(attributes)
        self._parsed: dict[str, Any] = {}

    def __missing__(self, key: str) -> str:
        attribute, _, path = key.partition(POINTER)
        if attribute not in self._parsed:
            self._parsed[attribute] = _parse(self.get(attribute, ""))
        return follow(self._parsed[attribute], path)
