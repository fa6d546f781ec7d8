"""Events that only the app can know of."""

import os
import time
from typing import Any, cast

from opentelemetry import context, trace

from spanlane_sdk import _setup
from spanlane_sdk._debug import FEED, Feed, Watch
from spanlane_sdk._export import Early
from spanlane_sdk._guard import guarded
from spanlane_sdk._scope import current
from spanlane_sdk._standard_spans import followed
from spanlane_sdk._values import clip, plain, text

_DATA_LIMIT = 4000


def classification(intent: str, rationale: str | None = None, selected_agent: str | None = None, **own: object) -> None:
    """What the request was taken to mean. Fields of your own join the event's data."""
    _state("classification", {"intent": intent, "rationale": rationale, "selected_agent": selected_agent}, own)


def routing(to_agent: str, is_parallel: bool = False, from_agent: str | None = None) -> None:
    """An agent is given work, and will report back."""
    _state("routing", {"from_agent": from_agent, "to_agent": to_agent, "is_parallel": is_parallel})


def handoff(to_agent: str, shared_data_summary: object = None, from_agent: str | None = None) -> None:
    """Control passes to another agent for good."""
    summary = _summary(shared_data_summary)
    _state("handoff", {"from_agent": from_agent, "to_agent": to_agent, "shared_data_summary": summary})


def data_sharing(from_agent: str, data_key: str, data_summary: object = None, to_agent: str | None = None) -> None:
    """An agent, by default the current one, uses what another produced."""
    agents = {"from_agent": from_agent, "to_agent": _agent() if to_agent is None else to_agent}
    _state("data_sharing", {**agents, "data_key": data_key, "data_summary": _summary(data_summary)})


@guarded
def _turn() -> Watch | None:
    """The turn that a stream knows to be current, which may be that of a framework's agent."""
    seen = followed(trace.get_current_span())
    watch = (seen.innermost(working=True) if seen else None) or current()._watch
    return watch.turn if watch else None


def _agent() -> str | None:
    return turn.name if (turn := _turn()) else current()._agent


def _summary(value: object) -> str | None:
    return None if value is None else clip(text(value, _DATA_LIMIT))


@guarded
def _state(kind: str, fields: dict[str, Any], own: dict[str, object] | None = None) -> None:
    span, when, event_id = trace.get_current_span(), time.time_ns(), os.urandom(8).hex()
    data = {key: plain(value, _DATA_LIMIT) for key, value in fields.items()}
    data |= {key: value for key, value in plain(own or {}, _DATA_LIMIT).items() if value is not None}
    attributes = {key: value for key, value in data.items() if value is not None} | {"event.id": event_id}
    if on_span := span.is_recording():
        span.add_event(f"agent.{kind}", attributes, when)
    if _setup.processor:
        _setup.processor.state(Early(span, f"agent.{kind}", when, attributes, on_span))
    if feed := cast("Feed | None", context.get_value(FEED)):
        turn, agent = _turn(), _agent()
        if data.get("from_agent", "") is None:
            data["from_agent"] = agent
        if kind == "handoff" and turn and data["from_agent"] == agent:
            turn.handed_to = data["to_agent"]
        feed.join(span)
        span_id = f"{span.get_span_context().span_id:016x}"
        feed.add(kind, event_id, agent or data.get("from_agent"), when, span_id, data)
