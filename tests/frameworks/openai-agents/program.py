"""A lending library run by the OpenAI Agents SDK, under each instrumentation that exports it."""

import asyncio
import contextlib
import os

import agents
import vendors
from agents import Agent, Runner, function_tool
from openai import AsyncOpenAI, BadRequestError
from rig import MODEL, Rig, call, delegate, fail, hand, say, uncounted

rig = Rig(
    prose=[
        r"Handoff to the \w+ agent to handle the request\. ?",
        r"An error occurred while running the tool\.( Please try again\.)?",
        r"Default input schema for agent-as-tool calls\.",
    ]
)
QUESTION = "Is 雪国 on the shelf? 📚"
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def openinference(hide=False, client_too=False):
    from openinference.instrumentation import TraceConfig, using_session
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    settings = {"tracer_provider": rig.provider("library"), "config": TraceConfig(hide_inputs=hide, hide_outputs=hide)}
    OpenAIAgentsInstrumentor().instrument(**settings)
    if client_too:
        from openinference.instrumentation.openai import OpenAIInstrumentor

        OpenAIInstrumentor().instrument(**settings)
    return using_session


def traceloop():
    from opentelemetry.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    OpenAIAgentsInstrumentor(replace_existing_processors=True).instrument(tracer_provider=rig.provider("library"))


def logfire():
    vendors.logfire(rig, "library").instrument_openai_agents()


def openlit():
    rig.provider("library")
    vendors.openlit("library")


def langsmith():
    vendors.langsmith(rig, "library")
    from langsmith.integrations.openai_agents_sdk import OpenAIAgentsTracingProcessor

    agents.set_trace_processors([OpenAIAgentsTracingProcessor()])


def otel(content):
    os.environ[CAPTURE] = content
    from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
    from opentelemetry.instrumentation.genai.openai_agents import OpenAIAgentsInstrumentor

    rig.provider("library")
    OpenAIAgentsInstrumentor().instrument(disable_openai_trace_export=True)
    OpenAIInstrumentor().instrument()


def otel_v2():
    from opentelemetry.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    OpenAIAgentsInstrumentor().instrument(tracer_provider=rig.provider("library"))


def traceai():
    from traceai_openai_agents import OpenAIAgentsInstrumentor

    OpenAIAgentsInstrumentor().instrument(tracer_provider=rig.provider("library"))


def aws():
    from amazon.opentelemetry.distro.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    OpenAIAgentsInstrumentor().instrument(tracer_provider=rig.provider("library"))


INSTRUMENTATIONS = {
    "openinference": openinference,
    "openinference-double": lambda: openinference(client_too=True),
    "openinference-private": lambda: openinference(hide=True),
    "traceloop": traceloop,
    "logfire": logfire,
    "openlit": openlit,
    "mlflow": lambda: vendors.mlflow(rig, "library", "openai"),
    "langsmith": langsmith,
    "otel": lambda: otel("SPAN_ONLY"),
    "otel-logs": lambda: otel("EVENT_ONLY"),
    "otel-private": lambda: otel("NO_CONTENT"),
    "otel-v2": otel_v2,
    "laminar": lambda: vendors.laminar(rig),
    "traceai": traceai,
    "aws": aws,
    "bare": lambda: None,
}

agents.set_trace_processors([])  # nothing goes to OpenAI's trace store
in_session = INSTRUMENTATIONS[rig.variant]() or contextlib.nullcontext
agents.set_default_openai_client(AsyncOpenAI(max_retries=0), use_for_tracing=False)


@function_tool
async def find_book(title: str) -> str:
    """Look a book up."""
    return f"{title}: shelf 7"


@function_tool
async def print_label(title: str) -> str:
    """Print a label."""
    raise RuntimeError("the printer is jammed")


@function_tool(needs_approval=True)
async def waive_fine(member: str) -> str:
    """Waive a fine."""
    return "waived"


def agent(name, *helpers, handoffs=()):
    tools = [helper.as_tool(f"ask_{helper.name.lower()}", "Ask a colleague.") for helper in helpers]
    tools += [find_book, print_label, waive_fine]
    return Agent(name=name, instructions=f"You are {name}.", model=MODEL, tools=tools, handoffs=list(handoffs))


def transfer(target):
    return hand(f"transfer_to_{target.lower()}", target)


def ask(helper):
    return delegate(f"ask_{helper.lower()}", helper, input=QUESTION)


