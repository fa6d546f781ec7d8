"""The steps of an app's handler chain."""

from spanlane.normalize.model import HANDLER, Facts, Handler
from spanlane.normalize.rule import CLASSIFY, Reading, rule
from spanlane.normalize.values import label


@rule(CLASSIFY, conventions=("handlers",), rank=90)
def handler(span: Reading, facts: Facts) -> None:
    """A span with spanlane's handler attributes is a step of a handler chain."""
    number = span.detail("handler_round") or ""
    facts.kind = HANDLER
    facts.handler = Handler(
        label(span.detail("handler_id")) or "",
        label(span.detail("handler_hook")) or "",
        (int(number) or None) if number.isdecimal() and len(number) < 10 else None,
        span.detail("handler_status") == "skipped",
        span.detail("handler_limit") is not None,
    )
