"""Spans that are dated after their own arrival, by a sender whose clock is wrong."""

from msgspec.structs import replace

from spanlane.normalize.model import Span
from spanlane.runs.model import Finding

AHEAD_SECONDS = 3600
"""A sender's clock may be this far ahead of ours and still be believed."""
_DAY = 86400 * 10**9


def correct_clock(records: list[Span], arrived: int) -> tuple[list[Span], Finding | None]:
    """Move the records that are dated in the future back together, so that they keep their order and durations.

    They begin among the run's other records or, if it has none, end when its last record arrived.
    """
    horizon = arrived + AHEAD_SECONDS * 10**9
    starts = [record.start or record.end for record in records]
    if max(starts, default=0) <= horizon:
        return records, None
    first = min(start for start in starts if start > arrived)
    last = max(time for record in records for time in (record.start, record.end) if time <= first + _DAY)
    new_first = arrived - (last - first)
    if believable := sorted({start for start in starts if 0 < start <= arrived}):
        new_first = min(new_first, believable[len(believable) // 2])

    def moved(time: int) -> int:
        return time if time <= arrived else min(new_first + time - first, arrived)

    def corrected(record: Span) -> Span:
        if (record.start or record.end) <= arrived:
            return record
        facts = record.facts
        if facts.stated:
            facts = replace(facts, stated=tuple(replace(event, time=moved(event.time)) for event in facts.stated))
        return replace(record, start=moved(record.start), end=moved(record.end), facts=facts)

    span_id, name = min((each.span_id, each.name) for each in records if (each.start or each.end) == first)
    ahead = f"{(first - arrived) // _DAY:,} days" if first - arrived >= 2 * _DAY else "over an hour"
    message = f"{name or 'A record'} is dated {ahead} after it arrived, so its times were moved back. "
    return list(map(corrected, records)), Finding("bad_timestamps", span_id, message + "Check the sender's clock")
