"""Which requests must reach the write path with their records, rather than as ready columns.

This is apart from `write_path.py` so that a decoder process doesn't load everything that the write path uses.
"""

from spanlane.features.handlers.intake import has_handler_steps
from spanlane.features.scores.model import has_evaluation_events
from spanlane.store.arrival import Arrival


def needs_records(arrival: Arrival) -> bool:
    """Whether a step of `WritePath.write` reads this request's records."""
    has_logs = bool(arrival.records) and arrival.records[0].is_log
    return has_logs or has_handler_steps(arrival) or has_evaluation_events(arrival.records)
