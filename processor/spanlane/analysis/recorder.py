"""Make a run's recording from its records."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from xxhash import xxh3_128_digest

from spanlane.analysis import recording_gaps
from spanlane.analysis.call_failure import provider_message, status_of
from spanlane.analysis.call_layers import call_layers
from spanlane.analysis.detail import StepDetail, fill_from_layer, step_detail
from spanlane.analysis.prompt_diff import prompt_of
from spanlane.analysis.recorded_tools import direct_tools, recorded_tools
from spanlane.analysis.recording import CallFailure, FinishReason, Json, RecordedCall, Recording
from spanlane.normalize.messages import has_content, plain, text_of
from spanlane.normalize.model import AGENT, BY_FILTER, BY_LENGTH, LLM, TOOL
from spanlane.normalize.record import Record
from spanlane.normalize.values import clip, dumps, label, loads, pruned
from spanlane.runs.model import ERROR, RUNNING, Assembled

_CUT_OFF: dict[str | None, FinishReason] = {BY_LENGTH: "length", BY_FILTER: "content_filter"}
_UNKNOWN_STATUS = 400
"""No client retries this status by itself."""
MAX_CONTENT_BYTES = 100 << 20
"""This counts each message once, however many requests repeat it, and tools' arguments and results."""


class TooMuchContent(Exception):
    """The run has more than `MAX_CONTENT_BYTES`."""


def recording_of(run: Assembled, spans: Iterable[tuple[str, list[Record]]]) -> Recording:
    """`spans` gives each span id with its records. They are let go one by one, and a repeated message is held once."""
    details, offered = _read(run, spans)
    layers = call_layers(run)
    calls: dict[int, RecordedCall] = {}
    warnings = []
    for place, detail in details.items():
        if detail.kind not in (LLM, TOOL) or detail.status == RUNNING:
            continue
        places = [place]
        for layer, shares_output in layers.get(place, ()):
            if layer in details:
                fill_from_layer(detail, details[layer], shares_output)
                places.append(layer)
        if detail.kind != LLM:
            continue
        call = calls[place] = _call(detail, len(calls), run.sources[place].facts.cut_off_by)
        call.tool_names = next(filter(None, map(offered.get, places)), None)
        if detail.status == ERROR:
            failures = [failure for n in places if (failure := run.sources[n].facts.failure)]
            status = status_of(failures)
            message = next(filter(None, (provider_message(each.message or "") for each in failures)), None)
            call.failure = CallFailure(status or _UNKNOWN_STATUS, message or detail.error or "The model call failed.")
            call.reply, call.finish_reason = [], "stop"
            if not status:
                warnings.append(f"A failed call with no recorded HTTP status is served with {_UNKNOWN_STATUS}.")
    tools = recorded_tools(run, calls, details)
    outer = [detail for place, detail in details.items() if place not in calls]
    asked = [_texts(call.request or [], "user") for call in calls.values()]
    replied = [_texts(call.reply, "assistant") for call in reversed(calls.values())]
    summary = run.run
    return Recording(
        summary.id,
        summary.app,
        summary.started_at.moment(),
        _whole(summary.input_summary, *asked, *(_strings(detail.input) for detail in outer)),
        _whole(summary.output_summary, *replied, *(_strings(detail.output) for detail in outer)),
        summary.status,
        list(calls.values()),
        tools,
        [*recording_gaps.warnings(run, calls, tools), *dict.fromkeys(warnings)],
        list(recording_gaps.lacks(run, calls)),
        direct_tools(run, tools, details),
    )


def _read(
    run: Assembled, spans: Iterable[tuple[str, list[Record]]]
) -> tuple[dict[int, StepDetail], dict[int, list[str]]]:
    """The content of the steps that matter, and the tools on offer to each, by their places and in order."""
    places = defaultdict(list)
    for place, (step, source) in enumerate(zip(run.steps, run.sources, strict=True)):
        if not {step.kind, source.facts.kind}.isdisjoint((AGENT, LLM, TOOL)) or not step.parent_span_id or not place:
            places[step.span_id].append(place)
    details, offered = {}, {}
    known: dict[bytes, Json] = {}
    size = 0

    def held_once(message: Json) -> Json:
        nonlocal size
        text = dumps(message)
        if (key := xxh3_128_digest(text.encode())) not in known:
            size += len(text)
        return known.setdefault(key, message)

    for span_id, records in spans:
        for place in places.get(span_id, ()):
            if detail := step_detail(run.steps[place], run.sources[place], records):
                if detail.input_messages is not None:
                    offered[place] = list(prompt_of([detail]).tools)
                    detail.input_messages = [held_once(_essentials(message)) for message in detail.input_messages]
                    detail.input = None  # It is one more copy of the last question.
                if detail.kind in (LLM, TOOL):
                    size += len(detail.input or "") + len(detail.output or "")
                if size > MAX_CONTENT_BYTES:
                    raise TooMuchContent
                detail.attributes, detail.events, detail.resource = {}, [], {}
                details[place] = detail
    return dict(sorted(details.items())), offered


def _essentials(message: Json) -> Json:
    """Media are neither compared nor served, and they would be most of a saved file."""
    parts = [part | {"content": "…"} if part["type"] == "blob" else part for part in message["parts"]]
    return {"role": message["role"], "parts": parts}


def _call(detail: StepDetail, number: int, cut_off_by: str | None) -> RecordedCall:
    request = detail.input_messages or []
    is_captured = has_content(request)
    parts = list(_reply_parts(detail.output_messages or [], number))
    asks = any(part["type"] == "tool_call" for part in parts)
    reply = [{"role": "assistant", "parts": parts}]
    # With capture on, a reply is rightly empty if it was cut off or has no tokens.
    is_whole = asks or cut_off_by or detail.output_tokens == 0
    return RecordedCall(
        detail.span_id,
        detail.agent,
        detail.model,
        request if is_captured else None,
        reply=reply if (parts and has_content(detail.output_messages or [])) or (is_captured and is_whole) else [],
        finish_reason=_CUT_OFF.get(cut_off_by, "tool_calls" if asks else "stop"),
        input_tokens=detail.input_tokens,
        output_tokens=detail.output_tokens,
    )


def _reply_parts(messages: list[Json], number: int) -> Iterator[Json]:
    parts = (part for message in messages if message["role"] == "assistant" for part in message["parts"])
    for at, part in enumerate(parts):
        if part["type"] == "tool_call" and (name := label(part["name"])):
            arguments = {} if part["arguments"] in (None, "") else part["arguments"]
            yield part | {"id": label(part["id"]) or f"call_{number}_{at}", "name": name, "arguments": arguments}
        elif part["type"] in ("text", "reasoning") and (content := part.get("content")):
            yield {"type": part["type"], "content": plain(content)}


def _texts(messages: list[Json], role: str) -> Iterator[str]:
    return (text_of(message) for message in reversed(messages) if message["role"] == role)


def _strings(text: str | None) -> Iterator[str]:
    """A text, and those inside it if it is JSON."""
    values = [pruned(loads(text)), text] if text else []
    while values:
        value = values.pop()
        if type(value) is str:
            yield value
        elif type(value) in (dict, list):
            values += value.values() if type(value) is dict else value


def _whole(summary: str | None, *sources: Iterable[str]) -> str | None:
    """Find the text that a summary was trimmed or cut from."""
    texts = (text for source in sources for text in source)
    return summary and next((text for text in texts if summary in (clip(text), clip(text.strip()))), summary)
