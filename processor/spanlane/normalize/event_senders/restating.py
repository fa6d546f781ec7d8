"""Put a record of an event sender in the words of the GenAI conventions. The stored record is never changed."""

from typing import NamedTuple

from msgspec.structs import replace

from spanlane.normalize.event_senders.filing import is_filed, sent_ids, value_of
from spanlane.normalize.event_senders.sender import SENDER_OF_SCOPE, Sender, Step, holds
from spanlane.normalize.model import NAME_LIMIT, Logged
from spanlane.normalize.record import STATUS_ERROR, Record
from spanlane.normalize.values import count, dumps, loads

_OPERATIONS = {"prompt": "invoke_agent", "subagent": "invoke_agent", "llm": "chat", "tool": "execute_tool"}
_MAX_MILLISECONDS = 30 * 86_400_000


class Restated(NamedTuple):
    record: Record
    logged: Logged
    delegates_to: str | None


def restate(record: Record) -> Restated | None:
    """Return None for a record that no sender's file describes."""
    sender = SENDER_OF_SCOPE[record.origin.scope.name]
    if sender is None or (record.is_log and not is_filed(record)) or not (step := sender.step_of(record)):
        return None
    said = _attributes(record, sender, step)
    name, status, message = record.name, record.status, record.message
    if record.is_log:
        subject = said.get("gen_ai.agent.name") or said.get("gen_ai.tool.name") or said.get("gen_ai.request.model")
        name, message = subject or step.kind, ""
    elif step.kind == "step":
        name = ""  # Nothing is to be guessed from it.
    if holds(step.failed, record):
        status, message = STATUS_ERROR, message or value_of(record, step.error)
        if error_type := value_of(record, sender.error_type):
            said["error.type"] = error_type
    in_trace = record.is_log and sent_ids(record)[0] == record.trace_id
    logged = Logged(
        step.kind,
        step.started,
        _nanoseconds(value_of(record, sender.duration_ms)) if record.is_log else 0,
        value_of(record, sender.subagent_id)[:NAME_LIMIT],
        sent_ids(record)[1] if in_trace else "",
        holds(sender.aside, record),
    )
    return Restated(
        replace(record, name=name, status=status, message=message, attributes=said, types={}),
        logged,
        value_of(record, step.agent)[:NAME_LIMIT] if holds(step.delegates, record) else None,
    )


def _attributes(record: Record, sender: Sender, step: Step) -> dict[str, str]:
    if step.kind == "step":
        return {}
    given, made = value_of(record, step.input), value_of(record, step.output)
    said = {
        "gen_ai.operation.name": _OPERATIONS.get(step.kind, ""),
        "session.id": value_of(record, sender.session),
        "user.id": value_of(record, sender.user),
    }
    if step.kind == "tool":
        said["gen_ai.tool.name"] = value_of(record, sender.tool)
        said["gen_ai.tool.call.id"] = value_of(record, sender.call_id)
        said["gen_ai.tool.call.arguments"], said["gen_ai.tool.call.result"] = given, made
    elif step.kind == "llm":
        said["gen_ai.request.model"], said["gen_ai.provider.name"] = value_of(record, sender.model), sender.provider
        said["gen_ai.input.messages"], said["gen_ai.output.messages"] = given, _joined_chunks(made)
        for name, keys in sender.usage.items():
            counts = [number for key in keys if (number := count(record.attributes.get(key))) is not None]
            said[f"gen_ai.usage.{name}"] = str(sum(counts)) if counts else ""
    else:
        said["gen_ai.input.messages"] = _message("user", given)
        said["gen_ai.output.messages"] = _message("assistant", made)
        if step.kind in _OPERATIONS:
            said["gen_ai.agent.name"] = value_of(record, step.agent) or sender.agent
    standard = {key: text for key, text in record.attributes.items() if key.startswith("gen_ai.")}
    return standard | {key: text for key, text in said.items() if text}


def _message(role: str, text: str) -> str:
    return text and dumps([{"role": role, "parts": [{"type": "text", "content": text}]}])


def _joined_chunks(text: str) -> str:
    """One reply from the list of chunks in which Gemini's API streamed it. Any other text is left as it is."""
    chunks = loads(text) if text else None
    if type(chunks) is not list:
        return text
    words, calls = [], []
    for chunk in chunks:
        match chunk:
            case {"candidates": [{"content": {"parts": [*parts]}}, *_]}:
                for part in parts:
                    match part:
                        case {"text": str(piece)} if not part.get("thought"):
                            words.append(piece)
                        case {"functionCall": _}:
                            calls.append(part)
    spoken = [{"text": "".join(words)}] if words else []
    return dumps([{"role": "model", "parts": spoken + calls}])


def _nanoseconds(milliseconds: str) -> int:
    return min(count(milliseconds.partition(".")[0]) or 0, _MAX_MILLISECONDS) * 1_000_000
