"""Haystack's agents and pipelines, with its own tracer. Variant: private, with content off as it is by default."""

import os

from rig import MODEL, Rig, call, delegate, fail, say

rig = Rig(prose=[r"The task to delegate.*", r"Exactly one user message.*"])
os.environ["HAYSTACK_CONTENT_TRACING_ENABLED"] = str(rig.variant != "private").lower()

from haystack import Pipeline, tracing  # noqa: E402
from haystack.components.agents import Agent  # noqa: E402
from haystack.components.builders import ChatPromptBuilder  # noqa: E402
from haystack.components.generators.chat import OpenAIChatGenerator  # noqa: E402
from haystack.components.retrievers.in_memory import InMemoryBM25Retriever  # noqa: E402
from haystack.core.errors import PipelineRuntimeError  # noqa: E402
from haystack.dataclasses import ChatMessage, Document  # noqa: E402
from haystack.document_stores.in_memory import InMemoryDocumentStore  # noqa: E402
from haystack.tools import AgentTool, create_tool_from_function  # noqa: E402
from haystack_integrations.tracing.opentelemetry import OpenTelemetryTracer  # noqa: E402

tracing.enable_tracing(OpenTelemetryTracer(rig.provider("pottery").get_tracer("app")))
QUESTION = "Is the kiln cool yet?"


def read_gauge(kiln: str) -> str:
    """Read a kiln's temperature."""
    if kiln == "old":
        raise ValueError("the gauge is broken")
    return "40 °C"


def generator(**options):
    return OpenAIChatGenerator(model=MODEL, max_retries=0, **options)


def agent(name, *tools, **options):
    tools = [create_tool_from_function(read_gauge), *tools]
    return Agent(chat_generator=generator(**options), system_prompt=f"You are {name}.", tools=tools)


def record(name, potter, script, **facts):
    pipeline = Pipeline()
    pipeline.add_component("Potter", potter)
    if rig.variant == "private":
        facts["not_in_trace"] = ["input_tokens", "output_tokens"]
    with rig.scenario(name, script, **facts):
        pipeline.run({"Potter": {"messages": [ChatMessage.from_user(QUESTION)]}})


READ = call("read_gauge", kiln="new")
record("single", agent("Potter"), {"Potter": [READ, say()]})
record("two_tools_at_once", agent("Potter"), {"Potter": [[READ, call("read_gauge", kiln="gas")], say()]})
record("tool_error", agent("Potter"), {"Potter": [call("read_gauge", ok=False, kiln="old"), READ, say()]})
record("failed", agent("Potter"), {"Potter": [READ, fail()]}, status="error", raises=PipelineRuntimeError)
streams = {"streaming_callback": lambda _: None, "generation_kwargs": {"stream_options": {"include_usage": True}}}
record("streaming", agent("Potter", **streams), {"Potter": [READ, say()]})
stoker = AgentTool(agent("Stoker"), name="Stoker", description="Ask the stoker.")
ASK = delegate("Stoker", "Stoker", messages=[{"role": "user", "content": "How hot is it?"}])
record("agent_as_tool", agent("Potter", stoker), {"Potter": [ASK, say()], "Stoker": [READ, say("Cool.")]})
record("subagent_dies", agent("Potter", stoker), {"Potter": [ASK, say()], "Stoker": [fail()]})

if rig.variant != "private":
    # Outside a pipeline, an agent has no name.
    with rig.scenario("alone", {"haystack.agent.run": [READ, say()]}, markers={"haystack.agent.run": "You are Potter"}):
        agent("Potter").run(messages=[ChatMessage.from_user(QUESTION)])

    store = InMemoryDocumentStore()
    store.write_documents([Document(content="The kiln takes a day to cool.")])
    template = [
        ChatMessage.from_system("You are Potter. {% for each in documents %}{{ each.content }}{% endfor %}"),
        ChatMessage.from_user("{{ query }}"),
    ]
    search = Pipeline()
    search.add_component("notes", InMemoryBM25Retriever(store))
    search.add_component("prompt", ChatPromptBuilder(template, required_variables="*"))
    search.add_component("writer", generator())
    search.connect("notes.documents", "prompt.documents")
    search.connect("prompt.prompt", "writer.messages")
    with rig.scenario("retrieval", {"Potter": [say()]}, agents=[]):
        search.run({"notes": {"query": QUESTION}, "prompt": {"query": QUESTION}})
rig.save()
