"""Calls of skills, and the spans of their tests."""

from spanlane.normalize.dialect import Dialect
from spanlane.normalize.model import SKILL_TEST, Facts
from spanlane.normalize.record import Record
from spanlane.normalize.values import label

SKILL, OUTCOME = "agent.skill", "spanlane.skill.outcome"
_ENVIRONMENT = "deployment.environment.name"
_OUTCOMES = ("ok", "invalid_input", "invalid_output", "error", "load_failed")


def _classify(record: Record, facts: Facts) -> None:
    attributes = record.attributes
    facts.skill = label(attributes.get(SKILL))
    if facts.skill and attributes.get(OUTCOME) in _OUTCOMES:
        facts.skill_outcome = attributes[OUTCOME]
    # A test runs inside an app, whose resource names the app's own environment.
    if attributes.get(_ENVIRONMENT) == SKILL_TEST:
        facts.environment = SKILL_TEST


DIALECT = Dialect(markers=(SKILL, _ENVIRONMENT), classify=_classify)
