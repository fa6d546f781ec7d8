"""What both decoders feed: it counts a request against its limits, and repairs, scrubs and fingerprints its records.

Names, models, tool schemas and prompts come again and again, so each attribute is decoded, scrubbed and hashed once.
What is new is first taken on trust and scanned in one piece, since each scan gives up the interpreter to any busy
thread. A record that may hold a credential is then read again, carefully.
"""

from collections.abc import Callable, Sequence
from sys import getsizeof
from typing import Any

import msgspec
from xxhash import xxh3_64_intdigest

from spanlane.memo import Cache
from spanlane.normalize.record import NO_TRACE, Origin, Part, Record
from spanlane.otlp.request import MAX_RECORDS, MAX_TIME, MAX_VALUES, NO_SPAN, TooLarge
from spanlane.scrub import scrub_attribute, scrub_text, suspects

Pair = bytes | tuple[str, str, str | None]
"""An attribute as it came: in protobuf, or as a key, a text and a type."""
Attribute = tuple[str, str, str | None, int]
"""A key, a text, a type, and a tally: a hash in the high half and a length in the low.

The sum of a record's tallies gives its size, and a hash that doesn't depend on the order of its attributes.
"""
ReadPair = Callable[[Any, "Intake"], tuple[str, str, str | None]]
ReadRecord = Callable[[Any, Origin, "Intake"], Record]

_SCANNED_AT_ONCE = 20_000
_LOW = 0xFFFFFFFF
_pack = msgspec.msgpack.Encoder().encode
_scrubbed: Cache[Pair, Attribute] = Cache(12 << 20)
_seen: Cache[int, bool] = Cache(4 << 20)
"""Tallies. Most attributes that are new never come again, so one is kept only when it does."""


class Intake:
    def __init__(self, read_pair: ReadPair, careful: bool = False) -> None:
        self.records: list[Record] = []
        self.rejected = 0
        self._read_pair, self._careful = read_pair, careful
        self._count = self._values = self._tally = 0
        self._items: list[Any] = []
        self._headers: list[bytes] = []
        self._new: list[tuple[bytes, int, Pair, Attribute]] = []
        """Each packed, with the place of its record."""
        self._doubtful: set[int] = set()

    def expect_records(self, count: int) -> None:
        self._count += count
        if self._count > MAX_RECORDS:
            raise TooLarge(f"a request may hold {MAX_RECORDS:,} spans or log records; send smaller batches")

    def expect_values(self, count: int) -> None:
        self._values += count
        if self._values > MAX_VALUES:
            raise TooLarge(f"a request may hold {MAX_VALUES:,} attributes, events and links; send smaller batches")

    def attributes(self, pairs: Sequence[Pair]) -> tuple[dict[str, str], dict[str, str]]:
        """Texts and types, for the record that is being read or for one of its events or links."""
        self.expect_values(len(pairs) + 1)
        texts: dict[str, str] = {}
        types: dict[str, str] = {}
        total, known = 0, _scrubbed.get
        for pair in pairs:
            key, texts[key], kind, tally = known(pair) or self._learn(pair)
            total += tally
            if kind:
                types[key] = kind
        if len(texts) < len(pairs):  # Of a key that is repeated, the last value stands.
            last = {each[0]: each for each in [known(pair) or self._learn(pair) for pair in pairs]}.values()
            types, total = {key: kind for key, _, kind, _ in last if kind}, sum(each[3] for each in last)
        self._tally += total
        return texts, types

    def read(self, items: Sequence[Any], read_record: ReadRecord, origin: Origin) -> None:
        """Keep each record, repairing what can be repaired. Only a span without usable ids is rejected."""
        for item in items:
            self._tally = 0
            r = read_record(item, origin, self)
            has_trace = len(r.trace_id) == 32 and r.trace_id != NO_TRACE
            has_span = len(r.span_id) == 16 and r.span_id != NO_SPAN
            if not (has_trace and has_span):
                if not r.is_log:
                    self.rejected += 1
                    continue
                r.trace_id = r.trace_id if has_trace else NO_TRACE
                r.span_id = r.span_id if has_span else ""
            if len(r.parent_id) != 16 or r.parent_id == NO_SPAN:
                r.parent_id = ""
            if r.start > MAX_TIME:
                r.start = 0
            if r.end > MAX_TIME:
                r.end = 0
            if self._careful:
                r.name, r.message, r.trace_state = map(scrub_text, (r.name, r.message, r.trace_state))
                _scrub_names(r.events + r.links)
            parts = None
            if r.events or r.links:
                parts = [(p.name, p.time, p.trace_id, p.span_id, p.trace_state) for p in r.events + r.links]
            header = _pack((r.parent_id, r.name, r.start, r.end, r.status, r.message, r.trace_state, parts))
            r.fingerprint = xxh3_64_intdigest(header, self._tally >> 32) & _LOW
            r.size = (self._tally & _LOW) + len(header)
            self.records.append(r)
            self._items.append(item)
            self._headers.append(header)

    def finish(self, read_record: ReadRecord) -> tuple[list[Record], int]:
        """The scrubbed records, and the number of spans that were rejected."""
        self._scan_new()
        self._doubtful.update(suspects(self._headers))
        for place in self._doubtful - {len(self.records)}:  # That place is of a rejected span at the end.
            again = Intake(self._read_pair, careful=True)
            again.read([self._items[place]], read_record, self.records[place].origin)
            [self.records[place]] = again.records
        return self.records, self.rejected

    def _scan_new(self) -> None:
        found = set(suspects([new[0] for new in self._new]))
        for n, (_, place, pair, attribute) in enumerate(self._new):
            if n in found:
                self._doubtful.add(place)
            elif attribute[3] in _seen:
                _keep(pair, attribute)
            else:
                _seen.keep(attribute[3], True, 0)
        self._new.clear()

    def _learn(self, pair: Pair) -> Attribute:
        if attribute := _scrubbed.older.get(pair):
            _keep(pair, attribute)
            return attribute
        key, text, kind = self._read_pair(pair, self)
        if self._careful:
            key, text, kind = scrub_attribute(key, text, kind)
        packed = _pack((key, text))
        attribute = key, text, kind, (xxh3_64_intdigest(packed) & _LOW) << 32 | len(packed)
        if self._careful:
            _keep(pair, attribute)
        else:
            self._new.append((packed, len(self.records), pair, attribute))
            if len(self._new) >= _SCANNED_AT_ONCE:
                self._scan_new()
        return attribute


def _keep(pair: Pair, attribute: Attribute) -> None:
    as_it_came = len(pair) if isinstance(pair, bytes) else len(pair[0]) + len(pair[1])
    _scrubbed.keep(pair, attribute, as_it_came + getsizeof(attribute[1]) + len(attribute[0]))


def scrubbed_origin(resource: Part, scope: Part) -> Origin:
    """Their attributes must come from a careful `Intake`."""
    _scrub_names([resource, scope])
    return Origin(resource, scope)


def _scrub_names(parts: list[Part]) -> None:
    for part in parts:
        part.name, part.trace_state = scrub_text(part.name), scrub_text(part.trace_state)
        part.version, part.schema_url = scrub_text(part.version), scrub_text(part.schema_url)
