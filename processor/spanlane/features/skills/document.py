"""YAML or JSON text as lists, dicts and scalars, within limits.

A bare YAML word has no type of its own here: `no` is text in a string field and false in a boolean one.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from spanlane.features.skills.model import Invalid

MAX_BYTES, MAX_DEPTH, MAX_VALUES = 256 << 10, 32, 20_000

_TOO_DEEP = f"a skill may be nested {MAX_DEPTH} levels deep"
_TOO_MANY = f"a skill may hold {MAX_VALUES:,} values and {MAX_BYTES >> 10} KiB of text, with its aliases written out"
_NULLS = ("", "~", "null", "Null", "NULL")
_BOOLEANS = {"true": True, "false": False}
_SWITCHES = _BOOLEANS | {"yes": True, "no": False, "on": True, "off": False}
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_FIXES = (
    (r"^ *\t", "Indent with spaces, not tabs"),
    ("^```", "Remove the ``` lines around it"),
    ("\xa0", "Replace the no-break spaces with plain ones"),
    ("", "Check the indentation, and quote text that has : or { in it"),
)
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Bare(str):
    """A YAML scalar that has no quotes."""


class _Pairs(list[tuple[Any, Any]]):
    """A mapping as it was written, repeated keys and all."""


def decode(body: bytes) -> str:
    if len(body) > MAX_BYTES:
        raise Invalid("", f"a skill's file may be {MAX_BYTES >> 10} KiB")
    try:
        return body.decode(json.detect_encoding(body)).replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeError:
        raise Invalid("", "this is not UTF-8 text. Save the file as UTF-8") from None


def parse(text: str) -> Any:
    try:
        tree = json.loads(text, object_pairs_hook=_Pairs)
    except RecursionError:
        raise Invalid("", _TOO_DEEP) from None
    except ValueError as error:
        # YAML would take much broken JSON, and read a comment or a `None` in it as text.
        if re.match(r'\s*(//|\{\s*["/])', text):
            raise Invalid("", f"this is not valid JSON: {error}") from None
        tree = _yaml(text)
    return _Expansion().of(tree, "", 0)


def typed(value: Any, kind: str | None = None) -> Any:
    """A bare word is read as `kind` where it can be, and otherwise as JSON would read it."""
    if isinstance(value, _Bare):
        value = _word(str(value), kind)
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 2**53 else value


def join(path: str, key: str) -> str:
    return f"{path}.{key[:80]}" if path else key[:80]


def _word(text: str, kind: str | None) -> Any:
    if kind == "string":
        return text
    if (truth := (_SWITCHES if kind == "boolean" else _BOOLEANS).get(text.lower())) is not None:
        return truth
    if _NUMBER.fullmatch(text) and math.isfinite(float(text)):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return text


def _yaml(text: str) -> Any:
    import yaml

    anchors: dict[str, Any] = {}
    count = 0

    def until(end: type) -> Iterator[Any]:
        while not isinstance(event := next(events), end):
            yield event

    def build(event: Any, depth: int) -> Any:
        nonlocal count
        count += 1
        if depth > MAX_DEPTH or count > 2 * MAX_VALUES:  # Keys are counted here too.
            raise Invalid("", _TOO_DEEP if depth > MAX_DEPTH else _TOO_MANY)
        where = f"line {event.start_mark.line + 1}"
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise Invalid("", f"{where}: *{event.anchor} names no finished anchor. If it is text, quote it")
            return anchors[event.anchor]
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise Invalid("", f"{where}: YAML tags are not read. Remove it, or quote text that starts with !")
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.style or event.tag else _Bare(event.value)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [build(item, depth + 1) for item in until(yaml.SequenceEndEvent)]
        else:
            keys = until(yaml.MappingEndEvent)
            value = _Pairs((build(key, depth + 1), build(next(events), depth + 1)) for key in keys)
        if event.anchor:
            anchors[event.anchor] = value
        return value

    try:
        events = yaml.parse(text, yaml.CSafeLoader)
        documents = (build(event, 0) for event in events if isinstance(event, yaml.NodeEvent))
        found = [document for document in documents if document != ""]
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line if error.problem_mark else 0
        near = "\n".join(text.split("\n")[max(number - 1, 0) : number + 1])
        fix = next(fix for sign, fix in _FIXES if re.search(sign, near, re.MULTILINE))
        raise Invalid("", f"this is not valid YAML at line {number + 1}: {error.problem}. {fix}") from None
    except yaml.YAMLError as error:
        raise Invalid("", f"this is not valid YAML: {str(error).splitlines()[0]}") from None
    if len(found) > 1:
        raise Invalid("", "this holds several YAML documents. Register one skill at a time")
    return found[0] if found else None


class _Expansion:
    """Writes aliases out, counting as it goes."""

    def __init__(self) -> None:
        self._values = self._characters = 0

    def of(self, value: Any, path: str, depth: int) -> Any:
        self._values += 1
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            raise Invalid("", _TOO_DEEP if depth > MAX_DEPTH else _TOO_MANY)
        if isinstance(value, _Pairs):
            return self._mapping(value, path, depth + 1)
        if isinstance(value, list):
            return [self.of(item, f"{path}[{index}]", depth + 1) for index, item in enumerate(value)]
        if isinstance(value, float) and not math.isfinite(value):
            raise Invalid(path, "give a finite number")
        if isinstance(value, str):
            self._count(value, path)
        return None if isinstance(value, _Bare) and value in _NULLS else value

    def _count(self, text: str, path: str) -> None:
        self._characters += len(text)
        if self._characters > MAX_BYTES:
            raise Invalid("", _TOO_MANY)
        if _SURROGATE.search(text):
            raise Invalid(path, "this has half of a surrogate pair. Write the whole character")

    def _mapping(self, pairs: Iterable[tuple[Any, Any]], path: str, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, item in pairs:
            if not isinstance(key, str):
                raise Invalid(path, "a key must be text. Quote a value that starts with { or [")
            self._count(key, path)
            if key in own:
                raise Invalid(join(path, key), "this key is given twice. Keep one")
            value = self.of(item, join(path, key), depth)
            if isinstance(key, _Bare) and key == "<<":
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise Invalid(join(path, key), "only mappings can be merged")
                    merged = source | merged
            else:
                own[str(key)] = value
        return merged | own
