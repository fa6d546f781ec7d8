"""Read one record's facts."""

import logging
from collections.abc import Sequence

from msgspec.structs import replace

from spanlane.common.memo import Memo
from spanlane.normalize import resent_messages, transfers
from spanlane.normalize.content import Content, as_event
from spanlane.normalize.convention import ANY
from spanlane.normalize.conventions import CONVENTIONS
from spanlane.normalize.dimensions import read_dimensions
from spanlane.normalize.event_senders.restating import restate
from spanlane.normalize.event_senders.sender import SENDER_OF_SCOPE
from spanlane.normalize.inference import infer_kind, labelled_kind, model_kind
from spanlane.normalize.model import (
    AGENT,
    EMBEDDING,
    EVENT,
    FAILED,
    HANDOFF,
    LLM,
    NAME_LIMIT,
    NOTE,
    STARTED,
    STEP,
    TOOL,
    Facts,
    Span,
    Stated,
)
from spanlane.normalize.offered_tools import offered_tools
from spanlane.normalize.outcome import read_outcome
from spanlane.normalize.plan import Plan
from spanlane.normalize.prompts import read_prompt
from spanlane.normalize.record import BODY, REMOTE_PARENT, STATUS_ERROR, Part, Record, typed
from spanlane.normalize.responses import read_response
from spanlane.normalize.rule import Rule
from spanlane.normalize.rule_recorder import RuleRecorder
from spanlane.normalize.summaries import summarize_exchange, summarize_task, summarize_tool, tool_arguments
from spanlane.normalize.usage import read_usage
from spanlane.normalize.values import ABSENT, dumps, first_label, label, loads_object, shrink

log = logging.getLogger(__name__)

START_EVENT = "spanlane.span.start"
START_NAME, START_PARENT = "spanlane.span.name", "spanlane.span.parent_id"

OPERATIONS = next(each for each in CONVENTIONS if each.name == "genai").kinds["gen_ai.operation.name"]
_STATED = {f"agent.{kind}": kind for kind in ("classification", "routing", "handoff", "data_sharing")}
_UNNAMED: tuple[None, dict[str, str]] = (None, {})
_lowered: Memo[str, str] = Memo(lambda text: text.strip('"').lower(), len)


def normalize(record: Record, recorder: RuleRecorder | None = None) -> Span:
    if record.is_log and not recorder and (key := resent_messages.key_of(record)):
        facts = resent_messages.facts_of(key, lambda: _facts(record, None))
    else:
        facts = _facts(record, recorder)
    name = record.name[:NAME_LIMIT]
    return Span(record.span_id, record.parent_id, name, record.start, record.end, record.fingerprint, facts)


def _facts(record: Record, recorder: RuleRecorder | None) -> Facts:
    origin = record.origin
    facts = Facts(origin.service, origin.environment, origin.scope.name[:NAME_LIMIT], release=origin.release)
    facts.rerun = origin.rerun
    try:
        if SENDER_OF_SCOPE[origin.scope.name] and (restated := restate(record)):
            if record.is_log:
                facts.form, facts.title = EVENT, restated.record.name[:NAME_LIMIT]
            _read(restated.record, restated.record.events, facts, recorder)
            facts.logged, facts.delegates_to = restated.logged, restated.delegates_to
        elif not record.is_log:
            _read(record, record.events, facts, recorder)
        elif (event := as_event(record)).name == START_EVENT:
            name, parent = record.attributes.get(START_NAME, ""), record.attributes.get(START_PARENT, "")
            facts.form, facts.started_as = (
                STARTED,
                (parent[:16].lower() if parent.strip("0") else "", name[:NAME_LIMIT]),
            )
            _read(replace(record, name=name, parent_id=parent, message=""), (), facts, recorder)
        else:
            facts.form = NOTE
            if event.name.startswith(("gen_ai.", "agent.")):
                _read(replace(record, name="", message=""), (event,), facts, recorder)
    except Exception:
        # The record is stored whole all the same, and a later normalizer will read it again.
        log.exception("Could not read all of span %s in run %s", record.span_id, record.trace_id)
    return facts


