"""A bakery run by Pydantic AI: as it comes, in its oldest span format (`v2`), or with content off (`private`).

Other variants: logfire (with the OpenAI client instrumented too), openinference, langfuse, mlflow, openlit.
"""

import asyncio
import contextlib

import vendors
from openai import AsyncOpenAI
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    DeferredToolRequests,
    InstrumentationSettings,
    ModelHTTPError,
    ModelRetry,
    RunContext,
    Tool,
    ToolOutput,
)
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from rig import MODEL, Rig, call, delegate, fail, hand, say, uncounted

rig = Rig(prose=[r"Fix the errors and try again\.", r"Final result processed\."])
SETTINGS = {"v2": {"version": 2}, "private": {"include_content": False}}
if rig.variant == "mlflow":
    vendors.mlflow(rig, "bakery", "pydantic_ai")
elif rig.variant == "openlit":
    rig.provider("bakery")
    vendors.openlit("bakery")
elif rig.variant == "logfire":
    logfire = vendors.logfire(rig, "bakery")
    logfire.instrument_pydantic_ai()
    logfire.instrument_openai()
else:
    if rig.variant == "langfuse":
        vendors.langfuse(rig, "bakery")
    else:
        provider = rig.provider("bakery")
    if rig.variant == "openinference":
        from openinference.instrumentation.pydantic_ai import OpenInferenceSpanProcessor

        provider.add_span_processor(OpenInferenceSpanProcessor())
    Agent.instrument_all(InstrumentationSettings(**SETTINGS.get(rig.variant, {})))
model = OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=AsyncOpenAI(max_retries=0)))
QUESTION = "Is there any メロンパン left? 🥐"


async def count_stock(item: str) -> str:
    """Count what is left."""
    return f"{item}: 12"


async def heat_oven(degrees: int) -> str:
    """Heat the oven."""
    raise ModelRetry("the pilot light is out")


async def slice_loaf(item: str) -> str:
    """Slice a loaf."""
    raise RuntimeError("the blade broke")


async def refund(order: str) -> str:
    """Refund an order."""
    raise ApprovalRequired


def agent(name, *helpers, outputs=()):
    tools = [count_stock, heat_oven, slice_loaf, refund, *map(as_tool, helpers)]
    return Agent(model, name=name, instructions=f"You are {name}.", tools=tools, output_type=[str, *outputs])


def as_tool(helper):
    async def run(ctx: RunContext, question: str) -> str:
        try:
            return (await helper.run(question, usage=ctx.usage)).output
        except ModelHTTPError:
            return "No answer."

    return Tool(run, name=f"ask_{helper.name}", description="Ask a colleague.")


def as_output(name, successors):
    """An output function that lets another agent finish the run: this framework's handoff."""

    async def run(ctx: RunContext, question: str) -> str:
        return (await successors[name].run(question, usage=ctx.usage, conversation_id=ctx.conversation_id)).output

    return ToolOutput(run, name=f"leave_to_{name}", description="Let a colleague finish.")


def ask(helper):
    return delegate(f"ask_{helper}", helper, question=QUESTION)


def leave_to(successor):
    return hand(f"leave_to_{successor}", successor, question=QUESTION)


@contextlib.contextmanager
def scenario(name, script, **facts):
    if rig.variant == "mlflow" and name == "subagent_dies":  # it records no model call after one has raised
        facts["not_in_trace"] = ["llm_calls", "input_tokens", "output_tokens"]
    if rig.variant == "openlit":  # it exports no session, stream or tool; a tool is known only from the messages
        lost = {"tool_error": ["tool_calls"], "tool_kills_run": ["tool_calls"], "failed": ["tool_calls"]}
        lost |= {"paused": ["status"], "streamed_three_deep": ["llm_calls", "input_tokens", "output_tokens"]}
        lost["streamed_three_deep"] += ["agents", "nested"]
        facts["not_in_trace"] = ["session_id", *lost.get(name, [])]
    with rig.scenario(name, script, session_id=f"bakery-{name}", **facts):
        yield {"user_prompt": QUESTION, "conversation_id": f"bakery-{name}"}


async def main():
    count = call("count_stock", item="メロンパン")
    staff = {"driver": agent("driver")}
    staff["counter"] = counter = agent("counter", outputs=[as_output("baker", staff)])
    staff["baker"] = agent("baker", outputs=[as_output("driver", staff), as_output("counter", staff)])
    script = {"counter": [leave_to("baker")], "baker": [count, leave_to("driver")], "driver": [say()]}
    with scenario("relay", script) as order:
        await counter.run(**order)

    script = {"counter": [leave_to("baker"), say()], "baker": [count, leave_to("counter")]}
    with scenario("handback", script, agent_starts=["counter", "baker", "counter"]) as order:
        await counter.run(**order)

    owner = agent("owner", agent("buyer", agent("miller")), agent("clerk"))
    script = {"owner": [ask("buyer"), say()], "buyer": [ask("miller"), say()], "miller": [count, say()]}
    with scenario("three_deep", script) as order:
        await owner.run(**order)
    with scenario("streamed_three_deep", script) as order:
        async with owner.run_stream(**order) as result:
            await result.get_output()

    script = {"buyer": [count, say()], "clerk": [say()]}
    with scenario("sequence", script) as order, vendors.own_span(rig, "open the shop"):
        await agent("buyer").run(**order)
        await agent("clerk").run(**order)

    with scenario("subagent_dies", {"owner": [ask("buyer"), count, say()], "buyer": [fail()]}) as order:
        await owner.run(**order)

    script = {"owner": [[ask("buyer"), ask("clerk")], say()], "buyer": [count, say()], "clerk": [count, say()]}
    with scenario("parallel_nested", script, parallel=[["buyer", "clerk"]]) as order:
        await owner.run(**order)

    script = {"owner": [ask("buyer"), ask("buyer"), say()], "buyer": [say(), count, say()]}
    with scenario("called_twice", script, agent_starts=["owner", "buyer", "buyer"]) as order:
        await owner.run(**order)

    # An output function that runs no agent is neither a handoff nor a tool call.
    with scenario("output_function", {"clerk": [count, uncounted("final_result", item="rye")]}) as order:
        await agent("clerk", outputs=[count_stock]).run(**order)

    with scenario("tool_error", {"clerk": [call("heat_oven", ok=False, degrees=220), count, say()]}) as order:
        await agent("clerk").run(**order)

    script = {"clerk": [call("slice_loaf", ok=False, item="rye")]}
    with scenario("tool_kills_run", script, status="error", raises=RuntimeError) as order:
        await agent("clerk").run(**order)

    script = {"counter": [leave_to("baker")], "baker": [count, fail()]}
    with scenario("failed", script, status="error", raises=ModelHTTPError) as order:
        await counter.run(**order)

    with scenario("paused", {"clerk": [count, uncounted("refund", order="o-7")]}, status="paused") as order:
        result = await agent("clerk", outputs=[DeferredToolRequests]).run(**order)
        assert isinstance(result.output, DeferredToolRequests)


asyncio.run(main())
rig.save()
