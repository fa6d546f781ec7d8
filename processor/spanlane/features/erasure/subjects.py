"""Which users and sessions records name: in their attributes, their events' or their resource's, in any convention.

Stored records are searched in SQL, and arriving ones in their columns. Both go by the attributes themselves, so that
records count whichever version stored them, and whether or not they are steps of a run.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from spanlane.normalize.record import Part
from spanlane.normalize.values import label, loads_object
from spanlane.store.arrival import Arrival, to_columns
from spanlane.store.engines.engine import Engine
from spanlane.store.mentions import METADATA, METADATA_USER, SESSION, USER, in_traces, key_kinds
from spanlane.store.sharing import Piece

_resource = msgspec.json.Decoder(Part).decode
_events = msgspec.json.Decoder(list[Part]).decode


class Subject(NamedTuple):
    kind: str
    id: str


Named = defaultdict[str, defaultdict[Piece, set[Subject]]]
"""Whom each piece of each trace names."""


def nobody() -> Named:
    return defaultdict(lambda: defaultdict(set))


def _piece(tenant: str, service: str) -> Piece:
    return Piece(tenant, "" if tenant else service)


def stored(engine: Engine, trace_ids: list[str]) -> Named:
    named = nobody()
    for trace_id, tenant, service, users, sessions in in_traces(engine, trace_ids):
        for kind, ids in ((USER, users), (SESSION, sessions)):
            named[trace_id][_piece(tenant, service)].update(Subject(kind, each) for each in ids if label(each))
    return named


def arriving(arrivals: Sequence[Arrival]) -> Named:
    named = nobody()
    for arrival in arrivals:
        ids, spans = arrival.trace_ids, arrival.spans
        mentions = {(ids[row], spans[row].facts.service, kind, text) for row, kind, text in _mentions(arrival) if text}
        for trace_id, service, kind, text in mentions:
            if found := label(text):
                named[trace_id][_piece(arrival.tenant, service)].add(Subject(kind, found))
    return named


def _mentions(arrival: Arrival) -> Iterator[tuple[int, str, str | None]]:
    if not arrival.spans:
        return
    for row, span in enumerate(arrival.spans):
        yield row, USER, span.facts.user
        yield row, SESSION, span.facts.session
    columns = to_columns(arrival.records, arrival.spans) if arrival.columns is None else arrival.columns
    attributes, kinds = columns["attributes"].combine_chunks(), key_kinds()
    for key in pc.unique(attributes.keys).to_pylist():
        if key in kinds or key == METADATA:
            for row, text in enumerate(pc.map_lookup(attributes, pa.scalar(key), "first").to_pylist()):
                if key in kinds:
                    yield row, kinds[key], text
                elif text and METADATA_USER in text:
                    yield row, USER, label(loads_object(text).get(METADATA_USER))
    resources = columns["resource"].combine_chunks()
    of_resource = [_in_parts([_resource(text)], kinds) for text in resources.dictionary.to_pylist()]
    for row, (index, events) in enumerate(
        zip(resources.indices.to_pylist(), columns["events"].to_pylist(), strict=True)
    ):
        for kind, text in of_resource[index] + _in_parts(_events(events), kinds):
            yield row, kind, text


def _in_parts(parts: list[Part], kinds: dict[str, str]) -> list[tuple[str, str]]:
    return [(kinds[key], text) for part in parts for key, text in part.attributes.items() if key in kinds]
