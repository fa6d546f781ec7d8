"""Which users and sessions records name: in their attributes, their events' or their resource's, in any convention.

Stored records are searched in SQL, and arriving ones in their columns. Both go by the attributes themselves, so that
records count whichever version stored them, and whether or not they are steps of a run.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from spanlane.features.erasure.mapped_ids import mapped_ids
from spanlane.normalize import mapping
from spanlane.normalize.conventions import CONVENTIONS
from spanlane.normalize.record import NO_TRACE, Part
from spanlane.normalize.values import label, loads_object
from spanlane.store.arrival import Arrival, to_columns
from spanlane.store.engines import wire
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows
from spanlane.store.schema import RECORDS
from spanlane.store.sharing import Piece

USER, SESSION = "user", "session"

_LANGFUSE_USERS = ("langfuse.observation.metadata.user_id", "langfuse.trace.metadata.user_id")
_METADATA, _METADATA_USER = "metadata", "user_id"
"""OpenInference sends as one JSON object the metadata that other conventions spread over attributes."""
_SMALL_BLOCKS = "SETTINGS max_threads = 2, max_block_size = 2048"
"""These queries read every attribute, prompts included."""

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


class LooseLog(NamedTuple):
    """A log record with no trace id."""

    tenant: str
    service: str
    start: int
    fingerprint: int


def _kinds() -> dict[str, str]:
    """The keys that name a user or a session wherever they stand."""
    own = mapping.current()
    ours = [each for each in CONVENTIONS if each is not own]
    # A key without a namespace means a session only under one library, whose records have it in their facts.
    kinds = {key: kind for kind in (USER, SESSION) for each in ours for key in getattr(each.fields, kind) if "." in key}
    kinds |= dict.fromkeys(_LANGFUSE_USERS, USER)
    if own and not (own.markers or own.scopes):
        kinds |= dict.fromkeys(own.fields.session, SESSION) | dict.fromkeys(own.fields.user, USER)
    return kinds


def _ids(kind: str) -> str:
    """SQL for the ids of this kind that a record names, in the form that `label` gives them."""
    keys = wire.param_text([key for key, meaning in _kinds().items() if meaning == kind])

    def in_part(json: str) -> str:
        pairs = f"JSONExtractKeysAndValues({json}, 'attributes', 'String')"
        return f"arrayMap(pair -> pair.2, arrayFilter(pair -> has({keys}, pair.1), {pairs}))"

    def if_named(column: str) -> str:
        return f"if(multiSearchAny({column}, {keys}), {column}, '')"

    sources = [
        f"arrayFilter((text, key) -> has({keys}, key), mapValues(attributes), mapKeys(attributes))",
        in_part(if_named("toString(resource)")),
        f"arrayFlatten(arrayMap(event -> {in_part('event')}, JSONExtractArrayRaw({if_named('events')})))",
        f"[JSONExtractString(facts, '{kind}')]",
    ]
    if own := mapping.current():
        sources.append(mapped_ids(own, kind))
    if kind == USER:
        sources.append(f"[JSONExtractString(attributes['{_METADATA}'], '{_METADATA_USER}')]")
    unquoted = """if(startsWith(id, '"') AND isValidJSON(id), JSONExtractString(id), id)"""
    return f"arrayMap(id -> leftUTF8({unquoted}, 256), arrayConcat({', '.join(sources)}))"


def search(engine: Engine, kind: str, ids: Collection[str]) -> tuple[list[str], list[LooseLog]]:
    """The traces that have a record which names one of these, and the log records outside any trace that do."""
    found = engine.query(
        f"SELECT trace_id, groupUniqArrayIf((toString(tenant), toString(service), start, fingerprint), "
        f"trace_id = '{NO_TRACE}') FROM {RECORDS} WHERE arrayExists(each -> each IN {{ids:Array(String)}}, "
        f"{_ids(kind)}) GROUP BY trace_id {_SMALL_BLOCKS}",
        {"ids": sorted(ids)},
    )
    traces = dict(rows(found))
    loose = [LooseLog(*each.values()) for each in traces.pop(NO_TRACE, ())]
    return sorted(traces), loose


def stored(engine: Engine, trace_ids: list[str]) -> Named:
    found = engine.query(
        f"SELECT trace_id, tenant, service, groupUniqArrayArray({_ids(USER)}), groupUniqArrayArray({_ids(SESSION)}) "
        f"FROM {RECORDS} WHERE trace_id IN {{ids:Array(String)}} GROUP BY trace_id, tenant, service {_SMALL_BLOCKS}",
        {"ids": trace_ids},
    )
    named = nobody()
    for trace_id, tenant, service, users, sessions in rows(found):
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
    attributes, kinds = columns["attributes"].combine_chunks(), _kinds()
    for key in pc.unique(attributes.keys).to_pylist():
        if key in kinds or key == _METADATA:
            for row, text in enumerate(pc.map_lookup(attributes, pa.scalar(key), "first").to_pylist()):
                if key in kinds:
                    yield row, kinds[key], text
                elif text and _METADATA_USER in text:
                    yield row, USER, label(loads_object(text).get(_METADATA_USER))
    resources = columns["resource"].combine_chunks()
    of_resource = [_in_parts([_resource(text)], kinds) for text in resources.dictionary.to_pylist()]
    for row, (index, events) in enumerate(
        zip(resources.indices.to_pylist(), columns["events"].to_pylist(), strict=True)
    ):
        for kind, text in of_resource[index] + _in_parts(_events(events), kinds):
            yield row, kind, text


def _in_parts(parts: list[Part], kinds: dict[str, str]) -> list[tuple[str, str]]:
    return [(kinds[key], text) for part in parts for key, text in part.attributes.items() if key in kinds]
