"""Whether a span with a remote parent begins its run, or only answers a caller whose spans are still to come."""

from collections.abc import Iterable

from spanlane.normalize.model import AGENT, LLM, Span

_CLOCK_SLACK = 2_000_000


def is_downstream(first: Span, orphans: list[Span], spans: Iterable[Span]) -> bool:
    """`first` is the earliest span whose parent is remote and missing. `orphans` lack a parent in their own process.

    It is downstream if an orphan can't be taken for work beneath it whose parent was lost.
    """
    if not orphans:
        return False
    service = first.facts.service
    entered, has_agent = set(), False
    for span in spans:
        if span.facts.remote_parent:
            entered.add(span.facts.service)
        has_agent = has_agent or (span.facts.service == service and span.facts.kind in (AGENT, LLM))
    for orphan in orphans:
        earlier = orphan.start < first.start - _CLOCK_SLACK
        if orphan.facts.service == service:
            if earlier:
                return True
        # A service whose own entry span has arrived was itself called, whatever its clock says.
        elif orphan.facts.service not in entered and (earlier or orphan.end > first.end or not has_agent):
            return True
    return False
