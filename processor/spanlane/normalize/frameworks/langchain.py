"""LangChain's building blocks."""

import re

from spanlane.normalize.model import AGENT, STEP, Facts
from spanlane.normalize.rule import CLASSIFY, Reading, rule

SCOPES = ("langchain", "AzureAIOpenTelemetryTracer")
_is_building_block = re.compile(
    r"\bRunnable(?:Sequence|Parallel|Assign|Lambda|Passthrough|Map|Branch|Binding)\b|(?:OutputParser|PromptTemplate)$"
    r"|^(?:Prompt|call_model)$"
).search


@rule(CLASSIFY, AGENT, scopes=SCOPES)
def building_block(span: Reading, facts: Facts) -> None:
    """A runnable, a parser or a template is no agent, even with "agent" in its name."""
    if _is_building_block(facts.agent or span.name):
        facts.kind, facts.agent = STEP, None
