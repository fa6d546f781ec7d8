"""CrewAI."""

from spanlane.normalize.model import FAILED, TOOL, Facts, Failure
from spanlane.normalize.rule import REFINE, Reading, rule


@rule(REFINE, TOOL, conventions=("mlflow",))
def returned_exception(_: Reading, facts: Facts) -> None:
    """CrewAI returns a tool's exception as its result."""
    if not facts.outcome and (facts.output or "").startswith("Error executing tool"):
        facts.outcome, facts.failure = FAILED, Failure(None, facts.output, None)
