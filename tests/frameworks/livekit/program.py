"""LiveKit's agents, with their own tracing, in a session that has text for input and no room."""

import asyncio

from rig import MODEL, Rig, call, fail, say

rig = Rig()

from livekit.agents import Agent, AgentSession, APIConnectOptions, ToolError, function_tool, telemetry  # noqa: E402
from livekit.agents.voice.agent_session import SessionConnectOptions  # noqa: E402
from livekit.plugins import openai  # noqa: E402

telemetry.set_tracer_provider(rig.provider("hotel"))


@function_tool
async def find_room(floor: int) -> str:
    """Find a free room."""
    if floor == 13:
        raise ToolError("no such floor")
    return "Room 21 is free"


class Porter(Agent):
    def __init__(self):
        super().__init__(instructions="You are porter.", tools=[find_room])

    async def on_enter(self):
        await self.session.generate_reply()


@function_tool
async def call_porter() -> Agent:
    """Pass the guest on."""
    return Porter()


class Desk(Agent):
    def __init__(self):
        super().__init__(instructions="You are desk.", tools=[find_room, call_porter])


async def converse():
    options = SessionConnectOptions(llm_conn_options=APIConnectOptions(max_retry=0))
    async with AgentSession(llm=openai.LLM(model=MODEL), conn_options=options, vad=None) as session:
        await session.start(Desk())
        await session.run(user_input="Is a room free?")


def record(name, script, **facts):
    with rig.scenario(name, script, **facts):
        asyncio.run(converse())


FIND = call("find_room", floor=2)
record("single", {"desk": [FIND, say()]})
record("tool_error", {"desk": [call("find_room", ok=False, floor=13), say()]})
# Any tool may return an agent, and the session then changes to it in a step of its own.
record("relay", {"desk": [call("call_porter")], "porter": [FIND, say()]}, handoffs=[["desk", "porter"]])
record("failed", {"desk": [FIND, fail()]}, status="error", raises=Exception)
rig.save()
