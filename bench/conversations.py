"""Seeded conversations in which every model call carries all the messages before it, in each way that they are sent."""

import json
import random
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, zip_longest
from typing import Any

from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, ArrayValue, KeyValue, KeyValueList
from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.resource.v1.resource_pb2 import Resource
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from bench.harness import JSON, PROTOBUF
from bench.workload import Prose

_REQUEST_BYTES, _REQUEST_RECORDS = 3 << 20, 512
_TICK = 10**8
_DETAILS = "gen_ai.client.inference.operation.details"
_INPUT, _OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"


def _any_value(value: Any) -> AnyValue:
    if isinstance(value, dict):
        return AnyValue(kvlist_value=KeyValueList(values=_pairs(value)))
    if isinstance(value, list):
        return AnyValue(array_value=ArrayValue(values=map(_any_value, value)))
    return AnyValue(int_value=value) if isinstance(value, int) else AnyValue(string_value=value)


def _pairs(attributes: dict[str, Any]) -> list[KeyValue]:
    return [KeyValue(key=key, value=_any_value(value)) for key, value in attributes.items()]


@dataclass
class Message:
    """Each of its encodings is made once, however often it is sent."""

    role: str
    parts: list[dict[str, Any]]
    older_form: dict[str, Any]
    """What it is in the conventions that have an event for each message."""

    @cached_property
    def text(self) -> str:
        return json.dumps({"role": self.role, "parts": self.parts})

    @cached_property
    def structured(self) -> AnyValue:
        return _any_value({"role": self.role, "parts": self.parts})

    @cached_property
    def body(self) -> AnyValue:
        return _any_value(self.older_form)

    @cached_property
    def attributes(self) -> list[KeyValue]:
        return _pairs(
            {key: each if isinstance(each, str) else json.dumps(each) for key, each in self.older_form.items()}
        )


Carrier = Callable[[Span, list[Message], Message], list[LogRecord]]
"""Puts a call's history and reply on its span, or returns them as log records."""


def _texts(history: list[Message], reply: Message) -> list[KeyValue]:
    return _pairs({_INPUT: f"[{', '.join(message.text for message in history)}]", _OUTPUT: f"[{reply.text}]"})


def _structures(history: list[Message], reply: Message) -> list[KeyValue]:
    return [
        KeyValue(key=key, value=AnyValue(array_value=ArrayValue(values=[each.structured for each in messages])))
        for key, messages in ((_INPUT, history), (_OUTPUT, [reply]))
    ]


def _event_names(history: list[Message], reply: Message) -> list[tuple[str, Message]]:
    return [*((f"gen_ai.{message.role}.message", message) for message in history), ("gen_ai.choice", reply)]


def _log(span: Span, name: str, position: int, **content: Any) -> LogRecord:
    moment = span.start_time_unix_nano + 1000 * position
    return LogRecord(trace_id=span.trace_id, span_id=span.span_id, event_name=name, time_unix_nano=moment, **content)


def as_text(span: Span, history: list[Message], reply: Message) -> list[LogRecord]:
    span.attributes.extend(_texts(history, reply))
    return []


def as_structure(span: Span, history: list[Message], reply: Message) -> list[LogRecord]:
    span.attributes.extend(_structures(history, reply))
    return []


def as_one_event(span: Span, history: list[Message], reply: Message) -> list[LogRecord]:
    span.events.add(name=_DETAILS, time_unix_nano=span.end_time_unix_nano, attributes=_texts(history, reply))
    return []


def as_events(span: Span, history: list[Message], reply: Message) -> list[LogRecord]:
    for position, (name, message) in enumerate(_event_names(history, reply)):
        span.events.add(name=name, time_unix_nano=span.start_time_unix_nano + position, attributes=message.attributes)
    return []


def as_one_log(span: Span, history: list[Message], reply: Message) -> list[LogRecord]:
    return [_log(span, _DETAILS, 0, attributes=_structures(history, reply))]


def as_logs(span: Span, history: list[Message], reply: Message) -> list[LogRecord]:
    named = enumerate(_event_names(history, reply))
    return [_log(span, name, position, body=message.body) for position, (name, message) in named]


@dataclass(frozen=True)
class Shape:
    name: str
    carrier: Carrier
    conversations: int = 12
    calls: int = 60
    """The model calls of each conversation."""
    result_length: int = 3000
    """The mean length of a tool's result."""
    calls_a_trace: int = 0
    """With 0, a conversation is one trace."""
    media_type: str = PROTOBUF


@dataclass
class Requests:
    sent: list[tuple[str, bytes]] = field(default_factory=list)
    """Each request's path and body."""
    spans: int = 0
    last_call: tuple[str, str] = ("", "")
    """The run id and the span id of a model call with a whole conversation's history."""


