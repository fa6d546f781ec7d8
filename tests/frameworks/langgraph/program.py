"""LangChain's and LangGraph's agents, swarms and supervisors.

Variants: openinference, traceloop, langsmith (add -private to turn content capture off), and others.
Add -double to instrument the OpenAI client too.
"""

import os

import vendors
from rig import MODEL, Rig, call, delegate, fail, hand, say, uncounted

rig = Rig(
    [
        r"Successfully transferred (back )?to \w+",
        r"Transferring back to \w+",
        r"Ask agent \S+ for help",
        r"Tool execution requires approval",
    ]
)
dialect, _, option = rig.variant.partition("-")
private = option == "private"
SERVICE = "harbour"


def openinference():
    from openinference.instrumentation.langchain import LangChainInstrumentor

    if private:
        os.environ.update(OPENINFERENCE_HIDE_INPUTS="true", OPENINFERENCE_HIDE_OUTPUTS="true")
    LangChainInstrumentor().instrument(tracer_provider=rig.provider(SERVICE))


def traceloop():
    from opentelemetry.instrumentation.langchain import LangchainInstrumentor

    if private:
        os.environ.update(TRACELOOP_TRACE_CONTENT="false")
    LangchainInstrumentor().instrument(tracer_provider=rig.provider(SERVICE))


def langsmith():
    os.environ.update(LANGSMITH_TRACING="true", LANGSMITH_TRACING_MODE="otel", LANGSMITH_ENDPOINT=rig.url)
    if private:
        os.environ.update(LANGSMITH_HIDE_INPUTS="true", LANGSMITH_HIDE_OUTPUTS="true")
    from langchain_core.tracers.langchain import wait_for_all_tracers

    rig.flushes.append(wait_for_all_tracers)
    rig.provider(SERVICE)


def langfuse():
    from langfuse.langchain import CallbackHandler

    vendors.langfuse(rig, SERVICE)
    return [CallbackHandler()]


def mlflow():
    vendors.mlflow(rig, SERVICE, "langchain")


def openlit():
    rig.provider(SERVICE)
    vendors.openlit(SERVICE)


def otel():
    os.environ.update(OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="SPAN_ONLY")
    from opentelemetry.instrumentation.genai.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument(tracer_provider=rig.provider(SERVICE))


def laminar():
    vendors.laminar(rig)


def monocle():
    vendors.monocle(rig, SERVICE)


def traceai():
    from traceai_langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument(tracer_provider=rig.provider(SERVICE))


def azure():
    rig.provider(SERVICE)
    from langchain_azure_ai.callbacks.tracers import AzureAIOpenTelemetryTracer

    return [AzureAIOpenTelemetryTracer(enable_content_recording=True)]


def aws():
    from amazon.opentelemetry.distro.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument(tracer_provider=rig.provider(SERVICE))


def bare():
    """A rerun needs no instrumentation."""


INSTRUMENTATIONS = (bare, openinference, traceloop, langsmith, langfuse, mlflow, openlit)
INSTRUMENTATIONS += (otel, laminar, monocle, traceai, azure, aws)
callbacks = {f.__name__: f for f in INSTRUMENTATIONS}[dialect]()
if option == "double":
    from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor

    OpenAIInstrumentor().instrument()

from langchain.agents import create_agent  # noqa: E402
from langchain.agents.middleware import HumanInTheLoopMiddleware, wrap_tool_call  # noqa: E402
from langchain_core.messages import ToolMessage  # noqa: E402
from langchain_core.tools import tool  # noqa: E402
from langchain_openai import ChatOpenAI  # noqa: E402
from langgraph.checkpoint.memory import InMemorySaver  # noqa: E402
from langgraph.graph import START, MessagesState, StateGraph  # noqa: E402
from langgraph.prebuilt import create_react_agent  # noqa: E402
from langgraph.types import interrupt  # noqa: E402
from langgraph_supervisor import create_supervisor  # noqa: E402
from langgraph_swarm import create_handoff_tool, create_swarm  # noqa: E402
from openai import BadRequestError  # noqa: E402

model = ChatOpenAI(model=MODEL, max_retries=0, stream_usage=True)


@tool
def read_tide(quay: str) -> str:
    """Report the tide."""
    return f"High water at {quay} 🌊"


@tool
def book_berth(berth: int) -> str:
    """Reserve a berth."""
    if berth == 13:
        raise ValueError("no such berth")
    return f"Berth {berth} is booked"


@tool
def raise_bridge(minutes: int) -> str:
    """Raise the bridge, once a person agrees."""
    return interrupt(f"Raise the bridge for {minutes} minutes?")


@wrap_tool_call
def recover(request, handler):
    try:
        return handler(request)
    except (ValueError, BadRequestError) as error:
        return ToolMessage(f"Failed: {error}", tool_call_id=request.tool_call["id"], status="error")


def agent(name, *tools, **options):
    return create_agent(model, [read_tide, book_berth, *tools], system_prompt=f"You are {name}.", name=name, **options)


def react_agent(name, *tools):
    return create_react_agent(model, [read_tide, book_berth, *tools], prompt=f"You are {name}.", name=name)


def as_tool(inner):
    @tool(f"ask_{inner.name}", description="Ask a colleague.")
    def ask_colleague(question: str) -> str:
        return inner.invoke({"messages": [("user", question)]})["messages"][-1].content

    return ask_colleague


