"""Read attribute text as names, counts and JSON, and cut it down to summaries."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

import msgspec

from spanlane.common.memo import Memo
from spanlane.normalize.reprs import read_repr

SUMMARY_LIMIT = 200

ABSENT = frozenset(("", "null", "None", "__REDACTED__", "[REDACTED]", "<redacted>", "<elided>", "<not specified>"))
"""What instrumentations write in place of a value that they lack or withhold."""

_LITERAL_LIMIT = 20_000
_MAX_COUNT = 10**12


class Spelt(float):
    """A number that `dumps` writes as it was recorded, such as 10.50."""

    __slots__ = ("json",)
    json: msgspec.Raw


_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder(enc_hook=attrgetter("json")).encode


def first(attributes: Mapping[str, str], keys: tuple[str, ...]) -> str | None:
    for key in keys:
        text = attributes[key]
        if len(text) > 16 or text not in ABSENT:
            return text
    return None


def label(value: Any) -> str | None:
    """A name or an id. Some conventions JSON-encode even these."""
    if type(value) is str and value[:1] == '"':
        value = loads(value)
    if type(value) is int:
        return str(value)[:256]
    return value[:256] if type(value) is str and value not in ABSENT else None


def first_label(attributes: Mapping[str, str], keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if (text := attributes[key]) not in ABSENT:
            return label(text) if text[0] == '"' else text[:256]
    return None


def loads(text: str, decode: Callable[[str], Any] = _decode) -> Any:
    """The value of a JSON object, array or string. Any other text is its own value."""
    if text[:1] in '{["':
        try:
            return decode(text)
        except (msgspec.DecodeError, RecursionError):
            pass
    return text


def literal(text: str) -> Any:
    """Like `loads`, but it also reads an object, or a list of them, as Python prints it."""
    if not text.startswith(("{'", "[{'")) or len(text) > _LITERAL_LIMIT:
        return loads(text)
    value = read_repr(text)
    return text if value is None else value


def loads_object(text: str | None) -> dict[str, Any]:
    value = loads(text) if text else None
    return value if type(value) is dict else {}


def pruned(value: Any, depth: int = 100) -> Any:
    """Put an ellipsis for what lies deeper, since `loads` can give more levels than a recursion could follow."""
    if type(value) is dict:
        return {key: pruned(item, depth - 1) for key, item in value.items()} if depth else "…"
    if type(value) is list:
        return [pruned(item, depth - 1) for item in value] if depth else "…"
    return value


def dumps(value: Any) -> str:
    return _encode(value).decode()


def count(value: Any) -> int | None:
    """A token count, or None for anything that isn't a whole number of them."""
    if type(value) is str and len(value) < 12 and value.isdecimal():
        return int(value)
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return int(number) if 0 <= number <= _MAX_COUNT and number.is_integer() and type(value) is not bool else None


def clip(text: str, limit: int = SUMMARY_LIMIT) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def shrink(value: Any, budget: int = 2000) -> Any:
    """The same shape in about `budget` characters."""
    left = budget

    def visit(item: Any, depth: int) -> Any:
        nonlocal left
        left -= 6
        if type(item) is str:
            item = clip(item, max(24, min(left, budget // 4)))
            left -= len(item)
        elif type(item) in (dict, list) and depth > 8:
            return "…"
        elif type(item) is dict:
            kept: dict[str, Any] = {}
            for key, inner in item.items():
                if left < 0:
                    return kept | {"…": "…"}
                left -= min(len(key), 100)
                kept[clip(key, 100)] = visit(inner, depth + 1)
            return kept
        elif type(item) is list:
            items: list[Any] = []
            for inner in item:
                if left < 0:
                    return [*items, "…"]
                items.append(visit(inner, depth + 1))
            return items
        return item

    return visit(value, 0)


_folded: Memo[str, str] = Memo(lambda name: "".join(filter(str.isalnum, name)).casefold(), len)


def fold(name: str) -> str:
    """A name without its case and punctuation, as it survives being made into a tool's name."""
    return _folded[name]
