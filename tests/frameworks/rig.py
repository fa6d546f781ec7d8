"""Run a real agent framework against a scripted model, and keep what it exports beside what really happened.

A framework's program is tests/frameworks/<framework>/program.py, and `record <framework>+<variant>` runs it:

    from rig import MODEL, Rig, call, delegate, fail, hand, say

    rig = Rig(prose=[r"Handoff to the .*? request\\."])  # first: it points clients and exporters at itself
    instrument(rig.variant, rig.provider("library"))  # or any exporter, with rig.url as its OTLP/HTTP endpoint
    script = {
        "Desk": [call("find_book", title="Emma"), hand("transfer_to_loans", "Loans")],
        "Loans": [delegate("ask_archive", "Archive", input="Emma?"), call("stamp", ok=False), say("Done.")],
        "Archive": [fail(400)],
    }
    with rig.scenario("example", script, session_id="s-1"):
        run_the_agents()  # or rig.node("program.mjs", "example")
    rig.save()

The model speaks the APIs of OpenAI, Anthropic, Gemini and Bedrock, streamed or not. It knows an agent by the words
"You are <name>" in the request (`markers={name: regex}` for other words) and gives that agent's next turn. A turn
is one step, or a list of steps for several tool calls at once. Turn the client's retries off.

The truth follows from the turns that were served. Keywords of `scenario` add or replace facts: `status`,
`session_id`, `parallel`, `agent_starts` (when an agent starts more than once), `not_in_trace` (facts of which the
trace holds no evidence), or any other. `raises=` names the exception that must end the scenario. A scenario that
goes off its script, or exports no trace, is left out, and `save` then exits with an error.

`prose` holds regular expressions for the framework's own prompts, which are replaced by a filler, in nested JSON too.
"""

import base64
import contextlib
import gzip
import importlib.metadata
import itertools
import json
import lzma
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
import traceback
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import api_anthropic
import api_bedrock
import api_gemini
import api_openai
import tunnel
from google.protobuf.json_format import MessageToDict
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

MODEL = "gpt-4o-mini"
APIS = (api_openai, api_anthropic, api_gemini, api_bedrock)
HOST_ID = re.compile(r'(?<="host\.id","value":\{"stringValue":")[^"]+')
FILLER = "(framework text)"
ROOT = Path(__file__).resolve().parents[2]
SIGNALS = {"traces": ExportTraceServiceRequest, "logs": ExportLogsServiceRequest}
# Long enough that agents started together overlap in time.
MODEL_SECONDS = 0.05
PACKAGES_OF_NOTE = re.compile("agent|instrument|^openai$|^opentelemetry-sdk$|^mcp$")


@dataclass
class Step:
    kind: str
    text: str | None = None
    tool: str = ""
    args: dict = field(default_factory=dict)
    target: str = ""
    ok: bool = True
    status: int = 200


def say(text="Done."):
    return Step("say", text=text)


def fail(status=400):
    """The model request fails with this HTTP status."""
    return Step("fail", status=status)


def call(tool, /, ok=True, **args):
    """Call an ordinary tool; `ok=False` when the program makes it fail."""
    return Step("call", tool=tool, args=args, ok=ok)


def hand(tool, target, /, **args):
    """Call a tool that hands the conversation to `target`."""
    return Step("hand", tool=tool, args=args, target=target)


def delegate(tool, target, /, **args):
    """Call a tool that runs `target` as a sub-agent."""
    return Step("delegate", tool=tool, args=args, target=target)


def uncounted(tool, /, **args):
    """Ask for a tool that is no call in the truth: a final-answer tool, or one that awaits approval."""
    return Step("uncounted", tool=tool, args=args)


@dataclass
class Reply:
    """One served turn, which can be written in any of the APIs."""

    number: int
    agent: str
    steps: list

    # These are parts of `tokens`. Each API reports those that it knows of, in its own way.
    cache_read = 600
    cache_written = 200
    thinking = 30

    thought = "Let me see."
    refusal = "The model refused this request."

    @property
    def status(self):
        return self.steps[0].status

    @property
    def tokens(self):
        # Distinct for every request, so that a call counted twice or missed changes the total.
        return (1000 + 37 * self.number, 50 + 7 * self.number) if self.status == 200 else (0, 0)

    @property
    def text(self):
        return next((step.text for step in self.steps if step.text is not None), None)

    @property
    def calls(self):
        return [(f"call_{self.number}_{i}", s.tool, json.dumps(s.args)) for i, s in enumerate(self.steps) if s.tool]


