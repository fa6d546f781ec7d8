"""Split a big read into several queries, because the embedded engine holds each answer in its own memory."""

RECORD = "fingerprint"
"""Slicing by this keeps the repeats of a record together."""
SPAN = "cityHash64(span_id)"
"""Slicing by this keeps a span and its log records together."""


def by_hash(size: int, slice_size: int, key: str = RECORD) -> list[str]:
    """Conditions that divide records of this total size into slices of about `slice_size`. A size of 0 has none."""
    count = -(-size // slice_size)
    return [f"{key} % {count} = {n}" for n in range(count)]
