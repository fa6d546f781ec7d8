"""Which requests must reach the write path with their records, rather than as ready columns.

This is apart from `write_path.py` so that a decoder process doesn't load everything that the write path uses.
"""

from operator import attrgetter

from spanlane.features.handlers.intake import has_handler_steps
from spanlane.features.scores.model import has_evaluation_events
from spanlane.store.arrival import Arrival


def has_cuts(arrival: Arrival) -> bool:
    """Only the writer knows whether to store such a request's long values whole, and which pieces are new."""
    return any(map(attrgetter("cuts"), arrival.records))


def needs_records(arrival: Arrival) -> bool:
    """Whether a step of `WritePath.write` reads this request's records."""
    has_logs = bool(arrival.records) and arrival.records[0].is_log
    return has_logs or has_cuts(arrival) or has_handler_steps(arrival) or has_evaluation_events(arrival.records)
