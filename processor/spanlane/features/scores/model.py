"""A score, and how one is read from a record."""

import math
from collections.abc import Iterator

import msgspec
from msgspec import Struct
from xxhash import xxh3_128_hexdigest

from spanlane.normalize.content import as_event
from spanlane.normalize.model import NAME_LIMIT
from spanlane.normalize.record import Record
from spanlane.runs.model import Instant
from spanlane.store.results import EVENT, RESPONSE_ID

EVALUATION, FEEDBACK = "evaluation", "feedback"
EXPLANATION_LIMIT = 10_000

_LAST_TIME = (1 << 63) - 1


class Score(Struct, gc=False):
    id: str
    source: str
    name: str
    value: float | None
    label: str | None
    explanation: str | None
    error: str | None
    span_id: str | None
    response_id: str | None
    time: Instant
    author: str | None = None
    """The name of the key that gave this feedback, or else the same as `author_id`."""
    author_id: str | None = None
    """That key's id. It is `admin` for the admin key of the environment, and with keys off."""


def has_evaluation_events(records: list[Record]) -> bool:
    return any(event.name == EVENT for record in records for event in record.events)


def evaluations(record: Record, batch: int) -> Iterator[Score]:
    """The results in a log record, or among a span's events. An id comes from the content, so a repeat has the same."""
    for event in [as_event(record)] if record.is_log else record.events:
        get = event.attributes.get
        if event.name == EVENT and (name := get("gen_ai.evaluation.name")):
            said = (
                name[:NAME_LIMIT],
                _number(get("gen_ai.evaluation.score.value", "")),
                get("gen_ai.evaluation.score.label", "")[:NAME_LIMIT] or None,
                get("gen_ai.evaluation.explanation", "")[:EXPLANATION_LIMIT] or None,
                get("error.type", "")[:NAME_LIMIT] or None,
                record.span_id or None,
            )
            time = event.time if event.time <= _LAST_TIME else 0
            score_id = xxh3_128_hexdigest(msgspec.json.encode((said, time)))
            response_id = get(RESPONSE_ID, "")[:NAME_LIMIT] or None
            yield Score(score_id, EVALUATION, *said, response_id, Instant(time or record.end or batch * 1000))


def _number(text: str) -> float | None:
    try:
        number = float({"true": "1", "false": "0"}.get(text, text))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
