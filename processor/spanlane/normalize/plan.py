"""Where a span's facts are. It depends only on which keys the span has, so it is worked out once for each set."""

import dataclasses
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from spanlane.memo import Memo
from spanlane.normalize.dialect import Fields, Keys
from spanlane.normalize.dialects import DIALECTS

Flat = list[Any]
"""Messages in order, each in its own shape, with the key of an attribute in place of each text."""

_FIELDS = [field.name for field in dataclasses.fields(Fields)]
_WRAPPERS = frozenset(("message", "message_content", "tool_call"))
_MAX_PATH = 12


class Plan:
    __slots__ = ("classifiers", "counts", "fields", "flat_input", "flat_output", "kinds", "refiners")

    def __init__(self, shape: tuple[str, Keys]) -> None:
        library, keys = shape
        present = set(keys)
        dialects = [
            dialect
            for dialect in DIALECTS
            if not (dialect.markers or dialect.library)
            or not present.isdisjoint(dialect.markers)
            or (dialect.library and dialect.library in library)
        ]
        found: defaultdict[str, Keys] = defaultdict(tuple)
        for dialect in dialects:
            for name in _FIELDS:
                found[name] += tuple(filter(present.__contains__, getattr(dialect.fields, name)))
        self.fields = fields = Fields(**found)
        self.counts = bool(fields.input_tokens or fields.output_tokens or fields.usage)
        self.kinds: list[tuple[str, Mapping[str, str]]] = [
            (key, meanings) for dialect in dialects for key, meanings in dialect.kinds.items() if key in present
        ]
        self.flat_input = flat_shapes(keys, tuple(prefix for dialect in dialects for prefix in dialect.flat_input))
        self.flat_output = flat_shapes(keys, tuple(prefix for dialect in dialects for prefix in dialect.flat_output))
        self.classifiers = [dialect.classify for dialect in dialects if dialect.classify]
        self.refiners = [dialect.refine for dialect in dialects if dialect.refine]


def flat_shapes(keys: Keys, prefixes: Keys) -> Flat:
    for prefix in prefixes:
        messages: defaultdict[int, dict[str | int, Any]] = defaultdict(dict)
        for key in keys:
            if key.startswith(prefix):
                index, *path = (
                    int(step) if step.isascii() and step.isdigit() and len(step) < 19 else step
                    for step in key[len(prefix) :].split(".", _MAX_PATH)
                )
                if isinstance(index, int) and (inner := [step for step in path if step not in _WRAPPERS]):
                    holder = messages[index]
                    for step in inner[:-1]:
                        if type(holder.get(step)) is not dict:
                            holder[step] = {}
                        holder = holder[step]
                    holder[inner[-1]] = key
        if messages:
            return [_with_lists(messages[index]) for index in sorted(messages)]
    return []


def _with_lists(value: Any) -> Any:
    if type(value) is not dict:
        return value
    if all(type(key) is int for key in value):
        return [_with_lists(value[index]) for index in sorted(value)]
    return {str(key): _with_lists(inner) for key, inner in value.items()}


PLANS: Memo[tuple[str, Keys], Plan] = Memo(Plan, lambda shape: 500 + 2 * sum(map(len, shape[1])), 4 << 20)
