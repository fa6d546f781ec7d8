"""From a request's body to records that are ready to store."""

from spanlane.normalize import normalize
from spanlane.normalize.event_senders.filing import file_event
from spanlane.otlp import from_json, from_protobuf
from spanlane.otlp.request import Signal
from spanlane.store.arrival import Arrival, to_columns


def prepare(body: bytes, signal: Signal, is_json: bool, tenant: str) -> tuple[Arrival, int]:
    """Decode, scrub and normalize a request. Also returns how many spans were rejected."""
    records, rejected = (from_json if is_json else from_protobuf).decode(body, signal)
    if signal == "logs":
        for record in records:
            file_event(record)
    trace_ids = [record.trace_id for record in records]
    return Arrival(tenant, trace_ids, list(map(normalize, records)), len(body), records), rejected


def into_columns(arrival: Arrival) -> None:
    """Convert the records to columns now, while they are still in the CPU's cache, and let go of them."""
    if arrival.records:
        arrival.columns, arrival.records = to_columns(arrival.records, arrival.spans), []
