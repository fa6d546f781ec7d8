"""Read tool calls from a prompt's history, for senders whose replies leave them out."""

from spanlane.normalize.error_results import result_in_prompt
from spanlane.normalize.messages import message, plain, raw_messages
from spanlane.normalize.model import Call
from spanlane.normalize.rule import Reading
from spanlane.normalize.values import dumps, label, loads, loads_object, shrink

_RECENT_MESSAGES = 16


def recent_calls(span: Reading) -> tuple[Call, ...]:
    """The latest requests and results."""
    calls = []
    for raw in raw_messages(loads(span.field("input_messages") or "[]"))[-_RECENT_MESSAGES:]:
        for part in message(raw, "user")["parts"]:
            if part["type"] == "tool_call" and (name := label(part["name"])):
                calls.append(Call(label(part["id"]), name, dumps(shrink(loads_object(plain(part["arguments"]))))))
            elif part["type"] == "tool_call_response":
                calls.append(result_in_prompt(part))
    return tuple(calls)
