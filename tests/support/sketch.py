"""Sketch a run as nested spans, and assemble it without a server."""

import json

from spanlane.api.replies import encode
from spanlane.ingest.prepare import prepare
from spanlane.runs import assemble
from spanlane.runs.prices import Prices

ZERO, MS, TRACE = 1_760_000_000 * 10**9, 10**6, "ab" * 16
PRICES = Prices()


def _attributes(attributes):
    fields = {bool: "boolValue", int: "intValue", float: "doubleValue", str: "stringValue"}
    values = {key: value if type(value) in fields else json.dumps(value) for key, value in attributes.items()}
    return [{"key": key, "value": {fields[type(value)]: value}} for key, value in values.items()]


def step(name, start, end, *children, attributes=None, error=None, events=(), scope="app"):
    events = [*events, *([("exception", {"exception.type": error, "exception.message": "it broke"})] if error else [])]
    span = {
        "name": name,
        "startTimeUnixNano": ZERO + int(start * MS),
        "endTimeUnixNano": ZERO + int(end * MS),
        "attributes": _attributes(attributes or {}),
        "events": [{"name": n, "timeUnixNano": ZERO + int(end * MS), "attributes": _attributes(a)} for n, a in events],
        "status": {"code": 2 if error else 0},
    }
    return span, scope, children


def agent(name, *more, attributes=None, **options):
    own = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
    return step(name, *more, attributes=own | (attributes or {}), **options)


def tool(name, *more, args=None, result=None, attributes=None, **options):
    own = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    own |= {f"gen_ai.tool.call.{key}": value for key, value in (("arguments", args), ("result", result)) if value}
    return step(name, *more, attributes=own | (attributes or {}), **options)


def chat(*more, tokens=10, asks=(), attributes=None, **options):
    own = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o-mini"}
    own |= {"gen_ai.usage.input_tokens": tokens} if tokens is not None else {}
    if asks:
        parts = [{"type": "tool_call", "id": f"call-{name}", "name": name} for name in asks]
        own["gen_ai.output.messages"] = [{"role": "assistant", "parts": parts}]
    return step("chat", *more, attributes=own | (attributes or {}), **options)


def request(*tops, trace=TRACE):
    scopes, stack, count = {}, [(top, "") for top in reversed(tops)], 0
    while stack:
        (span, scope, children), parent = stack.pop()
        count += 1
        span_id = f"{count:016x}"
        scopes.setdefault(scope, []).append(span | {"traceId": trace, "spanId": span_id, "parentSpanId": parent})
        stack += [(child, span_id) for child in reversed(children)]
    return {"resourceSpans": [{"scopeSpans": [{"scope": {"name": n}, "spans": s} for n, s in scopes.items()]}]}


def spans_of(*tops):
    return prepare(json.dumps(request(*tops)).encode(), "traces", True, "")[0].spans


def log(event, number, time, attributes):
    """A log record of the span that comes `number`th in a sketch, parents first."""
    record = {"eventName": event, "timeUnixNano": ZERO + time * MS, "attributes": _attributes(attributes)}
    records = [record | {"traceId": TRACE, "spanId": f"{number:016x}"}]
    body = {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
    return prepare(json.dumps(body).encode(), "logs", True, "")[0].spans[0]


def view(spans, trace=TRACE):
    """As the API would show it."""
    whole = assemble(trace, "", spans, PRICES)
    return json.loads(
        encode({"run": whole.run, "events": whole.events, "steps": whole.steps, "agents": whole.agent_runs})
    )


class Sketch:
    def __init__(self, *tops, logs=(), without=()):
        shown = view([span for number, span in enumerate(spans_of(*tops), 1) if number not in without] + list(logs))
        self.run, self.events, self.steps = shown["run"], shown["events"], shown["steps"]

    def data(self, debug_type, *fields):
        return [
            (event["agent"], *(event["data"][field] for field in fields))
            for event in self.events
            if event["debug_type"] == debug_type
        ]
