"""The records table: rows in, and records or their summaries out."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain
from operator import attrgetter
from typing import Any

import msgspec
import pyarrow as pa

from spanlane import normalize
from spanlane.memo import Memo
from spanlane.normalize.model import NAME_LIMIT, Facts, Span
from spanlane.normalize.record import Origin, Part, Record
from spanlane.store.engine import Engine, Params
from spanlane.store.schema import RECORDS

Key = tuple[str, str]
"""A tenant and a trace id."""

_AS_IS = {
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
_READ_BYTES = 32 << 20

_encode = msgspec.json.Encoder().encode
_facts = msgspec.json.Decoder(Facts).decode
_parts = msgspec.json.Decoder(list[Part]).decode
_part = msgspec.json.Decoder(Part).decode
_origins: Memo[tuple[str, str], Origin] = Memo(lambda o: Origin(*map(_part, o)), lambda o: len(o[0]) + len(o[1]))


class TooMany(Exception):
    """A read reached the limit that its caller set."""


@dataclass
class Arrival:
    """One request's records, and the summary of each."""

    tenant: str
    records: list[Record]
    spans: list[Span]
    size: int


@dataclass
class Stored:
    """The summaries of one tenant's trace, and the batch that brought the latest."""

    spans: list[Span] = field(default_factory=list)
    last_batch: int = 0


def insert(engine: Engine, arrivals: Sequence[Arrival], writer: int, batch: int) -> None:
    records = [record for arrival in arrivals for record in arrival.records]
    count = len(records)
    columns = {name: pa.array(list(map(attrgetter(name), records)), kind) for name, kind in _AS_IS.items()}
    attributes = [record.attributes for record in records]
    columns["attributes"] = pa.MapArray.from_arrays(
        pa.array([0, *accumulate(map(len, attributes))], pa.int32()),
        pa.array(list(chain.from_iterable(attributes)), pa.string()),
        pa.array(list(chain.from_iterable(map(dict.values, attributes))), pa.string()),
    )
    for name in ("types", "events", "links"):
        columns[name] = pa.array(list(map(_encode, map(attrgetter(name), records))), pa.binary())
    # As dictionaries, so that a big resource costs its size once and not once a span.
    origins: dict[Origin, int] = {}
    which = pa.array([origins.setdefault(record.origin, len(origins)) for record in records], pa.int32())
    for name, source in (("service", "service"), ("resource", "resource_json"), ("scope", "scope_json")):
        distinct = pa.array(list(map(attrgetter(source), origins)), pa.string()).dictionary_encode()
        columns[name] = distinct.take(which)
    columns |= {
        "tenant": pa.concat_arrays([pa.repeat(pa.scalar(a.tenant, pa.string()), len(a.records)) for a in arrivals]),
        "duration": pa.array([record.end - record.start for record in records], pa.int64()),
        "position": pa.array([n if record.is_log else 0 for n, record in enumerate(records)], pa.uint32()),
        "writer": pa.repeat(pa.scalar(writer, pa.uint64()), count),
        "batch": pa.repeat(pa.scalar(batch, pa.int64()), count),
        "normalizer": pa.repeat(pa.scalar(normalize.VERSION, pa.uint32()), count),
        "facts": pa.array([_encode(span.facts) for arrival in arrivals for span in arrival.spans], pa.binary()),
    }
    engine.insert(RECORDS, pa.table(columns))


def rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def read_spans(engine: Engine, trace_ids: list[str], limit: int = 0, through: int | None = None) -> dict[Key, Stored]:
    """The summaries of these traces, without their content. Those of another normalizer are made again."""
    found: defaultdict[Key, Stored] = defaultdict(Stored)
    where, params = "trace_id IN {ids:Array(String)}", {"ids": trace_ids}
    if through is not None:
        where += f" AND batch <= {through:d}"
    current = f"normalizer = {normalize.VERSION}"
    table = engine.query(
        f"SELECT tenant, trace_id, batch, span_id, parent_id, leftUTF8(name, {NAME_LIMIT}), start, start + duration, "
        f"fingerprint, if({current}, facts, ''), if({current}, 0, size) FROM {RECORDS} WHERE {where}"
        + f" LIMIT {limit:d}"
        * bool(limit),
        params,
    )
    if limit and table.num_rows == limit:
        raise TooMany
    stale_bytes = 0
    for tenant, trace_id, batch, span_id, parent_id, name, start, end, fingerprint, facts, size in rows(table):
        stored = found[tenant, trace_id]
        stored.last_batch = max(stored.last_batch, batch)
        stale_bytes += size
        if facts:
            stored.spans.append(Span(span_id, parent_id, name, start, end, fingerprint, _facts(facts)))
    slices = -(-stale_bytes // _READ_BYTES)
    for n in range(slices):
        for tenant, record in read(engine, f"{where} AND NOT {current} AND fingerprint % {slices} = {n}", params):
            found[tenant, record.trace_id].spans.append(normalize.normalize(record))
    return dict(found)


def read(engine: Engine, where: str, params: Params) -> Iterator[tuple[str, Record]]:
    """Whole records with their tenants, in the order that they were made."""
    table = engine.query(
        "SELECT tenant, toString(resource), toString(scope), duration, mapKeys(attributes)::Array(String), "
        f"mapValues(attributes), types, events, links, {', '.join(_AS_IS)} FROM {RECORDS} WHERE {where} "
        "ORDER BY start, duration, batch, position",
        params,
    )
    for tenant, resource, scope, duration, keys, values, types, events, links, *as_is in rows(table):
        fields = dict(zip(_AS_IS, as_is, strict=True))
        yield (
            tenant,
            Record(
                origin=_origins[resource, scope],
                end=fields["start"] + duration,
                attributes=dict(zip(keys, values, strict=True)),
                types=msgspec.json.decode(types),
                events=_parts(events),
                links=_parts(links),
                **fields,
            ),
        )