def not_in_trace(name, script):
    """The facts of a scenario that this instrumentation does not export."""
    variant, tokens = rig.variant, ["input_tokens", "output_tokens"]
    if variant in ("traceloop", "otel-v2", "traceai", "aws"):
        yield "session_id"
    # These read usage from the model's response, which the SDK withholds along with the content.
    reads_response = ("openinference", "openinference-private", "traceloop", "otel-v2", "langsmith", "traceai")
    # Laminar then has only sums over turns, which overlap.
    if name.startswith("private") and variant in (*reads_response, "laminar"):
        yield from tokens
    # Each Runner.run has a trace of its own.
    if variant == "langsmith" and ("Head" in script or name == "sequence"):
        yield from ["llm_calls", *tokens, "agents", "tool_calls", "handoffs", "nested", "parallel"]
    # No handoff span, and no model output to show the transfer call.
    if variant == "otel-private" and any(transfer(other) in turns for turns in script.values() for other in script):
        yield "handoffs"
    # The model spans of a stream are never ended.
    if variant == "openlit" and name.startswith("streamed"):
        yield from ["llm_calls", *tokens]
    # A call that awaits approval looks like one that returned nothing.
    if name == "paused" and variant != "openlit":
        yield from ["status", "tool_calls"]


@contextlib.contextmanager
def scenario(name, script, **facts):
    """Yields the settings of a run in this scenario's session."""
    session = f"library-{name}"
    facts["not_in_trace"] = list(not_in_trace(name, script))
    # Read by every run, nested ones too.
    os.environ["OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA"] = str(not name.startswith("private"))
    with rig.scenario(name, script, session_id=session, **facts), in_session(session):
        yield agents.RunConfig(workflow_name="lending", group_id=session)


async def main():
    find = call("find_book", title="雪国")
    relay = agent("Desk", handoffs=[agent("Loans", handoffs=[agent("Courier")])])
    script = {"Desk": [transfer("Loans")], "Loans": [find, transfer("Courier")], "Courier": [say()]}
    for name in ("relay", "private_relay"):
        with scenario(name, script) as config:
            await Runner.run(relay, QUESTION, run_config=config)
    with scenario("streamed_relay", script) as config:
        async for _ in Runner.run_streamed(relay, QUESTION, run_config=config).stream_events():
            pass

    desk = agent("Desk")
    desk.handoffs.append(agent("Loans", handoffs=[desk]))
    script = {"Desk": [transfer("Loans"), say()], "Loans": [find, transfer("Desk")]}
    with scenario("handback", script, agent_starts=["Desk", "Loans", "Desk"]) as config:
        await Runner.run(desk, QUESTION, run_config=config)

    head = agent("Head", agent("Archive", agent("Vault")), agent("Loans"))
    script = {"Head": [ask("Archive"), say()], "Archive": [ask("Vault"), say()], "Vault": [find, say()]}
    for name in ("three_deep", "private_three_deep"):
        with scenario(name, script) as config:
            await Runner.run(head, QUESTION, run_config=config)

    script = {"Desk": [find, say()], "Loans": [say()]}
    with scenario("sequence", script) as config, agents.trace("lending", group_id=config.group_id):
        await Runner.run(agent("Desk"), QUESTION, run_config=config)
        await Runner.run(agent("Loans"), QUESTION, run_config=config)

    with scenario("subagent_dies", {"Head": [ask("Archive"), find, say()], "Archive": [fail()]}) as config:
        await Runner.run(head, QUESTION, run_config=config)

    script = {"Head": [[ask("Archive"), ask("Loans")], say()], "Archive": [find, say()], "Loans": [find, say()]}
    with scenario("parallel_nested", script, parallel=[["Archive", "Loans"]]) as config:
        await Runner.run(head, QUESTION, run_config=config)

    script = {"Head": [ask("Archive"), ask("Archive"), say()], "Archive": [say(), find, say()]}
    with scenario("called_twice", script, agent_starts=["Head", "Archive", "Archive"]) as config:
        await Runner.run(head, QUESTION, run_config=config)

    script = {"Head": [ask("Desk"), say()], "Desk": [transfer("Loans")], "Loans": [find, say()]}
    with scenario("handoff_in_nested", script, nested=[["Head", "Desk"], ["Head", "Loans"]]) as config:
        await Runner.run(agent("Head", relay), QUESTION, run_config=config)

    with scenario("tool_error", {"Desk": [call("print_label", ok=False, title="雪国"), find, say()]}) as config:
        await Runner.run(agent("Desk"), QUESTION, run_config=config)

    script = {"Desk": [transfer("Loans")], "Loans": [find, fail()]}
    with scenario("failed", script, status="error", raises=BadRequestError) as config:
        await Runner.run(relay, QUESTION, run_config=config)

    with scenario("paused", {"Desk": [find, uncounted("waive_fine", member="m-7")]}, status="paused") as config:
        result = await Runner.run(agent("Desk"), QUESTION, run_config=config)
        assert result.interruptions


asyncio.run(main())
rig.save()
