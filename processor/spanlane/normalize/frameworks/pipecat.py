"""Pipecat's pipelines."""

from spanlane.normalize.messages import message, plain, raw_messages
from spanlane.normalize.model import LLM, Call, Facts
from spanlane.normalize.rule import REFINE, Reading, rule
from spanlane.normalize.values import clip, dumps, label, loads, loads_object, shrink

_RECENT_MESSAGES = 16


@rule(REFINE, LLM, conventions=("pipecat",))
def calls_in_history(span: Reading, facts: Facts) -> None:
    """A tool has no span, and a reply leaves out its tool calls. They are read from the next prompt."""
    calls = []
    for raw in raw_messages(loads(span.field("input_messages") or "[]"))[-_RECENT_MESSAGES:]:
        for part in message(raw, "user")["parts"]:
            if part["type"] == "tool_call" and (name := label(part["name"])):
                calls.append(Call(label(part["id"]), name, dumps(shrink(loads_object(plain(part["arguments"]))))))
            elif part["type"] == "tool_call_response":
                calls.append(Call(label(part["id"]), None, clip(plain(part["response"])), "is_error" in part))
    facts.past_calls = tuple(calls)
