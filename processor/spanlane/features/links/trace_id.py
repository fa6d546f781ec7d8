"""Which Langfuse trace is a run's own. Only the run's own records are read, and nothing is guessed."""

from collections.abc import Callable, Iterator
from itertools import chain, islice

from spanlane.normalize.content import as_event
from spanlane.normalize.model import TOOL, Span
from spanlane.normalize.record import Record
from spanlane.normalize.span import START_EVENT
from spanlane.runs.model import Assembled

_ATTRIBUTE = "langfuse.trace.id"
_SDK_SCOPE = "langfuse-sdk"
_MAX_LENGTH = 256
_MAX_SPANS = 4
"""Of the roots, and of the spans that hold the output: each costs a query."""


def langfuse_trace_id(
    found: Assembled, records: Callable[[str], list[Record]], was_forwarded: Callable[[], bool]
) -> str | None:
    """`records` gives the run's whole records with a span id."""
    spans = chain(islice(_roots(found), _MAX_SPANS), _output_holders(found)[:_MAX_SPANS])
    for span in spans:
        if stated := _stated(span, records(span.span_id)):
            return stated
    from_sdk = any(span.facts.library == _SDK_SCOPE for span in found.sources)
    return found.run.id if from_sdk or was_forwarded() else None


def _roots(found: Assembled) -> Iterator[Span]:
    ids = {span.span_id for span in found.sources}
    return (s for s in found.sources if not s.parent_id or (s.facts.remote_parent and s.parent_id not in ids))


def _output_holders(found: Assembled) -> list[Span]:
    """The last span to give the run's output, and those around it that pass it on, outermost first."""
    if not (output := found.run.output_summary):
        return []
    holders = {
        span.span_id: span
        for step, span in zip(found.steps, found.sources, strict=True)
        if span.facts.output == output
        and step.kind != TOOL
        and (step.agent_run is None or found.agent_runs[step.agent_run].parent is None)
    }
    parents = {span.span_id: span.parent_id for span in found.sources}
    lineage, span_id = [], next(reversed(holders), "")
    while span_id in parents:
        lineage.append(span_id)
        span_id = parents.pop(span_id)  # Taken out, so that a cycle of parents ends.
    return [holders[span_id] for span_id in reversed(lineage) if span_id in holders]


def _stated(span: Span, records: list[Record]) -> str | None:
    finished = (record for record in records if not record.is_log and record.fingerprint == span.fingerprint)
    starts = (record for record in records if record.is_log and as_event(record).name == START_EVENT)
    for record in chain(finished, starts):
        text = record.attributes.get(_ATTRIBUTE, "").strip()
        # A browser reads a path segment of dots as a step up, even when it is percent-encoded.
        if _ATTRIBUTE not in record.types and text.strip(".") and text.isprintable() and len(text) <= _MAX_LENGTH:
            return text
    return None
