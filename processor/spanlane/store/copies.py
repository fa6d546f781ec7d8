"""A redacted export keeps its run's id, so it must not be added to a run that is already here."""

from collections import defaultdict

from spanlane.normalize.model import FINISHED, REDACTED_SCOPE
from spanlane.store.arrival import Arrival
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows
from spanlane.store.schema import RECORDS


def without_copies(engine: Engine, arrival: Arrival) -> Arrival:
    """Leave out redacted records of a run that is stored whole, and of a step that an earlier copy brought."""
    pairs = list(zip(arrival.trace_ids, arrival.spans, strict=True))
    copied = {trace_id for trace_id, span in pairs if span.facts.library == REDACTED_SCOPE}
    if not copied:
        return arrival
    found = engine.query(
        f"SELECT trace_id, countIf(JSONExtractString(scope, 'name') != '{REDACTED_SCOPE}') AS originals, "
        "if(originals > 0, [], groupArrayIf(span_id, NOT is_log)) "
        f"FROM {RECORDS} WHERE trace_id IN {{ids:Array(String)}} GROUP BY trace_id",
        {"ids": sorted(copied)},
    )
    originals = {trace_id for trace_id, span in pairs if span.facts.library != REDACTED_SCOPE}
    steps: defaultdict[str, set[str]] = defaultdict(set)
    for trace_id, count, span_ids in rows(found):
        steps[trace_id].update(span_ids)
        if count:
            originals.add(trace_id)
    return arrival.only(
        [
            span.facts.library != REDACTED_SCOPE
            or not (trace_id in originals or (span.facts.form == FINISHED and span.span_id in steps[trace_id]))
            for trace_id, span in pairs
        ]
    )