def _read(record: Record, events: Sequence[Part], facts: Facts, recorder: RuleRecorder | None) -> None:
    content = Content(record, events, for_summary=True)
    if recorder:
        recorder.content = content
    plan, attributes = content.plan, content.attributes
    fields = plan.fields
    named_kind, in_name = _by_name(record.name, plan)
    stated_kind = named_kind or _kind(record, content, facts.form == NOTE)
    facts.kind = stated_kind or STEP
    if fields.session:
        facts.session = first_label(attributes, fields.session)
    if fields.user:
        facts.user = first_label(attributes, fields.user)
    if fields.within:
        facts.within = first_label(attributes, fields.within)
    if fields.agent:
        facts.agent = first_label(attributes, fields.agent)
    if fields.title:
        facts.title = first_label(attributes, fields.title)
    if facts.kind == AGENT:
        facts.agent = facts.agent or first_label(attributes, fields.own_name) or in_name.get("agent")
    elif facts.kind == TOOL:
        facts.tool = first_label(attributes, fields.tool + fields.own_name) or in_name.get("tool")
    if plan.classifiers:
        _apply(plan.classifiers, content, facts, recorder)
    if stated_kind is None and facts.kind == STEP:
        infer_kind(record, content, facts)

    kind = facts.kind
    if kind in (LLM, EMBEDDING, AGENT) or plan.has_count_keys:
        _read_model(content, facts)
    if kind in (LLM, AGENT):
        tools = offered_tools(content)
        read_prompt(content, tools, facts)
    if kind == LLM:
        summarize_exchange(content, tools, facts)
    elif kind == TOOL:
        _read_tool(record, content, facts)
    elif kind == HANDOFF:
        facts.transfer_from = facts.transfer_from or first_label(attributes, fields.transfer_from)
        facts.transfer_to = facts.transfer_to or first_label(attributes, fields.transfer_to) or ""
    elif kind == AGENT or not record.parent_id:
        summarize_task(content, facts)

    if facts.guessed and _is_flagged_as_failed(content):
        facts.outcome = FAILED
    if events or record.status == STATUS_ERROR or fields.error_type:
        read_outcome(record, attributes, events, fields, facts)
        facts.stated = tuple([_stated(event) for event in events if event.name in _STATED])
    facts.remote_parent = record.flags & REMOTE_PARENT == REMOTE_PARENT
    facts.dropped = record.dropped_attributes + record.dropped_events + record.dropped_links
    if plan.refiners:
        _apply(plan.refiners, content, facts, recorder)
    if plan.has_dimensions:
        read_dimensions(record, content, facts)


def _apply(rules: list[Rule], content: Content, facts: Facts, recorder: RuleRecorder | None) -> None:
    for rule in rules:
        if rule.kind is None or rule.kind == facts.kind:
            if recorder:
                recorder.apply(rule, content, facts)
            else:
                rule.apply(content, facts)


def _is_flagged_as_failed(content: Content) -> bool:
    return any(content.attributes[key].lower() == "true" for key in content.plan.names.failure_keys)


def _by_name(name: str, plan: Plan) -> tuple[str | None, dict[str, str]]:
    """The kind that a convention gives to spans of this name, and the agent or the tool that the name holds."""
    for each in plan.span_names:
        if each.fixed_text in name and (found := each.expression.fullmatch(name[:NAME_LIMIT])):
            return each.kind, found.groupdict()
    return _UNNAMED


def _kind(record: Record, content: Content, is_note: bool) -> str | None:
    """The kind that a convention gives it, if any does."""
    attributes, plan = content.attributes, content.plan
    for key, meanings in plan.kinds:
        if kind := meanings.get(_lowered[attributes[key]]):
            return kind
        if ANY in meanings and attributes[key] not in ABSENT:
            return meanings[ANY]
    if is_note:
        return LLM
    if plan.kinds or (plan.names.kind_keys and labelled_kind(content) in (AGENT, TOOL)):
        return None
    # Older spellings declare no kind, and some instrumentations lose it when a span fails.
    operation, _, subject = record.name.partition(" ")
    fields = plan.fields
    has_model = (fields.model or fields.requested_model) and "model" not in plan.recognised
    if has_model and (plan.counts or fields.provider or plan.flat_input or fields.input_messages):
        return OPERATIONS.get(operation) or model_kind(record, content)
    return OPERATIONS.get(operation) if subject and ("_" in operation or has_model) else None


def _read_model(content: Content, facts: Facts) -> None:
    attributes, fields = content.attributes, content.plan.fields
    if content.plan.counts:
        facts.usage = read_usage(attributes, fields, content.plan.count_keys)
    if facts.usage or facts.kind != AGENT:
        requested = first_label(attributes, fields.requested_model)
        facts.model = first_label(attributes, fields.model) or requested
        facts.requested_model = requested if requested != facts.model else None
        facts.provider = first_label(attributes, fields.provider)
    if facts.kind == LLM:
        facts.call_id = first_label(attributes, fields.response_id)
        if not facts.usage:
            read_response(content, facts)
        elif "input_tokens" in content.plan.recognised:
            facts.guessed = True


def _read_tool(record: Record, content: Content, facts: Facts) -> None:
    facts.tool = tool = facts.tool or record.name.removeprefix("execute_tool ")[:NAME_LIMIT]
    facts.call_id = first_label(content.attributes, content.plan.fields.call_id)
    text = content.input_text()
    arguments = tool_arguments(text) if text else None
    summarize_tool(arguments, text, content.output_text(), facts)
    if facts.transfer_to is None:
        facts.transfer_to = transfers.transfer_target(tool, arguments)
    facts.delegates_to = transfers.delegate(tool, arguments)


def _stated(event: Part) -> Stated:
    data = loads_object(event.attributes.get(BODY)) | typed(event.attributes, event.types)
    event_id = label(data.get("event.id"))
    data = {key: value for key, value in data.items() if key not in (BODY, "event.id", "event.name")}
    return Stated(event_id, _STATED[event.name], min(event.time, (1 << 63) - 1), dumps(shrink(data, 16_000)))
