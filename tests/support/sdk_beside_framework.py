"""Pydantic AI with its own instrumentation and the app's own provider, inside the SDK's scopes."""

import json
import sys

import spanlane_sdk as sdk
from frameworks import tunnel
from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent
from pydantic_ai.models.test import TestModel

theirs = InMemorySpanExporter()
provider = TracerProvider(resource=Resource({"service.name": "theirs"}))
provider.add_span_processor(SimpleSpanProcessor(theirs))
trace.set_tracer_provider(provider)
sdk.init("ours", tunnel.entrance(sys.argv[1]))
Agent.instrument_all()
researcher = Agent(TestModel(), name="researcher")


@researcher.tool_plain
def search(query: str) -> str:
    sdk.classification("lookup")
    sdk.flush(30)
    print(run.run_id, flush=True)
    input()
    return "found"


with sdk.run("chat") as run, sdk.agent("lead"):
    researcher.run_sync("Find it")
sdk.flush(30)
print(json.dumps([span.resource.attributes["service.name"] for span in theirs.get_finished_spans()]))
