"""Strands Agents. Variants: none, latest (the newest conventions), latest-attributes (no events), openinference."""

import os

from rig import MODEL, Rig, call, delegate, fail, hand, say, uncounted

rig = Rig(
    prose=[
        r"Transfer control to another agent.*",
        r"Additional context to share.*",
        r"Message explaining what.*",
        r"Name of the agent to hand.*",
        r"The input to send to.*",
        r"Use the \w+ agent as a tool.*",
        r"(Previous agents who worked|Shared knowledge from|Other agents available).*?task complete\.",
        r"Inputs from previous nodes:",
    ]
)
provider = rig.provider("harbour")
if rig.variant == "openinference":
    from openinference.instrumentation.strands_agents import StrandsAgentsToOpenInferenceProcessor

    provider.add_span_processor(StrandsAgentsToOpenInferenceProcessor())
os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = {
    "latest": "gen_ai_latest_experimental",
    "latest-attributes": "gen_ai_latest_experimental,gen_ai_span_attributes_only,gen_ai_usage_on_model_spans_only",
}.get(rig.variant, "")

from openai import BadRequestError  # noqa: E402
from strands import Agent, ToolContext, tool  # noqa: E402
from strands.models.openai import OpenAIModel  # noqa: E402
from strands.multiagent import GraphBuilder, Swarm  # noqa: E402
from strands.telemetry import tracer  # noqa: E402
from strands.types.exceptions import EventLoopException  # noqa: E402


@tool
def find_berth(ship: str) -> str:
    """Find a berth."""
    if ship == "ghost":
        raise LookupError("No such ship.")
    return "第三埠頭 ⚓"


@tool(context=True)
def open_lock(tool_context: ToolContext) -> str:
    """Open the lock."""
    return tool_context.interrupt("approval", reason="Open the lock?")


def agent(name, *tools):
    return Agent(
        name=name,
        model=OpenAIModel(client_args={"max_retries": 0}, model_id=MODEL),
        system_prompt=f"You are {name}.",
        tools=[find_berth, open_lock, *tools],
        callback_handler=None,
        retry_strategy=None,
        trace_attributes={"session.id": "tide-9", "user.id": "ada"},
    )


def swarm(*names):
    return Swarm([agent(name) for name in names])


def graph(*nodes, chained):
    builder = GraphBuilder()
    added = [builder.add_node(node, f"stage_{number}") for number, node in enumerate(nodes)]
    if chained:
        builder.add_edge(*added)
    return builder.build()


def transfer(target):
    return hand("handoff_to_agent", target, agent_name=target, message="Your turn.", context={"ship": "Aurora"})


def ask(target):
    return delegate(target, target, input="Berth the Aurora.")


def run(name, top, script, **facts):
    with rig.scenario(name, script, session_id="tide-9", **facts):
        top("Where can the Aurora moor?")


find, ghost = call("find_berth", ship="Aurora"), call("find_berth", ok=False, ship="ghost")
pair = {"pilot": [find, say()], "tug": [find, say()]}
together = [["pilot", "tug"]]
relay = {"radio": [transfer("pilot"), say()], "pilot": [find, transfer("tug"), say()], "tug": [find, say()]}
nested = {"pilot": [ask("tug"), say()], "tug": [find, say()]}
died = {"status": "error", "raises": (BadRequestError, EventLoopException)}

run("single", agent("pilot"), {"pilot": [find, [find, find], say()]})
run("relay", swarm("radio", "pilot", "tug"), relay)
run(
    "handback",
    swarm("radio", "pilot"),
    {"radio": [transfer("pilot"), say(), say()], "pilot": [find, transfer("radio"), say()]},
    agent_starts=["radio", "pilot", "radio"],
)
run(
    "three_deep",
    agent("radio", agent("pilot", agent("tug").as_tool()).as_tool()),
    {"radio": [ask("pilot"), say()], "pilot": [ask("tug"), find, say()], "tug": [find, say()]},
)
run("sequence", graph(agent("pilot"), agent("tug"), chained=True), pair)
run("parallel", graph(agent("pilot"), agent("tug"), chained=False), pair, parallel=together)
run(
    "parallel_subagents",
    agent("radio", agent("pilot").as_tool(), agent("tug").as_tool()),
    {"radio": [[ask("pilot"), ask("tug")], say()]} | pair,
    parallel=together,
)
run(
    "swarm_in_graph",
    graph(swarm("radio", "pilot"), agent("tug"), chained=True),
    {"radio": [transfer("pilot"), say()]} | pair,
)
run(
    "same_agent_twice",
    agent("pilot", agent("tug").as_tool()),
    {"pilot": [ask("tug"), ask("tug"), say()], "tug": [find, say(), say()]},
    agent_starts=["pilot", "tug", "tug"],
)
run(
    "subagent_dies", agent("pilot", agent("tug").as_tool()), {"pilot": [ask("tug"), find, say()], "tug": [find, fail()]}
)
run("tool_error", agent("pilot"), {"pilot": [ghost, find, say()]})
run("failed", agent("pilot"), {"pilot": [find, fail()]}, **died)
# A swarm returns its failure, and raises nothing.
run(
    "failed_after_handoff",
    swarm("radio", "pilot"),
    {"radio": [transfer("pilot"), say()], "pilot": [fail()]},
    status="error",
)
run("paused", agent("pilot"), {"pilot": [find, uncounted("open_lock")]}, status="paused")
run(
    "paused_subagent",
    agent("pilot", agent("tug").as_tool()),
    {"pilot": [ask("tug")], "tug": [uncounted("open_lock")]},
    status="paused",
)

# The tracer is a singleton that reads this setting once.
os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] += ",gen_ai_unredacted_attributes="
tracer._tracer_instance = None
run("no_content_relay", swarm("radio", "pilot", "tug"), relay)
run("no_content_nested", agent("pilot", agent("tug").as_tool()), nested)
rig.save()
