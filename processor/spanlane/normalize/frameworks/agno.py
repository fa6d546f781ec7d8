"""Agno."""

import re

from spanlane.normalize.error_results import error_in
from spanlane.normalize.model import (
    AGENT,
    FAILED,
    TOOL,
    WORKFLOW,
    Facts,
    Failure,
)
from spanlane.normalize.rule import CLASSIFY, REFINE, Reading, rule
from spanlane.normalize.values import clip

_execution = re.compile(r"status='(success|failure)' result=(.*?) error=(.*?) updated_session_state=", re.S).match


@rule(CLASSIFY, WORKFLOW, conventions=("openlit",))
def team(span: Reading, facts: Facts) -> None:
    """A team is an agent that leads its members."""
    if span.detail("team_members"):
        facts.kind, facts.agent = AGENT, facts.title


@rule(CLASSIFY, AGENT, conventions=("agno_traceloop",))
def returned_failure(_: Reading, facts: Facts) -> None:
    """Agno returns its failures instead of raising them, so an agent's status doesn't show them."""
    facts.hides_failure = True


@rule(REFINE, TOOL, scopes=("agno",))
def execution_result(span: Reading, facts: Facts) -> None:
    """A tool's result or error is inside Agno's record of the execution."""
    if found := _execution((span.field("output") or "")[:2000]):
        failed = found[1] == "failure"
        facts.output = clip(found[3 if failed else 2].strip("'\""))
        if failed:
            facts.outcome, facts.failure = FAILED, Failure(None, facts.output, None)
        else:
            facts.error_result = error_in(found[2].strip("'\""))
