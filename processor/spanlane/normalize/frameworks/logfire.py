"""Logfire."""

from spanlane.normalize.model import STEP, Facts
from spanlane.normalize.rule import CLASSIFY, INSTRUMENTATION, REFINE, Reading, rule
from spanlane.normalize.values import label


@rule(CLASSIFY, conventions=("logfire",), rank=INSTRUMENTATION)
def filled_template(span: Reading, facts: Facts) -> None:
    """The span's name is a template, and its message is that template filled in."""
    if "{" in span.name:
        facts.title = label(span.detail("message"))


@rule(REFINE, STEP, conventions=("logfire",), rank=INSTRUMENTATION)
def repeated_tokens(_: Reading, facts: Facts) -> None:
    """The tokens on a plain step repeat those of a model call."""
    facts.usage = None
