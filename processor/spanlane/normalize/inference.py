"""What a span is when no convention says so. These rules know no sender."""

import re

from spanlane.common.memo import Memo
from spanlane.normalize.content import Content
from spanlane.normalize.evidence import NamedAbove
from spanlane.normalize.key_names import words
from spanlane.normalize.model import AGENT, EMBEDDING, HANDOFF, LLM, STEP, TOOL, Facts
from spanlane.normalize.record import Record
from spanlane.normalize.responses import find_response
from spanlane.normalize.values import first_label

_spelled: Memo[str, str] = Memo(words, len)
_is_speech = re.compile(
    r"\b(tts|stt|asr|speech|transcri\w+|whisper|deepgram|cartesia|eleven ?labs|assembly ?ai|speechmatics)\b"
).search
_LABELS = {"model": LLM, "generation": LLM, "chat model": LLM}
_RUN = "(run|call|invoke|invocation|execute|execution|use|request|generate|generation|stream)"
_NAMES = (
    (TOOL, re.compile(rf"\b(tool|tool {_RUN}|{_RUN} tool)$|^(tool {_RUN}|{_RUN} tool)\b").search),
    (LLM, re.compile(rf"\b(llm|llm {_RUN}|{_RUN} llm|chat completions?)$|^(llm|{_RUN} llm)\b").search),
    (AGENT, re.compile(rf"(?<!user )\b(agent {_RUN}|{_RUN} agent)$|^(agent {_RUN}|{_RUN} agent)\b|^agent$").search),
)


def _named_kind(name: str) -> str | None:
    return next((kind for kind, fits in _NAMES if fits(words(name))), None)


_kind_in_name: Memo[str, str | None] = Memo(_named_kind, len)


def _described(record: Record, content: Content) -> str:
    """The words of the span's name, operation, model and provider."""
    fields, attributes = content.plan.fields, content.attributes
    keys = (*(key for key, _ in content.plan.kinds), *fields.model, *fields.requested_model, *fields.provider)
    return " ".join(_spelled[text[:200]] for text in (record.name, *(attributes[key] for key in keys)))


def model_kind(record: Record, content: Content) -> str:
    """The kind of a span that asks a model for something. Speech is not the work of a language model."""
    described = _described(record, content)
    if _is_speech(described) or (content.plan.names.speech and not content.plan.counts):
        return STEP
    return EMBEDDING if "embed" in described else LLM


def labelled_kind(content: Content) -> str | None:
    """The kind that an attribute such as `acme.span.type` gives, by the words of its value."""
    for key in content.plan.names.kind_keys:
        text = _spelled[content.attributes[key][:200]]
        if kind := _LABELS.get(text) or _kind_in_name[text]:
            return kind
    return None


def infer_kind(record: Record, content: Content, facts: Facts) -> None:
    """Give a plain step the kind that its keys and name suggest, or note what it looks like if they don't suffice."""
    plan, attributes = content.plan, content.attributes
    fields, names = plan.fields, plan.names
    labelled = labelled_kind(content) if names.kind_keys else None
    named = labelled or _kind_in_name[record.name[:200]]
    if not names.about_ai and not (labelled and fields.input) and not (fields.output and _holds_response(content)):
        # Monitoring software has agents too, and build software has tools.
        facts.looks_like = LLM if named == LLM or content.model_events else None
        return
    if agent := facts.agent or ("own_name" in plan.recognised and first_label(attributes, fields.own_name)):
        facts.agent_evidence = facts.agent_evidence or NamedAbove(agent)
    has_model = bool(fields.model or fields.requested_model)
    if plan.labels_own_kinds:
        # This instrumentation labels its tools and agents, and has called this span something else.
        if has_model and _answered(content, True):
            facts.kind = model_kind(record, content)
        return
    if fields.transfer_to and not fields.tool and "handoff" in record.name.lower():
        facts.kind = HANDOFF
    elif named == TOOL or (not named and fields.tool and (fields.call_id or fields.arguments or fields.input)):
        facts.kind = TOOL if labelled or fields.tool or fields.call_id else STEP
        if facts.kind == TOOL:
            facts.tool = first_label(attributes, fields.tool)
    elif named == AGENT:
        facts.kind, facts.agent = AGENT, facts.agent or first_label(attributes, fields.own_name)
    elif _answered(content, has_model or named == LLM) or (labelled == LLM and _has_messages(content)):
        facts.kind = model_kind(record, content)
        # A convention's own model and counts leave no doubt, whatever the operation is called.
        facts.guessed = "model" in plan.recognised or not has_model
        return
    facts.guessed = facts.kind != STEP
    if not facts.guessed and (resembles := named or names.looks_like) and not _is_speech(_described(record, content)):
        facts.looks_like = resembles


def _holds_response(content: Content) -> bool:
    response = find_response(content.field("output"))
    return bool(response and response[0])


def _has_messages(content: Content) -> bool:
    return '"role"' in (content.field("input") or "")


def _answered(content: Content, names_a_model: bool) -> bool:
    """Tell whether the span has a model, and counts or messages."""
    plan, fields = content.plan, content.plan.fields
    if names_a_model and (plan.counts or fields.input_messages or plan.flat_input):
        return True
    if names_a_model and plan.names.looks_like == LLM and fields.input:
        return True
    response = find_response(content.field("output"))
    return bool(response and (names_a_model or response[0]))
