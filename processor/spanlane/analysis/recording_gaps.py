"""What keeps a run from being rerun, and what may make a rerun differ from it."""

import re
from collections.abc import Iterator, Mapping, Sequence

import msgspec

from spanlane.analysis.recording import Json, RecordedCall, RecordedTool
from spanlane.normalize.messages import text_of
from spanlane.normalize.model import REDACTED_SCOPE, TOOL
from spanlane.normalize.values import loads
from spanlane.runs.model import INCOMPLETE, RUNNING, Assembled

_has_mark = re.compile(rb"\[redacted[]:]").search
_opens_messages = re.compile(r'\[\{"(?:role|parts)":|\{"(?:messages|choices|generations)":').match
_is_other_api = re.compile(r"gemini|google|vertex|bedrock|cohere", re.I).search
_SWITCHES = {
    "openinference": "Unset the OPENINFERENCE_HIDE_* variables",
    "langsmith": "Unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS",
    "pydantic-ai": "Set include_content=True in Pydantic AI's InstrumentationSettings",
    "openlit": "Pass capture_message_content=True to openlit.init",
    "haystack": "Set HAYSTACK_CONTENT_TRACING_ENABLED=true",
}
"""Each is known by a word in the instrumentation's scope."""
_ANY_SWITCH = (
    "Turn on content capture in the instrumentation, and export its logs too. Most of OpenTelemetry's read "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT, and Traceloop's read TRACELOOP_TRACE_CONTENT"
)


def lacks(run: Assembled, calls: Mapping[int, RecordedCall]) -> Iterator[str]:
    if any(source.facts.library == REDACTED_SCOPE for source in run.sources):
        yield "This run is a redacted export, which holds no prompts or replies. Rerun its original."
        return
    if not calls:
        yield "This run has no finished model call. Instrument the model's client, or the framework that calls it."
    answered = {place: call for place, call in calls.items() if not call.failure}
    if cut := [call for call in calls.values() if _is_cut(call.request) or _is_cut(call.reply)]:
        yield (
            f"The sender cut the messages of {_calls(cut)} short. "
            "Raise or unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT."
        )
    for what, missing in (
        ("request or reply", [n for n, call in answered.items() if not call.request and not call.reply]),
        ("request", [n for n, call in answered.items() if not call.request and call.reply]),
        ("reply", [n for n, call in answered.items() if call.request and not call.reply]),
    ):
        if not missing:
            continue
        library = run.sources[missing[0]].facts.library
        advice = next((switch for word, switch in _SWITCHES.items() if word in library), _ANY_SWITCH)
        if len(missing) < len(answered) or what == "reply":
            advice = f"If content capture is on, {library or 'the sender'} leaves this out: try another instrumentation"
        yield f"No {what} was recorded for {_calls([calls[n] for n in missing])}. {advice}."


def warnings(run: Assembled, calls: Mapping[int, RecordedCall], tools: Sequence[RecordedTool]) -> Iterator[str]:
    if run.run.status in (RUNNING, INCOMPLETE):
        yield f"The run is {run.run.status}, so its later model calls may be missing."
    if scrubbed := [call for call in calls.values() if _has_mark(msgspec.json.encode(call.reply))]:
        yield f"A secret was scrubbed from the reply of {_calls(scrubbed)}. The program is given the mark in its place."
    if cut := [call for place, call in calls.items() if run.sources[place].facts.dropped]:
        yield (
            f"The sender dropped attributes of {_calls(cut)}, so messages may be missing. "
            "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT."
        )
    if other := next(filter(_is_other_api, (run.sources[place].facts.provider or "" for place in calls)), None):
        yield f"The run called {other}. A rerun serves only programs that use OpenAI's or Anthropic's API."
    joined = {tool.span_id for tool in tools}
    for step, source in zip(run.steps, run.sources, strict=True):
        if step.kind == TOOL and source.facts.call_id and step.span_id not in joined:
            yield f"No recorded reply asks for {step.tool} at step {step.span_id}, so a model call may be missing."
            break


def _is_cut(messages: list[Json] | None) -> bool:
    """Messages whose JSON was cut can't be parsed, so they are read as one text."""
    text = text_of(messages[-1]) if messages else ""
    return bool(_opens_messages(text)) and loads(text) is text


def _calls(calls: Sequence[RecordedCall]) -> str:
    first = calls[0].span_id
    return f"the model call at step {first}" if len(calls) == 1 else f"{len(calls)} model calls, first at step {first}"
