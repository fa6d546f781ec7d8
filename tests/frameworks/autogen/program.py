"""AutoGen. Variants: none (its own spans, and OpenTelemetry's for OpenAI), openinference, mlflow, openlit."""

import asyncio
import os

import vendors
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import HandoffTermination, TextMentionTermination
from autogen_agentchat.teams import DiGraphBuilder, GraphFlow, RoundRobinGroupChat, Swarm
from autogen_agentchat.tools import AgentTool
from autogen_ext.models.openai import OpenAIChatCompletionClient
from openai import BadRequestError
from rig import MODEL, Rig, call, delegate, fail, hand, say, uncounted

rig = Rig(prose=[r"Transferred to \w+, adopting .*? immediately\.", r"Handoff to \w+\."])
provider = None if rig.variant == "mlflow" else rig.provider("railway")


def capture(content):
    if rig.variant == "mlflow":
        if content:  # it has no switch for content
            vendors.mlflow(rig, "railway", "autogen")
        return
    if rig.variant == "openlit":
        if content:
            vendors.openlit("railway")
        return
    if rig.variant == "openinference":
        from openinference.instrumentation import TraceConfig
        from openinference.instrumentation.autogen_agentchat import AutogenAgentChatInstrumentor as Instrumentor

        options = {"config": TraceConfig(hide_inputs=not content, hide_outputs=not content)}
    else:
        from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor as Instrumentor

        os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = str(content).lower()
        options = {}
    if not content:
        Instrumentor().uninstrument()
    Instrumentor().instrument(tracer_provider=provider, **options)


async def find_train(to: str) -> str:
    """Find a train."""
    if to == "nowhere":
        raise LookupError("No such station.")
    return "のぞみ 7 🚄"


def agent(name, *helpers, **options):
    return AssistantAgent(
        name,
        OpenAIChatCompletionClient(model=MODEL, max_retries=0),
        description="Staff.",
        system_message=f"You are {name}.",
        tools=[find_train, *map(AgentTool, helpers)],
        max_tool_iterations=5,
        **options,
    )


def swarm(*names):
    agents = [agent(name, handoffs=[other for other in (*names, "user") if other != name]) for name in names]
    return Swarm(agents, termination_condition=TextMentionTermination("Done.") | HandoffTermination("user"))


def both():
    return [agent("guard"), agent("driver")]


def side_by_side():
    builder = DiGraphBuilder()
    for member in both():
        builder.add_node(member)
    return GraphFlow(builder.get_participants(), graph=builder.build())


def transfer(target):
    return hand(f"transfer_to_{target}", target)


def ask(target):
    return delegate(target, target, task="Check the line.")


def run(name, top, script, **facts):
    if rig.variant == "mlflow":
        # It records no streamed call, and gives no span to a team's members or to an agent run as a tool.
        if name in ("streaming", "paused") or name.startswith("no_content"):
            return
        if len(script) > 1:
            facts["not_in_trace"] = ["agents", "tool_calls", "handoffs", "nested", "parallel"]
        if name == "subagent_dies":  # nor any model call after one has raised
            facts["not_in_trace"] += ["llm_calls", "input_tokens", "output_tokens"]
    # Creating an agent is a trace of its own, which is no part of the run.
    if provider:
        provider.force_flush()
    rig.received["traces"].clear()
    # A team has no span of its own around its agents.
    with rig.scenario(name, script, **facts), vendors.own_span(rig, "enquiry"):
        asyncio.run(top.run(task="When is the next train?"))


find, nowhere = call("find_train", to="Kyoto"), call("find_train", ok=False, to="nowhere")
pair = {"guard": [find, say()], "driver": [find, say()]}
relay = {"clerk": [transfer("guard")], "guard": [find, transfer("driver")], "driver": [find, say()]}
handback = {"clerk": [transfer("guard"), say()], "guard": [find, transfer("clerk")]}
nested = {"guard": [ask("driver"), say()], "driver": [find, say()]}

capture(True)
run("single", agent("guard"), {"guard": [find, [find, find], say()]})
run("streaming", agent("guard", model_client_stream=True), {"guard": [find, say()]})
run("relay", swarm(*relay), relay)
run("handback", swarm(*handback), handback, agent_starts=["clerk", "guard", "clerk"])
run(
    "three_deep",
    agent("clerk", agent("guard", agent("driver"))),
    {"clerk": [ask("guard"), say()], "guard": [ask("driver"), find, say()], "driver": [find, say()]},
)
run("sequence", RoundRobinGroupChat(both(), max_turns=2), pair)
run("parallel", side_by_side(), pair, parallel=[["guard", "driver"]])
run(
    "same_agent_twice",
    agent("guard", agent("driver")),
    {"guard": [ask("driver"), ask("driver"), say()], "driver": [find, say(), say()]},
    agent_starts=["guard", "driver", "driver"],
)
run("subagent_dies", agent("guard", agent("driver")), {"guard": [ask("driver"), find, say()], "driver": [find, fail()]})
run("tool_error", agent("guard"), {"guard": [nowhere, find, say()]})
run("failed", agent("guard"), {"guard": [find, fail()]}, status="error", raises=BadRequestError)
run(
    "failed_after_handoff",
    swarm(*handback),
    {"clerk": [transfer("guard")], "guard": [fail()]},
    status="error",
    raises=RuntimeError,
)
run("paused", swarm("guard"), {"guard": [find, uncounted("transfer_to_user")]}, status="paused")
capture(False)
run("no_content_relay", swarm(*relay), relay)
run("no_content_nested", agent("guard", agent("driver")), nested)
rig.save()
