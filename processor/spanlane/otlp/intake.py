"""What both decoders feed: it counts a request against its limits, and repairs, scrubs and fingerprints its records.

Scanning each text alone would be slow, since every scan gives up the interpreter to any busy thread. So a request is
read in three steps:

1. `read` builds the records. An attribute comes from the cache, where all are safe, or else is taken as it was sent.
2. `finish` scans, in one piece, those attributes and each record's header: its name, message, events and links.
3. A record in which the scan finds a possible credential is read again, and this time all of its text is scrubbed.

A long record repeats most of what its run has sent before. Its long values skip these steps: each is cut into pieces
as it is read, and only the new pieces are scanned.

No record may be used before `finish` has returned it.
"""

from collections.abc import Callable, Sequence
from sys import getsizeof
from typing import Any

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from spanlane.common.memo import Cache
from spanlane.normalize.record import NO_TRACE, Cut, Origin, Part, Record
from spanlane.otlp.attribute_cache import Attribute, AttributeCache, Pair
from spanlane.otlp.request import MAX_RECORDS, MAX_TIME, MAX_VALUES, NO_SPAN, TooLarge
from spanlane.scrub import scrub_attribute, scrub_long_attribute, scrub_text, suspects

ReadPair = Callable[[Any, "Intake"], tuple[str, str, str | None]]
ReadRecord = Callable[[Any, Origin, "Intake"], Record]

LONG_VALUE = 300
"""A shorter value is never cut."""
_LONG_RECORD = 16 << 10
_MOST_CACHED = 24 << 10
"""A longer value is most often a whole conversation, which never comes twice."""
_SCANNED_AT_ONCE = 20_000
_LOW = 0xFFFFFFFF
_pack = msgspec.msgpack.Encoder().encode
_cache = AttributeCache(budget=12 << 20, sightings_budget=4 << 20)
_long_cache: Cache[Pair, tuple[Attribute, Cut | None]] = Cache(16 << 20)
"""The scrubbed long attributes that may come again unchanged, such as a message or a list of tools."""
_long_runs: Cache[str, bool] = Cache(2 << 20)
"""The traces that have lately sent a long record."""


