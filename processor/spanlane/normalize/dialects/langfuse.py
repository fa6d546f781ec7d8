"""Langfuse's SDKs."""

from spanlane.normalize.dialect import Dialect, Fields
from spanlane.normalize.model import AGENT, EMBEDDING, FAILED, FINE, LLM, RETRIEVAL, TOOL, Facts, Failure
from spanlane.normalize.outcome import control_flow
from spanlane.normalize.record import Record
from spanlane.normalize.values import clip, label

_OBSERVATION = "langfuse.observation."
_KINDS = {"agent": AGENT, "generation": LLM, "tool": TOOL, "embedding": EMBEDDING, "retriever": RETRIEVAL}


def _classify(record: Record, facts: Facts) -> None:
    if facts.kind == AGENT:
        facts.agent = facts.agent or label(record.name)


def _refine(record: Record, facts: Facts) -> None:
    if facts.outcome == FINE:
        message = record.attributes.get(_OBSERVATION + "status_message")
        facts.outcome = control_flow(None, message)
        if facts.outcome == FINE and record.attributes.get(_OBSERVATION + "level") == "ERROR":
            facts.outcome, facts.failure = FAILED, Failure(None, message and clip(message), None)


DIALECT = Dialect(
    markers=(_OBSERVATION + "type", _OBSERVATION + "model.name", "langfuse.session.id", "langfuse.user.id"),
    kinds={_OBSERVATION + "type": _KINDS},
    fields=Fields(
        model=(_OBSERVATION + "model.name",),
        provider=(_OBSERVATION + "metadata.ls_provider",),
        usage=(_OBSERVATION + "usage_details",),
        session=("langfuse.session.id",),
        user=("langfuse.user.id",),
        input=(_OBSERVATION + "input", "langfuse.trace.input"),
        output=(_OBSERVATION + "output", "langfuse.trace.output"),
        error_message=(_OBSERVATION + "status_message",),
    ),
    classify=_classify,
    refine=_refine,
)