def swarm(make, **targets):
    agents = [
        make(name, *(create_handoff_tool(agent_name=other, description="Pass the call on.") for other in others))
        for name, others in targets.items()
    ]
    return create_swarm(agents, default_active_agent=agents[0].name).compile()


def graph(*edges):
    builder = StateGraph(MessagesState)
    for _, name in edges:
        builder.add_node(name, agent(name))
    for edge in edges:
        builder.add_edge(*edge)
    return builder.compile(name="arrival")


def ask(name):
    return delegate(f"ask_{name}", name, question="What do you advise?")


def to(name):
    return hand(f"transfer_to_{name}", name)


def not_in_trace(name, script):
    """The facts of a scenario that this instrumentation does not export."""
    # A graph inside another gets no span of its own. Azure's tracer gives one to a graph that a lone tool call runs.
    by_one_tool = name in ("three_deep", "called_twice", "subagent_dies", "react_nested")
    if len(script) > 1 and (dialect == "openlit" or (dialect == "azure" and not by_one_tool)):
        yield from ["agents", "tool_calls", "handoffs", "nested", "parallel"]
    if name == "paused" and dialect in ("otel", "azure", "monocle"):
        yield "status"
    if dialect == "aws":
        yield "session_id"
    # The history's tool calls are left out, and one of them is the only sign that control came back.
    if name == "supervisor" and dialect in ("traceai", "monocle"):
        yield "handoffs"


def record(name, top, script, stream=False, **facts):
    if private and name not in ("relay", "three_deep", "react_nested", "paused"):
        return
    facts["not_in_trace"] = list(not_in_trace(name, script))
    session = f"call-{name}"
    config = {"configurable": {"thread_id": session}, "callbacks": callbacks}
    if dialect == "langfuse":
        config["metadata"] = {"langfuse_session_id": session}
    question = {"messages": [("user", "May the Ærø ferry dock at noon?")]}
    with rig.scenario(name, script, session_id=session, **facts):
        if stream:
            list(top.stream(question, config, stream_mode="messages"))
        else:
            top.invoke(question, config)


TIDE, BERTH, DONE = call("read_tide", quay="North Quay"), call("book_berth", berth=4), say("Dock at noon.")
PAIR = {"pilot": [TIDE, say("Deep enough.")], "docker": [BERTH, DONE]}
RELAY = {"radio": [to("pilot")], "pilot": [TIDE, to("docker")], "docker": [BERTH, DONE]}

record("single", agent("master"), {"master": [[TIDE, BERTH], DONE]})
record("streaming", agent("master"), {"master": [TIDE, DONE]}, stream=True)
record("relay", swarm(agent, radio=["pilot"], pilot=["docker"], docker=[]), RELAY)
record(
    "handback",
    swarm(agent, radio=["pilot"], pilot=["radio"]),
    {"radio": [to("pilot"), DONE], "pilot": [TIDE, to("radio")]},
    agent_starts=["radio", "pilot", "radio"],
)
record(
    "three_deep",
    agent("master", as_tool(agent("pilot", as_tool(agent("lookout"))))),
    {"master": [ask("pilot"), DONE], "pilot": [ask("lookout"), say()], "lookout": [TIDE, say()]},
)
record("sequence", graph((START, "pilot"), ("pilot", "docker")), PAIR)
record("parallel", graph((START, "pilot"), (START, "docker")), PAIR, parallel=[list(PAIR)])
record(
    "parallel_subagents",
    agent("master", as_tool(agent("pilot")), as_tool(agent("docker"))),
    {"master": [[ask("pilot"), ask("docker")], DONE]} | PAIR,
    parallel=[list(PAIR)],
)
record(
    "called_twice",
    agent("master", as_tool(agent("pilot"))),
    {"master": [ask("pilot"), ask("pilot"), DONE], "pilot": [say("Wait."), say("Now.")]},
    agent_starts=["master", "pilot", "pilot"],
)
record(
    "subagent_dies",
    agent("master", as_tool(agent("pilot")), middleware=[recover]),
    {"master": [ask("pilot"), DONE], "pilot": [TIDE, fail()]},
)
record("tool_error", agent("master", middleware=[recover]), {"master": [call("book_berth", ok=False, berth=13), DONE]})
record("failed", agent("master"), {"master": [TIDE, fail()]}, raises=BadRequestError, status="error")
record(
    "paused",
    agent("master", middleware=[HumanInTheLoopMiddleware({"book_berth": True})], checkpointer=InMemorySaver()),
    {"master": [TIDE, uncounted("book_berth", berth=4)]},
    status="paused",
)
record(
    "paused_in_tool",
    agent("master", raise_bridge, checkpointer=InMemorySaver()),
    {"master": [uncounted("raise_bridge", minutes=5)]},
    status="paused",
)
record("react_single", react_agent("master"), {"master": [TIDE, DONE]})
record("react_relay", swarm(react_agent, radio=["pilot"], pilot=["docker"], docker=[]), RELAY)
record(
    "react_nested",
    react_agent("master", as_tool(react_agent("pilot"))),
    {"master": [ask("pilot"), DONE], "pilot": [TIDE, say()]},
)
record(
    "supervisor",
    create_supervisor(
        [agent("pilot")],
        model=model,
        prompt="You are master.",
        supervisor_name="master",
    ).compile(),
    {"master": [to("pilot"), DONE], "pilot": [TIDE, say()]},
    agent_starts=["master", "pilot", "master"],
    # The library itself hands back, with a transfer_back_to_master message that no model wrote.
    handoffs=[["master", "pilot"], ["pilot", "master"]],
)
rig.save()
