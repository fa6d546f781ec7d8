"""An MCP server in a process of its own, which exports the spans that the MCP SDK makes."""

from mcp.server import MCPServer
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

provider = TracerProvider(resource=Resource.create({"service.name": "timetable"}))
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
server = MCPServer("timetable", log_level="CRITICAL")


@server.tool()
def next_train(station: str) -> str:
    """Find the next train."""
    return f"{station}: 09:41"


@server.tool()
def book_seat(station: str) -> str:
    """Book a seat."""
    raise RuntimeError("the train is full")


server.run()
