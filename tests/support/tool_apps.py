"""One small agent in each framework. Its tool, `refund`, notes in `acted` each time that it really runs."""

import asyncio
import json
import sys

QUESTION = "Refund order 7."
MODEL = "gpt-4o-mini"
acted = []


def refund(order: int) -> str:
    """Refund an order."""
    acted.append(order)
    return "refunded today"


async def async_refund(order: int) -> str:
    """Refund an order."""
    return refund(order)


def connections():
    """Each run has an event loop of its own, so no connection may be kept for the next."""
    from httpx2 import Limits
    from openai import DefaultAsyncHttpxClient

    return DefaultAsyncHttpxClient(limits=Limits(max_keepalive_connections=0))


def loop(call_tool):
    """A hand-written agent, as a function that gives its answer."""
    from openai import OpenAI

    def run():
        messages = [{"role": "user", "content": QUESTION}]
        with OpenAI() as client:
            while (
                said := client.chat.completions.create(model=MODEL, messages=messages).choices[0].message
            ).tool_calls:
                messages.append(said.model_dump(exclude_none=True))
                for call in said.tool_calls:
                    result = call_tool(json.loads(call.function.arguments))
                    messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        return said.content

    return run


def by_hand():
    return loop(lambda arguments: refund(**arguments))


def sdk():
    import spanlane_sdk

    tool = spanlane_sdk.tool(refund)
    return loop(lambda arguments: tool(**arguments))


def sdk_async():
    import spanlane_sdk

    tool = spanlane_sdk.tool("refund")(async_refund)
    return loop(lambda arguments: asyncio.run(tool(**arguments)))


def openai_agents():
    from agents import Agent, OpenAIResponsesModel, RunConfig, Runner, function_tool
    from openai import AsyncOpenAI

    model = OpenAIResponsesModel(MODEL, AsyncOpenAI(http_client=connections()))
    agent = Agent(name="desk", model=model, tools=[function_tool(refund)])
    return lambda: asyncio.run(Runner.run(agent, QUESTION, run_config=RunConfig(tracing_disabled=True))).final_output


def pydantic_ai(**options):
    from pydantic_ai import Agent

    agent = Agent(f"openai-chat:{MODEL}", defer_model_check=True, **(options or {"tools": [refund]}))
    return lambda: asyncio.run(agent.run(QUESTION)).output


def langchain(**options):
    from langchain.agents import create_agent
    from langchain_core.tools import tool

    agent = create_agent(f"openai:{MODEL}", **(options or {"tools": [tool(refund)]}))
    return lambda: agent.invoke({"messages": [("user", QUESTION)]})["messages"][-1].content


def langchain_async():
    from langchain.agents import create_agent
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI

    agent = create_agent(ChatOpenAI(model=MODEL, http_async_client=connections()), [tool("refund")(async_refund)])
    return lambda: asyncio.run(agent.ainvoke({"messages": [("user", QUESTION)]}))["messages"][-1].content


def langchain_loop():
    from langchain_core.tools import tool

    return loop(tool(refund).invoke)


if __name__ == "__main__":
    try:
        print(globals()[sys.argv[1]]()())
    finally:
        print(f"acted {len(acted)} times")
