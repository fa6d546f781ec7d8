"""A request's limits, and the value spellings that both encodings share."""

import base64
import math
from decimal import Decimal
from typing import Any, Literal

import msgspec

from spanlane.normalize.record import BOOL, BYTES, DOUBLE, EMPTY, INT, JSON

Signal = Literal["traces", "logs"]

MAX_BYTES = 64 << 20
MAX_RECORDS = 200_000
MAX_VALUES = 2_000_000
MAX_DEPTH = 100
MAX_TIME = (1 << 63) - 1
NO_SPAN = "0" * 16


class BadRequest(Exception):
    """The request cannot be read, and sending it again won't help."""


class TooLarge(BadRequest):
    """The request is past a stated limit."""


def check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise BadRequest(f"a value is nested more than {MAX_DEPTH} levels deep")


def spell(value: Any) -> tuple[str, str | None]:
    """An attribute's text and, unless it is a string, its type."""
    match value:
        case str():
            return value, None
        case bool():
            return ("true" if value else "false"), BOOL
        case int():
            return str(value), INT
        case float():
            return _double(value), DOUBLE
        case bytes():
            return base64.b64encode(value).decode(), BYTES
        case None:
            return "", EMPTY
        case _:
            return msgspec.json.encode(value).decode(), JSON


def _double(value: float) -> str:
    """As the Collector spells it, which is JavaScript's way: 1 and 0.00001, not 1.0 and 1e-05."""
    text = repr(value)
    if not math.isfinite(value):
        return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}[text]
    if "e" not in text:
        return text.removesuffix(".0")
    return f"{Decimal(text):f}" if 1e-6 <= abs(value) < 1e21 else text.replace("e-0", "e-")
