"""Keep numbers as they were recorded. Parsing JSON and writing it again would turn 10.50 into 10.5."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from spanlane.normalize.values import Spelt, dumps, loads

_MAX_DEPTH = 12
"""No sender puts a tool's arguments or result deeper in an attribute."""
may_hold_float = re.compile(r"\d[.eE][-+]?\d").search


def _spelt(text: str) -> Spelt:
    number = Spelt(text)
    if math.isinf(number):
        raise ValueError("Number out of range")
    number.json = msgspec.Raw(text)
    return number


_decode = msgspec.json.Decoder(float_hook=_spelt).decode


def loads_spelt(text: str) -> Any:
    """Like `loads`, but the floats remember their spelling."""
    return loads(text, _decode)


def as_recorded(values: list[Any], sources: Iterable[Any]) -> list[Any]:
    """Return the values with their floats spelt as in `sources`, the attribute values that they were read from."""
    texts = list(map(dumps, values))
    wanted = set(filter(may_hold_float, texts))
    if not wanted:
        return values
    found = {text: spelt for source in sources for text, spelt in _spellings(source, source, 0) if text in wanted}
    return [found.get(text, value) for text, value in zip(texts, values, strict=True)]


def normal_spelling(json: str | None) -> str | None:
    """Write JSON so that equal numbers are equal text."""
    return dumps(loads(json)) if json and may_hold_float(json) else json


def _spellings(parsed: Any, spelt: Any, depth: int) -> Iterator[tuple[str, Any]]:
    """Each value within, as it is written once parsed and as it was recorded. JSON inside a text is searched too."""
    if type(parsed) is str:
        if parsed[:1] not in ("{", "[") or not may_hold_float(parsed) or (inner := loads(parsed)) is parsed:
            return
        parsed, spelt = inner, loads_spelt(parsed)
    # Reading with a hook takes one more frame, so it alone may have failed on deep JSON.
    if depth > _MAX_DEPTH or type(parsed) not in (dict, list, float) or type(spelt) is str:
        return
    try:
        yield dumps(parsed), spelt
    except RecursionError:
        return
    if type(parsed) is not float:
        for key in parsed if type(parsed) is dict else range(len(parsed)):
            yield from _spellings(parsed[key], spelt[key], depth + 1)
