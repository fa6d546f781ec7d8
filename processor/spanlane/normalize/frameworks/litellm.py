"""LiteLLM. Unless told otherwise, it describes each call on its caller's span, over the call before."""

from spanlane.normalize.history import recent_calls
from spanlane.normalize.model import AGENT, EMBEDDING, FINE, LLM, STEP, TOOL, WORKFLOW, Facts
from spanlane.normalize.rule import CLASSIFY, INSTRUMENTATION, REFINE, Reading, rule

_LIBRARY = "litellm"
_CALLERS = {"invoke_agent": AGENT, "invoke_workflow": WORKFLOW, "execute_tool": TOOL}


def _is_callers(span: Reading, facts: Facts) -> bool:
    return facts.library != _LIBRARY and span.detail("gateway_call_id") is not None


@rule(CLASSIFY, LLM, conventions=("litellm",), rank=INSTRUMENTATION)
def raw_request(span: Reading, facts: Facts) -> None:
    """A raw request with no conversation in it is an embedding, or else a request for speech or images."""
    if facts.library == _LIBRARY and span.detail("raw_model") and not span.detail("raw_conversation"):
        facts.kind = EMBEDDING if span.field("input_messages") and span.detail("raw_vectors") else STEP


@rule(CLASSIFY, conventions=("litellm",), rank=INSTRUMENTATION)
def callers_kind(span: Reading, facts: Facts) -> None:
    """LiteLLM replaced the operation of its caller's span, whose name still says what it is."""
    if _is_callers(span, facts) and (kind := _CALLERS.get(span.name.partition(" ")[0])):
        facts.kind = kind


@rule(REFINE, conventions=("litellm",), rank=INSTRUMENTATION)
def callers_span(span: Reading, facts: Facts) -> None:
    """LiteLLM wrote each call over the one before on this span, so only the last is believed."""
    if not _is_callers(span, facts) or facts.kind not in (LLM, EMBEDDING):
        return
    facts.overwritten = True
    if not span.field("error_type"):
        return
    # With no response to name, LiteLLM puts the call's own id in its place.
    if span.field("response_id") == span.detail("gateway_call_id"):
        facts.usage = facts.output = None
        facts.calls = tuple(call for call in facts.calls if not call.name)
        facts.past_calls = recent_calls(span)
    elif facts.failure and facts.failure.type and facts.failure.type.rpartition(".")[2] == span.field("error_type"):
        facts.outcome, facts.failure = FINE, None


@rule(REFINE, LLM, conventions=("litellm",))
def streamed_request(span: Reading, facts: Facts) -> None:
    """A streamed request has no reply, so the tools that the one before asked for are read from its prompt."""
    if facts.calls and span.detail("raw_conversation") and not span.field("output_messages"):
        facts.past_calls = recent_calls(span)
