"""From a request's body to records that are ready to store."""

from spanlane.normalize import normalize
from spanlane.otlp import from_json, from_protobuf
from spanlane.otlp.request import Signal
from spanlane.scrub import scrub
from spanlane.store.arrival import Arrival


def prepare(body: bytes, signal: Signal, is_json: bool, tenant: str) -> tuple[Arrival, int]:
    """Also says how many spans were rejected."""
    decoded = (from_json if is_json else from_protobuf).decode(body, signal)
    records = decoded.records
    scrub(records)
    trace_ids = [record.trace_id for record in records]
    return Arrival(tenant, trace_ids, list(map(normalize, records)), len(body), records), decoded.rejected
