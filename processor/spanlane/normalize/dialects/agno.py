"""Agno under OpenLLMetry. Agno returns its failures instead of raising them, so no span's status shows them."""

import re

from spanlane.normalize.dialect import Dialect
from spanlane.normalize.model import AGENT, FAILED, TOOL, Facts, Failure
from spanlane.normalize.record import Record
from spanlane.normalize.values import clip, label

_execution = re.compile(r"status='(success|failure)' result=(.*?) error=(.*?) updated_session_state=", re.S).match


def _classify(record: Record, facts: Facts) -> None:
    if team := label(record.attributes.get("agno.team.name")):
        facts.kind, facts.agent = AGENT, team
    facts.hides_failure = facts.kind == AGENT


def _refine(record: Record, facts: Facts) -> None:
    if facts.kind == TOOL and (found := _execution(record.attributes.get("traceloop.entity.output", "")[:2000])):
        failed = found[1] == "failure"
        facts.output = clip(found[3 if failed else 2].strip("'\""))
        if failed:
            facts.outcome, facts.failure = FAILED, Failure(None, facts.output, None)


DIALECT = Dialect(library="opentelemetry.instrumentation.agno", classify=_classify, refine=_refine)