class Handler(BaseHTTPRequestHandler):
    """The model and the OTLP sink, on one port."""

    def log_message(self, *_):
        pass

    def do_POST(self):
        path, body = self.path.partition("?")[0], self.read_body()
        if signal := re.search("/v1/(traces|logs)$", path):
            self.receive(signal[1], body)
        elif api := next((api for api in APIS if api.PATH.search(path)), None):
            self.answer(api, path, json.loads(body))
        else:
            self.send(200 if path.endswith("/v1/metrics") else 404, "")

    def read_body(self):
        if self.headers.get("Transfer-Encoding") == "chunked":
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body

    def receive(self, signal, body):
        if "json" in self.headers["Content-Type"]:
            self.server.rig.received[signal].append(json.loads(body))
            self.send(200, "{}")
        else:
            request = MessageToDict(SIGNALS[signal].FromString(body), use_integers_for_enums=True)
            self.server.rig.received[signal].append(map_strings(request, hex_id))
            self.send(200, "", "application/x-protobuf")

    def answer(self, api, path, request):
        reply = self.server.rig.next_reply(api.conversation(request))
        time.sleep(MODEL_SECONDS)
        self.send(reply.status, *api.answer(reply, path, request))

    def send(self, status, content, content_type="application/json"):
        body = content.encode() if isinstance(content, str) else content
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def map_strings(value, change, key=""):
    if isinstance(value, dict):
        return {name: map_strings(item, change, name) for name, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change, key) for item in value]
    return change(key, value) if isinstance(value, str) else value


def hex_id(key, text):
    return base64.b64decode(text).hex() if key in ("traceId", "spanId", "parentSpanId") else text


def spans_of(requests):
    for request in requests:
        for resource in request.get("resourceSpans", []):
            for scope in resource.get("scopeSpans", []):
                yield from scope.get("spans", [])


def truth_of(replies):
    steps = [(reply.agent, step) for reply in replies for step in reply.steps]
    nested = dict.fromkeys((agent, step.target) for agent, step in steps if step.kind == "delegate")
    return {
        "status": "ok",
        "session_id": None,
        "agents": list(dict.fromkeys(reply.agent for reply in replies)),
        "llm_calls": len(replies),
        "input_tokens": sum(reply.tokens[0] for reply in replies) or None,
        "output_tokens": sum(reply.tokens[1] for reply in replies) or None,
        "tool_calls": [{"tool": s.tool, "agent": agent, "ok": s.ok} for agent, s in steps if s.kind == "call"],
        "handoffs": [[agent, step.target] for agent, step in steps if step.kind == "hand"],
        "nested": [list(pair) for pair in nested],
        "parallel": [],
        "not_in_trace": [],
    }


