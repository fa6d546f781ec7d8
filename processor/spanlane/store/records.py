"""The records table: rows in, and records or their summaries out."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from sys import intern
from typing import Any

import msgspec
import pyarrow as pa

from spanlane import normalize
from spanlane.common.memo import Memo
from spanlane.normalize.model import NAME_LIMIT, NOTE, Facts, Span
from spanlane.normalize.record import Origin, Part, Record
from spanlane.runs.model import Assembled
from spanlane.store import pieces, refreshed_facts, slices
from spanlane.store.arrival import AS_IS, Arrival, to_columns
from spanlane.store.engines.engine import Engine, Params
from spanlane.store.refreshed_facts import RecordId, Remade
from spanlane.store.schema import RECORDS

Key = tuple[str, str]
"""A tenant and a trace id."""

_READ_BYTES = 32 << 20

_facts = msgspec.json.Decoder(Facts).decode
_parts = msgspec.json.Decoder(list[Part]).decode
_part = msgspec.json.Decoder(Part).decode
_origins: Memo[tuple[str, str], Origin] = Memo(lambda o: Origin(*map(_part, o)), lambda o: len(o[0]) + len(o[1]))


class TooMany(Exception):
    """A read reached the limit that its caller set."""


@dataclass
class Stored:
    """The summaries of one tenant's trace, and the batch that brought the latest."""

    spans: list[Span] = field(default_factory=list)
    last_batch: int = 0
    remade: list[Remade] = field(default_factory=list)
    """The facts that had to be made again for this read, which storing the run will keep."""

    def extend(self, piece: "Stored") -> None:
        self.spans += piece.spans
        self.remade += piece.remade
        self.last_batch = max(self.last_batch, piece.last_batch)


def insert(engine: Engine, arrivals: Sequence[Arrival], writer: int, batch: int, cut: Collection[Key] = ()) -> None:
    """The records of the runs in `cut` are stored without their cut values, whose pieces must be stored already."""
    ready = [arrival for arrival in arrivals if arrival.columns is not None]
    rest = [arrival for arrival in arrivals if arrival.columns is None]
    tables = [arrival.columns for arrival in ready]
    found, lists = [record for each in rest for record in each.records], dict[str, pa.Array]()
    if cut:
        found, lists = pieces.take_out(found, ((each.tenant, id_) in cut for each in rest for id_ in each.trace_ids))
    if rest:
        tables.append(to_columns(found, [span for each in rest for span in each.spans]))
    table = pa.concat_tables(tables).unify_dictionaries()
    for name, column in lists.items():
        uncut = pa.array([[]] * (table.num_rows - len(column)), column.type)
        table = table.append_column(name, pa.concat_arrays([uncut, column]))
    tenants = [pa.repeat(pa.scalar(arrival.tenant, pa.string()), len(arrival.spans)) for arrival in ready + rest]
    table = table.append_column("tenant", pa.concat_arrays(tenants))
    for name, number in (("writer", writer), ("batch", batch), ("normalizer", normalize.VERSION)):
        table = table.append_column(name, pa.repeat(pa.scalar(number, pa.int64()), table.num_rows))
    engine.insert(RECORDS, table)


def of_run(run: Assembled) -> tuple[str, dict[str, Any]]:
    """The condition for the records of a run, as its reader may see it."""
    where = (
        "trace_id = {run:String} "
        "AND ((tenant != '' AND tenant IN {tenants:Array(String)}) "
        "OR (tenant = '' AND service IN {services:Array(String)}))"
    )
    return where, {"run": run.run.id, "tenants": run.tenants, "services": run.services}


