"""An agent whose tool fails on some orders. VERSION picks the code, and each call of a tool is noted in EFFECTS."""

import os
import sys

from agents import Agent, Runner, function_tool
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

VERSION = os.environ["VERSION"]
questions = sys.argv[1:] or [os.environ["SPANLANE_RERUN_INPUT"]]
provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
OpenAIAgentsInstrumentor().instrument(tracer_provider=provider)
print("The key is", os.environ["OPENAI_API_KEY"])


@function_tool
def find(order: int) -> str:
    """Find an order."""
    with open(os.environ["EFFECTS"], "a") as effects:
        print(order, file=effects)
    if VERSION == "broken" or order == 2:
        raise KeyError("the order has no address")
    return "shipped"


if VERSION == "partly fixed" and "3" in questions[0]:
    sys.exit(3)
clerk = Agent(
    "Clerk", instructions="Be kind." if VERSION == "reworded" else "Be brief.", model="gpt-4o-mini", tools=[find]
)
for question in questions:
    print(Runner.run_sync(clerk, question))
