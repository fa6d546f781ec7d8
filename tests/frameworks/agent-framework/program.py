"""Microsoft Agent Framework, with its own telemetry."""

import asyncio

from agent_framework import Agent, tool
from agent_framework.exceptions import ChatClientException
from agent_framework.observability import enable_instrumentation
from agent_framework.openai import OpenAIChatCompletionClient
from agent_framework.orchestrations import ConcurrentBuilder, GroupChatBuilder, HandoffBuilder, SequentialBuilder
from openai import AsyncOpenAI
from rig import MODEL, Rig, call, delegate, fail, hand, say, uncounted

rig = Rig(prose=[r"Handoff to the \w+ agent\."])
rig.provider("theatre")


@tool
def find_seat(show: str) -> str:
    """Find a seat."""
    if show == "closed":
        raise LookupError("No such show.")
    return "桟敷 12 🎭"


@tool(approval_mode="always_require")
def refund(show: str) -> str:
    """Refund a ticket."""
    return "Refunded."


def agent(name, *helpers, **options):
    client = OpenAIChatCompletionClient(model=MODEL, async_client=AsyncOpenAI(max_retries=0))
    tools = [find_seat, refund, *(helper.as_tool(name=f"ask_{helper.name.lower()}") for helper in helpers)]
    return Agent(client=client, name=name, instructions=f"You are {name}.", tools=tools, **options)


def desk(*names):
    agents = [agent(name, require_per_service_call_history_persistence=True) for name in names]
    builder = HandoffBuilder(
        name="front_of_house",
        participants=agents,
        termination_condition=lambda chat: bool(chat) and chat[-1].text == "Done.",
    )
    return builder.with_start_agent(agents[0]).build()


def transfer(target):
    return hand(f"handoff_to_{target}", target)


def ask(target):
    return delegate(f"ask_{target.lower()}", target, task="Seat the guest.")


async def converse(top, stream):
    result = top.run("Two seats for tonight?", stream=stream)
    return [update async for update in result] if stream else await result


def run(name, top, script, stream=False, **facts):
    # Building a workflow is a trace of its own, which is no part of the run.
    for flush in rig.flushes:
        flush()
    rig.received["traces"].clear()
    with rig.scenario(name, script, **facts):
        asyncio.run(converse(top, stream))


def both():
    return [agent("Usher"), agent("Manager")]


find, closed = call("find_seat", show="Hamlet"), call("find_seat", ok=False, show="closed")
pair = {"Usher": [find, say()], "Manager": [find, say()]}
together = [["Usher", "Manager"]]
relay = {"BoxOffice": [transfer("Usher")], "Usher": [find, transfer("Manager")], "Manager": [find, say()]}
handback = {"BoxOffice": [transfer("Usher"), say()], "Usher": [find, transfer("BoxOffice")]}
nested = {"Usher": [ask("Manager"), say()], "Manager": [find, say()]}
died = {"status": "error", "raises": ChatClientException}

enable_instrumentation(enable_sensitive_data=True)
run("single", agent("Usher"), {"Usher": [find, [find, find], say()]})
run("relay", desk(*relay), relay)
run("relay_streaming", desk(*relay), relay, stream=True)
run("handback", desk(*handback), handback, agent_starts=["BoxOffice", "Usher", "BoxOffice"])
run(
    "three_deep",
    agent("BoxOffice", agent("Usher", agent("Manager"))),
    {"BoxOffice": [ask("Usher"), say()], "Usher": [ask("Manager"), find, say()], "Manager": [find, say()]},
)
run("nested_streaming", agent("Usher", agent("Manager")), nested, stream=True)
run("sequence", SequentialBuilder(participants=both()).build(), pair)
run("parallel", ConcurrentBuilder(participants=both()).build(), pair, parallel=together)
run(
    "parallel_subagents",
    agent("BoxOffice", *both()),
    {"BoxOffice": [[ask("Usher"), ask("Manager")], say()]} | pair,
    parallel=together,
)
run(
    "group_chat",
    GroupChatBuilder(
        participants=both(), selection_func=lambda state: list(pair)[state.current_round % 2], max_rounds=3
    ).build(),
    {"Usher": [find, say(), say()], "Manager": [say()]},
    agent_starts=["Usher", "Manager", "Usher"],
)
run(
    "same_agent_twice",
    agent("Usher", agent("Manager")),
    {"Usher": [ask("Manager"), ask("Manager"), say()], "Manager": [find, say(), say()]},
    agent_starts=["Usher", "Manager", "Manager"],
)
run(
    "subagent_dies",
    agent("Usher", agent("Manager")),
    {"Usher": [ask("Manager"), find, say()], "Manager": [find, fail()]},
)
run("tool_error", agent("Usher"), {"Usher": [closed, find, say()]})
run("failed", agent("Usher"), {"Usher": [find, fail()]}, **died)
run("failed_after_handoff", desk(*handback), {"BoxOffice": [transfer("Usher")], "Usher": [fail()]}, **died)
awaiting = {"Usher": [find, uncounted("refund", show="Hamlet")]}
run("paused", agent("Usher"), awaiting, status="paused")
run("paused_workflow", SequentialBuilder(participants=both()).build(), awaiting, status="paused")

enable_instrumentation(enable_sensitive_data=False)
run("no_content_relay", desk(*relay), relay)
run("no_content_handback", desk(*handback), handback, agent_starts=["BoxOffice", "Usher", "BoxOffice"])
run("no_content_sequence", SequentialBuilder(participants=both()).build(), pair)
run("no_content_nested", agent("Usher", agent("Manager")), nested)
rig.save()
