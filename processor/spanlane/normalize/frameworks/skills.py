"""Calls of skills, and the spans of their tests."""

from spanlane.normalize.model import SKILL_TEST, Facts
from spanlane.normalize.rule import CLASSIFY, Reading, rule
from spanlane.normalize.values import label

_OUTCOMES = ("ok", "invalid_input", "invalid_output", "error", "load_failed")


@rule(CLASSIFY, conventions=("skills",), rank=90)
def skill_call(span: Reading, facts: Facts) -> None:
    """A span may name the skill that it calls, or say that it is part of a skill's test."""
    facts.skill = label(span.detail("skill"))
    if facts.skill and (outcome := span.detail("skill_outcome")) in _OUTCOMES:
        facts.skill_outcome = outcome
    # A test runs inside an app, whose resource names the app's own environment.
    if span.detail("environment") == SKILL_TEST:
        facts.environment = SKILL_TEST