class _Author:
    def __init__(self, shape: Shape) -> None:
        self._shape, self._rng = shape, random.Random(0)
        self._prose = Prose(self._rng)
        self._system = self._said("system", 4000)

    def _text(self, mean_length: int) -> str:
        """Sentences, some with a quotation or a line end, and now and then a credential."""
        rng, sentences = self._rng, []
        for _ in range(1 + int(rng.expovariate(100 / mean_length))):
            ending = rng.choice([". ", ".\n", f': "{self._prose(8)}". '])
            sentences.append(f"{self._prose(rng.randint(20, 70))}, {self._prose(rng.randint(20, 70))}{ending}")
        if len(sentences) > 10 and rng.random() < 0.03:
            sentences.insert(5, f"password={rng.randbytes(9).hex()}\n")
        return "".join(sentences)

    def _said(self, role: str, mean_length: int) -> Message:
        text = self._text(mean_length)
        return Message(role, [{"type": "text", "content": text}], {"content": text})

    def _tool_use(self) -> tuple[Message, Message, dict[str, Any]]:
        """The model's request, the tool's result, and the attributes of the tool's span."""
        call_id, arguments = f"call_{self._rng.randbytes(8).hex()}", {"query": self._prose(40)}
        request, result = self._said("assistant", 200), self._text(self._shape.result_length)
        request.parts.append({"type": "tool_call", "id": call_id, "name": "search", "arguments": arguments})
        function = {"name": "search", "arguments": json.dumps(arguments)}
        request.older_form["tool_calls"] = [{"id": call_id, "type": "function", "function": function}]
        response = {"type": "tool_call_response", "id": call_id, "response": result}
        told = {"name": "search", "call.id": call_id, "call.arguments": function["arguments"], "call.result": result}
        attributes = {f"gen_ai.tool.{key}": value for key, value in told.items()}
        return request, Message("tool", [response], {"id": call_id, "content": result}), attributes

    def conversation(self) -> Iterator[list[Span | LogRecord]]:
        """The records of one model call after another. A trace's own span comes after its last call."""
        shape, rng, history = self._shape, self._rng, [self._system]
        session, clock = rng.randbytes(8).hex(), time.time_ns() - 2 * shape.calls * _TICK

        def span(name: str, attributes: dict[str, Any], parent: Span | None) -> Span:
            return Span(
                trace_id=parent.trace_id if parent else rng.randbytes(16),
                span_id=rng.randbytes(8),
                parent_span_id=parent.span_id if parent else b"",
                name=name,
                start_time_unix_nano=clock,
                end_time_unix_nano=clock + _TICK,
                attributes=_pairs({"gen_ai.operation.name": name.split()[0], **attributes}),
            )

        calls_a_trace = shape.calls_a_trace or shape.calls
        for _ in range(shape.calls // calls_a_trace):
            root = span("invoke_agent helper", {"gen_ai.agent.name": "helper", "session.id": session}, None)
            history.append(self._said("user", 300))
            for calls_left in reversed(range(calls_a_trace)):
                tokens = sum(len(message.text) for message in history) // 4
                usage = {"gen_ai.usage.input_tokens": tokens, "gen_ai.usage.output_tokens": rng.randint(20, 200)}
                call = span("chat gpt-4.1", {"gen_ai.request.model": "gpt-4.1", **usage}, root)
                clock += _TICK
                if calls_left:
                    reply, result, attributes = self._tool_use()
                    new, following = [reply, result], span("execute_tool search", attributes, root)
                    clock += _TICK
                else:
                    reply = self._said("assistant", 800)
                    new, following, root.end_time_unix_nano = [reply], root, clock
                yield [*shape.carrier(call, history, reply), call, following]
                history += new


def _encode(records: list[Any], media_type: str) -> tuple[str, bytes]:
    resource = Resource(attributes=_pairs({"service.name": "conversations"}))
    if isinstance(records[0], LogRecord):
        logs = ExportLogsServiceRequest()
        logs.resource_logs.add(resource=resource).scope_logs.add(log_records=records)
        return "/v1/logs", logs.SerializeToString()
    request = ExportTraceServiceRequest()
    request.resource_spans.add(resource=resource).scope_spans.add(spans=records)
    if media_type != JSON:
        return "/v1/traces", request.SerializeToString()
    document = MessageToDict(request)
    for span, written in zip(records, document["resourceSpans"][0]["scopeSpans"][0]["spans"], strict=True):
        written.update(traceId=span.trace_id.hex(), spanId=span.span_id.hex(), parentSpanId=span.parent_span_id.hex())
    return "/v1/traces", json.dumps(document).encode()


def requests_of(shape: Shape) -> Requests:
    """The conversations go on side by side, so a request holds the latest calls of several."""
    author, requests = _Author(shape), Requests()
    waiting: dict[type, list[Any]] = {Span: [], LogRecord: []}
    sizes = dict.fromkeys(waiting, 0)
    turns = zip_longest(*(author.conversation() for _ in range(shape.conversations)), fillvalue=[])
    for record in chain.from_iterable(chain.from_iterable(turns)):
        if isinstance(record, Span):
            requests.spans += 1
            if record.name.startswith("chat"):
                requests.last_call = record.trace_id.hex(), record.span_id.hex()
        kind = type(record)
        waiting[kind].append(record)
        sizes[kind] += record.ByteSize()
        if sizes[kind] >= _REQUEST_BYTES or len(waiting[kind]) >= _REQUEST_RECORDS:
            requests.sent.append(_encode(waiting[kind], shape.media_type))
            waiting[kind], sizes[kind] = [], 0
    requests.sent += [_encode(records, shape.media_type) for records in waiting.values() if records]
    return requests
