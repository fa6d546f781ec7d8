"""What decoding a request gives, its limits, and the value spellings that both encodings share."""

import base64
import math
from decimal import Decimal
from typing import Any, Literal

import msgspec

from spanlane.normalize.record import BOOL, BYTES, DOUBLE, EMPTY, INT, JSON, NO_TRACE, Record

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


class Decoded:
    """The usable records of one request, and a count of the rest."""

    def __init__(self) -> None:
        self.records: list[Record] = []
        self.rejected = 0
        self._records = self._values = 0

    def expect_records(self, count: int) -> None:
        self._records += count
        if self._records > MAX_RECORDS:
            raise TooLarge(f"a request may hold {MAX_RECORDS:,} spans or log records; send smaller batches")

    def expect_values(self, count: int) -> None:
        self._values += count
        if self._values > MAX_VALUES:
            raise TooLarge(f"a request may hold {MAX_VALUES:,} attributes, events and links; send smaller batches")

    def add(self, record: Record) -> None:
        """Keep a record, repairing what can be repaired. Only a span without usable ids is rejected."""
        has_trace = len(record.trace_id) == 32 and record.trace_id != NO_TRACE
        has_span = len(record.span_id) == 16 and record.span_id != NO_SPAN
        if not (has_trace and has_span):
            if not record.is_log:
                self.rejected += 1
                return
            record.trace_id = record.trace_id if has_trace else NO_TRACE
            record.span_id = record.span_id if has_span else ""
        if len(record.parent_id) != 16 or record.parent_id == NO_SPAN:
            record.parent_id = ""
        if record.start > MAX_TIME:
            record.start = 0
        if record.end > MAX_TIME:
            record.end = 0
        self.records.append(record)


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
