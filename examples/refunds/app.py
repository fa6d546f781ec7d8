"""A refund desk with a bug, which docs/guides/reproduce-and-test.md finds and fixes."""

import json
import os

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent

agent = Agent(
    "openai-chat:gpt-4o-mini",
    name="refunds",
    instructions='You are the refund desk. Answer in JSON, as {"refunded": true}.',
    defer_model_check=True,
)


@agent.tool_plain
def refund(order: str) -> str:
    """Pay an order back."""
    print(f"Paying back {order}.")
    return f"{order} is paid back"


def handle(ticket: str) -> bool:
    with trace.get_tracer("refunds").start_as_current_span("handle ticket"):
        reply = agent.run_sync(ticket).output
        return bool(json.loads(reply)["refunded"])


def start_tracing(endpoint: str | None = None) -> None:
    provider = TracerProvider(resource=Resource.create({"service.name": "refunds"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint)))
    trace.set_tracer_provider(provider)
    Agent.instrument_all()


if __name__ == "__main__":
    start_tracing()
    print(handle(os.environ["SPANLANE_RERUN_INPUT"]))
