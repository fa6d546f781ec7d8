"""Seeded traffic: the recorded runs with fresh ids, times and text, and one long run.

A recorded run is encoded once. Each copy overwrites values of the same length in place, which is quick.
"""

import base64
import json
import lzma
import random
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

from google.protobuf.json_format import Parse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from bench.harness import JSON, PROTOBUF

_RECORDINGS = Path(__file__).resolve().parents[1] / "tests" / "recordings"
_RUNS_A_RECORDING = 4
_HALF_HOUR = 1800 * 10**9
_ID = re.compile(r'("(?:traceId|spanId|parentSpanId)":")([0-9a-f]+)')
_TIME = re.compile(r'UnixNano":"([0-9]{19})"')
_SENTENCE = re.compile(r"[A-Z][a-z]+(?: [A-Za-z]+){3,}(?=[.?])")

Value = bytes | int | str
"""An id, a time or a text."""

_Placed = tuple[Any, Any, Any]
"""A span, after its resource and scope."""


class Prose:
    """Made-up words, some far more common than others, which compress about as real text does."""

    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._words = ["".join(rng.choices("aaeeeiioouttnnsshrrdlcmwfgypb", k=2 + n % 7)) for n in range(10_000)]
        self._weights = list(accumulate(1 / rank for rank in range(1, 10_001)))

    def __call__(self, length: int) -> str:
        return " ".join(self._rng.choices(self._words, cum_weights=self._weights, k=length // 3 + 1))[:length]


@dataclass
class Traffic:
    bodies: list[bytes]
    spans: int


def _spell(value: Value, media_type: str) -> bytes:
    if isinstance(value, bytes):
        return value.hex().encode() if media_type == JSON else value
    return value.to_bytes(8, "little") if isinstance(value, int) and media_type != JSON else str(value).encode()


def _as_json(spans: list[_Placed]) -> str:
    resources: dict[str, Any] = {}
    for resource, scope, span in spans:
        scopes = resources.setdefault(repr(resource), {"resource": resource, "scopeSpans": []})["scopeSpans"]
        if not scopes or scopes[-1]["scope"] != scope:
            scopes.append({"scope": scope, "spans": []})
        scopes[-1]["spans"].append(span)
    return ",".join(json.dumps(each, separators=(",", ":")) for each in resources.values())


def _encode(text: str, media_type: str) -> bytes:
    if media_type == JSON:
        return text.encode()
    text = _ID.sub(lambda found: found[1] + base64.b64encode(bytes.fromhex(found[2])).decode(), text)
    return Parse(f'{{"resourceSpans":[{text}]}}', ExportTraceServiceRequest()).SerializeToString()


def _places(body: bytes, value: bytes) -> Iterator[int]:
    at = -len(value)
    while (at := body.find(value, at + len(value))) >= 0:
        yield at


class _Template:
    """A recorded run in pieces of at most `most` spans. Its most repeated sentence goes on for `length` characters."""

    def __init__(self, spans: list[_Placed], media_type: str, most: int, length: int) -> None:
        self._media_type = media_type
        groups = [spans[first : first + most] for first in range(0, len(spans), most)]
        texts = list(map(_as_json, groups))
        whole, filler = "".join(texts), "~" * length
        for sentence, _ in Counter(_SENTENCE.findall(whole)).most_common(1):
            texts = [text.replace(sentence, f"{sentence} {filler}") for text in texts]
        times = sorted(set(map(int, _TIME.findall(whole))))
        self._start = times[0]
        self._values: list[Value] = [filler, *times, *sorted({bytes.fromhex(id) for _, id in _ID.findall(whole)})]
        spelled = [_spell(value, media_type) for value in self._values]
        self._pieces = []
        for group, text in zip(groups, texts, strict=True):
            body = _encode(text, media_type)
            slots = [(slice(at, at + len(old)), n) for n, old in enumerate(spelled) for at in _places(body, old)]
            self._pieces.append((len(group), body, slots))

    def copy(self, rng: random.Random, prose: Prose, start: int) -> Iterator[tuple[int, bytearray]]:
        def renew(value: Value) -> Value:
            if isinstance(value, int):
                return value - self._start + start
            return rng.randbytes(len(value)) if isinstance(value, bytes) else prose(len(value))

        fresh = [_spell(renew(value), self._media_type) for value in self._values]
        for count, body, slots in self._pieces:
            piece = bytearray(body)
            for place, n in slots:
                piece[place] = fresh[n]
            yield count, piece


@cache
def _templates(media_type: str, most: int) -> list[_Template]:
    rng, templates = random.Random(0), []
    for path in sorted(_RECORDINGS.glob("*/traces.jsonl.xz")):
        if not path.with_name("truth.json").exists():  # a coding agent, whose runs are in its logs
            continue
        if "private" in path.parent.name:  # without content, they would flatter every figure
            continue
        runs: defaultdict[str, list[_Placed]] = defaultdict(list)
        for line in lzma.decompress(path.read_bytes()).splitlines():
            for resource in json.loads(line)["resourceSpans"]:
                for scope in resource["scopeSpans"]:
                    for span in scope["spans"]:
                        runs[span["traceId"]].append((resource["resource"], scope.get("scope", {}), span))
        truths = json.loads(path.with_name("truth.json").read_bytes())["runs"]
        for truth in rng.sample(truths, min(len(truths), _RUNS_A_RECORDING)):
            templates.append(_Template(runs[truth["trace_id"]], media_type, most, rng.randint(200, 1200)))
    return templates


def recorded_runs(spans: int, media_type: str = PROTOBUF, batch: int = 512, window: range | None = None) -> Traffic:
    """Whole runs, at least this many spans, about `batch` a request. They start within `window`, in nanoseconds."""
    window = window or range(time.time_ns() - _HALF_HOUR, time.time_ns())
    rng, templates = random.Random(1), _templates(media_type, batch)
    prose, traffic = Prose(rng), Traffic([], 0)
    pieces: list[bytearray] = []
    waiting = 0

    def flush() -> None:
        traffic.bodies.append(b'{"resourceSpans":[%b]}' % b",".join(pieces) if media_type == JSON else b"".join(pieces))
        pieces.clear()

    while traffic.spans < spans:
        for count, piece in rng.choice(templates).copy(rng, prose, window[len(window) * traffic.spans // spans]):
            if waiting + count > batch:
                flush()
                waiting = 0
            pieces.append(piece)
            waiting += count
            traffic.spans += count
    flush()
    return traffic


def long_run(spans: int, batch: int = 100) -> tuple[str, Traffic]:
    """A run's id and its requests: one agent calls a model and a tool in turn, and its own span comes last."""
    rng = random.Random(spans)
    prose, trace_id, root_id = Prose(rng), rng.randbytes(16), rng.randbytes(8)
    tick = 10**7
    began = time.time_ns() - spans * tick

    def messages(role: str, length: int) -> str:
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": prose(length)}]}])

    traffic = Traffic([], spans)
    for first in range(0, spans, batch):
        request = ExportTraceServiceRequest()
        resource = request.resource_spans.add()
        resource.resource.attributes.add(key="service.name").value.string_value = "long-runs"
        scope = resource.scope_spans.add()
        for n in range(first, min(first + batch, spans)):
            span = scope.spans.add(trace_id=trace_id, span_id=rng.randbytes(8), parent_span_id=root_id)
            span.start_time_unix_nano, span.end_time_unix_nano = began + n * tick, began + (n + 1) * tick
            facts: dict[str, str | int]
            if n == spans - 1:
                span.span_id, span.parent_span_id, span.start_time_unix_nano = root_id, b"", began
                span.name, facts = "invoke_agent surveyor", {"agent.name": "surveyor"}
            elif n % 2:
                span.name = "execute_tool search"
                facts = {"tool.name": "search", "tool.call.arguments": json.dumps({"query": prose(40)})}
                facts["tool.call.result"] = prose(400)
            else:
                span.name = "chat gpt-4o-mini"
                facts = {"request.model": "gpt-4o-mini", "input.messages": messages("user", 800)}
                facts |= {"output.messages": messages("assistant", 200), "usage.input_tokens": rng.randint(200, 900)}
                facts["usage.output_tokens"] = rng.randint(10, 200)
            for key, value in {"operation.name": span.name.split()[0], **facts}.items():
                attribute = span.attributes.add(key=f"gen_ai.{key}").value
                setattr(attribute, "int_value" if isinstance(value, int) else "string_value", value)
        traffic.bodies.append(request.SerializeToString())
    return trace_id.hex(), traffic


def unrepeated(traffic: Traffic) -> Traffic:
    """The worst case for caches: each attribute of over 30 characters gets an ending of its own, in blanks."""
    bodies, numbers, blanks = [], iter(range(1 << 62)), str.maketrans("01", " \t")
    for body in traffic.bodies:
        request = ExportTraceServiceRequest.FromString(body)
        for resource in request.resource_spans:
            for span in (span for scope in resource.scope_spans for span in scope.spans):
                for pair in chain(span.attributes, *(event.attributes for event in span.events)):
                    if len(pair.value.string_value) > 30:
                        pair.value.string_value += f"{next(numbers):b}".translate(blanks)
        bodies.append(request.SerializeToString())
    return Traffic(bodies, traffic.spans)
