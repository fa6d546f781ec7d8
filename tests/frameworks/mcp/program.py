"""An agent, of the framework that the variant names, calls the tools of a real MCP server over stdio."""

import asyncio
import os
import sys
from pathlib import Path

from openai import AsyncOpenAI
from rig import MODEL, Rig, call, say

rig = Rig(prose=[r"Fix the errors and try again\."])
provider = rig.provider("station")
SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("server.py"))], "env": dict(os.environ)}
QUESTION = "When can I leave for 京都?"


async def pydantic_ai(session):
    from fastmcp.client.transports import StdioTransport
    from pydantic_ai import Agent
    from pydantic_ai.mcp import MCPToolset
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    Agent.instrument_all()
    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=AsyncOpenAI(max_retries=0)))
    tools = MCPToolset(StdioTransport(**SERVER, keep_alive=False))
    agent = Agent(model, name="Porter", instructions="You are Porter.", toolsets=[tools])
    await agent.run(QUESTION, conversation_id=session)


async def openai_agents(session):
    from agents import Agent, Runner
    from agents.mcp import MCPServerStdio
    from openinference.instrumentation import using_session

    async with MCPServerStdio(SERVER, name="timetable", client_session_timeout_seconds=60) as server:
        agent = Agent(name="Porter", instructions="You are Porter.", model=MODEL, mcp_servers=[server])
        with using_session(session):
            await Runner.run(agent, QUESTION)


if rig.variant == "openai-agents":
    from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

    OpenAIAgentsInstrumentor().instrument(tracer_provider=provider)

run = {"pydantic-ai": pydantic_ai, "openai-agents": openai_agents}[rig.variant]
look_up = call("next_train", station="京都")
for name, turns in {
    "tool": [look_up, say()],
    "same_tool_twice_at_once": [[look_up, call("next_train", station="奈良")], say()],
    "tool_error": [call("book_seat", ok=False, station="京都"), look_up, say()],
}.items():
    with rig.scenario(name, {"Porter": turns}, session_id=f"station-{name}"):
        asyncio.run(run(f"station-{name}"))
rig.save()
