"""Microsoft Agent Framework's workflows."""

from spanlane.normalize.evidence import SentTo
from spanlane.normalize.model import Facts
from spanlane.normalize.rule import CLASSIFY, Reading, rule
from spanlane.normalize.values import label


@rule(CLASSIFY, conventions=("agent_framework",))
def addressed_message(span: Reading, facts: Facts) -> None:
    """An addressed message from a handoff executor is a handoff."""
    if (span.detail("executor_type") or "").startswith("Handoff"):
        facts.transfer_from = label(span.detail("executor"))
    if addressee := label(span.detail("addressee")):
        facts.handoff_evidence = SentTo(addressee)
