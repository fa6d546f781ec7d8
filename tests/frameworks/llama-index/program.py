"""LlamaIndex's agents and agent workflows.

Variants: openinference (add -private to turn content capture off), traceloop, mlflow.
"""

import asyncio
import contextlib
import os

import vendors
from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.core.workflow import Context, HumanResponseEvent, InputRequiredEvent
from llama_index.llms.openai import OpenAI
from openai import BadRequestError
from rig import MODEL, Rig, call, delegate, fail, hand, say

rig = Rig()
private = rig.variant.endswith("-private")
if private:
    os.environ.update(OPENINFERENCE_HIDE_INPUTS="true", OPENINFERENCE_HIDE_OUTPUTS="true")
if rig.variant == "mlflow":
    vendors.mlflow(rig, "mountain-hut", "llama_index")
elif rig.variant == "traceloop":
    vendors.traceloop(rig, "mountain-hut")
else:
    from openinference.instrumentation import using_session
    from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

    LlamaIndexInstrumentor().instrument(tracer_provider=rig.provider("mountain-hut"))
QUESTION = "Can we cross the Col d'Hérens tomorrow?"


async def read_snow(slope: str) -> str:
    """Report the snow."""
    return f"Firm on the {slope} slope ❄"


async def book_bunk(room: int) -> str:
    """Reserve a bunk."""
    if room == 13:
        raise ValueError("no such room")
    return "Booked"


async def call_helicopter(ctx: Context, place: str) -> str:
    """Call the helicopter, once a person agrees."""
    asking = InputRequiredEvent(prefix=f"Fly to {place}?")
    return (await ctx.wait_for_event(HumanResponseEvent, waiter_id=place, waiter_event=asking)).response


def agent(name, *tools):
    return FunctionAgent(
        name=name,
        description="Hut staff",
        system_prompt=f"You are {name}.",
        tools=[read_snow, book_bunk, *tools],
        llm=OpenAI(model=MODEL, max_retries=0),
        streaming=False,
    )


def as_tool(inner):
    async def ask_colleague(question: str) -> str:
        """Ask a colleague."""
        return str(await inner.run(user_msg=question))

    ask_colleague.__name__ = f"ask_{inner.name.lower()}"
    return ask_colleague


def flow(*names):
    return AgentWorkflow(
        agents=[agent(name) for name in names],
        root_agent=names[0],
        handoff_prompt="Pass the guest on to one of {agent_info}",
        handoff_output_prompt="Over to {to_agent}: {reason}",
    )


def ask(name):
    return delegate(f"ask_{name.lower()}", name, question="What do you advise?")


def to(name):
    return hand("handoff", name, to_agent=name, reason="Your field.")


async def approving(top):
    handler = top.run(user_msg=QUESTION)
    async for event in handler.stream_events():
        if isinstance(event, InputRequiredEvent):
            handler.ctx.send_event(HumanResponseEvent(response="Agreed"))
    await handler


async def in_turn(tops):
    with vendors.own_span(rig, "evening round"):
        for top in tops:
            await approving(top)


def record(name, tops, script, **facts):
    if private:
        if name not in ("relay", "three_deep"):
            return
        facts["not_in_trace"] = ["agents", "tool_calls", "handoffs", "nested"]  # the names are only in the content
    session = f"stay-{name}" if rig.variant.startswith("openinference") else None
    in_session = using_session(session) if session else contextlib.nullcontext()
    with rig.scenario(name, script, session_id=session, **facts), in_session:
        asyncio.run(in_turn(tops) if len(tops) > 1 else approving(*tops))


SNOW, BUNK, DONE = call("read_snow", slope="north"), call("book_bunk", room=2), say("Leave at five.")
PAIR = {"Guide": [SNOW, say("Safe.")], "Cook": [BUNK, DONE]}
RELAY = {"Warden": [to("Guide")], "Guide": [SNOW, to("Cook")], "Cook": [BUNK, DONE]}

record("single", [agent("Warden")], {"Warden": [[SNOW, BUNK], DONE]})
record("relay", [flow(*RELAY)], RELAY)
record(
    "handback",
    [flow("Warden", "Guide")],
    {"Warden": [to("Guide"), DONE], "Guide": [SNOW, to("Warden")]},
    agent_starts=["Warden", "Guide", "Warden"],
)
record(
    "three_deep",
    [agent("Warden", as_tool(agent("Guide", as_tool(agent("Scout")))))],
    {"Warden": [ask("Guide"), DONE], "Guide": [ask("Scout"), say()], "Scout": [SNOW, say()]},
)
record("sequence", [agent(name) for name in PAIR], PAIR)
record(
    "parallel",
    [agent("Warden", *(as_tool(agent(name)) for name in PAIR))],
    {"Warden": [[ask("Guide"), ask("Cook")], DONE]} | PAIR,
    parallel=[list(PAIR)],
)
record(
    "called_twice",
    [agent("Warden", as_tool(agent("Guide")))],
    {"Warden": [ask("Guide"), ask("Guide"), DONE], "Guide": [say("Wait."), say("Go.")]},
    agent_starts=["Warden", "Guide", "Guide"],
)
record(
    "subagent_dies",
    [agent("Warden", as_tool(agent("Guide")))],
    {"Warden": [ask("Guide"), DONE], "Guide": [SNOW, fail()]},
)
record("tool_error", [agent("Warden")], {"Warden": [call("book_bunk", ok=False, room=13), DONE]})
record(
    "failed",
    [flow("Warden", "Guide")],
    {"Warden": [to("Guide")], "Guide": [fail()]},
    raises=BadRequestError,
    status="error",
)
record("approved", [agent("Warden", call_helicopter)], {"Warden": [call("call_helicopter", place="the col"), DONE]})
rig.save()
