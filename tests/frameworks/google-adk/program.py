"""Google's Agent Development Kit. Variants: none (its own), schema1 (its older format), openinference, openlit."""

import asyncio
import os

import vendors
from rig import MODEL, Rig, call, delegate, fail, hand, say, uncounted

rig = Rig(
    prose=[
        r"You are an agent\. Your internal name is \S+",
        r"You have a list of other agents.*",
        r"For context: below is.*",
        r"Transfer the query to another agent.*",
        r"[Pp]lease approve or reject.*?\.",
        r"Continue processing previous.*?needed\.",
    ]
)
provider = rig.provider("museum")
if rig.variant == "openlit":
    vendors.openlit("museum")
if rig.variant == "schema1":
    os.environ["ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN"] = "1"

from google.adk.agents import LlmAgent, LoopAgent, ParallelAgent, SequentialAgent  # noqa: E402
from google.adk.agents.run_config import RunConfig, StreamingMode  # noqa: E402
from google.adk.models.lite_llm import LiteLlm  # noqa: E402
from google.adk.runners import InMemoryRunner  # noqa: E402
from google.adk.tools import FunctionTool  # noqa: E402
from google.adk.tools.agent_tool import AgentTool  # noqa: E402
from google.adk.workflow import Workflow  # noqa: E402
from google.genai import types  # noqa: E402
from litellm import BadRequestError  # noqa: E402


def capture(content):
    mode = "SPAN_ONLY" if content else "NO_CONTENT"
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = mode
    os.environ["ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS"] = str(content).lower()
    if rig.variant == "openinference":
        from openinference.instrumentation import TraceConfig
        from openinference.instrumentation.google_adk import GoogleADKInstrumentor

        if not content:
            GoogleADKInstrumentor().uninstrument()
        config = TraceConfig(hide_inputs=not content, hide_outputs=not content)
        GoogleADKInstrumentor().instrument(tracer_provider=provider, config=config)


def find_room(item: str) -> dict:
    """Find an item."""
    if item == "lost":
        raise LookupError("No such item.")
    return {"room": "東館 🏺"}


def lend_item(item: str) -> dict:
    """Lend an item."""
    return {"lent": True}


def agent(name, *tools, **options):
    model = LiteLlm(model=f"openai/{MODEL}", num_retries=0, max_retries=0)
    return LlmAgent(name=name, model=model, instruction=f"You are {name}.", tools=[find_room, *tools], **options)


def recover(tool, args, tool_context, error):
    return {"error": str(error)}


def transfer(target):
    return hand("transfer_to_agent", target, agent_name=target)


def ask(target):
    return delegate(target, target, request="Date the vase.")


async def converse(top, stream):
    runner = InMemoryRunner(**{"node" if isinstance(top, Workflow) else "agent": top}, app_name="museum")
    ids = {"user_id": "ada", "session_id": "tour-3"}
    await runner.session_service.create_session(app_name="museum", **ids)
    message = types.Content(role="user", parts=[types.Part(text="Where is the vase?")])
    config = RunConfig(streaming_mode=StreamingMode.SSE if stream else StreamingMode.NONE)
    async for _ in runner.run_async(**ids, new_message=message, run_config=config):
        pass


def run(name, top, script, stream=False, **facts):
    with rig.scenario(name, script, session_id="tour-3", **facts):
        asyncio.run(converse(top, stream))


def inside(container, *members):
    """The facts of a container that ADK calls an agent, though it calls no model."""
    return {"agents": [container, *members], "nested": [[container, member] for member in members]}


def chain():
    return agent("greeter", sub_agents=[agent("guide", sub_agents=[agent("curator")])])


find, lost = call("find_room", item="vase"), call("find_room", ok=False, item="lost")
pair = {"guide": [find, say()], "curator": [find, say()]}
relay = {"greeter": [transfer("guide")], "guide": [find, transfer("curator")], "curator": [find, say()]}
nested = {"guide": [ask("curator"), say()], "curator": [find, say()]}
died = {"status": "error", "raises": BadRequestError}

capture(True)
run("single", agent("guide"), {"guide": [find, [find, find], say()]})
run("relay", chain(), relay)
run("relay_streaming", chain(), relay, stream=True)
run(
    "handback",
    chain(),
    {"greeter": [transfer("guide"), say()], "guide": [find, transfer("greeter")]},
    agent_starts=["greeter", "guide", "greeter"],
)
run(
    "three_deep",
    agent("greeter", AgentTool(agent("guide", AgentTool(agent("curator"))))),
    {"greeter": [ask("guide"), say()], "guide": [ask("curator"), find, say()], "curator": [find, say()]},
)
tour = inside("tour", "guide", "curator")
run("sequence", SequentialAgent(name="tour", sub_agents=[agent("guide"), agent("curator")]), pair, **tour)
run("sequence_workflow", Workflow(name="tour", edges=[("START", agent("guide"), agent("curator"))]), pair)
together = [["guide", "curator"]]
run(
    "parallel",
    ParallelAgent(name="tour", sub_agents=[agent("guide"), agent("curator")]),
    pair,
    parallel=together,
    **tour,
)
run(
    "parallel_subagents",
    agent("greeter", AgentTool(agent("guide")), AgentTool(agent("curator"))),
    {"greeter": [[ask("guide"), ask("curator")], say()]} | pair,
    parallel=together,
)
run(
    "loop",
    LoopAgent(name="tour", sub_agents=[agent("guide")], max_iterations=2),
    {"guide": [find, say(), say()]},
    agent_starts=["tour", "guide", "guide"],
    **inside("tour", "guide"),
)
run(
    "same_agent_twice",
    agent("guide", AgentTool(agent("curator"))),
    {"guide": [ask("curator"), ask("curator"), say()], "curator": [find, say(), say()]},
    agent_starts=["guide", "curator", "curator"],
)
run(
    "subagent_dies",
    agent("guide", AgentTool(agent("curator")), on_tool_error_callback=recover),
    {"guide": [ask("curator"), find, say()], "curator": [find, fail()]},
)
run("tool_error", agent("guide", on_tool_error_callback=recover), {"guide": [lost, find, say()]})
run("tool_error_fatal", agent("guide"), {"guide": [lost]}, status="error", raises=LookupError)
run("failed", agent("guide"), {"guide": [find, fail()]}, **died)
run("failed_after_handoff", chain(), {"greeter": [transfer("guide")], "guide": [fail()]}, **died)
run(
    "paused",
    agent("guide", FunctionTool(lend_item, require_confirmation=True)),
    {"guide": [find, uncounted("lend_item", item="vase")]},
    status="paused",
)
capture(False)
run("no_content_relay", chain(), relay)
run("no_content_nested", agent("guide", AgentTool(agent("curator"))), nested)
rig.save()
