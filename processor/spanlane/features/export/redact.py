"""Say a run again in the GenAI conventions, from what assembly concluded of it.

Nothing is removed from a record. New ones are built, so whatever this module doesn't name can't be in them.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from xxhash import xxh3_64_hexdigest

from spanlane.common.memo import Memo
from spanlane.features.export.declared import declared_names
from spanlane.features.export.handlers import PREFIX, redact_handler
from spanlane.features.export.names import Names
from spanlane.features.export.sources import Source, Traits, sources_of
from spanlane.normalize.model import AGENT, EMBEDDING, HANDOFF, LLM, REDACTED_SCOPE, RETRIEVAL, TOOL, WORKFLOW, Span
from spanlane.normalize.own_keys import OUTCOME, SKILL
from spanlane.normalize.record import BOOL, INT, REMOTE_PARENT, STATUS_ERROR, Origin, Part, Record
from spanlane.normalize.span import START_EVENT, START_NAME, START_PARENT
from spanlane.normalize.transfers import delegate, transfer_target
from spanlane.normalize.values import dumps, fold, label, loads_object
from spanlane.runs.model import ERROR, OK, PAUSED, RUNNING, AgentRun, Assembled, Step

Json = dict[str, Any]

_OPERATION = "gen_ai.operation.name"
_OPERATIONS = {
    AGENT: "invoke_agent",
    LLM: "chat",
    TOOL: "execute_tool",
    HANDOFF: "handoff",
    EMBEDDING: "embeddings",
    RETRIEVAL: "retrieval",
    WORKFLOW: "invoke_workflow",
}
_SUBJECTS = ("gen_ai.agent.name", "gen_ai.tool.name", "gen_ai.response.model")
_STATED = ("classification", "routing", "data_sharing")
_is_id = re.compile(r"(?:[0-9a-f]{16})?").fullmatch
_is_reference = re.compile(r"[\w.-]{1,100}@[0-9]+\.[0-9]+\.[0-9]+(?:[-+][\w.+-]{1,64})?").fullmatch
_is_error_class = re.compile(r"(?:\w+\.)*\w*(?:Error|Exception|Timeout|Exceeded)|[45][0-9][0-9]", re.ASCII).fullmatch


class Redaction:
    def __init__(self, run: Assembled, spans: Iterable[Span], records: Iterable[Record]) -> None:
        """`spans` are the summaries of its records. `records` are read here only to see which names they declare."""
        sources, evidence = sources_of(run.steps, spans)
        self._run, self._names = run, Names(evidence.ids)
        self._origins: Memo[tuple[str, str], Origin] = Memo(self._origin, lambda _: 1000)
        self._unsaid = {(source.step.span_id, source.fingerprint): source for source in sources}
        self._by_id = {source.step.span_id: source for source in reversed(sources)}
        agents, tools = declared_names(run, evidence, records)
        self._tools = {name for name in tools if self._names.is_name("tool", name)}
        agents = {name for name in agents if self._names.is_name("agent", name)}
        self._agents = {
            name: name if name in agents else self._names.stand_in("agent", fold(name)) for name in run.run.agents
        }
        self._added = {
            agent.index: xxh3_64_hexdigest(f"{agent.span_id} {agent.index}".encode())
            for agent in run.agent_runs
            if agent.span_id in self._by_id and self._lacks_span(agent)
        }
        """The span id given to each agent that has no span."""
        paused = (step.name for step in run.steps if step.status == PAUSED and step.kind not in (AGENT, LLM, TOOL))
        self._pauses = {name: f"pause-{number}" for number, name in enumerate(dict.fromkeys(paused), 1)}
        """A pause is over once a step of the same name has run, so these names must stay apart from the others."""
        self._starts = {
            outer.span_id: source.end
            for source in sorted(sources, key=lambda source: source.end)
            if (outer := self._call_around(source.step))
        }
        """A model call whose span is around earlier calls began when the last of those had ended."""
        self._events: defaultdict[str, list[Part]] = defaultdict(list)
        self._handoffs: dict[str, Json] = {}
        self._asked: defaultdict[str, list[Json]] = defaultdict(list)
        self._answered: defaultdict[tuple[str | None, int], list[Json]] = defaultdict(list)
        self._read_events()
        self._logs: list[Record] = []

    def spans(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in self._restated(records):
            if record.is_log:
                self._logs.append(record)
            else:
                yield record

    def logs(self) -> Iterator[Record]:
        """Read after `spans`: the starts of running steps, and the events that no finished span carries."""
        yield from self._logs
        origin = self._origins[self._run.run.app, self._run.run.environment or ""]
        for span_id, events in self._events.items():
            for event in events:
                yield self._record(origin, span_id, "", event, event.time, is_log=True)

    def _restated(self, records: Iterable[Record]) -> Iterator[Record]:
        for record in records:
            if found := self._unsaid.pop((record.span_id, record.fingerprint), None):
                yield self._step(found, record)
        for index in self._added:
            yield self._added_agent(self._run.agent_runs[index])

    def _origin(self, key: tuple[str, str]) -> Origin:
        service, environment = self._names.kept("service", key[0]), self._names.kept("environment", key[1])
        resource = {"service.name": service, "deployment.environment.name": environment, "spanlane.redacted": True}
        return Origin(_part(resource), Part(name=REDACTED_SCOPE))

    def _agent(self, name: Any) -> str | None:
        """A name that no agent of the run has may have been made up by a model."""
        if not (text := label(name)):
            return None
        if text not in self._agents:
            alike = (kept for known, kept in self._agents.items() if fold(known) == fold(text))
            return next(alike, None) or self._names.stand_in("agent", fold(text))
        return self._agents[text]

    def _lacks_span(self, agent: AgentRun) -> bool:
        """One that starts at the tool that delegates to it is found again from that tool."""
        step = self._by_id[agent.span_id].step
        return agent.called_by != agent.span_id and not (step.kind == AGENT and step.agent_run == agent.index)

    def _read_events(self) -> None:
        latest: dict[str | None, str] = {}
        for number, event in enumerate(self._run.events):
            kind, span_id = event.debug_type, event.span_id
            if kind == "agent_start":
                latest[event.agent] = span_id
            elif kind == "handoff" or (kind in _STATED and not event.inferred):
                data = loads_object(bytes(event.data).decode())
                said: Json = {key: self._agent(data.get(key)) for key in ("from_agent", "to_agent", "selected_agent")}
                if kind == "handoff" and span_id in self._by_id:
                    step = self._by_id[span_id].step
                    if step.kind == HANDOFF and step.status != ERROR and span_id not in self._handoffs:
                        self._handoffs[span_id] = said
                        continue
                    if step.agent != event.agent:  # The evidence was on its target's span.
                        span_id = latest.get(event.agent, span_id)
                if type(data.get("is_parallel")) is bool:
                    said["is_parallel"] = data["is_parallel"]
                said["event.id"] = f"event-{number}"
                self._events[span_id].append(_part(said, f"agent.{kind}", int(event.time)))
            elif kind == "tool_result" and event.inferred:
                data, call = loads_object(bytes(event.data).decode()), {"id": f"call-{number}"}
                self._asked[span_id].append(call | {"type": "tool_call", "name": self._tool_name(data["tool"])})
                answer = {"type": "tool_call_response", "response": "[redacted]" if data["success"] else "Error"}
                self._answered[event.agent, event.time].append(call | answer)

    def _step(self, source: Source, record: Record) -> Record:
        step, traits, status = source.step, source.traits, source.step.status
        start = min(self._starts.get(step.span_id, source.start), source.end)
        said = self._model(step, traits) | redact_handler(record.attributes, self._names)
        said[_OPERATION] = _OPERATIONS.get(step.kind, "step" if step.model or traits.has_usage else None)
        if step.skill:
            said[SKILL] = step.skill if _is_reference(step.skill) else self._names.stand_in("skill", step.skill)
            said[OUTCOME] = traits.skill_outcome
        if step.kind == AGENT and step.agent_run is not None:
            said["gen_ai.agent.name"] = self._agent(step.agent)
            # The evidence that it died may have been that it gave no answer.
            if status != RUNNING and self._run.agent_runs[step.agent_run].status == ERROR:
                status = ERROR
        elif step.kind == TOOL:
            said |= self._tool(step, traits)
            # A stated failure could change the run's status, so this one is left to be inferred again.
            if step.error_inferred:
                status, said["gen_ai.tool.call.result"] = OK, "Error"
        elif step.kind == HANDOFF:
            ends = self._handoffs.get(step.span_id)
            said["gen_ai.handoff.from_agent"] = ends["from_agent"] if ends else self._agent(traits.transfer_from)
            said["gen_ai.handoff.to_agent"] = ends["to_agent"] if ends else self._agent(traits.transfer_to)
        elif step.kind == LLM:
            if asked := self._asked.get(step.span_id):
                said["gen_ai.output.messages"] = dumps([{"role": "assistant", "parts": asked}])
            if answers := self._answered.get((step.agent, self._starts.get(step.span_id, step.started_at))):
                said["gen_ai.input.messages"] = dumps([{"role": "tool", "parts": answers}])
        parent = step.parent_span_id or ""
        if outer := self._call_around(step):
            parent = outer.parent_span_id or ""
        if step.agent_run in self._added and not self._is_within(parent, step.agent_run):
            parent = self._added[step.agent_run]
        elif step.kind == AGENT and step.agent_run is not None:
            above = self._run.agent_runs[step.agent_run].parent
            if above in self._added and not self._is_within(parent, above):
                parent = self._added[above]
        span = self._span(traits, step.span_id, parent, said, start, source.end, status, step.name)
        if not span.is_log:
            span.kind = record.kind
            span.events += self._events.pop(step.span_id, [])
            if status == ERROR and _is_error_class(traits.error_class or ""):
                span.attributes["error.type"] = str(traits.error_class)
        return span

    def _call_around(self, step: Step) -> Step | None:
        """Two nested model spans would be read as layers of one call, so a call inside another is put beside it."""
        outer = self._by_id.get(step.parent_span_id or "")
        return outer.step if outer and step.kind in (LLM, EMBEDDING) and outer.step.kind == step.kind else None

    def _is_within(self, span_id: str, agent: int) -> bool:
        found = self._by_id.get(span_id)
        owner = found.step.agent_run if found else None
        while owner is not None and owner != agent:
            owner = self._run.agent_runs[owner].parent
        return owner == agent

    def _model(self, step: Step, traits: Traits) -> Json:
        said: Json = {}
        if step.model:
            said["gen_ai.response.model"] = self._names.kept("model", step.model)
            said["gen_ai.request.model"] = self._names.kept("model", traits.requested_model or step.model)
            said["gen_ai.provider.name"] = self._names.kept("provider", traits.provider)
        if details := traits.usage_details:
            said["gen_ai.usage.input_tokens"] = step.input_tokens
            said["gen_ai.usage.output_tokens"] = step.output_tokens
            said["gen_ai.usage.cache_read.input_tokens"] = step.cached_input_tokens
            said["gen_ai.usage.cache_creation.input_tokens"] = details.cache_write
            said |= {f"spanlane.usage.{unit}": number for unit, number in details.units}
            said["spanlane.usage.service_tier"] = self._names.kept("model", details.tier)
            said["spanlane.usage.billed_cost"] = details.billed
        return said

    def _tool_name(self, name: str) -> str:
        """The stand-in for a tool that hands over or delegates still reads as one, so that it imports as one."""
        target = transfer_target(name, None)
        if target and not (name in self._tools and fold(self._agent(target) or "") == fold(target)):
            return f"transfer_to_{self._agent(target)}"
        if name in self._tools:
            return name
        if target is not None:
            return "transfer_to_agent"
        return self._names.stand_in("tool", name) if delegate(name, None) is None else "delegate_to_member"

    def _tool(self, step: Step, traits: Traits) -> Json:
        said = {"gen_ai.tool.name": self._tool_name(step.tool or step.name), "gen_ai.tool.call.id": step.span_id}
        if target := self._agent(traits.delegates_to or traits.transfer_to):
            said["gen_ai.tool.call.arguments"] = dumps({"agent_name": target})
        return said

    def _added_agent(self, agent: AgentRun) -> Record:
        source = self._by_id[agent.span_id]
        step = source.step
        parent = step.parent_span_id or ""
        if agent.parent is not None and not self._is_within(parent, agent.parent):
            parent = self._added.get(agent.parent) or self._run.agent_runs[agent.parent].span_id
        said = {_OPERATION: _OPERATIONS[AGENT], "gen_ai.agent.name": self._agent(agent.agent), "spanlane.added": True}
        start = int(agent.started_at)
        end = start + round(agent.duration_ms * 1e6)
        status = agent.status if agent.status == ERROR or step.status == RUNNING else ""
        return self._span(source.traits, self._added[agent.index], parent, said, start, end, status)

    def _span(
        self, traits: Traits, span_id: str, parent: str, said: Json, start: int, end: int, status: str, was: str = ""
    ) -> Record:
        """`was` is the name that the step had."""
        subject = next(filter(None, map(said.get, _SUBJECTS)), self._pauses.get(was, ""))
        name = said.get(PREFIX + "id") or f"{said[_OPERATION] or 'step'} {subject}".rstrip()
        if not _is_id(parent):  # A start's parent is an attribute, so it may be any text.
            parent = xxh3_64_hexdigest(self._names.stand_in("parent", parent).encode())
        origin = self._origins[traits.service, traits.environment]
        if status == RUNNING:
            started = _part(said | {START_NAME: name, START_PARENT: parent}, START_EVENT, start)
            span = self._record(origin, span_id, "", started, start, is_log=True)
        else:
            span = self._record(origin, span_id, parent, _part(said, name, start), end, is_log=False)
        span.flags = REMOTE_PARENT * traits.remote_parent
        span.status = STATUS_ERROR * (status == ERROR)
        if status == PAUSED:
            span.events.append(_part({"exception.type": "Interrupt"}, "exception", end))
        return span

    def _record(self, origin: Origin, span_id: str, parent: str, part: Part, end: int, is_log: bool) -> Record:
        return Record(
            origin=origin,
            is_log=is_log,
            trace_id=self._run.run.id,
            span_id=span_id,
            parent_id=parent,
            name=part.name,
            kind=0,
            start=part.time,
            end=end,
            status=0,
            message="",
            flags=0,
            trace_state="",
            attributes=part.attributes,
            types=part.types,
            events=[],
            links=[],
            dropped_attributes=0,
            dropped_events=0,
            dropped_links=0,
        )


def _part(values: Json, name: str = "", time: int = 0) -> Part:
    texts = {key: item if type(item) is str else dumps(item) for key, item in values.items() if item is not None}
    types = {key: BOOL if type(item) is bool else INT for key, item in values.items() if isinstance(item, int)}
    return Part(texts, types, name=name, time=time)
