"""Google's Agent Development Kit."""

from spanlane.normalize.dialect import Dialect, Fields
from spanlane.normalize.model import PAUSED, STEP, TOOL, Facts
from spanlane.normalize.record import Record

_KEY = "gcp.vertex.agent."


def _classify(record: Record, facts: Facts) -> None:
    if record.name.startswith("execute_tool (merged"):
        facts.kind, facts.tool = STEP, None


def _refine(_: Record, facts: Facts) -> None:
    if facts.kind == TOOL and "This tool call requires confirmation" in (facts.output or ""):
        facts.outcome = PAUSED


DIALECT = Dialect(
    library="gcp.vertex.agent",
    markers=(_KEY + "llm_request", _KEY + "event_id", _KEY + "tool_response"),
    fields=Fields(
        arguments=(_KEY + "tool_call_args",),
        result=(_KEY + "tool_response",),
        session=(_KEY + "session_id",),
        input=(_KEY + "llm_request",),
        output=(_KEY + "llm_response",),
    ),
    classify=_classify,
    refine=_refine,
)