def rows(table: pa.Table) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def read_spans(
    engine: Engine, trace_ids: list[str], limit: int = 0, through: int | None = None, only: str = "1"
) -> dict[Key, Stored]:
    """The summaries of these traces, without their content. Those of another normalizer are never used."""
    found: defaultdict[Key, Stored] = defaultdict(Stored)
    where, params = f"trace_id IN {{ids:Array(String)}} AND {only}", {"ids": trace_ids}
    if through is not None:
        where += f" AND batch <= {through:d}"
    at_most = f"LIMIT {limit:d}" if limit else ""
    current = f"normalizer = {normalize.VERSION}"
    table = engine.query(
        f"SELECT tenant, trace_id, batch, span_id, parent_id, leftUTF8(name, {NAME_LIMIT}), start, start + duration, "
        f"fingerprint, if({current}, facts, ''), if({current}, '', service), if({current}, 0, size) AS stale_size "
        f"FROM {RECORDS} WHERE {where} {at_most}",
        params,
    )
    if limit and table.num_rows == limit:
        raise TooMany
    refreshed = (
        refreshed_facts.find(engine, trace_ids, only) if table.num_rows and any(table["stale_size"].to_pylist()) else {}
    )
    stale, stale_bytes = set[RecordId](), 0
    notes: dict[str, Facts] = {}
    for tenant, trace_id, batch, span_id, parent_id, name, start, end, fingerprint, facts, service, size in rows(table):
        stored = found[tenant, trace_id]
        stored.last_batch = max(stored.last_batch, batch)
        if not facts:
            record_id = RecordId(tenant, trace_id, service, start, span_id, fingerprint)
            stale_bytes += size
            facts = refreshed.get(record_id)
            if not facts:
                stale.add(record_id)
                continue
        decoded = (notes and notes.get(facts)) or _facts(facts)
        if decoded.form == NOTE:
            # Log records may repeat every message at every call, so the repeats share what they can.
            notes[facts], span_id, name = decoded, intern(span_id), intern(name)
        stored.spans.append(Span(span_id, parent_id, name, start, end, fingerprint, decoded))
    for in_slice in slices.by_hash(stale_bytes, _READ_BYTES) if stale else []:
        for tenant, record in read(engine, f"{where} AND NOT {current} AND {in_slice}", params):
            record_id = RecordId(
                tenant, record.trace_id, record.origin.service, record.start, record.span_id, record.fingerprint
            )
            if record_id in stale:
                stored, span = found[tenant, record.trace_id], normalize.normalize(record)
                stored.spans.append(span)
                stored.remade.append(
                    Remade(record_id, record.is_log, stored.last_batch, msgspec.json.encode(span.facts))
                )
    return dict(found)


def read_spans_in_slices(
    engine: Engine, trace_ids: list[str], count: int, slice_size: int, through: int | None = None
) -> Iterator[tuple[Key, Stored]]:
    """The summaries of traces that have about `count` records in all. A trace may come in several pieces."""
    for in_slice in slices.by_hash(count, slice_size):
        yield from read_spans(engine, trace_ids, through=through, only=in_slice).items()


def read_traces(
    engine: Engine, trace_ids: list[str], count: int, slice_size: int, through: int | None = None
) -> dict[Key, Stored]:
    """The same summaries, with the pieces of each trace joined."""
    traces: dict[Key, Stored] = {}
    for key, piece in read_spans_in_slices(engine, trace_ids, count, slice_size, through):
        traces.setdefault(key, Stored()).extend(piece)
    return traces


def read(engine: Engine, where: str, params: Params) -> Iterator[tuple[str, Record]]:
    """Whole records with their tenants, in the order that they were made."""
    try:
        yield from _read(engine, where, params)
    except pieces.MissingPiece:
        # A run that is being removed loses its records first, so now they are not found either.
        yield from _read(engine, where, params)


def _read(engine: Engine, where: str, params: Params) -> list[tuple[str, Record]]:
    table = engine.query(
        "SELECT tenant, toString(resource), toString(scope), duration, mapKeys(attributes)::Array(String), "
        f"mapValues(attributes), types, events, links, attribute_pieces, event_pieces, {', '.join(AS_IS)} "
        f"FROM {RECORDS} WHERE {where} ORDER BY start, duration, batch, position",
        params,
    )
    found: list[tuple[str, Record]] = []
    gaps: defaultdict[Key, list[pieces.Gap]] = defaultdict(list)
    for tenant, resource, scope, duration, keys, values, types, events, links, own, of_events, *as_is in rows(table):
        fields = dict(zip(AS_IS, as_is, strict=True))
        record = Record(
            origin=_origins[resource, scope],
            end=fields["start"] + duration,
            attributes=dict(zip(keys, values, strict=True)),
            types=msgspec.json.decode(types),
            events=_parts(events),
            links=_parts(links),
            **fields,
        )
        found.append((tenant, record))
        if own or of_events:
            gaps[tenant, record.trace_id] += pieces.gaps(record, own, of_events)
    if gaps:
        pieces.put_back(engine, gaps)
    return found