class Rig:
    def __init__(self, prose=()):
        self.case = os.environ["RIG_CASE"]
        self.variant = self.case.partition("+")[2]
        self.flushes = []  # called after each scenario; add the flush of any exporter of your own
        self.received = {signal: [] for signal in SIGNALS}
        self._kept = {signal: [] for signal in SIGNALS}
        self._runs, self._left_out = [], []
        self._turns, self._markers, self._replies = {}, {}, []
        self._numbers, self._lock = itertools.count(1), threading.Lock()
        local = {sys.prefix: "/venv", str(ROOT): "/app", sys.base_prefix: "/python", str(Path.home()): "/home/user"}
        self._substitutions = [
            *(
                (re.compile(rf"(?<![\w/]){re.escape(path)}\b|(?<=//){re.escape(path)}\b"), to)
                for path, to in local.items()
            ),
            (re.compile(rf"(?<![\w.]){re.escape(socket.gethostname())}\b"), "host"),
            *((re.compile(pattern, re.DOTALL), FILLER) for pattern in prose),
        ]
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.rig = self
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.url = f"http://127.0.0.1:{server.server_port}"
        os.environ.update(
            OPENAI_BASE_URL=f"{self.url}/v1",
            OPENAI_API_BASE=f"{self.url}/v1",
            OPENAI_API_KEY="mock",
            ANTHROPIC_BASE_URL=self.url,
            ANTHROPIC_API_KEY="mock",
            GOOGLE_GEMINI_BASE_URL=self.url,
            GEMINI_API_KEY="mock",
            AWS_ENDPOINT_URL=self.url,
            AWS_ACCESS_KEY_ID="mock",
            AWS_SECRET_ACCESS_KEY="mock",
            AWS_DEFAULT_REGION="us-east-1",
            AWS_EC2_METADATA_DISABLED="true",
            OTEL_EXPORTER_OTLP_ENDPOINT=self.url,
            OTEL_EXPORTER_OTLP_PROTOCOL="http/protobuf",
        )

    def provider(self, service):
        """Set the global tracer and logger providers, with the stock exporters, and return the first."""
        from opentelemetry import _logs, trace
        from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk._logs import LoggerProvider
        from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        resource = Resource.create({"service.name": service})
        traces, logs = TracerProvider(resource=resource), LoggerProvider(resource=resource)
        traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        if path := os.environ.get("RIG_TUNNEL"):  # the live test's server gets the spans too
            traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{tunnel.entrance(path)}/v1/traces")))
        logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
        trace.set_tracer_provider(traces)
        _logs.set_logger_provider(logs)
        self.flushes += [traces.force_flush, logs.force_flush]
        return traces

    def node(self, file, *args):
        """Run a file that lies beside the program, with the case's npm packages. It must flush before it exits."""
        copy = shutil.copy(Path(sys.argv[0]).with_name(file), sys.prefix)
        subprocess.run(["node", copy, *args], check=True, timeout=120)

    def next_reply(self, request):
        messages = request.get("messages") or request.get("input") or []
        system = [m for m in messages if isinstance(m, dict) and m.get("role") in ("system", "developer")]
        with self._lock:
            agent = self._agent_in([request.get("instructions"), system]) or self._agent_in(messages)
            if self._turns.get(agent):
                turn = self._turns[agent].pop(0)
                reply = Reply(next(self._numbers), agent, turn if isinstance(turn, list) else [turn])
            else:
                print(f"No turn left for {agent}: {json.dumps(request)[:1500]}", file=sys.stderr)
                reply = Reply(0, agent, [Step("unscripted", status=400)])
            self._replies.append(reply)
        return reply

    def _agent_in(self, part):
        text = json.dumps(part, ensure_ascii=False)
        found = [(m.start(), -m.end(), a) for a, marker in self._markers.items() if (m := re.search(marker, text))]
        return min(found)[2] if found else None

    @contextlib.contextmanager
    def scenario(self, name, script, *, raises=(), markers=None, **facts):
        self._turns = {agent: list(turns) for agent, turns in script.items()}
        self._markers = {agent: rf"You are {re.escape(agent)}\b" for agent in script} | (markers or {})
        self._replies, faults = [], []
        try:
            yield
            if raises:
                faults.append(f"did not raise {raises}")
        except raises:
            pass
        except Exception:
            faults.append(traceback.format_exc())
        for flush in self.flushes:
            flush()
        received, self.received = self.received, {signal: [] for signal in SIGNALS}
        traces = self.ids_in(received)
        faults += [f"{agent} has {len(turns)} turns left" for agent, turns in self._turns.items() if turns]
        faults += [f"unscripted request of {r.agent}" for r in self._replies if r.steps[0].kind == "unscripted"]
        faults += [] if traces else ["no trace was exported"]
        print(f"{name}: spans per trace {list(traces.values())}", *faults, sep="\n  LEFT OUT: ")
        if faults:
            self._left_out.append(name)
            return
        self._runs.append({"scenario": name, "trace_id": traces.most_common(1)[0][0]} | truth_of(self._replies) | facts)
        for signal, requests in received.items():
            self._kept[signal] += requests

    def ids_in(self, received):
        """How many of a scenario's records each trace has."""
        return Counter(span["traceId"] for span in spans_of(received["traces"]))

    def _clean(self, _key, text):
        if text.startswith(("{", "[", '"')):
            with contextlib.suppress(ValueError):
                inner = json.loads(text)
                cleaned = map_strings(inner, self._clean)
                return text if cleaned == inner else json.dumps(cleaned, ensure_ascii=False)
        for pattern, replacement in self._substitutions:
            text = pattern.sub(replacement, text)
        return text

    def save(self):
        self._write(Path(os.environ["RIG_OUT"]))
        if self._left_out:
            sys.exit(f"Left out: {', '.join(self._left_out)}")

    def _write(self, folder):
        for signal, requests in self._kept.items():
            path = folder / f"{signal}.jsonl.xz"
            path.unlink(missing_ok=True)
            if requests:
                lines = (json.dumps(map_strings(r, self._clean), separators=(",", ":")) + "\n" for r in requests)
                path.write_bytes(lzma.compress(HOST_ID.sub("host", "".join(lines)).encode()))
                print(f"{path.name}: {path.stat().st_size:,} bytes")
        packages = {
            name: dist.version
            for dist in importlib.metadata.distributions()
            if PACKAGES_OF_NOTE.search(name := dist.name.lower().replace("_", "-"))
            or any(name.startswith(word) for word in self.case.split("+"))
        }
        truth = {"case": self.case, "packages": dict(sorted(packages.items())), "runs": self._runs}
        (folder / "truth.json").write_text(json.dumps(truth, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
