"""The steps of an app's handler chain, as spanlane's own attributes describe them."""

from spanlane.normalize.dialect import Dialect
from spanlane.normalize.model import HANDLER, Facts, Handler
from spanlane.normalize.record import Record
from spanlane.normalize.values import label

PREFIX = "spanlane.handler."
ID, BEFORE, AFTER, LIMIT, HAS_SNAPSHOTS = (PREFIX + name for name in ("id", "before", "after", "limit", "snapshots"))


def _classify(record: Record, facts: Facts) -> None:
    attributes = record.attributes
    number = attributes.get(PREFIX + "round", "")
    facts.kind = HANDLER
    facts.handler = Handler(
        label(attributes.get(ID)) or "",
        label(attributes.get(PREFIX + "hook")) or "",
        (int(number) or None) if number.isdecimal() and len(number) < 10 else None,
        attributes.get(PREFIX + "status") == "skipped",
        LIMIT in attributes,
    )


DIALECT = Dialect(markers=(ID, BEFORE, AFTER, LIMIT), classify=_classify)
