"""smolagents."""

from spanlane.normalize.model import AGENT, Facts
from spanlane.normalize.rule import CLASSIFY, Reading, rule
from spanlane.normalize.values import label


@rule(CLASSIFY, AGENT, scopes=("openinference.instrumentation.smolagents",))
def agent_name(span: Reading, facts: Facts) -> None:
    """An agent's span is named `NAME.run`."""
    facts.agent = facts.agent or label(span.name.removesuffix(".run"))
