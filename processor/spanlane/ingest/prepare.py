"""From a request's body to records that are ready to store."""

from spanlane.features.scores.model import EVENT
from spanlane.normalize import normalize
from spanlane.normalize.event_senders.filing import file_event
from spanlane.otlp import from_json, from_protobuf
from spanlane.otlp.request import Signal
from spanlane.store.arrival import Arrival, to_columns


def prepare(body: bytes, signal: Signal, is_json: bool, tenant: str) -> tuple[Arrival, int]:
    """Also says how many spans were rejected."""
    records, rejected = (from_json if is_json else from_protobuf).decode(body, signal)
    if signal == "logs":
        for record in records:
            file_event(record)
    trace_ids = [record.trace_id for record in records]
    return Arrival(tenant, trace_ids, list(map(normalize, records)), len(body), records), rejected


def into_columns(arrival: Arrival) -> None:
    """While its records are in the CPU's cache. Not if the writer must take snapshots or scores from them."""
    records, spans = arrival.records, arrival.spans
    has_scores = any(event.name == EVENT for record in records for event in record.events)
    if records and not (records[0].is_log or has_scores or any(span.facts.handler for span in spans)):
        arrival.columns, arrival.records = to_columns(records, spans), []
