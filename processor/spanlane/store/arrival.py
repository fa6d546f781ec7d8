"""One request on its way to the records table."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, chain, compress, count, pairwise
from operator import attrgetter

import msgspec
import pyarrow as pa

from spanlane.normalize.model import Span
from spanlane.normalize.record import Origin, Part, Record

AS_IS = {
    "trace_id": pa.string(),
    "span_id": pa.string(),
    "parent_id": pa.string(),
    "is_log": pa.bool_(),
    "name": pa.string(),
    "kind": pa.uint8(),
    "start": pa.int64(),
    "status": pa.uint8(),
    "message": pa.string(),
    "flags": pa.uint32(),
    "trace_state": pa.string(),
    "dropped_attributes": pa.uint32(),
    "dropped_events": pa.uint32(),
    "dropped_links": pa.uint32(),
    "fingerprint": pa.uint32(),
    "size": pa.uint32(),
}
"""The fields of a record that are columns of the same name."""

_encode = msgspec.json.Encoder().encode
_part = msgspec.json.Decoder(Part).decode
_parts = msgspec.json.Decoder(list[Part]).decode


@dataclass
class Arrival:
    """For each record its trace and its summary, and either the record itself or its row in `columns`."""

    tenant: str
    trace_ids: list[str]
    spans: list[Span]
    size: int
    records: list[Record]
    columns: pa.Table | None = None

    def only(self, kept: list[bool]) -> "Arrival":
        trace_ids, spans = list(compress(self.trace_ids, kept)), list(compress(self.spans, kept))
        columns = None if self.columns is None else self.columns.filter(kept)
        return Arrival(self.tenant, trace_ids, spans, self.size, list(compress(self.records, kept)), columns)


def _dictionary(texts: Iterable[str | bytes]) -> pa.Array:
    """So that a big resource costs its size once, and not once a span."""
    numbers: dict[str | bytes, int] = defaultdict(count().__next__)
    indices = pa.array(list(map(numbers.__getitem__, texts)), pa.int32())
    return pa.DictionaryArray.from_arrays(indices, pa.array(list(numbers), pa.string()), safe=False)


def to_columns(records: list[Record], spans: list[Span]) -> pa.Table:
    """The columns that come from the records alone. There must be at least one."""
    field = dict(zip(Record.__struct_fields__, zip(*map(msgspec.structs.astuple, records), strict=True), strict=True))
    columns = {name: pa.array(field[name], kind) for name, kind in AS_IS.items()}
    attributes = field["attributes"]
    columns["attributes"] = pa.MapArray.from_arrays(
        pa.array([0, *accumulate(map(len, attributes))], pa.int32()),
        pa.array(list(chain.from_iterable(attributes)), pa.string()),
        pa.array(list(chain.from_iterable(map(dict.values, attributes))), pa.string()),
    )
    for name in ("types", "events", "links"):
        columns[name] = pa.array(list(map(_encode, field[name])), pa.binary())
    for name, source in (("service", "service"), ("resource", "resource_json"), ("scope", "scope_json")):
        columns[name] = _dictionary(map(attrgetter(source), field["origin"]))
    columns |= {
        "duration": pa.array(list(map(int.__sub__, field["end"], field["start"])), pa.int64()),
        "position": pa.array([n * is_log for n, is_log in enumerate(field["is_log"])], pa.uint32()),
        "facts": pa.array([_encode(span.facts) for span in spans], pa.binary()),
    }
    return pa.table(columns)


def from_columns(table: pa.Table) -> list[Record]:
    """The records that `to_columns` was given."""
    field = {name: table[name].to_pylist() for name in AS_IS}
    field["end"] = list(map(int.__add__, field["start"], table["duration"].to_pylist()))
    maps = table["attributes"].combine_chunks()
    keys, texts, ends = maps.keys.to_pylist(), maps.items.to_pylist(), pairwise(maps.offsets.to_pylist())
    field["attributes"] = [dict(zip(keys[first:end], texts[first:end], strict=True)) for first, end in ends]
    for name, decode in (("types", msgspec.json.decode), ("events", _parts), ("links", _parts)):
        field[name] = list(map(decode, table[name].to_pylist()))
    resources, scopes = table["resource"].combine_chunks(), table["scope"].combine_chunks()

    @cache
    def origin(resource: int, scope: int) -> Origin:
        return Origin(_part(resources.dictionary[resource].as_py()), _part(scopes.dictionary[scope].as_py()))

    field["origin"] = list(map(origin, resources.indices.to_pylist(), scopes.indices.to_pylist()))
    return list(map(Record, *(field[name] for name in Record.__struct_fields__[: len(field)])))