class Intake:
    def __init__(self, read_pair: ReadPair, scrub_now: bool = False) -> None:
        """With `scrub_now`, each text is scrubbed as it is read, and nothing is left for the scan."""
        self.records: list[Record] = []
        self.rejected = 0
        self._read_pair, self._scrub_now = read_pair, scrub_now
        self._record_count = self._value_count = 0
        self._checksum = 0
        """The sum over the attributes of the record that is being read."""
        self._cuts: list[Cut] = []
        """The values of that record that were cut."""
        self._logged = "", 0
        """The span of the latest log records, and their size."""
        self._items: list[Any] = []
        """Each record as it was sent, in case it must be read again."""
        self._headers: list[bytes] = []
        self._unscanned: list[tuple[Pair, Attribute]] = []
        """Each new attribute, as it was sent and as it was read."""
        self._packed: list[bytes] = []
        """The same attributes, packed for the scan."""
        self._owners: list[int] = []
        """For each of them, the index of its record."""
        self._suspects: set[int] = set()
        """The indexes of the records that may hold a credential."""

    def expect_records(self, count: int) -> None:
        self._record_count += count
        if self._record_count > MAX_RECORDS:
            raise TooLarge(f"a request may hold {MAX_RECORDS:,} spans or log records; send smaller batches")

    def expect_values(self, count: int) -> None:
        self._value_count += count
        if self._value_count > MAX_VALUES:
            raise TooLarge(f"a request may hold {MAX_VALUES:,} attributes, events and links; send smaller batches")

    def attributes(
        self, pairs: Sequence[Pair], is_long: bool = False, event: int = -1
    ) -> tuple[dict[str, str], dict[str, str]]:
        """The texts and types of the record that is being read, of its event with this index, or of a link."""
        self.expect_values(len(pairs) + 1)
        texts, types, checksum, cuts = self._read_all(pairs, is_long)
        if len(texts) < len(pairs):
            # A key is repeated, and only its last value counts.
            last = {key: pair for pair in pairs for key in self._read_all([pair], is_long)[0]}
            texts, types, checksum, cuts = self._read_all(list(last.values()), is_long)
        self._checksum += checksum
        if cuts:
            self._cuts += cuts if event < 0 else [replace(cut, event=event) for cut in cuts]
        return texts, types

    def is_long(self, trace_id: str, size: int) -> bool:
        """Whether a record of this size, as it was sent, is to have its long values cut."""
        if trace_id in _long_runs:
            return True
        if size < _LONG_RECORD and trace_id not in _long_runs.older:
            return False
        if len(trace_id) != 32 or trace_id == NO_TRACE:
            return False
        _long_runs.keep(trace_id, True, 0)
        return True

    def is_long_log(self, trace_id: str, span_id: str, size: int) -> bool:
        """The same for a log record. A span's log records count as one record, since each may be one message."""
        span_before, total = self._logged
        total = total + size if span_id == span_before else size
        self._logged = span_id, total
        return self.is_long(trace_id, total)

    def read(self, items: Sequence[Any], read_record: ReadRecord, origin: Origin) -> None:
        """Keep each record, repairing what can be repaired. Only a span without usable ids is rejected."""
        for item in items:
            self._checksum = 0
            record = read_record(item, origin, self)
            if self._cuts:
                record.cuts, self._cuts = self._cuts, []
            has_trace = len(record.trace_id) == 32 and record.trace_id != NO_TRACE
            has_span = len(record.span_id) == 16 and record.span_id != NO_SPAN
            if not (has_trace and has_span):
                if not record.is_log:
                    self.rejected += 1
                    continue
                record.trace_id = record.trace_id if has_trace else NO_TRACE
                record.span_id = record.span_id if has_span else ""
            if len(record.parent_id) != 16 or record.parent_id == NO_SPAN:
                record.parent_id = ""
            if record.start > MAX_TIME:
                record.start = 0
            if record.end > MAX_TIME:
                record.end = 0
            if self._scrub_now:
                record.name, record.message = scrub_text(record.name), scrub_text(record.message)
                record.trace_state = scrub_text(record.trace_state)
                _scrub_names(record.events + record.links)
            parts = None
            if record.events or record.links:
                parts = [(p.name, p.time, p.trace_id, p.span_id, p.trace_state) for p in record.events + record.links]
            header = _pack(
                (
                    record.parent_id,
                    record.name,
                    record.start,
                    record.end,
                    record.status,
                    record.message,
                    record.trace_state,
                    parts,
                )
            )
            record.fingerprint = xxh3_64_intdigest(header, self._checksum >> 32) & _LOW
            record.size = (self._checksum & _LOW) + len(header)
            self.records.append(record)
            self._items.append(item)
            self._headers.append(header)

    def finish(self, read_record: ReadRecord) -> tuple[list[Record], int]:
        """The scrubbed records, and the number of spans that were rejected."""
        self._scan_attributes()
        self._suspects.update(suspects(self._headers))
        # A rejected span's attributes bear the index of the record after it, and there may be no such record.
        self._suspects.discard(len(self.records))
        for index in self._suspects:
            again = Intake(self._read_pair, scrub_now=True)
            again.read([self._items[index]], read_record, self.records[index].origin)
            self.records[index] = again.records[0]
        return self.records, self.rejected

    def _read_all(self, pairs: Sequence[Pair], is_long: bool) -> tuple[dict[str, str], dict[str, str], int, list[Cut]]:
        """Their texts and types, the sum of their checksums, and the values that were cut."""
        texts: dict[str, str] = {}
        types: dict[str, str] = {}
        cuts: list[Cut] = []
        total, cached = 0, _cache.get
        for pair in pairs:
            if is_long and (size := len(pair) if isinstance(pair, bytes) else len(pair[1])) >= LONG_VALUE:
                (key, texts[key], kind, checksum), cut = self._read_long_attribute(pair, size)
                if cut:
                    cuts.append(cut)
            else:
                key, texts[key], kind, checksum = cached(pair) or self._read_attribute(pair)
            total += checksum
            if kind:
                types[key] = kind
        return texts, types, total, cuts

    def _read_attribute(self, pair: Pair) -> Attribute:
        """Read an attribute that is not among the cache's recent entries."""
        if attribute := _cache.older.get(pair):
            _cache.add(pair, attribute)
            return attribute
        key, text, kind = self._read_pair(pair, self)
        if self._scrub_now:
            key, text, kind = scrub_attribute(key, text, kind)
        packed = _pack((key, text))
        attribute = key, text, kind, _checksum(packed)
        if self._scrub_now:
            _cache.add(pair, attribute)
        else:
            self._unscanned.append((pair, attribute))
            self._packed.append(packed)
            self._owners.append(len(self.records))
            if len(self._unscanned) >= _SCANNED_AT_ONCE:
                self._scan_attributes()
        return attribute

    def _read_long_attribute(self, pair: Pair, size: int) -> tuple[Attribute, Cut | None]:
        if size >= _MOST_CACHED:
            return _scrubbed_and_cut(*self._read_pair(pair, self))
        if known := _long_cache.get(pair):
            return known
        known = _long_cache.older.get(pair) or _scrubbed_and_cut(*self._read_pair(pair, self))
        _long_cache.keep(pair, known, 400 + size + 2 * getsizeof(known[0][1]))
        return known

    def _scan_attributes(self) -> None:
        """A clean attribute may go into the cache. Any other makes its record a suspect."""
        found = set(suspects(self._packed))
        self._suspects.update(self._owners[position] for position in found)
        _cache.add_repeated([each for position, each in enumerate(self._unscanned) if position not in found])
        self._unscanned, self._packed, self._owners = [], [], []


def _scrubbed_and_cut(key: str, text: str, kind: str | None) -> tuple[Attribute, Cut | None]:
    # Packing comes first because Python then keeps the text's UTF-8, which makes each later `encode` a mere copy.
    sent = key, text
    checksum = _checksum(_pack(sent))
    if len(text) < LONG_VALUE:
        (key, text, kind), cut = scrub_attribute(key, text, kind), None
    else:
        key, text, kind, cut = scrub_long_attribute(key, text, kind)
    if (key, text) != sent:
        checksum = _checksum(_pack((key, text)))
    return (key, text, kind, checksum), cut


def _checksum(packed: bytes) -> int:
    return (xxh3_64_intdigest(packed) & _LOW) << 32 | len(packed)


def scrubbed_origin(resource: Part, scope: Part) -> Origin:
    """The attributes of both must come from an `Intake` with `scrub_now`."""
    _scrub_names([resource, scope])
    return Origin(resource, scope)


def _scrub_names(parts: list[Part]) -> None:
    for part in parts:
        part.name, part.trace_state = scrub_text(part.name), scrub_text(part.trace_state)
        part.version, part.schema_url = scrub_text(part.version), scrub_text(part.schema_url)
