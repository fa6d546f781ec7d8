"""Why a step was read as it was: what its own span said, and what the rest of its run changed."""

from spanlane.normalize.evidence import ReturnsResult
from spanlane.normalize.model import AGENT, HANDOFF, STEP, TOOL, WORKFLOW, Facts, Span
from spanlane.normalize.reasons import Reason, reasons_for
from spanlane.normalize.record import Record
from spanlane.runs.model import PAUSED, Step


def read_as(step: Step, source: Span, records: list[Record]) -> list[Reason]:
    record = next((each for each in records if each.fingerprint == source.fingerprint), None)
    if record is None:
        return []
    facts, reasons = reasons_for(record)
    if step.kind != facts.kind:
        reasons.append(Reason("run", None, f"{_cause(step, facts)}, so the kind is {step.kind}."))
    return reasons


def _cause(step: Step, facts: Facts) -> str:
    if step.kind == AGENT:
        return "An agent's work starts here, going by the names on this span and the steps beneath it"
    if step.kind == HANDOFF:
        return "Another agent took over after this tool"
    if facts.kind == AGENT:
        if step.kind == WORKFLOW:
            return "It only holds the run's agents or steps"
        return "It only wraps, marks or continues an agent that has another span"
    if facts.kind == TOOL and step.kind == STEP:
        if isinstance(facts.handoff_evidence, ReturnsResult):
            return "It only returns the agent's result"
        if step.status == PAUSED and facts.transfer_to:
            return "It hands over to a person, or another span records the same call"
    return "Another span records the same call, which is counted once"
