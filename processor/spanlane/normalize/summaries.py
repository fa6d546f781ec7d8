"""The few hundred characters of a span's content that assembly, lists and dashboards need."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

from spanlane.normalize.arguments import schema_violation
from spanlane.normalize.content import Content
from spanlane.normalize.digests import CACHEABLE_TOKENS, digest, prefix_of
from spanlane.normalize.error_results import error_in, result_in_prompt
from spanlane.normalize.evidence import HandedBack
from spanlane.normalize.finish import cut_off_by
from spanlane.normalize.messages import Json, is_bare, message, plain, raw_messages, text_of
from spanlane.normalize.model import NOT_OFFERED, PAUSED, Call, Facts
from spanlane.normalize.offered_tools import OfferedTools
from spanlane.normalize.spelling import as_recorded, loads_spelt, may_hold_float
from spanlane.normalize.values import SUMMARY_LIMIT, clip, dumps, label, literal, loads, shrink

_MAX_CALLS = 200
_WHOLE_ARGUMENTS = 1000
_REQUEST_KEYS = (
    "input",
    "inputs",
    "task",
    "query",
    "question",
    "prompt",
    "message",
    "user_msg",
    "user_prompt",
    "args",
    "kwargs",
)
_ANSWER_KEYS = ("raw", "final_output", "answer", "output", "outputs", "result", "response", "content", "text")
_is_repr = re.compile(r"""[A-Za-z_.]+\((?:\w+=|\))|<[\w.]+ object|[\[{]+["']""").match
_tool_message_repr = re.compile(r"""content=(['"])(.{0,2000}?)\1 name=""").match


def summarize_exchange(content: Content, tools: OfferedTools | None, facts: Facts) -> None:
    """A model call: the latest request, the tool results that came since its last reply, and what it answered."""
    calls: list[Call] = []
    newest = bare = True
    for seen, said in enumerate(islice(content.input_messages(newest_first=True), _MAX_CALLS), 1):
        role, parts = said["role"], said["parts"]
        if role == "user" and (text := text_of(said)):
            facts.input = clip(text.strip())
            facts.only_request = bare and len(parts) == 1
            break
        bare = bare and is_bare(said)
        if not newest:
            if bare:
                continue
            if text := content.latest_request(seen, _MAX_CALLS):
                facts.input = clip(text.strip())
            break
        newest = role != "assistant"
        for part in parts:
            if not newest:
                if str(part.get("name")).startswith("transfer_back_to_"):
                    facts.handoff_evidence = HandedBack()
            elif part["type"] == "tool_call_response" and part["id"] and part["response"] is not None:
                calls.append(result_in_prompt(part))
    replies = content.output_messages()
    _summarize_replies(replies, facts)
    facts.cut_off_by = cut_off_by(content, replies)
    for reply in replies:
        for part in reply["parts"]:
            if part["type"] == "tool_call" and (name := label(part["name"])):
                asked = part["arguments"]
                fault = _fault(name, asked, tools, content) if tools else None
                summary = None if asked is None else _summary(asked, content.reply_sources())
                calls.append(Call(label(part["id"]), name, summary, fault=fault))
    facts.calls = tuple(calls[:_MAX_CALLS])
    if not (facts.usage and facts.usage.input):
        facts.prompt_characters = content.input_size() or None
    elif facts.usage.input >= CACHEABLE_TOKENS:
        facts.prefix = prefix_of(content)


def _fault(name: str, arguments: Any, tools: OfferedTools, content: Content) -> str | None:
    if name not in tools.schemas:
        return None if content.may_be_cut else NOT_OFFERED
    violation = schema_violation(arguments, schema) if (schema := tools.schemas[name]) else None
    return violation and clip(violation)


def summarize_task(content: Content, facts: Facts) -> None:
    """An agent or a root: what it was asked, and its answer, where they can be told from a dump of its state."""
    if content.plan.fields.input and not content.field("input_messages"):
        facts.input = _find(content.input_text(), "user", _REQUEST_KEYS)
    else:
        facts.input = clip(content.latest_request()) or None
    if content.plan.fields.output and not (content.field("output_messages") or content.plan.flat_output):
        facts.output = _find(content.output_text(), "assistant", _ANSWER_KEYS)
    else:
        _summarize_replies(content.output_messages(), facts)


def _summarize_replies(replies: list[Json], facts: Facts) -> None:
    for reply in replies:
        if reply["role"] == "assistant" and (text := text_of(reply)):
            facts.output = clip(text.strip())
    if replies:
        if replies[-1].get("finish_reason") == "interrupt":
            facts.outcome = PAUSED
        for part in replies[-1]["parts"]:
            if part["type"].endswith("approval_request"):
                facts.outcome = PAUSED


def _find(text: str | None, role: str, keys: tuple[str, ...]) -> str | None:
    value = loads(text) if text else None
    for _ in range(6):
        if type(value) is str:
            return clip(value) if value and not _is_repr(value) else None
        if type(value) is dict and "messages" not in value and "role" not in value:
            inner = next((value[key] for key in keys if value.get(key)), None)
            value = inner if inner or len(value) != 1 else next(iter(value.values()))
        elif type(value) is list and value and type(value[0]) is str:
            value = value[0]
        else:
            break
    for raw in reversed(raw_messages(value)[-_MAX_CALLS:] if type(value) in (dict, list) else []):
        if type(raw) is dict and (said := message(raw, ""))["role"] == role and (found := text_of(said)):
            return clip(found)
    return None


def tool_arguments(text: str) -> Any:
    """Read a tool's arguments without the envelopes that instrumentations put around them."""
    value = literal(text)
    if type(value) is not dict:
        return value
    if value.keys() == {"tool_name", "tool_args"}:
        return value["tool_args"]
    if "input_str" in value:
        return value.get("inputs") or literal(str(value["input_str"]))
    if type(value.get("kwargs")) is dict and value.keys() <= {"args", "kwargs", "sanitize_inputs_outputs"}:
        return ({"args": value["args"]} if value.get("args") else {}) | value["kwargs"]
    return value


def _bounded(arguments: Any) -> str:
    """Return the arguments as a JSON object, cut down if they are large."""
    if type(arguments) is not dict:
        arguments = {"input": arguments}
    text = dumps(arguments)
    is_small = len(text) <= _WHOLE_ARGUMENTS and text.count("[") + text.count("{") < 30
    return text if is_small else dumps(shrink(arguments))


def _summary(arguments: Any, sources: Iterable[str | None]) -> str:
    """Return the bounded arguments, with their numbers spelt as in the texts that they were read from."""
    text = _bounded(arguments)
    return _bounded(*as_recorded([arguments], sources)) if may_hold_float(text) else text


def summarize_tool(arguments: Any, given: str | None, result: str | None, facts: Facts) -> None:
    """`given` is the text that the arguments were read from."""
    if arguments is not None:
        facts.input = _summary(arguments, [given])
    whole = ""
    if result is not None:
        value = loads(result)
        facts.output = clip(whole := result_text(value, result))
        if whole is not result and may_hold_float(facts.output):
            facts.output = clip(result_text(loads_spelt(result), result))
        facts.error_result = error_in(whole, value)
    if len(whole) > SUMMARY_LIMIT or "…" in (facts.input or ""):
        facts.digest = digest(dumps(arguments) + whole)


def result_text(value: Any, whole: str) -> str:
    """Read a tool's result, given parsed and as text, without the envelopes that frameworks put around it."""
    if found := _tool_message_repr(whole):
        return found[2]
    original = value
    while type(value) is dict:
        if "raw_output" in value and "tool_name" in value:
            value = value["raw_output"]
        elif "tool_call_id" in value or (type(value.get("content")) is list and "isError" in value):
            value = value.get("content")
        elif value.get("type") in ("tool", "constructor") and (inner := value.get("data") or value.get("kwargs")):
            value = inner
        elif value.keys() in ({"_value"}, {"result"}):
            [value] = value.values()
        elif "output" in value and value.keys() <= {"output", "kwargs"}:
            value = value["output"]
        else:
            break
    if value is original and type(value) is dict and "\\u" not in whole[: 6 * SUMMARY_LIMIT]:
        return whole
    return plain(value)
