"""How a span ended: well, in failure, waiting for a person, or by an exception that is only control flow."""

import re
from collections.abc import Mapping, Sequence

from spanlane.normalize.convention import Fields
from spanlane.normalize.model import DIVERTED, FAILED, FINE, PAUSED, Facts, Failure
from spanlane.normalize.record import STATUS_ERROR, Part, Record
from spanlane.normalize.values import clip, first, first_label, label, loads_object

_PAUSES = "GraphInterrupt NodeInterrupt Interrupt InterruptException ApprovalRequired CallDeferred WaitingForEvent"
_PAUSES += " ToolInterruptError"
_DIVERSIONS = "ParentCommand Command GraphBubbleUp GeneratorExit StopIteration StopAsyncIteration StopAgentRun "
_DIVERSIONS += "MiddlewareTermination SkipToolExecution SkipModelRequest"
_CONTROL_FLOW = dict.fromkeys(_PAUSES.split(), PAUSED) | dict.fromkeys(_DIVERSIONS.split(), DIVERTED)
_leading_class = re.compile(r"\s*(?:[(\[]|<class ')?(?:\w+\.)*(\w+)(\(|:|'>|\n|$)").match
_stack_openings = re.compile(r"\n\n([A-Z]\w*)(?:: |$)").finditer
MESSAGE_LIMIT, _STACK_LIMIT = 1000, 6000


def control_flow(kind: str | None, message: str | None) -> int:
    """Control flow is known by the exception's type or, where that is lost, by the start of its message."""
    if kind and (outcome := _CONTROL_FLOW.get(kind.rpartition(".")[2])):
        return outcome
    found = _leading_class(message[:200]) if message else None
    if found and found[1] in _CONTROL_FLOW and (found[2] == "(" or found[1] not in ("Command", "Interrupt")):
        return _CONTROL_FLOW[found[1]]
    return FINE


def read_outcome(
    record: Record, attributes: Mapping[str, str], events: Sequence[Part], fields: Fields, facts: Facts
) -> None:
    kind = first_label(attributes, fields.error_type)
    message = record.message or first(attributes, fields.error_message)
    message = loads_object(message).get("message", message)
    errored = record.status == STATUS_ERROR or kind is not None
    raised = [event.attributes for event in events if event.name == "exception"]
    if errored and not raised:
        raised = [{}]
    for exception in reversed(raised):
        text, named, stack = _split_stack(str(exception.get("exception.message") or message or ""))
        failure = Failure(
            label(exception.get("exception.type")) or kind or label(named),
            clip(text, MESSAGE_LIMIT) or None,
            clip_stack(exception.get("exception.stacktrace") or stack),
        )
        outcome = control_flow(failure.type, failure.message)
        # Closing a finished generator cancels it. That is a failure only where the span says so itself.
        if not outcome and not errored and str(failure.type).endswith("CancelledError"):
            outcome = DIVERTED
        if not outcome:
            facts.outcome, facts.failure = FAILED, failure
            return
        if facts.outcome != PAUSED:
            facts.outcome = outcome


def _split_stack(text: str) -> tuple[str, str | None, str | None]:
    """The message, class and stack of a JavaScript error that was recorded as its message and then its stack."""
    head, has_frames, _ = text.partition("\n    at ")
    if has_frames:
        for opening in _stack_openings(head):
            # A stack opens with the class and then the message again.
            if head.startswith(head[opening.end() : opening.end() + 40]):
                return head[: opening.start()], opening[1], text[opening.start(1) :]
    return text, None, None


def clip_stack(stack: str | None) -> str | None:
    if stack and len(stack) > _STACK_LIMIT:
        return f"{stack[: _STACK_LIMIT // 3]}\n…\n{stack[-_STACK_LIMIT * 2 // 3 :]}"
    return stack or None
